#include "inspect/workers.h"

#include "base/arena.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORKERS = 128 };

struct worker {
    pid_t pid;
    int output;
};

static bool start(const struct tasks *tasks, size_t index, struct worker *worker)
{
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    *worker = (struct worker){fork(), ends[0]};
    if (worker->pid == 0) {
        close(ends[0]);
        FILE *result = allocated(fdopen(ends[1], "w"));
        int status = tasks->work(tasks->data, index, result);
        fclose(result);
        _exit(status);
    }
    close(ends[1]);
    if (worker->pid < 0)
        close(ends[0]);
    return worker->pid > 0;
}

static int collect(const struct worker *worker, FILE *result)
{
    char bytes[1 << 16];
    int status = 0;
    for (ssize_t got = 1; got > 0 || (got < 0 && errno == EINTR);) {
        got = read(worker->output, bytes, sizeof bytes);
        if (got > 0)
            fwrite(bytes, 1, (size_t)got, result);
    }
    close(worker->output);
    waitpid(worker->pid, &status, 0);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

/* Without a worker, the task is done here. */
static void finish(const struct tasks *tasks, size_t index, const struct worker *worker)
{
    char *text;
    size_t size;
    FILE *result = allocated(open_memstream(&text, &size));
    int status = worker ? collect(worker, result) : tasks->work(tasks->data, index, result);
    fclose(result);
    tasks->take(tasks->data, index, status, allocated(text));
    free(text);
}

void do_side_by_side(const struct tasks *tasks)
{
    struct worker workers[MAX_WORKERS];
    /* A launcher may have had this signal ignored, and the workers' statuses would then be lost. */
    signal(SIGCHLD, SIG_DFL);
    for (size_t index = 0, started = 0; index < tasks->count; index++) {
        while (tasks->count > 1 && started < tasks->count && started < index + MAX_WORKERS &&
               start(tasks, started, &workers[started % MAX_WORKERS]))
            started++;
        bool has_worker = started > index;
        finish(tasks, index, has_worker ? &workers[index % MAX_WORKERS] : NULL);
        started += !has_worker;
    }
}
