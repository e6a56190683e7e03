; Each way to leave a routine. Routine N starts at 200h + 20h * N.
        cpu 186
        org 100h
%macro routine 2
        times 100h + 20h * %1 - ($ - $$) db 0
%2:
%endmacro

        mov ax, 2560h
        mov dx, handler
        int 21h
        mov [pointer + 2], cs
        call main
        mov ax, 4C00h
        int 21h

main:   call plain
        call far [pointer]
        push cs
        call distant
        int 60h
        call popper
        call roomy
        add sp, 8
        mov cx, 3
        call nested
        call slow
        ret

pointer: dw distant, 0
saved:  dw 0
result: dw 0

routine 0, plain
        ret
routine 1, distant
        retf
routine 2, handler
        push ax
        push ax
        call with_arguments
        retf 2
routine 3, with_arguments
        ret 4
routine 4, popper               ; returns by a jump
        call whereami
.here:  pop dx
        jmp dx
routine 5, whereami             ; never returns
        pop ax
        push word popper.here
        pop ax
        jmp popper.here
routine 6, roomy                ; moves its return address
        pop cx
        sub sp, 8
        push cx
        ret
routine 7, nested               ; the innermost call returns from the second, as after a longjmp
        cmp cx, 2
        jne .on
        mov [saved], sp
.on:    jcxz .out
        dec cx
        call nested
        ret
.out:   mov sp, [saved]
        ret
routine 8, slow                 ; takes several intervals, under a stale return address
        call plain
        sub sp, 2
        call slower
        add sp, 2
        ret
routine 9, slower
        mov dx, 12
.outer: xor cx, cx
.inner: loop .inner
        dec dx
        jnz .outer
        call last
        ret
routine 10, last
        inc word [result]
        ret
