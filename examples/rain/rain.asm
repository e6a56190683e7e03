; A small real-time game: catch the drops with the bucket.    nasm -f bin rain.asm -o RAIN.COM
; Left and right move the bucket. A catch scores 10, and a miss costs one of nine lives.

        cpu 8086
        org 0x100

DROPS           equ 3
BUCKET_WIDTH    equ 40
BUCKET_Y        equ 184
KEY_LEFT        equ 0x4B
KEY_RIGHT       equ 0x4D

struc drop
  .x:           resw 1
  .y:           resw 1
  .speed:       resw 1
endstruc

        jmp start

        align 16
seed:           dw 1
score:          dw 0
bucket:         dw 140
lives:          dw 9
drops:          times DROPS * drop_size db 0
old_handler:    dd 0
is_held:        times 128 db 0

        align 16
start:  mov ax, 0x13
        int 0x10
        mov ax, 0x3509
        int 0x21
        mov [old_handler], bx
        mov [old_handler + 2], es
        mov ax, 0x2509
        mov dx, on_key
        int 0x21
        mov ax, 0xA000
        mov es, ax
        mov si, drops
.fill:  call new_drop
        add si, drop_size
        cmp si, drops + DROPS * drop_size
        jb .fill

main_loop:
        xor al, al
        call draw
        call move_bucket
        mov si, drops
.each:  call move_drop
        add si, drop_size
        cmp si, drops + DROPS * drop_size
        jb .each
        mov al, 11
        call draw
        call wait_for_frame
        cmp word [lives], 0
        jg main_loop

        lds dx, [old_handler]
        mov ax, 0x2509
        int 0x21
        mov ax, 3
        int 0x10
        mov ax, 0x4C00
        int 0x21

        align 16
move_bucket:
        cmp byte [is_held + KEY_LEFT], 0
        je .right
        cmp word [bucket], 0
        jle .right
        sub word [bucket], 4
.right: cmp byte [is_held + KEY_RIGHT], 0
        je .done
        cmp word [bucket], 320 - BUCKET_WIDTH
        jge .done
        add word [bucket], 4
.done:  ret

; SI is the drop.
        align 16
move_drop:
        mov ax, [si + drop.speed]
        add [si + drop.y], ax
        cmp word [si + drop.y], BUCKET_Y
        jl .done
        mov ax, [si + drop.x]
        sub ax, [bucket]
        cmp ax, BUCKET_WIDTH
        ja .miss
        add word [score], 10
        jmp .again
.miss:  dec word [lives]
.again: call new_drop
.done:  ret

; SI is the drop.
        align 16
new_drop:
        mov bx, 40
        call random_below
        shl ax, 1
        shl ax, 1
        add ax, 80
        mov [si + drop.x], ax
        mov word [si + drop.y], 0
        mov bx, 3
        call random_below
        inc ax
        mov [si + drop.speed], ax
        ret

; AX becomes a number from 0 to BX - 1.
        align 16
random_below:
        mov ax, 25173
        mul word [seed]
        add ax, 13849
        mov [seed], ax
        mov al, ah
        xor ah, ah
        div bl
        mov al, ah
        xor ah, ah
        ret

; Draws the bucket and the drops in the colour AL.
        align 16
draw:   mov di, BUCKET_Y * 320
        add di, [bucket]
        mov cx, BUCKET_WIDTH
        rep stosb
        mov si, drops
.each:  push ax
        mov ax, 320
        mul word [si + drop.y]
        add ax, [si + drop.x]
        mov di, ax
        pop ax
        stosb
        add si, drop_size
        cmp si, drops + DROPS * drop_size
        jb .each
        ret

        align 16
wait_for_frame:
        mov dx, 0x3DA
.leave: in al, dx
        test al, 8
        jnz .leave
.enter: in al, dx
        test al, 8
        jz .enter
        ret

        align 16
on_key: push ax
        push bx
        in al, 0x60
        mov bl, al
        and bx, 0x7F
        not al
        and al, 0x80
        mov [cs:is_held + bx], al
        mov al, 0x20
        out 0x20, al
        pop bx
        pop ax
        iret
