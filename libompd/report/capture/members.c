/* The state of each member of the teams around one thread, for LLVM's table of a region. */
#include "report/capture/capture.h"

/* Stacks are slow to read in a debugger. Past these sizes, only memory is asked. */
enum { MAX_STACKS = 64, MAX_TASKS_ON_STACKS = 512 };

static const char *standard_state_name(ompd_word_t state)
{
    switch (state) {
#define NAME_STATE(name, value) \
    case value:                 \
        return "ompt_state_" #name;
        OMPT_FOREACH_STATE(NAME_STATE)
#undef NAME_STATE
    default:
        return NULL;
    }
}

static void read_recorded_state(struct capture *capture, struct member *member,
                                ompd_thread_handle_t *handle)
{
    ompd_word_t state;
    ompd_wait_id_t wait_id = 0;
    if (capture->library.ompd_get_state(handle, &state, &wait_id) == ompd_rc_ok)
        member->recorded = (struct recorded_state){standard_state_name(state), wait_id};
}

static void read_member_state(struct capture *capture, struct member *member)
{
    const struct library *library = &capture->library;
    ompd_thread_handle_t *handle;
    if (member->thread && view_of(member->thread)) {
        read_recorded_state(capture, member, view_of(member->thread)->handle);
    } else if (library->ompd_get_thread_in_parallel(captured_region(member->region)->handle,
                                                    thread_num_of(member), &handle) == ompd_rc_ok) {
        read_recorded_state(capture, member, handle);
        library->ompd_rel_thread_handle(handle);
    }
}

void describe_teams_of(struct capture *capture, struct thread *thread)
{
    const struct snapshot *snapshot = capture->snapshot;
    bool needs_stacks = false;
    describe_regions_of(capture, thread);
    struct region *innermost = thread->member ? thread->member->region : NULL;
    for (struct region *region = innermost; region && region->level > 0; region = region->parent)
        EACH_MEMBER (member, region) {
            read_member_state(capture, member);
            needs_stacks |= !member->recorded.name;
        }
    bool is_small =
        snapshot->threads.count <= MAX_STACKS && snapshot->tasks.count <= MAX_TASKS_ON_STACKS;
    if (needs_stacks && is_small)
        capture_process(capture);
}
