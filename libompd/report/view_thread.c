/* The regions and ICVs of one thread, and the control variables. */
#include "report/views.h"

#include <stdlib.h>

void view_parallel(const struct output *output, struct thread *thread)
{
    ompdr_t *report = output->report;
    const struct seat *seat = thread_seat(thread);
    if (!seat) {
        SAY(output, "Thread %d is %s.\n", thread->number,
            thread->view->idle ? "idle, in no parallel region" : "between two regions");
        return;
    }
    /* Stacks are slow to read in a debugger, so they are left alone while memory has the answer. */
    for (struct region *region = seat->region; region && region->level > 0;
         region = region->parent) {
        read_region_entry(report, region);
        if (!region->entry.certainty)
            analyse_ancestors(report, thread);
    }
    int index = 0;
    for (const struct region *region = thread_seat(thread)->region; region; region = region->parent)
        SAY(output, "Parallel Region %d: Nesting Level %d: Team Size: %d: %s\n", index++,
            region->level, region->size, task_text(report, region->seats[0].implicit));
}

static void *handle_for(const struct thread *thread, const ompdr_t *report, ompd_scope_t scope)
{
    const struct seat *seat = thread_seat(thread);
    switch (scope) {
    case ompd_scope_address_space:
        return report->space;
    case ompd_scope_thread:
        return thread->view->handle;
    case ompd_scope_parallel:
        return seat ? seat->region->handle : NULL;
    case ompd_scope_implicit_task:
        return seat ? seat->implicit->handle : NULL;
    case ompd_scope_task:
        return thread->view->task ? thread->view->task->handle : NULL;
    default:
        return NULL;
    }
}

static const char *icv_text(ompdr_t *report, const struct icv *icv, void *handle)
{
    const char *text;
    ompd_word_t value;
    if (handle && report->library.ompd_get_icv_string_from_scope(handle, icv->scope, icv->id,
                                                                 &text) == ompd_rc_ok) {
        const char *kept = arena_text(ARENA(report), text);
        free((void *)text);
        return kept;
    }
    /* LLVM's library formats no integers. */
    bool is_integer = handle && report->library.ompd_get_icv_from_scope(handle, icv->scope, icv->id,
                                                                        &value) == ompd_rc_ok;
    return is_integer ? arena_printf(ARENA(report), "%lld", (long long)value) : "unknown";
}

void view_icvs(const struct output *output, const struct thread *thread)
{
    static const char *const scopes[] = {"",       "global",   "address_space",
                                         "thread", "parallel", "implicit_task",
                                         "task",   "teams",    "target"};
    SAY(output, "%-31s %-26s %s\n", "ICV Name", "Scope", "Value");
    EACH (icv, output->report->icvs)
        SAY(output, "%-31s %-26s %s\n", icv->name,
            (size_t)icv->scope < COUNT_OF(scopes) ? scopes[icv->scope] : "",
            icv_text(output->report, icv, handle_for(thread, output->report, icv->scope)));
}

void view_env(const struct output *output)
{
    ompdr_t *report = output->report;
    const char *const *variables;
    read_runtimes(report);
    ompd_rc_t rc = report->library.ompd_get_display_control_vars(report->space, &variables);
    if (rc != ompd_rc_ok) {
        add_problem(report, "the control variables cannot be read (%s)", rc_name(rc));
        return;
    }
    for (const char *const *variable = variables; *variable; variable++)
        SAY(output, "%s\n", arena_text(ARENA(report), *variable));
    report->library.ompd_rel_display_control_vars(&variables);
}
