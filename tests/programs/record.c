#include "record.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { MAX_SCENARIOS = 64, MAX_DEPTH = 64, TIME_LIMIT_SECONDS = 300 };

static struct {
    const char *name;
    void (*run)(void);
} scenarios[MAX_SCENARIOS];
static int scenario_count, word_count, expected, arrived, task_count;
static char **words;
static volatile sig_atomic_t releases;
static _Thread_local int running[MAX_DEPTH], depth;

void add_scenario(const char *name, void (*run)(void))
{
    scenarios[scenario_count].name = name;
    scenarios[scenario_count++].run = run;
}

int argument(int index, int otherwise)
{
    return index + 2 < word_count ? (int)strtol(words[index + 2], NULL, 10) : otherwise;
}

void say(const char *format, ...)
{
    char members[900], line[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(members, sizeof members, format, values);
    va_end(values);
    int size = snprintf(line, sizeof line, "{\"lwp\":%ld,%s}\n", syscall(SYS_gettid), members);
    if (write(STDOUT_FILENO, line, (size_t)size) != size)
        _exit(1);
}

void expect(int arrivals)
{
    expected = arrivals;
    arrived = 0;
}

/* A debugger cannot attach to an emulator, so the program stops itself. */
static void *await_quiet(void *unused)
{
    for (int before = -1; before != task_count + arrived; usleep(100 * 1000))
        before = task_count + arrived;
    /* A report would take SIGTRAP for a crash. */
    raise(SIGUSR2);
    return unused;
}

void arrive(void)
{
    if (__atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST) != expected)
        return;
    say("\"ready\":%d", getpid());
    if (getenv("BREAK_WHEN_SETTLED"))
        pthread_create(&(pthread_t){0}, NULL, await_quiet, NULL);
}

void park(void)
{
    int before = releases;
    say("\"parked\":true");
    arrive();
    while (releases == before)
        sleep(1);
}

void park_in_iteration(const char *form, const char *names, int code)
{
    say("\"form\":\"%s\",\"names\":\"%s\",\"code\":%d", form, names, code);
    park();
}

void post(int *counter)
{
    __atomic_add_fetch(counter, 1, __ATOMIC_SEQ_CST);
}

void await(const int *counter, int value)
{
    while (__atomic_load_n(counter, __ATOMIC_SEQ_CST) < value)
        usleep(200);
}

void note_icvs(int task)
{
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    say("\"icvs_of\":%d,\"icvs\":{\"nthreads-var\":%d,\"dyn-var\":%d,\"thread-limit-var\":%d,"
        "\"max-active-levels-var\":%d,\"bind-var\":%d,\"final-task-var\":%d},\"schedule\":[%d,%d]",
        task, omp_get_max_threads(), omp_get_dynamic(), omp_get_thread_limit(),
        omp_get_max_active_levels(), omp_get_proc_bind(), omp_in_final(), (int)(kind & 0xff),
        chunk);
}

int begin_task(int kind, int generating, int line)
{
    static const char *const kinds[] = {"initial", "implicit", "explicit", "team"};
    int task = __atomic_add_fetch(&task_count, 1, __ATOMIC_SEQ_CST);
    say("\"task\":%d,\"kind\":\"%s\",\"line\":%d,\"generating\":%d,\"scheduling\":%d,\"level\":%d,"
        "\"active_level\":%d,\"team_size\":%d,\"thread_num\":%d",
        task, kinds[kind], line, generating, running[depth], omp_get_level(),
        omp_get_active_level(), omp_get_num_threads(), omp_get_thread_num());
    running[++depth] = task;
    note_icvs(task);
    return task;
}

void end_task(int task)
{
    say("\"ended\":%d", task);
    depth--;
}

static void release(int signal)
{
    (void)signal;
    releases++;
}

/* Fortran has no constructors. */
__attribute__((weak)) void fortran_nested(void);
__attribute__((weak)) void fortran_locks(void);
__attribute__((weak)) void fortran_forms(void);

int main(int count, char **arguments)
{
    add_scenario("fortran_nested", fortran_nested);
    add_scenario("fortran_locks", fortran_locks);
    add_scenario("fortran_forms", fortran_forms);
    word_count = count;
    words = arguments;
    alarm(TIME_LIMIT_SECONDS);
    signal(SIGUSR1, release);
    /* Where Yama is on, only an ancestor could attach otherwise. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int i = 0; count > 1 && i < scenario_count; i++)
        if (strcmp(scenarios[i].name, arguments[1]) == 0) {
            scenarios[i].run();
            return 0;
        }
    fprintf(stderr, "no such scenario\n");
    return 2;
}
