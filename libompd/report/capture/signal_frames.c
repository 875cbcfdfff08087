/* What the kernel has noted on a stack of a signal that went to a handler. It always saves the
 * registers, but fills in the siginfo only for a handler that was installed with SA_SIGINFO. */
#include "report/capture/crash.h"

#include <signal.h>
#include <string.h>

/* The kernel leaves a red zone, and saves the vector registers, which can take 11 KB. */
enum { FRAME_ALIGNMENT = 16, FARTHEST_FRAME = 16 << 10 };
enum { LAST_FAULT_CODE = 15, LARGEST_PID = 1 << 22, USED_SIGINFO_BYTES = 48 };

struct constants current_registers(struct capture *capture, const struct thread *thread)
{
    struct constants registers = {0};
    for (int number = 0; thread->frames.count && number < capture->code.cpu->register_count;
         number++)
        if (frame_register(capture, thread, 0, number, &registers.values[number]))
            registers.known |= 1U << number;
    return registers;
}

uint64_t thread_pointer(struct capture *capture, const struct thread *thread)
{
    const ompdr_host_t *host = &capture->host;
    uint64_t *known = &captured_thread(thread)->facts.thread_pointer, asked;
    if (!*known && capture->version >= 2 &&
        host->frame_register(host->data, thread->lwp, 0, OMPDR_THREAD_POINTER, &asked))
        *known = asked;
    return *known;
}

static bool code_is(struct capture *capture, uint64_t address, bool (*test)(const uint8_t *code))
{
    uint8_t code[LONGEST_INSTRUCTION];
    return memory_read(capture, address, sizeof code, code) && test(code);
}

/* The last byte of a longer instruction can look like a breakpoint, and so can the padding before
 * a function. */
static bool leads_to(struct capture *capture, uint64_t instruction, uint64_t pc)
{
    uint64_t function = place_at(capture, pc)->function;
    step_list steps = function ? function_steps(&capture->code, function) : (step_list){0};
    for (size_t i = 0; i < steps.count; i++)
        if (steps.items[i].instruction.address == instruction)
            return true;
    return false;
}

bool is_at_trap(struct capture *capture, const struct fault *fault)
{
    const struct fault_forms *forms = fault_forms_of(capture->code.cpu);
    uint64_t pc = fault_frame(fault)->pc;
    uint64_t start = fault->signal == SIGILL ? pc : pc - forms->breakpoint_advance;
    return code_is(capture, start, forms->is_trap) && (start == pc || leads_to(capture, start, pc));
}

bool is_at_integer_division(struct capture *capture, const struct fault *fault)
{
    return code_is(capture, fault_frame(fault)->pc,
                   fault_forms_of(capture->code.cpu)->is_integer_division);
}

static bool is_sent_by_hardware(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGTRAP || signal == SIGSYS;
}

static bool is_raising(const struct fault *fault)
{
    static const char *const routines[] = {"raise",      "gsignal",   "abort",    "pthread_kill",
                                           "kill",       "__kill",    "tgkill",   "__GI_raise",
                                           "__GI_abort", "__GI_kill", "sigqueue", NULL};
    return find_system_frame(fault->thread, fault->frame, routines);
}

/* The sender's pid is as the process's own namespace has it, and 0 if it is outside that. */
static bool is_from_outside(struct capture *capture, int code, uint64_t detail)
{
    int sender = (int)detail;
    bool is_own = thread_by_own_lwp(capture, sender) || sender == capture->stop.given.pid;
    if (code == SI_USER && !sender)
        return detail >> 32 || capture->stop.namespace == OTHER_NAMESPACE;
    return !is_own;
}

void interpret_siginfo(struct capture *capture, struct fault *fault, int code, uint64_t detail)
{
    bool accesses_memory = fault->signal == SIGSEGV || fault->signal == SIGBUS;
    bool has_no_siginfo = !code && !detail;
    fault->has_address = accesses_memory && code > 0 && code != SI_KERNEL;
    fault->address = fault->has_address ? detail : 0;
    if (code > 0)
        fault->origin = is_sent_by_hardware(fault->signal) ? FROM_HARDWARE : FROM_ELSEWHERE;
    else if (is_from_outside(capture, code, detail))
        fault->origin = FROM_ELSEWHERE;
    else if (is_raising(fault))
        fault->origin = FROM_ITSELF;
    else if (has_no_siginfo && is_sent_by_hardware(fault->signal))
        fault->origin = FROM_HARDWARE;
    else
        fault->origin = FROM_SIBLING;
}

