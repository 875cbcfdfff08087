/* Teams, places and target regions. Each thread says what the runtime's own routines answer. */
#include "record.h"

static void report(const char *generator)
{
    int places[1024] = {0};
    int count = omp_get_partition_num_places();
    if (count <= 1024)
        omp_get_partition_place_nums(places);
    say("\"generator\":\"%s\",\"league\":%d,\"team\":%d,\"first_place\":%d,\"places\":%d,"
        "\"processors\":%d",
        generator, omp_get_num_teams(), omp_get_team_num(), places[0], count, omp_get_num_procs());
    park();
}

SCENARIO(serial)
{
    expect(1);
    report("program");
}

SCENARIO(spread)
{
    expect(2);
#pragma omp parallel num_threads(2) proc_bind(spread)
    report("parallel");
}

static void report_in_team(int threads)
{
    if (threads == 0)
        report("teams");
#pragma omp parallel num_threads(threads)
    report("parallel");
}

/* libgomp runs the teams one after another, so only the last team stays. */
static void run_last_team(int teams, int threads)
{
    if (omp_get_team_num() == teams - 1)
        report_in_team(threads);
}

/* The arguments are the number of teams, and of the threads in the last one's parallel region. */
SCENARIO(league)
{
    int teams = argument(0, 2), threads = argument(1, 0);
    expect(threads ? threads : 1);
#pragma omp teams num_teams(teams) thread_limit(2)
    run_last_team(teams, threads);
}

SCENARIO(target_in_team)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
#pragma omp target
        report("target");
    } else {
        park();
    }
}
