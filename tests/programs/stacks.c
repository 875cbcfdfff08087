/* Healthy stacks that unwind tables do not describe to their end. */
#include "record.h"

#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define KEPT __attribute__((noinline, used)) static
#define IN_TEAM(...)                           \
    do {                                       \
        expect(2);                             \
        _Pragma("omp parallel num_threads(2)") \
        {                                      \
            arrive();                          \
            __VA_ARGS__;                       \
            say("\"returned\":1");             \
        }                                      \
    } while (0)

static volatile int sink;

/* The thread is left asleep, so its frame pointer is not known. */
KEPT void read_forever(void)
{
    int ends[2];
    char bytes[300];
    if (pipe(ends) == 0)
        sink = (int)read(ends[0], bytes, sizeof bytes);
}

SCENARIO(reading)
{
    IN_TEAM(read_forever());
}

/* No reading of the code tells how large this frame is. */
KEPT void read_under_array(int size)
{
    int ends[2];
    char bytes[size];
    if (pipe(ends) == 0)
        sink = (int)read(ends[0], bytes, size);
}

SCENARIO(reading_under_array)
{
    IN_TEAM(read_under_array(argument(0, 5000)));
}

SCENARIO(in_system)
{
    IN_TEAM(sink = system("exec sleep 300"));
}

KEPT void in_fiber(void)
{
    sink = (int)sleep(300);
}

KEPT void enter_fiber(void)
{
    enum { SIZE = 64 << 10 };
    ucontext_t fiber, thread;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(SIZE), .ss_size = SIZE};
    fiber.uc_link = &thread;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&thread, &fiber);
}

SCENARIO(fibers)
{
    IN_TEAM(enter_fiber());
}

#ifdef __x86_64__
/* Each takes a large frame and does not write to it, so what earlier calls have left shows through.
 * The first is shaped like a BLAS kernel. The second has no way out that could be followed. */
__asm__(".text\n"
        "aligned_kernel:\n"
        "    push %rbx; mov %rsp, %rbx; sub $20000, %rsp; and $-4096, %rsp\n"
        "1:  mov $34, %eax; syscall\n" /* pause */
        "    test %eax, %eax; jnz 1b\n"
        "    vzeroupper; vaddpd 64(%rdi), %zmm1, %zmm2; vshufpd $1, %ymm1, %ymm2, %ymm3\n"
        "    mov %rbx, %rsp; pop %rbx; ret\n"
        "endless_kernel:\n"
        "    sub $20008, %rsp\n"
        "2:  mov $34, %eax; syscall; jmp 2b\n"
        "kernels_end:\n");
extern const char aligned_kernel[], endless_kernel[], kernels_end[];

KEPT void stale(int depth)
{
    if (depth)
        stale(depth - 1);
    sink++;
}

/* Both calls are made from one place, so the stale frames lead neatly into the live ones. */
KEPT void call_each(void (*kernel)(int))
{
    void (*volatile functions[])(int) = {stale, kernel};
    for (int i = 0; i < 2; i++)
        functions[i](20);
    sink++;
}

static void run_generated(const char *start, const char *end)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, start, end - start);
    IN_TEAM(call_each((void (*)(int))code));
}

SCENARIO(generated)
{
    run_generated(aligned_kernel, endless_kernel);
}

SCENARIO(generated_endless)
{
    run_generated(endless_kernel, kernels_end);
}
#endif
