/* Settings that bite: a team that is smaller than it asked to be, and too few processors. */
#include "report/diagnose/diagnose.h"

/* In thousandths of a processor. Less than this is the noise of a busy machine. */
enum { LEAST_SHORTAGE = 400 };

/* Where the request is not known, a limit that is reached is the evidence. */
static bool is_short(const struct region *region)
{
    const struct team_request *request = &region->request;
    if (request->threads)
        return request->threads > region->size;
    return request->limit == MAX_ACTIVE_LEVELS || request->limit == THREAD_LIMIT;
}

/* The teams of one construct, forked by several threads, make one finding. */
static struct finding *finding_for(struct snapshot *snapshot, struct region *region)
{
    EACH (finding, snapshot->findings)
        if (finding->kind == FINDING_SHORT_TEAM && finding->region->size == region->size &&
            entry_of(finding->region->construct) == entry_of(region->construct))
            return finding;
    struct finding *finding = snapshot_add_finding(snapshot, FINDING_SHORT_TEAM, INFERRED);
    finding->region = region;
    return finding;
}

void diagnose_short_teams(struct diagnosis *diagnosis)
{
    EACH (region, diagnosis->snapshot->regions) {
        if (!is_short(region))
            continue;
        EACH_MEMBER (member, region) {
            if (!waits_for_peers(member) || !(diagnosis->is_stalled || has_lasted(member->thread)))
                continue;
            struct finding *finding = finding_for(diagnosis->snapshot, region);
            finding->nothing_goes_on = diagnosis->is_stalled;
            PUSH(diagnosis->arena, finding->threads, member->thread);
        }
    }
}

void diagnose_oversubscription(struct diagnosis *diagnosis)
{
    const struct cpu_pool *worst = NULL;
    EACH (pool, diagnosis->snapshot->observation.pools) {
        int shortage = pool->wanted - pool->available;
        if (shortage >= LEAST_SHORTAGE && (!worst || shortage > worst->wanted - worst->available))
            worst = pool;
    }
    if (!worst)
        return;
    struct finding *finding =
        snapshot_add_finding(diagnosis->snapshot, FINDING_OVERSUBSCRIPTION, INFERRED);
    finding->pool = worst;
    finding->threads = worst->threads;
}
