/* Which ranks hold up a job. Nobody is blamed unless some rank waits in MPI. */
#include "report/compare/groups.h"
#include "report/model/mpi.h"

/* How a process stands towards the rest of its job. */
enum standing {
    UNREAD,            /* its stacks are not known */
    HALTED,            /* by a crash, a deadlock or a signal */
    BLOCKED_ELSEWHERE, /* it waits for something other than MPI */
    BUSY,              /* it computes, or sleeps for a set time */
    COMMUNICATING,     /* it is in MPI, but has not been in that call all along */
    POLLING,
    IN_COLLECTIVE,
    IN_OTHER_CALL,
    STANDING_COUNT
};

struct party {
    process_group_list groups;
    size_t rank_count;
};

struct inquiry {
    struct arena *arena;
    struct job *job;
    struct table ranks_in_mpi;
    struct party parties[STANDING_COUNT];
};

static bool is_busy(const struct thread *thread)
{
    if (thread->wait.kind == WAIT_MPI || !is_part_of_the_program(thread))
        return false;
    if (thread->progress != PROGRESS_UNKNOWN)
        return thread->progress == MOVING;
    return !thread->wait.kind && !thread->is_asleep && thread->state <= STATE_WORKING;
}

static enum standing standing_in_mpi(const struct thread *thread)
{
    enum mpi_role role = mpi_role_of(thread->wait.name);
    if (thread->progress == MOVING)
        return role == MPI_ROLE_POLL ? POLLING : COMMUNICATING;
    return role == MPI_ROLE_COLLECTIVE ? IN_COLLECTIVE : IN_OTHER_CALL;
}

static enum standing standing_of(const struct snapshot *snapshot)
{
    const struct thread *leader = leading_thread(snapshot);
    if (halting_finding(snapshot))
        return HALTED;
    if (!leader || !leader->frames.count)
        return UNREAD;
    EACH (thread, snapshot->threads)
        if (thread->wait.kind == WAIT_MPI && thread->progress == MOVING)
            return standing_in_mpi(thread);
    EACH (thread, snapshot->threads)
        if (shows_programs_state(snapshot, thread) && is_busy(thread))
            return BUSY;
    if (leader->wait.kind == WAIT_MPI)
        return standing_in_mpi(leader);
    /* A stack that breaks off may have hidden an MPI call. */
    if (leader->stack_is_cut && snapshot->problems.count)
        return UNREAD;
    return leader->wait.is_timed ? BUSY : BLOCKED_ELSEWHERE;
}

static bool is_in_mpi(const struct process_group *group)
{
    const struct thread *leader = leading_thread(&group->example);
    return leader && leader->wait.kind == WAIT_MPI;
}

/* A helper that a rank has forked inherits its number. It is not the rank that others wait for. */
static number_list ranks_of(const struct inquiry *inquiry, const struct process_group *group)
{
    number_list ranks = {0};
    bool may_be_helper = !is_in_mpi(group);
    EACH (id, group->processes)
        if (id->rank >= 0 &&
            !(may_be_helper && table_get(&inquiry->ranks_in_mpi, (uint64_t)id->rank)))
            PUSH(inquiry->arena, ranks, id->rank);
    return ranks;
}

static void join(struct inquiry *inquiry, struct party *party, struct process_group *group)
{
    size_t count = ranks_of(inquiry, group).count;
    party->rank_count += count;
    if (count)
        PUSH(inquiry->arena, party->groups, group);
}

static void form_parties(struct inquiry *inquiry)
{
    EACH (group, inquiry->job->groups) {
        if (!is_in_mpi(group))
            continue;
        EACH (id, group->processes)
            *table_at(inquiry->arena, &inquiry->ranks_in_mpi, (uint64_t)id->rank) = id;
    }
    EACH (group, inquiry->job->groups)
        join(inquiry, &inquiry->parties[standing_of(&group->example)], group);
}

static void blame(struct inquiry *inquiry, enum job_finding_kind kind, const struct party *party)
{
    struct job *job = inquiry->job;
    if (!party->rank_count)
        return;
    if (!job->finding)
        job->finding = NEW(inquiry->arena, struct job_finding, 1);
    job->finding->kind = kind;
    EACH (group, party->groups) {
        number_list ranks = ranks_of(inquiry, group);
        for (size_t i = 0; i < ranks.count; i++)
            PUSH(inquiry->arena, job->finding->ranks, ranks.items[i]);
        group->is_cause = true;
        job->finding->rests_on_one_look |=
            group->has_single_look && !halting_finding(&group->example);
        PUSH(inquiry->arena, job->finding->causes, group);
    }
}

