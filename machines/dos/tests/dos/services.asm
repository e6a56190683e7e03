; Calls BIOS and DOS services, and prints what they leave as lines of hexadecimal bytes.
; The test compares those lines with what the same program prints in DOSBox.
        cpu 186
        org 100h

%macro keep 1-*
%rep %0
        mov [cs:di],%1
        add di,2
%rotate 1
%endrep
%endmacro

; Keeps the carry flag, and AX if it is set.
%macro status 0
        sbb bp,bp
        and bp,ax
        keep bp
%endmacro

%macro dos 1-4 bx,cx,dx
        mov bx,%2
        mov cx,%3
        mov dx,%4
        mov ax,%1
        int 21h
%endmacro

%macro video 1-4 0,0,0
        mov bx,%2
        mov cx,%3
        mov dx,%4
        mov ax,%1
        int 10h
%endmacro

        ; The lines go to a file, since printing them would change the screen.
        dos 3C00h,0,0,report
        dos 4600h,ax,1
        mov di,line
        mov si,modes
mode:   lodsb
        cbw
        int 10h
        push si
        ; The mode, the columns, the rows and the height of a glyph.
        video 0F00h
        keep ax
        push es
        video 1130h
        pop es
        xor dh,dh
        keep cx,dx
        call print
        ; The sixteen colours, and then the DAC.
        video 1009h,0,0,di
        add di,16
        call print
        video 1017h,0,[dac_entries],di
        imul ax,[dac_entries],3
        add di,ax
        call print
        ; A line that wraps and scrolls, a pixel that is flipped, and a window that moves down.
        video 0200h,0,0,1826h
        mov si,text
.write: lodsb
        mov ah,0Eh
        mov bx,3
        int 10h
        cmp si,text.end
        jb .write
        video 0300h
        keep dx
        cmp byte [graphics],0
        je .cells
        video 0C03h,0,9,9
        video 0C82h,0,9,9
        video 0701h,0,0,0404h
        video 0D00h,0,9,17
        cbw
        keep ax
        video 0D00h,0,9,9
        cbw
        keep ax
        jmp .done
.cells: video 0701h,1E00h,1700h,184Fh
        video 0200h,0,0,1700h
        video 0800h
        keep ax
.done:  call print
        pop si
        cmp byte [si],3
        jbe .next
        mov byte [graphics],1
.next:  cmp byte [si],13h
        jne .more
        mov word [dac_entries],248
.more:  cmp si,modes.end
        jb mode
        video 0003h

        ; Files: what is missing, a gap, a cut, a copy of a handle, a rename and a search.
        dos 3D00h,0,0,first
        status
        dos 3D00h,0,0,nowhere
        status
        dos 3C00h,0,0,first
        keep ax
        mov si,ax
        dos 4200h,si,0,10
        dos 4000h,si,4,text
        dos 4201h,si,-1,-2
        keep ax,dx
        dos 4000h,si,0
        dos 4202h,si,0,0
        keep ax
        dos 4500h,si
        keep ax
        dos 3E00h,ax
        dos 3E00h,si
        dos 3E00h,si
        status
        dos 5B00h,0,0,first
        status
        push di
        mov di,second
        dos 5600h,0,0,first
        pop di
        status
        dos 4E00h,0,0,pattern
        mov si,80h+1Ah
        mov cx,4+9
        rep movsb
        dos 4F00h
        status
        dos 4100h,0,0,second
        status
        call print

        ; A name that is parsed into an FCB.
        mov si,wild
        dos 2901h
        add di,12
        cbw
        sub si,wild
        keep ax,si
        call print
        int 20h

; Prints the bytes from `line` to DI.
print:  mov si,line
.byte:  lodsb
        aam 16
        push ax
        mov al,ah
        call .digit
        pop ax
        call .digit
        cmp si,di
        jb .byte
        mov di,line
        mov al,10
        jmp .put
.digit: mov bx,digits
        xlat
.put:   mov [cell],al
        dos 4000h,1,1,cell
        ret

modes:  db 1,3,4,6,0Dh,0Eh,10h,12h,13h
.end:   db 0
dac_entries: dw 64
graphics: db 0
cell:   db 0
digits: db '0123456789ABCDEF'
text:   db 'abcd',8,13,10,'e'
.end:
report: db 'REPORT.TXT',0
first:  db 'FIRST.TMP',0
second: db 'second.t',0
nowhere: db 'NO\WHERE',0
pattern: db 'SEC*.?',0
wild:   db ',c:ab*.?x/y',13
line:
