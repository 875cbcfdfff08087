/* With tracking, one structure can prove that a thread is running a task's code. That spares the
 * reads that tell an idle worker from a member. */
#include "ompd/libomp/libomp.h"

bool kmp_is_working(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                    struct record *record)
{
    return kmp_of(runtime)->tracks && kmp_read_thread(runtime, thread, record) == ompd_rc_ok &&
           KMP_INT(runtime, record, thread_state) == ompt_state_work_parallel &&
           KMP_WORD(runtime, record, thread_team) &&
           !KMP_WORD(runtime, record, thread_teams_function) && !kmp_may_be_helper(runtime, record);
}

/* A task has an exit frame only while its code runs, and is executing only while it is current. */
static uint64_t read_exit_frame(struct loaded_runtime *runtime, uint64_t address,
                                struct record *task)
{
    bool is_current =
        KMP_READ(runtime, task, address, task) == ompd_rc_ok &&
        ((uint32_t)KMP_INT(runtime, task, task_flags) & kmp_layout_of(runtime)->is_executing);
    return is_current ? KMP_WORD(runtime, task, task_exit_frame) : 0;
}

bool kmp_read_running_task(struct loaded_runtime *runtime, const struct runtime_thread *thread,
                           const struct record *record, struct record *task)
{
    struct kmp *kmp = kmp_of(runtime);
    if (record) {
        kmp->running.task = KMP_WORD(runtime, record, thread_task);
        kmp->running.exit_frame = read_exit_frame(runtime, kmp->running.task, task);
        kmp->running.thread = kmp->running.exit_frame ? thread->address : 0;
    } else if (kmp->running.thread == thread->address &&
               read_exit_frame(runtime, kmp->running.task, task) != kmp->running.exit_frame) {
        /* The frame is on the thread's stack, so no other thread's task can have it. */
        kmp->running.thread = 0;
    }
    return kmp->running.thread == thread->address;
}
