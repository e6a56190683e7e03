; A tiny game for the examples and tests.    nasm -f bin coins.asm -o COINS.COM
; The arrow keys or a click move the white box. A coin is worth 100.
; Esc saves the score in SCORE.DAT and prints it.
        cpu 186
        org 100h
        jmp start

; These keep their addresses, which coins.toml names.
        align 16, db 0
score:  dw 0                    ; 110h
player: dw 20, 12               ; 112h: column and row, in cells of 8 pixels
coin:   dw 22, 12               ; 116h
seed:   dw 1                    ; 11Ah
ticks:  dw 0                    ; 11Ch

        align 32, db 0
; void draw_box(int column, int row, int colour)            120h
draw_box:
        push bp
        mov bp,sp
        imul di,[bp+6],8*320
        imul ax,[bp+4],8
        add di,ax
        mov al,[bp+8]
        mov dx,8
.row:   mov cx,8
        rep stosb
        add di,320-8
        dec dx
        jnz .row
        pop bp
        ret

        align 32, db 0
; int random(int range)                                      160h
random: imul ax,[seed],25173
        add ax,13849
        mov [seed],ax
        mov bx,sp
        mul word [bx+2]
        mov ax,dx
        ret

on_tick:
        inc word [cs:ticks]
        iret

; Draws the thing at SI in colour AX.
draw:   push ax
        push word [si+2]
        push word [si]
        call draw_box
        add sp,6
        ret

start:  mov ax,251Ch
        mov dx,on_tick
        int 21h
        mov ax,13h
        int 10h
        push 0A000h
        pop es
redraw: mov si,coin
        mov ax,14
        call draw
        mov si,player
        mov ax,15
        call draw
idle:   hlt
        mov ax,3
        int 33h
        test bl,1
        jnz click
        mov ah,1
        int 16h
        jz idle
        mov ah,0
        int 16h
        mov cx,[player]
        mov dx,[player+2]
        mov bx,moves
.find:  cmp ah,[bx]
        je .move
        add bx,3
        cmp bx,moves.end
        jb .find
        cmp al,27
        jne idle
        jmp quit
.move:  add cl,[bx+1]
        add dl,[bx+2]
        jmp go
click:  shr cx,4
        shr dx,3
go:     cmp cx,40
        jae idle
        cmp dx,25
        jae idle
        pusha
        mov si,player
        xor ax,ax
        call draw
        popa
        mov [player],cx
        mov [player+2],dx
        cmp cx,[coin]
        jne redraw
        cmp dx,[coin+2]
        jne redraw
        add word [score],100
        push 40
        call random
        mov [coin],ax
        push 25
        call random
        mov [coin+2],ax
        add sp,4
        jmp redraw

quit:   mov ah,3Ch
        xor cx,cx
        mov dx,file
        int 21h
        mov bx,ax
        mov ah,40h
        mov cx,2
        mov dx,score
        int 21h
        mov ah,3Eh
        int 21h
        mov ax,[score]
        mov bx,digits.end
        mov cx,10
.digit: xor dx,dx
        div cx
        add dl,'0'
        dec bx
        mov [bx],dl
        test ax,ax
        jnz .digit
        mov dx,bx
        mov ah,9
        int 21h
        mov ax,4C00h
        int 21h

moves:  db 48h,0,-1, 50h,0,1, 4Bh,-1,0, 4Dh,1,0
.end:
file:   db 'SCORE.DAT',0
digits: times 5 db 0
.end:   db 13,10,'$'