/* Without SA_SIGINFO, its place has whatever was on the stack before. */
static bool is_filled_in(const siginfo_t *info)
{
    static const char zeroes[sizeof *info - USED_SIGINFO_BYTES];
    if (info->si_signo <= 0 || info->si_signo >= NSIG || info->si_errno ||
        memcmp((const char *)info + USED_SIGINFO_BYTES, zeroes, sizeof zeroes) != 0)
        return false;
    if (info->si_code > 0)
        return info->si_code <= LAST_FAULT_CODE || info->si_code == SI_KERNEL;
    return info->si_code >= SI_TKILL && info->si_pid > 0 && info->si_pid <= LARGEST_PID;
}

/* Division by zero has the number 0, which is also that of a thread that has never faulted. So it
 * takes the instruction, or a later SIGFPE, to confirm it. */
static struct hardware_fault confirmed_fault(struct capture *capture, const struct fault *fault,
                                             const uint64_t *frame)
{
    const struct fault_forms *forms = fault_forms_of(capture->code.cpu);
    struct hardware_fault found = forms->read_fault(frame);
    int last_signal = capture->stop.given.signal;
    /* A system call does not fault, so the frame tells of an earlier signal. */
    if (!forms->notes_every_fault && is_in_system_call(&capture->code, fault_frame(fault)->pc))
        return (struct hardware_fault){0};
    if (found.signal == SIGFPE && last_signal != SIGFPE && !is_at_integer_division(capture, fault))
        found.signal = 0;
    /* An access past the end of a mapped file is a page fault too. */
    if (found.has_address && last_signal == SIGBUS)
        found.signal = SIGBUS;
    if (!found.signal && is_at_trap(capture, fault))
        found.signal = SIGTRAP;
    /* Nobody ends a program that hangs with such a signal, so that is the likelier story. */
    if (!found.signal && !forms->notes_every_fault && is_sent_by_hardware(last_signal))
        found.signal = last_signal;
    return found;
}

static void interpret_frame(struct capture *capture, struct fault *fault, const uint64_t *frame)
{
    siginfo_t info;
    memcpy(&info, frame + fault_forms_of(capture->code.cpu)->siginfo_word, sizeof info);
    if (is_filled_in(&info)) {
        fault->signal = info.si_signo;
        interpret_siginfo(capture, fault, info.si_code, (uintptr_t)info.si_addr);
        return;
    }
    fault->signal = 0;
    struct hardware_fault found = confirmed_fault(capture, fault, frame);
    fault->signal = found.signal;
    fault->has_address = found.has_address;
    fault->address = found.address;
    if (found.signal)
        fault->origin = FROM_HARDWARE;
    else
        fault->origin = is_raising(fault) ? FROM_ITSELF : FROM_ELSEWHERE;
}

/* False unless the frame at `address` is that of a signal that has interrupted the fault's frame.
 */
static bool read_frame_at(struct capture *capture, struct fault *fault, uint64_t address)
{
    const struct cpu *cpu = capture->code.cpu;
    const struct fault_forms *forms = fault_forms_of(cpu);
    uint64_t frame[SIGNAL_FRAME_WORDS];
    if (!memory_read(capture, address, forms->frame_size, frame) ||
        frame[forms->pc_word] != fault_frame(fault)->pc ||
        frame[forms->register_words[cpu->stack_pointer]] != fault_frame(fault)->sp)
        return false;
    for (int number = 0; number < cpu->register_count; number++) {
        fault->registers.values[number] = frame[forms->register_words[number]];
        fault->registers.known |= 1U << number;
    }
    interpret_frame(capture, fault, frame);
    return true;
}

bool read_handled_signal(struct capture *capture, struct fault *fault)
{
    return read_frame_at(capture, fault, fault_frame(fault)[-1].sp);
}

/* A signal is blocked while its handler runs. One that the handler raises again therefore comes
 * only after the handler has returned, and the first one's frame then lies below the stack pointer.
 */
bool read_returned_signal(struct capture *capture, struct fault *fault)
{
    uint64_t top = fault_frame(fault)->sp - fault_frame(fault)->sp % FRAME_ALIGNMENT;
    for (uint64_t distance = 0; distance < FARTHEST_FRAME; distance += FRAME_ALIGNMENT)
        if (read_frame_at(capture, fault, top - distance))
            return true;
    return false;
}
