#include "ompd/libomp/libomp.h"

static ompd_word_t omp_version(struct loaded_runtime *runtime)
{
    (void)runtime;
    return 201611; /* what every supported version calls itself: the preview of OpenMP 5.0 */
}

const struct backend libomp_backend = {
    .kind = "libomp",
    .state_size = sizeof(struct kmp),
    .marker = "__kmpc_fork_call",
    .own_variables = "KMP_",
    .static_marker = "__kmp_threads",
    .icvs = ICV_ALL,
    .attach = kmp_attach,
    .detach = kmp_detach,
    .omp_version = omp_version,
    .find_thread = kmp_find_thread,
    .thread_state = kmp_thread_state,
    .hides_wait = kmp_hides_wait,
    .thread_region = kmp_thread_region,
    .thread_task = kmp_thread_task,
    .enclosing_region = kmp_enclosing_region,
    .region_thread = kmp_region_thread,
    .region_task = kmp_region_task,
    .generating_task = kmp_generating_task,
    .scheduling_task = kmp_scheduling_task,
    .task_function = kmp_task_function,
    .task_frames = kmp_task_frames,
    .task_info = kmp_task_info,
    .task_at = kmp_task_at,
    .is_helper = kmp_is_helper,
    .icv = kmp_icv,
    .quick_icv = kmp_quick_icv,
    .tool_data = kmp_tool_data,
    .visit_pending = kmp_visit_pending,
    .visit_successors = kmp_visit_successors,
    .task_awaits = kmp_task_awaits,
    .thread_loop = kmp_thread_loop,
    .describe_wait = kmp_describe_wait,
};
