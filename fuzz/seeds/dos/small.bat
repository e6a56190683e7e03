@echo off
set A=1
if "%A%"=="1" echo %1 >x.txt
for %%i in (*.txt a) do type %%i
:end
if not exist y goto end
