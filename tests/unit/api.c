/* The standard's return codes and ownership rules, on a mock of a statically linked libgomp 12. */
#include "support/walk.h"
#include "unit.h"

#include <elf.h>

enum {
    TEAM_SIZE = 3,
    FIRST_LWP = 500,
    RECORD = -256,
    LIST = 64,
    TID = 80,
    TASK_SIZE = 216,
    TASKS = 1344
};
enum { LEVELS = 14, TEAM_SIZE_ICV = 29, RUN_SCHED = 2 };

static uint64_t team, pthreads[TEAM_SIZE];
static ompd_address_space_handle_t *space;

static void add_descriptor(const char *name, uint32_t offset)
{
    mock_symbol(name, (uint32_t[]){64, 1, offset}, 12);
}

/* mov %fs:FIELD, %rax, then the given bytes. */
static void add_accessor(const char *name, int32_t field, const char *rest, size_t size)
{
    uint8_t code[32] = {0x64, 0x48, 0x8b, 0x04, 0x25};
    memcpy(code + 5, &(int32_t){RECORD + field}, 4);
    memset(code + 9, 0x06, sizeof code - 9);
    memcpy(code + 9, rest, size);
    mock_symbol(name, code, sizeof code);
}

static void add_threads(void)
{
    uint64_t used = mock_symbol("_dl_stack_used", (uint64_t[2]){0}, 16),
             user = mock_symbol("_dl_stack_user", (uint64_t[2]){0}, 16);
    uint64_t pool = mock_alloc(64), members = mock_alloc(64),
             releases = team + TASKS + (uint64_t)TEAM_SIZE * TASK_SIZE;
    mock_word(pool, members);
    mock_int(pool + 12, TEAM_SIZE);
    mock_word(team + 88, releases);
    for (size_t i = 0; i < TEAM_SIZE; i++) {
        uint64_t record = mock_alloc(512);
        pthreads[i] = record - RECORD;
        mock_int(pthreads[i] + TID, mock.lwps[mock.lwp_count++] = FIRST_LWP + (int)i);
        mock_word(record + 16, team);
        mock_write(record + 40, (int32_t[]){(int32_t)i, 1}, 8);
        mock_write(record + 88, (uint64_t[]){team + TASKS + i * TASK_SIZE, 0, pool}, 24);
        mock_word(members + 8 * i, record);
        mock_word(releases + 8 * i, record + 96);
    }
    const uint64_t rings[][3] = {{user, pthreads[0] + LIST, pthreads[0] + LIST},
                                 {pthreads[0] + LIST, user, user},
                                 {used, pthreads[1] + LIST, pthreads[2] + LIST},
                                 {pthreads[1] + LIST, pthreads[2] + LIST, used},
                                 {pthreads[2] + LIST, used, pthreads[1] + LIST}};
    for (size_t i = 0; i < COUNT_OF(rings); i++)
        mock_write(rings[i][0], rings[i] + 1, 16);
}

static void build_process(const char *in_final)
{
    mock_symbol("__ehdr_start", &(Elf64_Ehdr){.e_machine = EM_X86_64}, sizeof(Elf64_Ehdr));
    mock_symbol("gomp_global_icv", (uint64_t[4]){4, 2}, 32);
    mock_symbol("_thread_db_sizeof_pthread", &(uint32_t){256}, 4);
    add_descriptor("_thread_db_pthread_list", LIST);
    add_descriptor("_thread_db_pthread_tid", TID);
    add_accessor("omp_get_thread_num", 40, "\xc3", 1);
    add_accessor("omp_get_level", 44, "\xc3", 1);
    add_accessor("omp_in_final", 88, in_final, 8);
    mock_int(team = mock_alloc(4096), TEAM_SIZE);
    add_threads();
    OK(ompd_initialize(201811, &tool_callbacks));
}

/* movzbl 213(%rax), %eax; ret */
static const char in_final_12[] = "\x0f\xb6\x80\xd5\0\0\0\xc3";

