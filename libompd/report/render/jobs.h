/* The views of many processes. */
#ifndef RENDER_JOBS_H
#define RENDER_JOBS_H

#include "report/render/phrases.h"

struct job_output {
    struct census *census;
    FILE *file;
    bool colour;
    bool all; /* shorten nothing */
    /* Writes a view of one process, in place of the summary of its group and the call tree. */
    void (*say_example)(struct job_output *output, struct snapshot *example);
    void *data;
};

#define JOB_ARENA(output) (&(output)->census->conclusions)
#define JOB_TEXT(output, ...) arena_printf(JOB_ARENA(output), __VA_ARGS__)

/* groups.c */
void render_jobs(struct job_output *output);
void render_jobs_json(struct job_output *output);

/* paths.c: of the threads that show the program's state. That of an idle worker is empty. */
path_list trace_paths(struct snapshot *snapshot);

/* call_tree.c */
void say_call_tree(struct job_output *output, const struct job *job);
void render_jobs_dot(struct job_output *output);
void render_jobs_folded(struct job_output *output);

/* blame.c */

/* "ranks 0-1, 3 and pid 4711 on node1". */
const char *processes_text(struct job_output *output, process_group_list groups);
/* "rank 2 holds up the job". */
const char *verdict_text(struct job_output *output, const struct job_finding *finding);
/* The sentences of a job's finding. */
text_list job_finding_sentences(struct job_output *output, const struct job *job);
/* Null if no rank is known to be missing. */
const char *missing_text(struct job_output *output, const struct job *job);

#endif
