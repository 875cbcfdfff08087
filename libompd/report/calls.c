/* The routines that compilers call, and what each means. Tail calls erase most of their frames,
 * so they are named from the caller's side. */
#include "report/code.h"
#include "report/places.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_STUB = 6 };

/* The first match counts. */
static const struct routine routines[] = {
    {"__kmpc_fork_teams", CALL_TEAMS, ROLE_PLAIN, 2},
    {"GOMP_teams_reg", CALL_TEAMS, ROLE_PLAIN, 0},
    {"GOMP_target*", CALL_TARGET, ROLE_PLAIN, -1},
    {"__kmpc_fork_call*", CALL_FORK, ROLE_PLAIN, 2},
    {"GOMP_parallel_end", CALL_FORK, ROLE_PLAIN, -1},
    {"GOMP_parallel*", CALL_FORK, ROLE_PLAIN, 0},
    {"GOMP_task", CALL_TASK, ROLE_PLAIN, 0},
    {"GOMP_taskloop*", CALL_TASKGROUP, ROLE_SOMETIMES, 0},
    {"__kmpc_taskloop*", CALL_TASKGROUP, ROLE_SOMETIMES, -1},
    {"GOMP_taskgroup_end", CALL_TASKGROUP, ROLE_PLAIN, -1},
    {"__kmpc_end_taskgroup", CALL_TASKGROUP, ROLE_PLAIN, -1},
    {"GOMP_taskwait", CALL_TASKWAIT, ROLE_PLAIN, -1},
    {"__kmpc_omp_taskwait", CALL_TASKWAIT, ROLE_PLAIN, -1},
    {"GOMP_taskwait_depend", CALL_DEPENDENCE, ROLE_PLAIN, -1},
    {"__kmpc_omp_wait_deps", CALL_DEPENDENCE, ROLE_PLAIN, -1},
    {"__kmpc_omp_taskwait_deps_51", CALL_DEPENDENCE, ROLE_PLAIN, -1},
    {"__kmpc_reduce_nowait", CALL_BARRIER, ROLE_SOMETIMES, -1},
    {"*_nowait", CALL_OTHER, ROLE_PLAIN, -1},
    {"GOMP_barrier*", CALL_BARRIER, ROLE_PLAIN, -1},
    {"GOMP_loop_end*", CALL_BARRIER, ROLE_PLAIN, -1},
    {"GOMP_sections_end*", CALL_BARRIER, ROLE_PLAIN, -1},
    {"GOMP_single_copy_*", CALL_BARRIER, ROLE_SOMETIMES, -1},
    {"GOMP_workshare_task_reduction_unregister", CALL_BARRIER, ROLE_SOMETIMES, -1},
    {"__kmpc_barrier*", CALL_BARRIER, ROLE_PLAIN, -1},
    {"__kmpc_cancel_barrier", CALL_BARRIER, ROLE_PLAIN, -1},
    {"__kmpc_copyprivate*", CALL_BARRIER, ROLE_PLAIN, -1},
    {"__kmpc_reduce", CALL_BARRIER, ROLE_SOMETIMES, -1},
    {"__kmpc_end_reduce", CALL_BARRIER, ROLE_SOMETIMES, -1},
    {"GOMP_critical_start", CALL_CRITICAL, ROLE_OPENS, -1},
    {"GOMP_critical_end", CALL_CRITICAL, ROLE_CLOSES, -1},
    {"GOMP_critical_name_start", CALL_CRITICAL, ROLE_OPENS, 0},
    {"GOMP_critical_name_end", CALL_CRITICAL, ROLE_CLOSES, 0},
    {"__kmpc_critical*", CALL_CRITICAL, ROLE_OPENS, 2},
    {"__kmpc_end_critical", CALL_CRITICAL, ROLE_CLOSES, 2},
    {"GOMP_ordered_start", CALL_ORDERED, ROLE_OPENS, -1},
    {"GOMP_ordered_end", CALL_ORDERED, ROLE_CLOSES, -1},
    {"__kmpc_ordered", CALL_ORDERED, ROLE_OPENS, -1},
    {"__kmpc_end_ordered", CALL_ORDERED, ROLE_CLOSES, -1},
    {"GOMP_loop_*ordered_*_next", CALL_ORDERED, ROLE_SOMETIMES, -1},
    {"__kmpc_dispatch_fini_*", CALL_ORDERED, ROLE_SOMETIMES, -1},
    {"GOMP_doacross*_wait", CALL_DOACROSS, ROLE_PLAIN, -1},
    {"__kmpc_doacross_wait", CALL_DOACROSS, ROLE_PLAIN, -1},
    {"GOMP_atomic_start", CALL_ATOMIC, ROLE_PLAIN, -1},
    {"omp_set_lock*", CALL_LOCK, ROLE_OPENS, 0},
    {"gomp_set_lock_*", CALL_LOCK, ROLE_OPENS, 0},
    {"omp_unset_lock*", CALL_LOCK, ROLE_CLOSES, 0},
    {"gomp_unset_lock_*", CALL_LOCK, ROLE_CLOSES, 0},
    {"omp_set_nest_lock*", CALL_NEST_LOCK, ROLE_OPENS, 0},
    {"gomp_set_nest_lock_*", CALL_NEST_LOCK, ROLE_OPENS, 0},
    {"omp_unset_nest_lock*", CALL_NEST_LOCK, ROLE_CLOSES, 0},
    {"gomp_unset_nest_lock_*", CALL_NEST_LOCK, ROLE_CLOSES, 0},
    {"__kmpc_set_lock", CALL_LOCK, ROLE_PLAIN, 2},
    {"__kmpc_set_nest_lock", CALL_NEST_LOCK, ROLE_PLAIN, 2},
    {"__kmpc_serialized_parallel", CALL_SERIAL_REGION, ROLE_OPENS, -1},
    {"__kmpc_end_serialized_parallel", CALL_SERIAL_REGION, ROLE_CLOSES, -1},
    {"__kmpc_omp_task_begin_if0", CALL_SERIAL_TASK, ROLE_OPENS, -1},
    {"__kmpc_omp_task_complete_if0", CALL_SERIAL_TASK, ROLE_CLOSES, -1},
    {"*pthread_mutex_lock", CALL_MUTEX, ROLE_PLAIN, 0},
    {"abort", CALL_NO_RETURN, ROLE_PLAIN, -1},
    {"exit", CALL_NO_RETURN, ROLE_PLAIN, -1},
    {"_exit", CALL_NO_RETURN, ROLE_PLAIN, -1},
    {"__assert_fail", CALL_NO_RETURN, ROLE_PLAIN, -1},
    {"__stack_chk_fail", CALL_NO_RETURN, ROLE_PLAIN, -1},
    {"__cxa_throw", CALL_NO_RETURN, ROLE_PLAIN, -1},
    {"_Unwind_Resume", CALL_NO_RETURN, ROLE_PLAIN, -1},
    {"*", CALL_OTHER, ROLE_PLAIN, -1},
};