static ompd_thread_handle_t *open_thread(int number)
{
    ompd_thread_handle_t *thread = NULL;
    build_process(in_final_12);
    GIVES(ok, ompd_process_initialize(context_of(&mock), &space));
    GIVES(ok, ompd_get_thread_handle(space, OMPD_THREAD_ID_LWP, 4, &(int){FIRST_LWP + number},
                                     &thread));
    return thread;
}

static void close_thread(ompd_thread_handle_t *thread)
{
    OK(ompd_rel_thread_handle(thread));
    OK(ompd_rel_address_space_handle(space));
}

TEST(versions)
{
    const char *text;
    ompd_word_t version;
    OK(ompd_get_version_string(&text));
    OK(ompd_get_api_version(&version));
    CU_ASSERT(version == 201811 && strstr(text, "libompd"));
    GIVES(callback_error, ompd_process_initialize(context_of(&mock), &space));
    GIVES(unsupported, ompd_finalize());
    GIVES(unsupported, ompd_initialize(201511, &tool_callbacks));
    GIVES(bad_input, ompd_initialize(201811, NULL));
    const ompd_word_t versions[] = {201811, 202011, 202111, 202411};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        OK(ompd_initialize(versions[i], &tool_callbacks));
        OK(ompd_finalize());
    }
}

TEST(a_process_without_a_runtime_is_incompatible)
{
    OK(ompd_initialize(201811, &tool_callbacks));
    GIVES(incompatible, ompd_process_initialize(context_of(&mock), &space));
}

TEST(an_unknown_layout_is_refused_with_its_cause)
{
    ompdx_runtime_info_t info;
    build_process("\x0f\xb6\x80\xf5\0\0\0\xc3");
    GIVES(incompatible, ompd_process_initialize(context_of(&mock), &space));
    OK(ompdx_process_initialize(context_of(&mock), &space));
    OK(ompdx_get_runtime(space, 0, &info));
    CU_ASSERT(info.status == ompd_rc_incompatible && strstr(info.problem, "omp_in_final"));
    OK(ompd_rel_address_space_handle(space));
}

TEST(thread_ids_and_devices)
{
    ompd_thread_handle_t *thread = open_thread(2), *other;
    ompd_address_space_handle_t *device;
    ompd_thread_id_t *kinds;
    ompd_size_t *sizes;
    uint64_t id;
    int count;
    OK(ompd_get_thread_id(thread, OMPD_THREAD_ID_PTHREAD, 8, &id));
    CU_ASSERT(id == pthreads[2]);
    GIVES(bad_input, ompd_get_thread_id(thread, OMPD_THREAD_ID_PTHREAD, 4, &id));
    GIVES(unsupported, ompd_get_thread_id(thread, 3, 8, &id));
    GIVES(unavailable, ompd_get_thread_handle(space, OMPD_THREAD_ID_LWP, 4, &(int){7}, &other));
    GIVES(stale_handle, ompd_get_thread_handle(NULL, OMPD_THREAD_ID_LWP, 8, &id, &other));
    GIVES(unsupported, ompd_device_initialize(space, context_of(&mock), 2, 8, &id, &device));
    OK(ompd_get_device_thread_id_kinds(space, &kinds, &sizes, &count));
    CU_ASSERT(count == 2 && kinds[1] == OMPD_THREAD_ID_LWP && sizes[0] == 8);
    tool_callbacks.free_memory(kinds);
    tool_callbacks.free_memory(sizes);
    close_thread(thread);
}

TEST(regions_and_their_icvs)
{
    ompd_thread_handle_t *thread = open_thread(1), *member;
    ompd_parallel_handle_t *region, *outer, *none;
    ompd_word_t value;
    int order;
    OK(ompd_get_curr_parallel_handle(thread, &region));
    OK(ompd_get_icv_from_scope(region, ompd_scope_parallel, TEAM_SIZE_ICV, &value));
    CU_ASSERT(value == TEAM_SIZE);
    GIVES(incompatible, ompd_get_icv_from_scope(region, ompd_scope_parallel, RUN_SCHED, &value));
    GIVES(bad_input, ompd_get_icv_from_scope(region, ompd_scope_parallel, 0, &value));
    GIVES(bad_input, ompd_get_thread_in_parallel(region, TEAM_SIZE, &member));
    OK(ompd_get_thread_in_parallel(region, 1, &member));
    OK(ompd_thread_handle_compare(thread, member, &order));
    CU_ASSERT(order == 0);
    OK(ompd_get_enclosing_parallel_handle(region, &outer));
    OK(ompd_get_icv_from_scope(outer, ompd_scope_parallel, LEVELS, &value));
    CU_ASSERT(value == 0);
    GIVES(unavailable, ompd_get_enclosing_parallel_handle(outer, &none));
    ompd_rel_thread_handle(member);
    ompd_rel_parallel_handle(region);
    ompd_rel_parallel_handle(outer);
    close_thread(thread);
}

