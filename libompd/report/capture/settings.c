/* The control variables of the process, and the ICVs of one thread. */
#include "report/capture/capture.h"

#include <stdlib.h>
#include <string.h>

void read_settings(struct capture *capture)
{
    const char *const *variables;
    if (capture->stop.settings_read)
        return;
    capture->stop.settings_read = true;
    read_runtimes(capture);
    if (!capture->space ||
        capture->library.ompd_get_display_control_vars(capture->space, &variables) != ompd_rc_ok)
        return;
    for (const char *const *variable = variables; *variable; variable++)
        PUSH(ARENA(capture), capture->snapshot->settings, arena_text(ARENA(capture), *variable));
    capture->library.ompd_rel_display_control_vars(&variables);
}

static void *handle_for(const struct capture *capture, const struct thread *thread,
                        ompd_scope_t scope)
{
    const struct member *member = thread->member;
    switch (scope) {
    case ompd_scope_address_space:
        return capture->space;
    case ompd_scope_thread:
        return view_of(thread)->handle;
    case ompd_scope_parallel:
        return member ? captured_region(member->region)->handle : NULL;
    case ompd_scope_implicit_task:
        return member ? captured_task(member->implicit)->handle : NULL;
    case ompd_scope_task:
        return thread->task ? captured_task(thread->task)->handle : NULL;
    default:
        return NULL;
    }
}

static const char *icv_value(struct capture *capture, const struct icv *icv, void *handle)
{
    const struct library *library = &capture->library;
    const char *text;
    ompd_word_t value;
    if (!handle)
        return NULL;
    if (library->ompd_get_icv_string_from_scope(handle, icv->scope, icv->id, &text) == ompd_rc_ok) {
        const char *kept = arena_text(ARENA(capture), text);
        free((void *)text);
        return kept;
    }
    /* LLVM's library formats no integers. */
    if (library->ompd_get_icv_from_scope(handle, icv->scope, icv->id, &value) == ompd_rc_ok)
        return arena_printf(ARENA(capture), "%lld", (long long)value);
    return NULL;
}

/* OpenMP 5.0 and 5.1 have "ompd-" names for ICVs that later have plain ones. */
static bool is_alias(const struct capture *capture, const struct icv *icv)
{
    static const char prefix[] = "ompd-";
    if (strncmp(icv->name, prefix, strlen(prefix)) != 0)
        return false;
    const char *name = icv->name + strlen(prefix);
    size_t stem = strlen(name) - (strstr(name, "-var") ? strlen("var") : 0);
    EACH (other, capture->icvs)
        if (strncmp(other->name, name, stem) == 0)
            return true;
    return false;
}

void read_icvs(struct capture *capture, struct thread *thread)
{
    static const char *const scopes[] = {"",       "global",   "address_space",
                                         "thread", "parallel", "implicit_task",
                                         "task",   "teams",    "target"};
    walk_thread(capture, thread);
    if (!view_of(thread) || thread->icvs.count)
        return;
    EACH (icv, capture->icvs) {
        if (is_alias(capture, icv))
            continue;
        struct icv_setting *setting = NEW(ARENA(capture), struct icv_setting, 1);
        setting->name = icv->name;
        setting->scope = (size_t)icv->scope < COUNT_OF(scopes) ? scopes[icv->scope] : "";
        setting->value = icv_value(capture, icv, handle_for(capture, thread, icv->scope));
        PUSH(ARENA(capture), thread->icvs, setting);
    }
}

bool read_task_icv(struct capture *capture, const struct task *task, const char *name,
                   ompd_word_t *value)
{
    ompd_task_handle_t *handle = task ? captured_task(task)->handle : NULL;
    EACH (icv, capture->icvs) {
        if (!handle || strcmp(icv->name, name) != 0)
            continue;
        /* Of a list, the first item is the one in force. */
        ompd_rc_t rc =
            capture->library.ompd_get_icv_from_scope(handle, ompd_scope_task, icv->id, value);
        return rc == ompd_rc_ok || rc == ompd_rc_incomplete;
    }
    return false;
}
