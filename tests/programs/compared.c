/* For the comparison in LLVM's GDB plugin. At each call of ompd_tool_break, that compares the
 * members of thread_data, which it knows by name, with the answers of an OMPD library. */
#include "record.h"

#include <omp-tools.h>

__thread struct {
    ompt_state_t ompt_state;
    ompt_wait_id_t ompt_wait_id;
    ompt_data_t *ompt_thread_data, *ompt_parallel_data, *ompt_task_data;
    ompt_frame_t *ompt_frame_list;
    int omp_thread_num, omp_num_threads, omp_level, omp_active_level, omp_max_threads;
    int omp_parallel, omp_final, omp_dynamic, omp_max_active_levels, omp_modifier;
    omp_sched_t omp_kind;
    omp_proc_bind_t omp_proc_bind;
} thread_data;

static ompt_function_lookup_t look_up;
#define INQUIRE(name, ...) ((name##_t)look_up(#name))(__VA_ARGS__)

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data)
{
    (void)device, (void)data;
    look_up = lookup;
    return 1;
}

static void finalize(ompt_data_t *data)
{
    (void)data;
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    (void)version, (void)runtime;
    return &tool;
}

__attribute__((noinline)) void ompd_tool_break(void)
{
    __asm__ volatile("");
}

static void mark(ompt_data_t *data)
{
    uint64_t unset = 0;
    __atomic_compare_exchange_n(&data->value, &unset, INQUIRE(ompt_get_unique_id), 0,
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void compare(void)
{
    thread_data.omp_thread_num = omp_get_thread_num();
    thread_data.omp_num_threads = omp_get_num_threads();
    thread_data.omp_level = omp_get_level();
    thread_data.omp_active_level = omp_get_active_level();
    thread_data.omp_max_threads = omp_get_max_threads();
    thread_data.omp_parallel = omp_in_parallel();
    thread_data.omp_final = omp_in_final();
    thread_data.omp_dynamic = omp_get_dynamic();
    thread_data.omp_max_active_levels = omp_get_max_active_levels();
    thread_data.omp_proc_bind = omp_get_proc_bind();
    omp_get_schedule(&thread_data.omp_kind, &thread_data.omp_modifier);
    thread_data.ompt_state = INQUIRE(ompt_get_state, &thread_data.ompt_wait_id);
    thread_data.ompt_thread_data = INQUIRE(ompt_get_thread_data);
    INQUIRE(ompt_get_parallel_info, 0, &thread_data.ompt_parallel_data, NULL);
    INQUIRE(ompt_get_task_info, 0, NULL, &thread_data.ompt_task_data, &thread_data.ompt_frame_list,
            NULL, NULL);
    mark(thread_data.ompt_thread_data);
    mark(thread_data.ompt_parallel_data);
    mark(thread_data.ompt_task_data);
    ompd_tool_break();
}

/* It makes 14 comparisons. */
SCENARIO(nested_tasks)
{
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        compare();
#pragma omp parallel num_threads(2)
        {
#pragma omp task
            {
                compare();
#pragma omp task final(1)
                compare();
            }
#pragma omp parallel num_threads(2)
            compare();
        }
    }
}
