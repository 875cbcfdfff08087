/* The life of a report: the library, the address space, and one snapshot after another. */
#include "arch/cpu.h"
#include "report/code.h"
#include "report/places.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { OPENMP_5_0 = 201811, MAX_PROBLEMS = 20, MAX_ICVS = 1024 };

ompdr_t *ompdr_open(const ompdr_host_t *host, const char *library, char **error)
{
    ompdr_t *report = allocated(calloc(1, sizeof *report));
    memcpy(&report->host, host, offsetof(ompdr_host_t, describe_thread));
    *error = library_load(&report->library, library);
    if (!*error)
        return report;
    free(report);
    return NULL;
}

ompdr_t *ompdr_open_version(int version, const ompdr_host_t *host, const char *library,
                            char **error)
{
    (void)version;
    return ompdr_open(host, library, error);
}

void ompdr_begin_again(ompdr_t *report, const ompdr_stop_t *stop)
{
    ompdr_begin(report, stop);
}

const char *ompdr_register_name(int machine, int number)
{
    const struct cpu *cpu = cpu_for_machine(machine);
    return cpu && number >= 0 && number < cpu->register_count ? cpu->register_names[number] : NULL;
}

bool ompdr_is_outlined(const char *name)
{
    return is_outlined(name);
}

static void forget_snapshot(ompdr_t *report)
{
    release_objects(report);
    arena_clear(ARENA(report));
    report->now = (struct snapshot){.rank = -1};
}

void ompdr_close(ompdr_t *report)
{
    forget_snapshot(report);
    /* The library is not finalized, since other reports may share it. */
    if (report->space)
        report->library.ompd_rel_address_space_handle(report->space);
    dlclose(report->library.module);
    decoder_close(report->decoder);
    arena_clear(&report->icv_arena);
    free(report);
}

void ompdr_begin(ompdr_t *report, const ompdr_stop_t *stop)
{
    struct snapshot *now = &report->now;
    forget_snapshot(report);
    now->stop = *stop;
    now->stop.host = arena_text(&now->arena, stop->host);
    now->stop.executable = arena_text(&now->arena, stop->executable);
    now->stop.threads = NULL;
    for (size_t i = 0; i < stop->thread_count; i++) {
        struct thread *thread = NEW(&now->arena, struct thread, 1);
        *thread = (struct thread){
            .lwp = stop->threads[i].lwp, .number = stop->threads[i].number, .index = i};
        PUSH(&now->arena, now->threads, thread);
        *table_at(&now->arena, &now->threads_by_lwp, (uint64_t)thread->lwp) = thread;
    }
}

void add_problem(ompdr_t *report, const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    EACH (problem, report->now.problems)
        if (strcmp(problem, text) == 0)
            return;
    if (report->now.problems.count <= MAX_PROBLEMS)
        PUSH(ARENA(report), report->now.problems,
             report->now.problems.count < MAX_PROBLEMS ? arena_text(ARENA(report), text)
                                                       : "and more");
}

void ompdr_add_problem(ompdr_t *report, const char *problem)
{
    add_problem(report, "%s", problem);
}

size_t ompdr_problem_count(const ompdr_t *report)
{
    return report->now.problems.count;
}

static void read_icv_names(ompdr_t *report)
{
    struct {
        const char *name;
        ompd_icv_id_t *id;
    } wanted[] = {{"levels-var", &report->levels_icv},
                  {"active-levels-var", &report->active_levels_icv},
                  {"ompd-team-size-var", &report->team_size_icv},
                  {"team-size-var", &report->team_size_icv},
                  {"ompd-thread-num-var", &report->thread_num_icv},
                  {"thread-num-var", &report->thread_num_icv}};
    arena_clear(&report->icv_arena);
    report->icvs.count = 0;
    struct icv next = {0};
    for (int more = 1; more && report->icvs.count < MAX_ICVS;) {
        if (report->library.ompd_enumerate_icvs(report->space, next.id, &next.id, &next.name,
                                                &next.scope, &more) != ompd_rc_ok)
            return;
        struct icv *icv = NEW(&report->icv_arena, struct icv, 1);
        *icv = (struct icv){arena_text(&report->icv_arena, next.name), next.id, next.scope};
        free((void *)next.name);
        PUSH(&report->icv_arena, report->icvs, icv);
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            if (strcmp(icv->name, wanted[i].name) == 0)
                *wanted[i].id = icv->id;
    }
}

