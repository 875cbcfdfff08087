#include "ompd/libgomp/libgomp.h"

static ompd_word_t omp_version(struct loaded_runtime *runtime)
{
    /* GCC 16, which added this function, was the first to claim more than OpenMP 4.5. */
    struct range symbol;
    bool is_recent = !runtime_is_static(runtime) &&
                     runtime_symbol(runtime, "omp_target_memset", &symbol) == ompd_rc_ok;
    return is_recent ? 202111 : 201511;
}

/* libgomp keeps no scheduling tasks, frames or tool data. */
const struct backend libgomp_backend = {
    .kind = "libgomp",
    .state_size = sizeof(struct gomp),
    .marker = "GOMP_parallel",
    .static_marker = "gomp_global_icv",
    .icvs = ICV_ALL &
            ~(ICV_BIT(ICV_STACKSIZE) | ICV_BIT(ICV_DEBUG) | ICV_BIT(ICV_DISPLAY_AFFINITY) |
              ICV_BIT(ICV_TOOL) | ICV_BIT(ICV_TOOL_LIBRARIES) | ICV_BIT(ICV_TOOL_VERBOSE_INIT) |
              ICV_BIT(ICV_TARGET_OFFLOAD) | ICV_BIT(ICV_WAIT_POLICY)),
    .unsure_icvs = ICV_BIT(ICV_NUM_PROCS),
    .own_variables = "GOMP_",
    .attach = gomp_attach,
    .detach = gomp_detach,
    .omp_version = omp_version,
    .find_thread = gomp_find_thread,
    .thread_state = gomp_thread_state,
    .thread_region = gomp_thread_region,
    .thread_task = gomp_thread_task,
    .enclosing_region = gomp_enclosing_region,
    .region_thread = gomp_region_thread,
    .region_task = gomp_region_task,
    .generating_task = gomp_generating_task,
    .task_function = gomp_task_function,
    .task_info = gomp_task_info,
    .task_at = gomp_task_at,
    .icv = gomp_icv,
    .visit_pending = gomp_visit_pending,
    .visit_successors = gomp_visit_successors,
    .task_awaits = gomp_task_awaits,
    .thread_loop = gomp_thread_loop,
    .describe_wait = gomp_describe_wait,
};
