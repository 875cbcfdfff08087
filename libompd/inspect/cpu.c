/* The kernel's register sets. */
#include "inspect/image.h"

#include <errno.h>
#include <sys/syscall.h>

static const struct cpu_facts known[] = {
    {EM_X86_64,
     7,
     -1,
     1U << 3 | 1U << 6 | 0xfU << 12,
     16,
     16,
     {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0}},
    {EM_AARCH64, 31, 30, 0x7ffU << 19, 32, 32, {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                22, 23, 24, 25, 26, 27, 28, 29, 30, 31}},
};

const struct cpu_facts *cpu_facts(int machine)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].machine == machine)
            return &known[i];
    return NULL;
}

struct registers cpu_registers(int machine, const uint64_t kernel_set[KERNEL_REGISTERS])
{
    const struct cpu_facts *cpu = cpu_facts(machine);
    struct registers registers = {.pc = kernel_set[cpu->pc_slot]};
    for (int number = 0; number < cpu->register_count; number++) {
        registers.values[number] = kernel_set[cpu->slots[number]];
        registers.known |= 1U << number;
    }
    return registers;
}

#ifdef __x86_64__

int cpu_native_machine(void)
{
    return EM_X86_64;
}

/* Most calls start again by themselves after a stop. These fail instead, having done nothing. */
bool cpu_restart_call(uint64_t kernel_set[KERNEL_REGISTERS])
{
    enum { RESULT = 10, CALL = 15, RESTART_UNLESS_HANDLED = 514, EPOLL_PWAIT2 = 441 };
    static const uint64_t calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  EPOLL_PWAIT2, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_read,     SYS_write,           SYS_recvfrom,
        SYS_recvmsg,    SYS_sendto,       SYS_sendmsg,  SYS_accept,          SYS_accept4};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (kernel_set[CALL] == calls[i] && kernel_set[RESULT] == (uint64_t)-EINTR) {
            kernel_set[RESULT] = (uint64_t)-RESTART_UNLESS_HANDLED;
            return true;
        }
    return false;
}

#else

int cpu_native_machine(void)
{
    return EM_AARCH64;
}

/* The call's first argument has been overwritten by its result. */
bool cpu_restart_call(uint64_t kernel_set[KERNEL_REGISTERS])
{
    (void)kernel_set;
    return false;
}

#endif
