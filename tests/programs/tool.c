/* A user's OMPT tool. It marks each thread, region and task, and reports each region. */
#include <omp-tools.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void begin_thread(ompt_thread_t type, ompt_data_t *thread)
{
    (void)type;
    thread->value = (uint64_t)syscall(SYS_gettid);
}

static void begin_region(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *region,
                         unsigned size)
{
    (void)task, (void)frame;
    region->value = 1000 + size;
    dprintf(STDOUT_FILENO, "{\"tool_saw_region\":%u}\n", size);
}

static void switch_task(ompt_scope_endpoint_t end, ompt_data_t *region, ompt_data_t *task,
                        unsigned size, unsigned number)
{
    (void)region, (void)size;
    if (end == ompt_scope_begin)
        task->value = 2000 + number;
}

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data)
{
    (void)device, (void)data;
    if (getenv("TOOL_DECLINES"))
        return 0;
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
    set(ompt_callback_thread_begin, (ompt_callback_t)begin_thread);
    set(ompt_callback_parallel_begin, (ompt_callback_t)begin_region);
    set(ompt_callback_implicit_task, (ompt_callback_t)switch_task);
    return 1;
}

static void finalize(ompt_data_t *data)
{
    (void)data;
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
    (void)version, (void)runtime;
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    return &tool;
}