static void open_space(ompdr_t *report)
{
    const struct library *library = &report->library;
    ompd_address_space_handle_t *space;
    report->space_rc = library->ompd_initialize(OPENMP_5_0, &report_callbacks);
    if (report->space_rc == ompd_rc_ok)
        report->space_rc = (library->extended ? library->ompdx_process_initialize
                                              : library->ompd_process_initialize)(
            (ompd_address_space_context_t *)report, &space);
    if (report->space_rc == ompd_rc_ok)
        report->space = space;
}

void read_runtimes(ompdr_t *report)
{
    struct snapshot *now = &report->now;
    const struct library *library = &report->library;
    if (now->runtimes_read)
        return;
    now->runtimes_read = true;
    if (!report->space)
        open_space(report);
    if (!report->space) {
        add_problem(report, "the OMPD library cannot open this process (%s)",
                    rc_name(report->space_rc));
        return;
    }
    ompdx_runtime_info_t info;
    while (library->extended && library->ompdx_get_runtime(report->space, (int)now->runtimes.count,
                                                           &info) == ompd_rc_ok) {
        info.path = *info.path             ? arena_text(&now->arena, info.path)
                    : now->stop.executable ? now->stop.executable
                                           : "";
        PUSH(&now->arena, now->runtimes,
             memcpy(NEW(&now->arena, ompdx_runtime_info_t, 1), &info, sizeof info));
        if (info.status != ompd_rc_ok && info.status != ompd_rc_unavailable)
            add_problem(report, "%s (%s) cannot be read: %s", info.kind, info.path, info.problem);
    }
    if (library->extended && library->ompdx_get_agent(report->space, &now->agent_low,
                                                      &now->agent_high) == ompd_rc_incompatible)
        add_problem(
            report,
            "the agent in this process is from another release, so its records are not used");
    read_icv_names(report);
}

const char *ompdr_obstacle(ompdr_t *report)
{
    read_runtimes(report);
    if (!report->space)
        return arena_printf(ARENA(report), "The OMPD library cannot open this process (%s). %s",
                            rc_name(report->space_rc),
                            report->library.extended
                                ? "Check that the executable and its libraries are those that ran."
                                : "Use our own library: `ompd init`.");
    if (!report->library.extended)
        return NULL;
    const char *obstacle = "This process has no OpenMP runtime loaded. If it loads one later, run "
                           "it until then; if it is linked statically, keep its symbol table.";
    EACH (runtime, report->now.runtimes) {
        if (runtime->status == ompd_rc_ok)
            return NULL;
        obstacle =
            runtime->status == ompd_rc_unavailable
                ? arena_printf(
                      ARENA(report),
                      "%s has not started yet. Run the program to its first OpenMP construct.",
                      runtime->kind)
                : arena_printf(ARENA(report),
                               "%s (%s) cannot be read: %s. Supported are libomp 13 to 23 and "
                               "libgomp 9 to 16.",
                               runtime->kind, runtime->path, runtime->problem);
    }
    return obstacle;
}

void ompdr_capture(ompdr_t *report)
{
    if (report->now.captured)
        return;
    report->now.captured = true;
    read_runtimes(report);
    EACH (thread, report->now.threads)
        walk_thread(report, thread);
    EACH (thread, report->now.threads)
        analyse_thread(report, thread);
    walk_pending(report);
    read_waits(report);
    find_owners(report);
    examine_crash(report);
    report->now.rank = read_rank(report);
}

bool ompdr_position(ompdr_t *report, int lwp, int *thread_num, int *level)
{
    struct thread *thread = thread_by_lwp(report, lwp);
    if (thread)
        walk_thread(report, thread);
    const struct seat *seat = thread ? thread_seat(thread) : NULL;
    if (seat) {
        *thread_num = seat_number(seat);
        *level = seat->region->level;
    }
    return seat;
}

uint64_t ompdr_task_entry(ompdr_t *report, int lwp)
{
    struct thread *thread = thread_by_lwp(report, lwp);
    analyse_ancestors(report, thread);
    const struct task *task = thread && thread->view ? thread->view->task : NULL;
    if (task)
        read_region_entry(report, task->region);
    return task ? task_entry(task).address : 0;
}

bool ompdr_runtime_code(ompdr_t *report, size_t index, uint64_t *low, uint64_t *high)
{
    read_runtimes(report);
    if (index >= report->now.runtimes.count)
        return false;
    *low = report->now.runtimes.items[index]->low;
    *high = report->now.runtimes.items[index]->high;
    return true;
}

bool ompdr_agent_code(ompdr_t *report, uint64_t *low, uint64_t *high)
{
    read_runtimes(report);
    *low = report->now.agent_low;
    *high = report->now.agent_high;
    return *high;
}
