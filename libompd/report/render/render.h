/* From a snapshot to words. Nothing here reads the process. */
#ifndef RENDER_RENDER_H
#define RENDER_RENDER_H

#include "report/model/job.h"

struct output {
    struct snapshot *snapshot;
    FILE *file;
    struct thread *selected; /* or null */
    bool colour;
    bool all;                         /* merge and shorten nothing */
    bool raw;                         /* physical stacks, with the runtime's frames */
    struct table labels, frame_lines; /* Wide teams and deep stacks have few distinct ones. */
};

#define ARENA_OF(output) (&(output)->snapshot->arena)
#define SAY(output, ...) fprintf((output)->file, __VA_ARGS__)
#define TEXT(output, ...) arena_printf(ARENA_OF(output), __VA_ARGS__)

/* render.c */
void render_report(struct output *output);
void render_why(struct output *output);
void render_json(struct output *output);
/* Ends a view in words: says what `~` means if the text has one, and what could not be read. */
void render_notes(struct output *output, bool has_inferences);
/* Null if a runtime can be read; else one line with the cause and what to do. */
const char *obstacle_text(struct output *output);

/* profile.c */
void render_folded(struct output *output);
/* "main;solve;parallel region in solve() at solver.c:42". Null for an idle worker. */
const char *folded_stack(struct output *output, const struct thread *thread);
/* Where the time of each region has gone. */
void render_profile(struct output *output);

/* tree.c, backtraces.c and dot.c */
void render_tree(struct output *output);
void render_backtraces(struct output *output);
void render_dot(struct output *output);

/* lists.c */
void render_threads(struct output *output);
void render_tasks(struct output *output);
void render_locks(struct output *output);
void render_env(struct output *output);

/* loops.c */
void render_loops(struct output *output);

/* thread.c: these are about the selected thread. */
void render_parallel(struct output *output);
void render_icvs(struct output *output);
void render_backtrace(struct output *output);

/* logical.c */

/* One line of a backtrace that follows OpenMP's logic. */
struct logical_frame {
    const struct thread *thread; /* null for a line that is only a label */
    size_t frame;
    const char *label; /* stands for the function's name, if it is not null */
    const char
        *construct; /* for a label that stands for a construct with no frame, the construct */
};

typedef VECTOR(struct logical_frame) logical_trace;

/* A thread's own frames or, if `continued`, those that lead to it from main. Innermost first. */
logical_trace trace_logically(struct output *output, const struct thread *thread, bool continued);

#endif
