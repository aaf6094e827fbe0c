; A stack grows only by touching its next page. So a function calls this before it takes rax bytes,
; and every register must survive. It stands in for the one routine that libgcc would give.
global ___chkstk_ms
section .text
___chkstk_ms:
    push rcx
    xor ecx, ecx
.page:
    sub rcx, 4096
    test [rsp + rcx], al
    neg rcx
    cmp rcx, rax
    jae .done
    neg rcx
    jmp .page
.done:
    pop rcx
    ret
