/* Single facts of a report, for a host that acts on them. */
#include "report/api/report.h"

bool ompdr_has_crashed(ompdr_t *report)
{
    if (!ompdr_is_fatal(report))
        return false;
    EACH (finding, report->snapshot.findings)
        if (finding->kind == FINDING_CRASH)
            return true;
    return false;
}

bool ompdr_has_moved(const ompdr_t *report)
{
    EACH (thread, report->snapshot.threads)
        if (moves_the_program(thread))
            return true;
    return false;
}

int ompdr_rank(const ompdr_t *report)
{
    return report->snapshot.process.rank;
}
