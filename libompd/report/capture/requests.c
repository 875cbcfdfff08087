/* How many threads a region has asked for, and what has kept it from getting them. */
#include "report/capture/stack.h"

#include <limits.h>

enum { NO_CLAUSE = 0, NOT_KNOWN = -1 };

static int argument_value(struct capture *capture, const struct scope *forker,
                          const struct instruction *call)
{
    uint64_t value;
    bool is_kept = kept_argument(capture, forker->thread, &captured_scope(forker)->call, call,
                                 ARGUMENT_THIRD, sizeof(int32_t), &value);
    return is_kept ? (int32_t)value : NOT_KNOWN;
}

/* GCC passes the value of num_threads to the fork, and Clang to a call just before it. */
static int clause_of_fork(struct capture *capture, const struct scope *forker)
{
    const struct runtime_call *fork = forker ? &captured_scope(forker)->call : NULL;
    if (!fork || !fork->instruction || fork->routine->kind != CALL_FORK)
        return NOT_KNOWN;
    if (fork->routine->argument == ARGUMENT_FIRST)
        return argument_value(capture, forker, fork->instruction);
    const struct instruction *push =
        find_earlier_call(&capture->code, fork->instruction->address, CALL_TEAM_SIZE);
    return push ? argument_value(capture, forker, push) : NO_CLAUSE;
}

static int clause_value(struct capture *capture, const struct region *region)
{
    const struct scope *scope = region->members[0].implicit->scope;
    if (scope && captured_scope(scope)->inline_site)
        return 1;
    return clause_of_fork(capture, scope ? outer_scope(scope) : NULL);
}

int read_size_being_forked(struct capture *capture, const struct thread *thread)
{
    const struct scope *scope = thread->scopes.items[0];
    /* libgomp enters the team before it creates the threads, and libomp afterwards. */
    if (scope->edge && scope->task && scope->task->kind == TASK_IMPLICIT)
        return scope->task->region->size;
    ompd_word_t wanted = clause_of_fork(capture, scope->edge ? outer_scope(scope) : scope);
    if (wanted == NO_CLAUSE && !read_task_icv(capture, thread->task, "nthreads-var", &wanted))
        return 0;
    return wanted > 0 && wanted <= INT_MAX ? (int)wanted : 0;
}

static int count_busy_threads(const struct snapshot *snapshot, int runtime)
{
    int count = 0;
    EACH (thread, snapshot->threads)
        count += thread->member && thread->member->region->runtime == runtime;
    return count;
}

static void find_limit(struct capture *capture, struct region *region)
{
    const struct task *generating = region->generating;
    struct team_request *request = &region->request;
    ompd_word_t value = 0;
    if (region->size == 1 && region->parent &&
        read_task_icv(capture, generating, "max-active-levels-var", &value) &&
        region->parent->active_level >= value)
        request->limit = MAX_ACTIVE_LEVELS;
    else if (read_task_icv(capture, generating, "thread-limit-var", &value) && value > 0 &&
             count_busy_threads(capture->snapshot, region->runtime) >= value)
        request->limit = THREAD_LIMIT;
    else if (read_task_icv(capture, generating, "dyn-var", &value) && value)
        request->limit = DYNAMIC_TEAMS;
    request->limit_value = request->limit ? (int)value : -1;
}

static void read_request(struct capture *capture, struct region *region)
{
    ompd_word_t wanted = clause_value(capture, region);
    if (wanted == NO_CLAUSE && !read_task_icv(capture, region->generating, "nthreads-var", &wanted))
        wanted = NOT_KNOWN;
    region->request.threads = wanted > 0 && wanted <= INT_MAX ? (int)wanted : 0;
    if (!region->request.threads || region->request.threads > region->size)
        find_limit(capture, region);
}

void read_team_requests(struct capture *capture)
{
    EACH (region, capture->snapshot->regions) {
        bool any_waits = false;
        EACH_MEMBER (member, region)
            any_waits |= waits_for_peers(member);
        if (any_waits && region->level > 0 && capture->library.extended)
            read_request(capture, region);
    }
}
