/* Finds the value that a function has passed to a call, by going back from the call to where the
 * value came from. */
#include "report/code/code.h"

static size_t index_of(step_list steps, uint64_t address)
{
    size_t index = 0;
    while (index < steps.count && steps.items[index].instruction.address < address)
        index++;
    return index;
}

static step_list steps_around(struct code *code, uint64_t address)
{
    return function_steps(code, code->source.function_start(code->source.data, address));
}

const struct instruction *find_earlier_call(struct code *code, uint64_t address,
                                            enum call_kind kind)
{
    step_list steps = steps_around(code, address);
    size_t index = index_of(steps, address);
    while (index < steps.count && index > 0 && !steps.items[index].starts_block) {
        const struct instruction *earlier = &steps.items[--index].instruction;
        if (earlier->flow != FLOW_CALL)
            continue;
        enum call_kind found = callee_of(code, earlier).routine->kind;
        if (found == kind || found == CALL_FORK)
            return found == kind ? earlier : NULL;
    }
    return NULL;
}

static bool find_constant(struct code *code, uint64_t address, int number, uint64_t *value)
{
    const struct flow_state *state = flow_at(code, address);
    if (!state || !(state->constants.known >> number & 1))
        return false;
    *value = state->constants.values[number];
    return true;
}

static bool is_written_between(step_list steps, size_t first, uint64_t end, int number)
{
    for (size_t i = first; i < steps.count && steps.items[i].instruction.address < end; i++)
        if (steps.items[i].instruction.flow != FLOW_CALL &&
            steps.items[i].instruction.written >> number & 1)
            return true;
    return false;
}

struct argument_source find_argument_source(struct code *code, const struct instruction *call,
                                            int number, uint64_t later_call)
{
    const struct cpu *cpu = code->cpu;
    uint64_t constant;
    if (find_constant(code, call->address, number, &constant))
        return (struct argument_source){ARGUMENT_CONSTANT, constant_operand(constant)};
    step_list steps = steps_around(code, call->address);
    size_t index = index_of(steps, call->address);
    while (index < steps.count && index > 0 && !steps.items[index].starts_block) {
        const struct instruction *setter = &steps.items[--index].instruction;
        if (setter->flow == FLOW_CALL)
            break;
        if (!(setter->written >> number & 1))
            continue;
        if (setter->clears)
            return (struct argument_source){ARGUMENT_CONSTANT, constant_operand(0)};
        if (setter->destination != number)
            break;
        struct operand source = setter->loads ? setter->accessed : setter->operand;
        bool is_kept = source.base != CPU_NONE && source.index == CPU_NONE &&
                       (cpu_preserves(cpu, source.base) || source.base == cpu->stack_pointer) &&
                       !is_written_between(steps, index, later_call, source.base);
        if (is_kept)
            return (struct argument_source){setter->loads ? ARGUMENT_IN_SLOT : ARGUMENT_IN_REGISTER,
                                            source};
        if (setter->loads || source.base == CPU_NONE || source.index != CPU_NONE || source.offset)
            break;
        number = (int)source.base;
    }
    return (struct argument_source){.place = ARGUMENT_LOST};
}

uint64_t constant_argument(struct code *code, const struct instruction *call, int index)
{
    uint64_t value = 0;
    if (call && call->flow == FLOW_CALL)
        find_constant(code, call->address, code->cpu->arguments[index], &value);
    return value;
}

int system_call_at(struct code *code, uint64_t pc)
{
    struct instruction next;
    uint64_t number;
    bool starts_again = decode(code, pc, &next) && next.flow == FLOW_SYSCALL;
    uint64_t address = starts_again ? pc : pc - code->cpu->system_call_size;
    return find_constant(code, address, code->cpu->system_call_number, &number) ? (int)number : -1;
}
