/* Offload, as the host sees it: hidden helpers, and the target regions on its stacks. */
#include "abi/outlined.h"
#include "report/capture/stack.h"

#include <string.h>

enum { DEVICE_ARGUMENT = 1, DEFAULT_DEVICE = -1, MAX_DEVICES = 1 << 16 };

bool is_helper(const struct capture *capture, ompd_thread_handle_t *thread)
{
    bool answer = false;
    return capture->library.extended &&
           capture->library.ompdx_is_helper_thread(thread, &answer) == ompd_rc_ok && answer;
}

/* A helper that forks a region for the program is inside it. Their own primary only rests. */
bool is_helpers_region(const struct capture *capture, const struct region *region)
{
    const struct library *library = &capture->library;
    ompd_thread_handle_t *primary;
    ompd_word_t state;
    if (region->level != 1 || !library->extended ||
        library->ompd_get_thread_in_parallel(captured_region(region)->handle, 0, &primary) !=
            ompd_rc_ok)
        return false;
    bool is_resting = is_helper(capture, primary) &&
                      library->ompd_get_state(primary, &state, NULL) == ompd_rc_ok &&
                      state == ompt_state_idle;
    library->ompd_rel_thread_handle(primary);
    return is_resting;
}

static bool is_in_module(const struct frame *frame, const char *pattern)
{
    const struct module *module = frame->place->module;
    return module && matches_any(module->name, (const char *const[]){pattern, NULL});
}

/* libomptarget's device for the host's own processor calls a region through libffi. That still
 * shows the region if its function has ended in a jump. */
bool calls_target_region(const struct thread *thread, size_t index, size_t *launch)
{
    const struct frame *frame = &thread->frames.items[index], *callee = frame - 1;
    if (!*launch && is_in_module(frame, "libomptarget.so*"))
        *launch = index;
    return is_target_entry(callee->place->symbol) ||
           (*launch && is_in_module(frame, "libffi*") && !is_in_module(callee, "libffi*"));
}

static int default_device(const struct capture *capture, const struct thread *thread)
{
    ompd_word_t device;
    EACH (icv, capture->icvs)
        if (view_of(thread) && strcmp(icv->name, "default-device-var") == 0 &&
            capture->library.ompd_get_icv_from_scope(view_of(thread)->handle, icv->scope, icv->id,
                                                     &device) == ompd_rc_ok)
            return device >= 0 && device < MAX_DEVICES ? (int)device : -1;
    return -1;
}

/* -1 unless the program's call has a constant for it. */
static int launch_device(struct capture *capture, const struct thread *thread, size_t caller)
{
    const struct instruction *call = call_before(&capture->code, thread->frames.items[caller].pc);
    const struct flow_state *state = call ? flow_at(&capture->code, call->address) : NULL;
    if (!state)
        return -1;
    int number = capture->code.cpu->arguments[DEVICE_ARGUMENT];
    if (!(state->constants.known & 1U << number))
        return -1;
    int64_t device = (int64_t)state->constants.values[number];
    if (device == DEFAULT_DEVICE)
        return default_device(capture, thread);
    return device >= 0 && device < MAX_DEVICES ? (int)device : -1;
}

void describe_launch(struct capture *capture, struct scope *target, size_t launch)
{
    const struct thread *thread = target->thread;
    struct frame *frames = thread->frames.items;
    /* Without a device, the program calls its own copy of the region. */
    target->device = (struct device){.is_host = !launch, .number = -1};
    if (!launch)
        return;
    size_t caller = launch + 1;
    while (caller < thread->frames.count && frames[caller].place->owner == AGENT_CODE)
        caller++;
    for (size_t index = target->end; index < caller; index++)
        frames[index].hidden = true;
    if (caller == thread->frames.count)
        return;
    target->device.number = launch_device(capture, thread, caller);
    /* If the region's function has left no frame, the launch still has the directive's line. */
    captured_scope(target)->inline_site = frames[caller].pc;
}

/* Memory then shows an initial task that runs no other, and only the regions inside the scope. */
bool is_deferred_target(const struct scope *scope, scope_list inner)
{
    const struct view *view = view_of(scope->thread);
    const struct member *outermost = outermost_in(view);
    if (scope->kind != SCOPE_TASK || !outermost ||
        view->runtime != captured_scope(scope)->runtime ||
        !scope->thread->frames.items[scope->end - 1].place->is_outlined)
        return false;
    size_t regions = 0;
    EACH (boundary, inner) {
        if (boundary->kind != SCOPE_REGION && !regions)
            return false;
        regions += boundary->kind == SCOPE_REGION;
    }
    return outermost->region->level == 0 && view->members.count == regions + 1 &&
           !outermost->tasks.count && (regions || view->task == outermost->implicit);
}
