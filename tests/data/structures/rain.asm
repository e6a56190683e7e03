; Links six drops at random, into chains and rings, and changes their fields.
; nasm -o RAIN.COM rain.asm
        org 0x100
        jmp start
        align 16, db 0
head:   dw 0                    ; 0110: a near pointer
distant: dd 0                   ; 0112: a far pointer
linear: dd 0                    ; 0116: a 32-bit pointer, which is often wild
seed:   dw 1                    ; 011A
        align 16, db 0
drops:  times 6 * 10 db 0       ; 0120: next, x, flags, mood, y, think
        align 16, db 0
fall:   ret                     ; 0160
splash: ret                     ; 0161
start:  mov di, 120
pass:   call pointer            ; 0165
        mov [head], bx
        call drop
        mov si, bx
        call pointer
        mov [si], bx
        call random
        mov [si+2], ax
        mov [si+4], ah
        call random
        mov [si+6], ax
        and ah, 1
        mov [si+5], ah
        mov al, ah
        mov ah, 0
        add ax, fall
        mov [si+8], ax
        lea ax, [si-0x10]       ; the same drop, from the next paragraph
        mov [distant], ax
        mov ax, ds
        inc ax
        mov [distant+2], ax
        mov ax, ds
        mov cl, 4
        shl ax, cl
        add ax, si
        mov [linear], ax
        call random
        and ah, 0x10
        mov [linear+3], ah
        dec di
        jnz pass
        mov ax, 0x4C00
        int 0x21

pointer: call random            ; BX is a drop, or one time in eight null
        xor bx, bx
        test ah, 0xE0
        jnz drop
        ret
drop:   call random             ; BX is a drop
        mov dx, 6
        mul dx
        mov al, 10
        mul dl
        add ax, drops
        mov bx, ax
        ret
random: mov ax, 25173
        mul word [seed]
        add ax, 13849
        mov [seed], ax
        ret