const struct routine *routine_named(const char *name)
{
    /* libomp's own names for the functions that it exports in several versions. */
    static const char alias[] = "__kmp_api_";
    if (name && strncmp(name, alias, strlen(alias)) == 0)
        name += strlen(alias);
    const struct routine *routine = routines;
    while (fnmatch(routine->pattern, name ? name : "", 0) != 0)
        routine++;
    return routine;
}

/* The slot of the GOT that a PLT stub jumps through, or 0. */
static uint64_t stub_slot(ompdr_t *report, uint64_t address)
{
    struct constants constants = {0};
    struct instruction instruction;
    uint64_t slot = 0;
    for (int i = 0; i < MAX_STUB && decode(report, address, &instruction);
         i++, address += instruction.size) {
        struct operand source = instruction.operand;
        source.memory = false;
        if (instruction.operand.memory && !evaluate(report, &constants, source, &slot))
            return 0;
        if (instruction.flow != FLOW_ON && instruction.flow != FLOW_PADDING)
            return instruction.flow == FLOW_JUMP && !is_direct(instruction.operand) ? slot : 0;
        execute(report, &instruction, &constants);
    }
    return 0;
}

static struct callee resolve(ompdr_t *report, struct operand target)
{
    char name[64];
    uint64_t slot = target.memory ? target.offset : stub_slot(report, target.offset),
             address = target.offset;
    if (slot && !memory_word(report, slot, &address))
        address = 0;
    if (slot && report->library.extended && report->space &&
        report->library.ompdx_get_import(report->space, slot, name, sizeof name) == ompd_rc_ok)
        return (struct callee){routine_named(name), address};
    const struct place *place = place_at(report, address);
    return (struct callee){routine_named(place->function == address ? place->symbol : NULL),
                           address};
}

struct callee callee_of(ompdr_t *report, const struct instruction *call)
{
    if (!call->operand.known || call->operand.base != NO_REGISTER)
        return (struct callee){routine_named(NULL), 0};
    struct callee *callee = table_get(&report->now.callees, call->operand.offset);
    if (!callee) {
        callee = NEW(ARENA(report), struct callee, 1);
        *callee = resolve(report, call->operand);
        *table_at(ARENA(report), &report->now.callees, call->operand.offset) = callee;
    }
    return *callee;
}

const struct instruction *call_before(ompdr_t *report, uint64_t address)
{
    struct instruction *call = table_get(&report->now.calls, address);
    if (!call) {
        call = NEW(ARENA(report), struct instruction, 1);
        if (!decode_before(report, address, call))
            call->flow = FLOW_ON;
        *table_at(ARENA(report), &report->now.calls, address) = call;
    }
    return call->flow == FLOW_CALL ? call : NULL;
}
