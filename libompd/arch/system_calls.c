#include "arch/system_calls.h"

static const struct system_call {
    const char *name;
    int on_x86_64, on_aarch64;
} system_calls[] = {
#define SYSTEM_CALL(name, on_x86_64, on_aarch64) {#name, on_x86_64, on_aarch64},
#include "arch/system_calls.def"
    {NULL, 0, 0}};

const char *system_call_name(const struct cpu *cpu, int number)
{
    const struct system_call *call = system_calls;
    while (call->name && number != (cpu == &cpu_x86_64 ? call->on_x86_64 : call->on_aarch64))
        call++;
    return number < 0 ? NULL : call->name;
}
