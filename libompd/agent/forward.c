/* call_with_words(function, words, count), which C cannot express. The first words go into
 * registers, and the rest onto the stack, which stays aligned to 16 bytes. */
#include "agent/agent.h"

#if defined(__x86_64__)
#define BODY                       \
    "endbr64\n"                    \
    "push %rbp\n"                  \
    ".cfi_def_cfa_offset 16\n"     \
    ".cfi_offset %rbp, -16\n"      \
    "mov %rsp, %rbp\n"             \
    ".cfi_def_cfa_register %rbp\n" \
    "mov %rdi, %r11\n"             \
    "mov %rsi, %r10\n"             \
    "test $1, %dl\n"               \
    "jz 1f\n"                      \
    "push $0\n"                    \
    "1: cmp $6, %rdx\n"            \
    "jbe 2f\n"                     \
    "dec %rdx\n"                   \
    "push (%r10, %rdx, 8)\n"       \
    "jmp 1b\n"                     \
    "2: and $-16, %rsp\n"          \
    "mov (%r10), %rdi\n"           \
    "mov 8(%r10), %rsi\n"          \
    "mov 16(%r10), %rdx\n"         \
    "mov 24(%r10), %rcx\n"         \
    "mov 32(%r10), %r8\n"          \
    "mov 40(%r10), %r9\n"          \
    "xor %eax, %eax\n"             \
    "call *%r11\n"                 \
    "leave\n"                      \
    ".cfi_def_cfa %rsp, 8\n"       \
    "ret\n"
#elif defined(__aarch64__)
#define BODY                       \
    "hint 34\n"                    \
    "stp x29, x30, [sp, #-16]!\n"  \
    ".cfi_def_cfa_offset 16\n"     \
    ".cfi_offset x29, -16\n"       \
    ".cfi_offset x30, -8\n"        \
    "mov x29, sp\n"                \
    ".cfi_def_cfa_register x29\n"  \
    "mov x16, x0\n"                \
    "mov x9, x1\n"                 \
    "subs x2, x2, #8\n"            \
    "b.ls 2f\n"                    \
    "sub x10, x29, x2, lsl #3\n"   \
    "and sp, x10, #-16\n"          \
    "add x11, x9, #64\n"           \
    "1: subs x2, x2, #1\n"         \
    "ldr x10, [x11, x2, lsl #3]\n" \
    "str x10, [sp, x2, lsl #3]\n"  \
    "b.ne 1b\n"                    \
    "2: ldp x0, x1, [x9]\n"        \
    "ldp x2, x3, [x9, #16]\n"      \
    "ldp x4, x5, [x9, #32]\n"      \
    "ldp x6, x7, [x9, #48]\n"      \
    "blr x16\n"                    \
    "mov sp, x29\n"                \
    "ldp x29, x30, [sp], #16\n"    \
    ".cfi_def_cfa sp, 0\n"         \
    ".cfi_restore x29\n"           \
    ".cfi_restore x30\n"           \
    "ret\n"
#endif

__asm__(".pushsection .text\n"
        ".balign 16\n"
        ".globl call_with_words\n"
        ".hidden call_with_words\n"
        ".type call_with_words, %function\n"
        "call_with_words:\n"
        ".cfi_startproc\n" BODY ".cfi_endproc\n"
        ".size call_with_words, . - call_with_words\n"
        ".popsection\n");
