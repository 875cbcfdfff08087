/* The views of one thread. */
#include "report/render/phrases.h"

#include <inttypes.h>
#include <string.h>

static bool has_selection(struct output *output)
{
    if (!output->selected)
        SAY(output, "No thread is selected.\n");
    return output->selected;
}

static bool has_openmp_selection(struct output *output)
{
    if (!has_selection(output))
        return false;
    const struct thread *thread = output->selected;
    if (thread->is_openmp != YES)
        SAY(output, "Thread %d is not %s OpenMP thread. `ompd threads` lists those that are.\n",
            thread->number, thread->is_openmp == NO ? "an" : "known to be an");
    return thread->is_openmp == YES;
}

void render_backtrace(struct output *output)
{
    if (has_selection(output) && !say_backtrace(output, output->selected))
        SAY(output, "Thread %d has no frame outside the runtime.\n", output->selected->number);
}

/* Null if neither memory nor the thread's stack has told it. */
static const char *member_state_text(struct output *output, const struct member *member)
{
    static const char *const names[STATE_COUNT] = {[STATE_WORKING] = "work_parallel",
                                                   [STATE_RUNTIME] = "overhead",
                                                   [STATE_IDLE] = "idle",
                                                   [STATE_BARRIER] = "wait_barrier",
                                                   [STATE_TASKWAIT] = "wait_taskwait",
                                                   [STATE_TASKGROUP] = "wait_taskgroup",
                                                   [STATE_CRITICAL] = "wait_critical",
                                                   [STATE_LOCK] = "wait_lock",
                                                   [STATE_ATOMIC] = "wait_atomic",
                                                   [STATE_ORDERED] = "wait_ordered"};
    const struct thread *thread = member->thread;
    if (member->recorded.name)
        return member->recorded.name;
    if (!thread || !names[thread->state])
        return NULL;
    return TEXT(output, "ompt_state_%s%s", names[thread->state],
                certainty_mark(thread->state_certainty));
}

static const char *wait_id_text(struct output *output, const struct member *member)
{
    uint64_t wait_id = member->recorded.wait_id;
    if (!member->recorded.name) {
        const struct thread *thread = member->thread;
        if (!thread || !thread->state)
            return "-";
        if (is_openmp_lock_wait(thread->wait.kind) && !thread->wait.object)
            return "-";
        wait_id = is_openmp_lock_wait(thread->wait.kind) ? thread->wait.object : 0;
    }
    return TEXT(output, "%#" PRIx64, wait_id);
}

/* The columns that are the same for all members. */
static const char *entry_columns(struct output *output, const struct construct *construct)
{
    const char *line = construct ? line_text(output, construct->directive) : NULL;
    const char *entry = "-", *function = "-";
    if (entry_of(construct)) {
        entry =
            TEXT(output, "%#" PRIx64 "%s", construct->entry, certainty_mark(construct->certainty));
        function = construct->symbol;
        if (!function)
            function = address_name(ARENA_OF(output), construct->module, construct->entry);
    }
    return TEXT(output, "%-15s %-25s %s", entry, function, line ? line : "-");
}

/* The columns are those of LLVM's plugin. Returns whether every state is known. */
static bool say_team(struct output *output, const struct region *region)
{
    const char *entry = entry_columns(output, region->construct);
    bool knows_all = true;
    SAY(output, "%-15s %-37s %-15s %-15s %-25s %s\n", "OMP Thread Nbr", "Thread State", "Wait Id",
        "EntryAddr", "FuncName", "File:Line");
    EACH_MEMBER (member, region) {
        const char *state = member_state_text(output, member);
        knows_all &= state != NULL;
        SAY(output, "%6d %-8s %-37s %-15s %s\n", thread_num_of(member),
            thread_num_of(member) ? "" : "(master)", state ? state : "-",
            wait_id_text(output, member), entry);
    }
    SAY(output, "\n");
    return knows_all;
}

void render_parallel(struct output *output)
{
    if (!has_openmp_selection(output))
        return;
    const struct thread *thread = output->selected;
    if (!thread->member) {
        SAY(output, "Thread %d is %s.\n", thread->number,
            thread->state == STATE_IDLE ? "idle, in no parallel region" : "between two regions");
        return;
    }
    int index = 0;
    bool knows_all = true;
    for (const struct region *region = thread->member->region; region; region = region->parent) {
        SAY(output, "Parallel Region %d: Nesting Level %d: Team Size: %d: %s\n", index++,
            region->level, region->size, region_text(output, region));
        if (region->level > 0)
            knows_all &= say_team(output, region);
    }
    if (!knows_all)
        SAY(output, "Memory does not hold every state. `ompd threads` reads all the stacks.\n");
}

/* The ICVs whose numbers are those of an enumeration, and their words from 0 on. */
static const struct {
    const char *name;
    const char *words[10];
} enumerations[] = {
    {"bind-var", {"false", "true", "primary", "close", "spread"}},
    {"wait-policy-var", {"passive", "active"}},
    {"target-offload-var", {"disabled", "default", "mandatory"}},
    {"debug-var", {"disabled", "enabled"}},
    {"tool-var", {"disabled", "enabled"}},
    {"team-generator-var", {"program", "parallel", "teams", "target"}},
    {"def-allocator-var",
     {"omp_null_allocator", "omp_default_mem_alloc", "omp_large_cap_mem_alloc",
      "omp_const_mem_alloc", "omp_high_bw_mem_alloc", "omp_low_lat_mem_alloc",
      "omp_cgroup_mem_alloc", "omp_pteam_mem_alloc", "omp_thread_mem_alloc"}},
    {"dyn-var", {"false", "true"}},
    {"cancel-var", {"false", "true"}},
    {"display-affinity-var", {"false", "true"}},
    {"final-task-var", {"false", "true"}},
    {"implicit-task-var", {"false", "true"}},
    {"explicit-task-var", {"false", "true"}},
};

/* The list's items are single digits. One that has no word leaves the whole list as it is. */
static const char *list_in_words(struct output *output, const char *const words[10],
                                 const char *list)
{
    const char *text = "";
    for (const char *item = list;; item += 2) {
        bool is_digit = item[0] >= '0' && item[0] <= '9' && (!item[1] || item[1] == ',');
        if (!is_digit || !words[item[0] - '0'])
            return list;
        text = TEXT(output, "%s%s%s", text, words[item[0] - '0'], item[1] ? "," : "");
        if (!item[1])
            return text;
    }
}

static const char *icv_value_text(struct output *output, const struct icv_setting *icv)
{
    if (!icv->value)
        return "unknown";
    for (size_t i = 0; i < COUNT_OF(enumerations); i++)
        if (strcmp(icv->name, enumerations[i].name) == 0)
            return list_in_words(output, enumerations[i].words, icv->value);
    return icv->value;
}

void render_icvs(struct output *output)
{
    if (!has_openmp_selection(output))
        return;
    SAY(output, "%-31s %-26s %s\n", "ICV Name", "Scope", "Value");
    EACH (icv, output->selected->icvs)
        SAY(output, "%-31s %-26s %s\n", icv->name, icv->scope, icv_value_text(output, icv));
}