static bool has_first_release(const struct job *job)
{
    EACH (group, job->groups)
        if (group->example.is_from_first_release)
            return true;
    return false;
}

/* A rank in MPI_Finalize has run ahead, so it does not count as being in the right place. */
static size_t weight_of(const struct party *site)
{
    const char *routine = leading_thread(&site->groups.items[0]->example)->wait.name;
    return 2 * site->rank_count - (mpi_routine_named(routine) == mpi_routine_named("MPI_Finalize"));
}

/* The call that most ranks are in is taken for the right one. A tie leaves all to blame. */
static void blame_rare_sites(struct inquiry *inquiry, const struct party *party)
{
    bool is_portable = has_first_release(inquiry->job);
    VECTOR(struct party *) sites = {0};
    struct table by_key = {0};
    EACH (group, party->groups) {
        uint64_t key = mpi_site_key(group, leading_thread(&group->example), is_portable);
        struct party **site = (struct party **)table_at(inquiry->arena, &by_key, key);
        if (!*site) {
            *site = NEW(inquiry->arena, struct party, 1);
            PUSH(inquiry->arena, sites, *site);
        }
        join(inquiry, *site, group);
    }
    size_t most = 0, winners = 0;
    EACH (site, sites)
        most = weight_of(site) > most ? weight_of(site) : most;
    EACH (site, sites)
        winners += weight_of(site) == most;
    EACH (site, sites)
        if (sites.count > 1 && (weight_of(site) < most || winners > 1))
            blame(inquiry, JOB_COLLECTIVE_MISMATCH, site);
}

/* Every rank that was read waits in MPI. One that was not may be what a receive is waiting for. */
static void blame_within_mpi(struct inquiry *inquiry)
{
    const struct party *collective = &inquiry->parties[IN_COLLECTIVE],
                       *other = &inquiry->parties[IN_OTHER_CALL];
    bool has_unseen = inquiry->job->missing.count || inquiry->parties[UNREAD].rank_count;
    inquiry->job->all_wait_in_mpi = true;
    if (!other->rank_count)
        blame_rare_sites(inquiry, collective);
    else if (collective->rank_count && !has_unseen)
        blame(inquiry, JOB_LATE_RANK, other);
    else if (!has_unseen)
        blame_rare_sites(inquiry, other);
}

/* A few ranks that wait for work or for results, while most are busy, are how many codes run. */
static bool are_busy_ranks_late(const struct party parties[STANDING_COUNT])
{
    size_t waiting = parties[IN_COLLECTIVE].rank_count + parties[IN_OTHER_CALL].rank_count;
    size_t busy = parties[BUSY].rank_count;
    if (busy != waiting)
        return busy < waiting;
    return busy == 1 || parties[IN_COLLECTIVE].rank_count == waiting;
}

static void blame_ranks_elsewhere(struct inquiry *inquiry)
{
    const struct party *parties = inquiry->parties;
    if (!are_busy_ranks_late(parties))
        return;
    blame(inquiry, JOB_LATE_RANK, &parties[BLOCKED_ELSEWHERE]);
    blame(inquiry, JOB_LATE_RANK, &parties[BUSY]);
    inquiry->job->finding->may_pass = parties[BUSY].rank_count;
}

static void complete_finding(struct inquiry *inquiry, struct job_finding *finding)
{
    sort_numbers(&finding->ranks);
    for (enum standing standing = POLLING; standing <= IN_OTHER_CALL; standing++)
        EACH (group, inquiry->parties[standing].groups) {
            if (group->is_cause)
                continue;
            finding->rests_on_one_look |=
                group->has_single_look && !inquiry->parties[HALTED].rank_count;
            PUSH(inquiry->arena, finding->waiters, group);
        }
}

void find_ranks_to_blame(struct arena *arena, struct job *job)
{
    struct inquiry inquiry = {.arena = arena, .job = job};
    const struct party *parties = inquiry.parties;
    form_parties(&inquiry);
    size_t waiting = parties[IN_COLLECTIVE].rank_count + parties[IN_OTHER_CALL].rank_count;
    size_t elsewhere = parties[BLOCKED_ELSEWHERE].rank_count + parties[BUSY].rank_count;
    bool communicates = parties[COMMUNICATING].rank_count, polls = parties[POLLING].rank_count;
    if (parties[HALTED].rank_count && (waiting || polls))
        blame(&inquiry, JOB_LATE_RANK, &parties[HALTED]);
    else if (waiting && elsewhere && !communicates)
        blame_ranks_elsewhere(&inquiry);
    else if (waiting && !communicates && !polls)
        blame_within_mpi(&inquiry);
    if (job->finding)
        complete_finding(&inquiry, job->finding);
}
