/* A league of teams has its own events, and for tools older than OpenMP 6.0 those of a parallel
 * region too. Each team runs an initial task, and that is what a thread's base scope stands for, so
 * there is nothing to record. */
#include "agent/forks.h"

static struct agent_fork new_league(struct agent_binding binding, word function, word data)
{
    if (!this_thread.has_begun)
        begin_thread();
    return (struct agent_fork){
        .function = function, .data = data, .runtime = binding.runtime, .primary = &this_thread};
}

/* libgomp runs the teams one after another, on the thread that has met the construct. */
static void begin_team(struct agent_fork *league)
{
    if (league->primary == &this_thread && !league->has_begun) {
        ompd_bp_teams_begin();
        ompd_bp_parallel_begin();
        league->has_begun = true;
    }
    await_begin(league);
    if (!this_thread.has_begun)
        begin_thread();
    /* A worker may still be marked as waiting at the end of its last region. */
    current_scope()->state = 0;
    ompd_bp_task_begin();
}

static void end_league(void)
{
    ompd_bp_parallel_end();
    ompd_bp_teams_end();
}

static void run_team(struct agent_fork *league)
{
    begin_team(league);
    ((void (*)(word))league->function)(league->data);
    ompd_bp_task_end();
}

static void run_team_microtask(const int *gtid, const int *thread_num, struct agent_fork *league)
{
    uint64_t exit_frame;
    begin_team(league);
    invoke(league, *gtid, *thread_num, &exit_frame);
    ompd_bp_task_end();
}

EXPORTED void GOMP_teams_reg(word function, word data, word c, word d, word e, word f)
{
    struct agent_binding binding = bind_entry(ENTRY_GOMP_teams_reg, function);
    if (!is_programs_call(binding, function)) {
        ((short_entry)binding.function)(function, data, c, d, e, f);
        return;
    }
    struct agent_fork league = new_league(binding, function, data);
    ((short_entry)binding.function)((word)run_team, (word)&league, c, d, e, f);
    end_league();
}

EXPORTED void __kmpc_fork_teams(word location, int count, word function, ...)
{
    struct agent_binding binding = bind_entry(ENTRY___kmpc_fork_teams, function);
    COLLECT_WORDS(words, location, count, function);
    if (!can_invoke(binding) || !is_programs_call(binding, function)) {
        call_with_words(binding.function, words, FIRST_ARGUMENT + (size_t)count);
        return;
    }
    struct agent_fork league = new_league(binding, function, (word)&words[FIRST_ARGUMENT]);
    league.argument_count = count;
    fork_through(binding, location, run_team_microtask, &league);
    end_league();
}
