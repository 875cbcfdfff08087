/* The views of one thread. */
#include "report/render/phrases.h"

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
    for (const struct region *region = thread->member->region; region; region = region->parent)
        SAY(output, "Parallel Region %d: Nesting Level %d: Team Size: %d: %s\n", index++,
            region->level, region->size, region_text(output, region));
}

/* The standard gives this one as the number of an omp_proc_bind_t. */
static const char *icv_value_text(const struct icv_setting *icv)
{
    static const char *const bindings[] = {"false", "true", "primary", "close", "spread"};
    if (!icv->value)
        return "unknown";
    size_t number = (size_t)(icv->value[0] - '0');
    bool is_binding =
        strcmp(icv->name, "bind-var") == 0 && number < COUNT_OF(bindings) && !icv->value[1];
    return is_binding ? bindings[number] : icv->value;
}

void render_icvs(struct output *output)
{
    if (!has_openmp_selection(output))
        return;
    SAY(output, "%-31s %-26s %s\n", "ICV Name", "Scope", "Value");
    EACH (icv, output->selected->icvs)
        SAY(output, "%-31s %-26s %s\n", icv->name, icv->scope, icv_value_text(icv));
}
