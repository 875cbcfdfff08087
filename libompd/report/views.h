/* The views of a snapshot. */
#ifndef REPORT_VIEWS_H
#define REPORT_VIEWS_H

#include "report/phrases.h"

enum { SCHEMA_VERSION = 1 };

struct output {
    ompdr_t *report;
    ompdr_options_t options;
    FILE *file;
};

#define SAY(output, ...) fprintf((output)->file, __VA_ARGS__)

void view_tree(const struct output *output);
void view_backtraces(const struct output *output);
void view_backtrace(const struct output *output, const struct thread *thread);
void view_json(const struct output *output);
void view_dot(const struct output *output);

/* view_lists.c */
void view_threads(const struct output *output);
void view_tasks(const struct output *output);
void view_locks(const struct output *output);

/* view_thread.c */
void view_parallel(const struct output *output, struct thread *thread);
void view_icvs(const struct output *output, const struct thread *thread);
void view_env(const struct output *output);

/* Explicit tasks with one directive. */
struct task_group {
    const struct task *first;
    size_t counts[STATUS_COUNT];
    VECTOR(struct task_group *) depends_on;
};

typedef VECTOR(struct task_group *) task_group_list;

task_group_list group_tasks(ompdr_t *report);
/* "2 running, 5 queued", from the status `first` on. */
const char *counts_text(ompdr_t *report, const size_t counts[STATUS_COUNT], enum status first);

#endif
