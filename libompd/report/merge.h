/* Many processes, grouped by what their saved reports say. */
#ifndef REPORT_MERGE_H
#define REPORT_MERGE_H

#include "base/arena.h"
#include "ompd-report.h"
#include "report/json.h"

typedef VECTOR(const char *) text_list;

struct member {
    int rank, pid; /* or -1 */
    const char *host;
};

/* The same for processes in the same state, whatever their addresses and thread ids. */
struct summary {
    const char *findings; /* their kinds, or empty */
    text_list threads;    /* one line for each kind of thread, sorted */
    text_list messages;   /* of the findings; they name threads, so they are not compared */
    int severity;
};

struct process_group {
    struct summary summary;
    VECTOR(struct member *) members;
    size_t order;
};

struct ompdr_merge_t {
    struct arena arena;
    struct table by_summary;
    VECTOR(struct process_group *) groups;
    text_list problems;
    size_t report_count, partial_count;

    /* Of the current input. */
    json_tokener *tokener;
    bool inside_report, inside_list, at_line_start, skipping_line, complained;
    size_t reports_before;
};

/* summary.c: null, or why the object is no report that can be read. */
const char *check_report(struct arena *arena, json_object *report);
struct summary summarize(struct arena *arena, json_object *report);
struct member identify(struct arena *arena, json_object *report);
bool is_partial(json_object *report);

#endif