TEST(a_plausible_function_of_an_implicit_task_is_not_believed)
{
    ompd_thread_handle_t *thread = open_thread(0);
    ompd_task_handle_t *task;
    ompd_address_t function;
    mock_word(team + TASKS + 192, MOCK_START);
    OK(ompd_get_curr_task_handle(thread, &task));
    GIVES(needs_state_tracking, ompd_get_task_function(task, &function));
    ompd_rel_task_handle(task);
    close_thread(thread);
}

TEST(a_ring_of_tasks_ends_a_walk)
{
    build_process(in_final_12);
    uint64_t first = mock_alloc(TASK_SIZE), second = mock_alloc(TASK_SIZE);
    mock_word(first, second);
    mock_word(second, first);
    mock_int(first + 208, 1);
    mock_int(second + 208, 1);
    mock_word(pthreads[1] + RECORD + 88, first);
    struct walk walk = walk_every_call(&mock);
    CU_ASSERT(walk.tasks > 4 && walk.tasks < 16);
}

TEST(a_damaged_team_is_an_error_and_not_an_end)
{
    ompd_thread_handle_t *thread = open_thread(0);
    ompd_parallel_handle_t *region;
    mock_int(team, 1 << 30);
    GIVES(error, ompd_get_curr_parallel_handle(thread, &region));
    close_thread(thread);
}

TEST(a_whole_walk_gives_back_all_memory)
{
    build_process(in_final_12);
    struct walk walk = walk_every_call(&mock);
    CU_ASSERT(walk.regions == 2L * TEAM_SIZE && walk.tasks == 2L * TEAM_SIZE);
}

TEST(a_wiped_thread_is_not_taken_for_one_that_has_ended)
{
    ompd_thread_handle_t *thread = open_thread(2), *other;
    const uint64_t fillings[] = {0, 0x3ff0000000000001, UINT64_MAX};
    int lwp;
    mock_int(pthreads[2] + TID, 0);
    GIVES(unavailable, ompd_get_thread_id(thread, OMPD_THREAD_ID_LWP, sizeof lwp, &lwp));
    for (size_t i = 0; i < COUNT_OF(fillings); i++) {
        for (uint64_t offset = LIST; offset <= TID; offset += 8)
            mock_word(pthreads[2] + offset, fillings[i]);
        GIVES(error, ompd_get_thread_id(thread, OMPD_THREAD_ID_LWP, sizeof lwp, &lwp));
        GIVES(error, ompdx_get_thread_handle(space, 0, FIRST_LWP + 2, &other));
        OK(ompdx_get_thread_handle(space, 0, FIRST_LWP + 1, &other));
        OK(ompd_rel_thread_handle(other));
    }
    close_thread(thread);
}

TEST(newer_members_are_written_only_for_a_tool_that_has_them)
{
    ompd_thread_handle_t *thread = open_thread(1);
    const ompdx_wait_hint_t hint = {.state = ompt_state_wait_taskwait, .parked = true};
    ompdx_wait_info_t wait = {.certainty = ompdx_inferred, .not_begun = true};
    OK(ompdx_describe_wait(thread, &hint, &wait));
    CU_ASSERT(wait.blocked && wait.certainty == ompdx_inferred && wait.not_begun);
    GIVES(unsupported, ompdx_use_version(space, OMPDX_VERSION + 1));
    OK(ompdx_use_version(space, OMPDX_VERSION));
    OK(ompdx_describe_wait(thread, &hint, &wait));
    CU_ASSERT(wait.blocked && wait.certainty == ompdx_exact && !wait.not_begun);
    close_thread(thread);
}
