/* Control variables: the ICVs of the initial task and of the process, as they would be written in
 * the environment. The other OpenMP settings of the environment follow, as they were given. */
#include "ompd/api/api.h"

#include <stdio.h>

#define WORDS(...)        \
    (const char *const[]) \
    {                     \
        __VA_ARGS__, NULL \
    }

static const struct control_variable {
    const char *name;
    enum icv icv;
    const char *const *words; /* for the values from 0 */
    const char *unit;
} known[] = {
    {"OMP_AFFINITY_FORMAT", ICV_AFFINITY_FORMAT, NULL, ""},
    {"OMP_CANCELLATION", ICV_CANCEL, WORDS("false", "true"), ""},
    {"OMP_DEBUG", ICV_DEBUG, WORDS("disabled", "enabled"), ""},
    {"OMP_DEFAULT_DEVICE", ICV_DEFAULT_DEVICE, NULL, ""},
    {"OMP_DISPLAY_AFFINITY", ICV_DISPLAY_AFFINITY, WORDS("false", "true"), ""},
    {"OMP_DYNAMIC", ICV_DYN, WORDS("false", "true"), ""},
    {"OMP_MAX_ACTIVE_LEVELS", ICV_MAX_ACTIVE_LEVELS, NULL, ""},
    {"OMP_MAX_TASK_PRIORITY", ICV_MAX_TASK_PRIORITY, NULL, ""},
    {"OMP_NUM_TEAMS", ICV_NTEAMS, NULL, ""},
    {"OMP_NUM_THREADS", ICV_NTHREADS, NULL, ""},
    {"OMP_PROC_BIND", ICV_BIND, WORDS("false", "true", "primary", "close", "spread"), ""},
    {"OMP_SCHEDULE", ICV_RUN_SCHED, NULL, ""},
    {"OMP_STACKSIZE", ICV_STACKSIZE, NULL, "B"},
    {"OMP_TARGET_OFFLOAD", ICV_TARGET_OFFLOAD, WORDS("disabled", "default", "mandatory"), ""},
    {"OMP_TEAMS_THREAD_LIMIT", ICV_TEAMS_THREAD_LIMIT, NULL, ""},
    {"OMP_THREAD_LIMIT", ICV_THREAD_LIMIT, NULL, ""},
    {"OMP_TOOL", ICV_TOOL, WORDS("disabled", "enabled"), ""},
    {"OMP_TOOL_LIBRARIES", ICV_TOOL_LIBRARIES, NULL, ""},
    {"OMP_TOOL_VERBOSE_INIT", ICV_TOOL_VERBOSE_INIT, NULL, ""},
    {"OMP_WAIT_POLICY", ICV_WAIT_POLICY, WORDS("passive", "active"), ""},
};

/* The main thread's initial task, or if it has none that of any other thread. */
static ompd_rc_t find_initial_task(struct loaded_runtime *runtime, struct runtime_task *task)
{
    const struct backend *backend = runtime->backend;
    struct pthreads *pthreads = &runtime->process->pthreads;
    struct runtime_thread thread;
    struct runtime_region region;
    int32_t thread_num;
    TRY(pthreads->located ? pthreads_refresh(&runtime->process->target, pthreads)
                          : ompd_rc_unavailable);
    uint64_t pthread = pthreads->main;
    for (size_t i = 0;
         !pthread || backend->find_thread(runtime, pthread, false, &thread) != ompd_rc_ok ||
         backend->thread_region(runtime, &thread, &region, &thread_num) != ompd_rc_ok;
         i++) {
        if (i >= pthreads->by_pthread.capacity)
            return ompd_rc_unavailable;
        pthread = pthreads->by_pthread.slots[i].key;
    }
    while (!region.is_initial) {
        struct runtime_region inner = region;
        TRY(backend->enclosing_region(runtime, &inner, &region));
    }
    return backend->region_task(runtime, &region, 0, task);
}

static ompd_rc_t spell(const char *const *words, const struct icv_value *value,
                       char text[ICV_TEXT_SIZE])
{
    int64_t word_count = 0;
    while (words[word_count])
        word_count++;
    for (size_t i = 0, length = 0; i < value->count; i++) {
        if (value->items[i] < 0 || value->items[i] >= word_count)
            return ompd_rc_unavailable;
        length += (size_t)snprintf(text + length, ICV_TEXT_SIZE - length, i ? ",%s" : "%s",
                                   words[value->items[i]]);
    }
    return ompd_rc_ok;
}

static ompd_rc_t describe(struct loaded_runtime *runtime, const struct control_variable *variable,
                          const struct runtime_task *initial, const char **line)
{
    const struct target *target = &runtime->process->target;
    struct icv_value value;
    char text[ICV_TEXT_SIZE], assignment[ICV_TEXT_SIZE + 64];
    bool of_task = variable->icv >= ICV_DYN;
    if (!(runtime->backend->icvs & ICV_BIT(variable->icv)) || (of_task && !initial))
        return ompd_rc_unavailable;
    TRY(runtime->backend->icv(runtime, variable->icv,
                              (struct icv_owner){.task = of_task ? initial : NULL}, &value));
    TRY(variable->words ? spell(variable->words, &value, text)
                        : icv_format(target, variable->icv, &value, text));
    /* The environment cannot give a chunk size of 0. */
    char *no_chunk = variable->icv == ICV_RUN_SCHED ? strstr(text, ",0") : NULL;
    if (no_chunk)
        *no_chunk = 0;
    snprintf(assignment, sizeof assignment, "%s=%s%s", variable->name, text, variable->unit);
    return target_copy_string(target, assignment, line);
}

ompd_rc_t ompd_get_display_control_vars(ompd_address_space_handle_t *space,
                                        const char *const **variables)
{
    REQUIRE(space, variables);
    struct loaded_runtime *runtime;
    struct runtime_task initial;
    const char **lines;
    TRY(runtimes_primary(space, &runtime));
    bool has_initial = find_initial_task(runtime, &initial) == ompd_rc_ok;
    size_t room = COUNT_OF(known) + MAX_GIVEN_VARIABLES + 1;
    TRY(target_alloc(target_of(space), room * sizeof *lines, &lines));
    *variables = lines;
    /* A variable that cannot be read is left out. */
    ompd_rc_t rc = ompd_rc_ok;
    for (size_t i = 0, count = 0; i < COUNT_OF(known) && rc != ompd_rc_nomem; i++) {
        rc = describe(runtime, &known[i], has_initial ? &initial : NULL, &lines[count]);
        count += rc == ompd_rc_ok;
    }
    if (rc != ompd_rc_nomem)
        rc = append_given_variables(runtime, lines);
    if (rc != ompd_rc_nomem)
        return ompd_rc_ok;
    ompd_rel_display_control_vars(variables);
    return rc;
}

ompd_rc_t ompd_rel_display_control_vars(const char *const **variables)
{
    if (!variables || !*variables)
        return ompd_rc_bad_input;
    for (const char *const *line = *variables; *line; line++)
        library_free(*line);
    ompd_rc_t rc = library_free(*variables);
    *variables = NULL;
    return rc;
}
