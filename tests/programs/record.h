/* Test programs say what is true of them, one JSON object on each line, and then stay as they are.
 * The first argument names a scenario. */
#ifndef PROGRAMS_RECORD_H
#define PROGRAMS_RECORD_H

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

void add_scenario(const char *name, void (*run)(void));

#define SCENARIO(name)                                        \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        add_scenario(#name, name);                            \
    }                                                         \
    __attribute__((noinline)) static void name(void)

/* The numbers after the scenario's name, from 0. */
int argument(int index, int otherwise);

/* The members of one object, which also gets the thread's LWP. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The program is ready once this many threads have arrived. */
void expect(int arrivals);
void arrive(void);
/* Arrives, and sleeps until the time limit or SIGUSR1. */
void park(void);
/* Also says where in a loop it is. `code` has three digits for each index that `names` lists. */
void park_in_iteration(const char *form, const char *names, int code);

/* For order between threads, without the runtime. */
void post(int *counter);
void await(const int *counter, int value);

/* Records the current task, and returns its id. `line` lies in the construct's body. */
enum task_kind { INITIAL_TASK, IMPLICIT_TASK, EXPLICIT_TASK, TEAM_TASK };
int begin_task(int kind, int generating, int line);
void end_task(int task);
/* Records the task's ICVs again, after it has set some. */
void note_icvs(int task);

#define INITIAL() begin_task(INITIAL_TASK, 0, __LINE__)
#define IMPLICIT(generating) begin_task(IMPLICIT_TASK, generating, __LINE__)
#define EXPLICIT(generating) begin_task(EXPLICIT_TASK, generating, __LINE__)
#define TEAM() begin_task(TEAM_TASK, 0, __LINE__)

/* The thread is about to wait, on this line, and will be in that state. */
#define WAITS(state, ...)                                     \
    do {                                                      \
        say("\"state\":\"%s\",\"line\":%d", state, __LINE__); \
        arrive();                                             \
        __VA_ARGS__;                                          \
    } while (0)

/* The thread is among those that a finding must name. */
#define CAUSES(finding) say("\"causes\":\"%s\"", finding)

#ifdef __cplusplus
}
#endif

#endif
