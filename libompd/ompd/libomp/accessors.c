/* The offsets that libomp's exported functions show. Each of these goes from the calling thread to
 * its team or its current task, and then reads one member. */
#include "ompd/libomp/table.h"

enum { CACHE_LINE = 64 };

/* The lowest member that is used behind the pointer at `via`. Where a function's end is not known,
 * only its first path that uses any is surely its own. */
static int64_t member_behind(const struct code_facts *facts, int64_t via)
{
    const struct member_use *best = NULL;
    for (size_t i = 0; i < facts->member_count; i++) {
        const struct member_use *use = &facts->members[i];
        if (use->via != via)
            continue;
        if (!best || (use->offset < best->offset && (facts->is_bounded || use->path == best->path)))
            best = use;
    }
    return best ? best->offset : NOT_DERIVED;
}

static int64_t accessed_member(const struct loaded_runtime *runtime, const char *function,
                               int64_t via)
{
    const struct target_process *process = runtime->process;
    struct code_facts facts;
    if (runtime_scan(runtime, function, &facts) != ompd_rc_ok)
        return NOT_DERIVED;
    int64_t member = member_behind(&facts, via);
    struct range callee = {facts.tail_callee, facts.tail_callee};
    if (member < 0 && callee.low &&
        code_scan(&process->target, process->cpu, &runtime->module, callee, &facts) == ompd_rc_ok)
        return member_behind(&facts, via);
    return member;
}

static ompd_rc_t read_first_use(const struct loaded_runtime *runtime, const char *function,
                                int64_t *via, int64_t *member)
{
    struct code_facts facts;
    TRY(runtime_scan(runtime, function, &facts));
    if (!facts.member_count)
        return ompd_rc_incompatible;
    *via = facts.members[0].via;
    *member = facts.members[0].offset;
    return ompd_rc_ok;
}

/* A task's ICVs fill one cache line. */
static int64_t accessed_icv(const struct loaded_runtime *runtime, const char *function,
                            const int64_t *table)
{
    int64_t offset =
        accessed_member(runtime, function, table[SLOT_th_current_task]) - table[SLOT_td_icvs];
    return offset > 0 && offset < CACHE_LINE ? offset : NOT_DERIVED;
}

static void read_icvs(const struct loaded_runtime *runtime, int64_t *table)
{
    int64_t dynamic = accessed_member(runtime, "omp_get_dynamic", table[SLOT_th_current_task]);
    if (dynamic < 0)
        return;
    table[SLOT_dynamic] = dynamic % CACHE_LINE;
    table[SLOT_td_icvs] = dynamic - table[SLOT_dynamic];
    table[SLOT_nproc] = accessed_icv(runtime, "omp_get_max_threads", table);
    table[SLOT_thread_limit] = accessed_icv(runtime, "omp_get_thread_limit", table);
    table[SLOT_max_active_levels] = accessed_icv(runtime, "omp_get_max_active_levels", table);
    table[SLOT_proc_bind] = accessed_icv(runtime, "omp_get_proc_bind", table);
    table[SLOT_default_device] = accessed_icv(runtime, "omp_get_default_device", table);
    /* Its accessor may show the limit of a target task instead, which comes right after it. */
    bool has_limit = table[SLOT_thread_limit] > table[SLOT_nproc] &&
                     table[SLOT_thread_limit] < table[SLOT_max_active_levels];
    table[SLOT_thread_limit] = has_limit ? table[SLOT_nproc] + 4 : NOT_DERIVED;
    /* The schedule's kind and chunk lie between two ICVs that have accessors. */
    if (table[SLOT_proc_bind] == table[SLOT_max_active_levels] + 12 ||
        table[SLOT_proc_bind] == table[SLOT_max_active_levels] + 16) {
        table[SLOT_sched] = table[SLOT_proc_bind] - 8;
        table[SLOT_r_sched_type] = 0;
        table[SLOT_chunk] = 4;
    }
    /* Only the link to the ICVs of an outer level follows the last one. */
    table[SLOT_COUNT + SLOT_td_icvs] = (table[SLOT_default_device] + 4 + 7) / 8 * 8 + 8;
}

/* The team's last members are counted back from its end, but some versions have more behind them.
 * The request to cancel tells where the end would be without those. A static link leaves that code
 * out unless it is used, and then the data of a copyprivate, which comes next, must tell. */
static int64_t find_team_end(const struct loaded_runtime *runtime, int64_t team)
{
    if (kmp_exports(runtime, "__kmpc_cancel_barrier"))
        return accessed_member(runtime, "__kmpc_cancel_barrier", team) + 56;
    return accessed_member(runtime, "__kmpc_copyprivate", team) + 48;
}

ompd_rc_t kmp_read_accessors(const struct loaded_runtime *runtime, int64_t table[TABLE_WORDS])
{
    TRY(read_first_use(runtime, "omp_get_level", &table[SLOT_th_team], &table[SLOT_t_level]));
    TRY(read_first_use(runtime, "omp_in_final", &table[SLOT_th_current_task],
                       &table[SLOT_td_flags]));
    int64_t team = table[SLOT_th_team], task = table[SLOT_th_current_task];
    table[SLOT_t_active_level] = accessed_member(runtime, "omp_get_active_level", team);
    table[SLOT_t_nproc] = accessed_member(runtime, "__kmpc_bound_num_threads", team);
    table[SLOT_td_parent] = accessed_member(runtime, "__kmpc_get_parent_taskid", task);
    table[SLOT_COUNT + SLOT_t] = find_team_end(runtime, team);
    read_icvs(runtime, table);
    /* A list of ICVs is its items, its capacity and its length, which are compared at each use. */
    table[SLOT_nth] = 0;
    table[SLOT_nth_used] = 12;
    return ompd_rc_ok;
}

void kmp_confirm_task_counts(const struct loaded_runtime *runtime, struct kmp_layout *layout)
{
    /* The taskgroup lies in their midst. */
    if (accessed_member(runtime, "__kmpc_taskgroup", layout->thread_task.offset) ==
        layout->task_taskgroup.offset)
        return;
    layout->task_waiting_gtid = layout->task_incomplete_children = layout->task_taskgroup =
        layout->task_dependence_table = layout->task_dependence_node = (struct field){0};
}
