; Values that travel. Each ends in a variable of its own, from 200h on.
        org 100h
%ifdef WIDE
%define A eax
%define B ebx
%define PUSH_ALL pushad
%define POP_ALL popad
%else
%define A ax
%define B bx
%define PUSH_ALL pusha
%define POP_ALL popa
%endif
        mov ah, 0
        int 16h
        mov ah, 0               ; the same key again
        int 16h
        mov ah, 0
        push A
        pop B
        PUSH_ALL
        xor bx, bx
        POP_ALL
        xchg bx, dx
        mov [buffer + 4], dx
        mov si, buffer
        mov di, copy
        mov cx, 4
        rep movsw
        mov al, [copy + 4]
        mov [key], al

        mov cx, 5
        mov [fixed], cx
        mov ax, 2
        add ax, 3
        mov [fixed], ax         ; the value that it has, from elsewhere
        mov [sum], ax
        mov word [fixed], 5

        mov bx, table
        mov al, 1
        xlatb
        cbw
        mov di, filled
        mov cx, 2
        rep stosw

        mov word [spread], 0706h
        mov si, spread
        mov di, spread + 2
        mov cx, 4
        rep movsb               ; runs on into its own target
        mov word [spread + 10], 0504h
        mov si, spread + 11
        mov di, spread + 9
        mov cx, 4
        std
        rep movsb
        cld
        ret

        times 100h - ($ - $$) db 0
key:    dw 0                    ; 200h
fixed:  dw 0                    ; 202h
sum:    dw 0                    ; 204h
filled: dw 0, 0                 ; 206h
table:  db 8, 9
buffer: times 8 db 0
copy:   times 8 db 0
spread: times 12 db 0           ; 21Ch
