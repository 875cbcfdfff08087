/* Worksharing loops, and the values of variables. */
#ifndef MODEL_LOOPS_H
#define MODEL_LOOPS_H

#include "report/model/places.h"

struct named_value {
    const char *name, *value;
};

typedef VECTOR(struct named_value *) value_list;

enum schedule { SCHEDULE_UNKNOWN, STATIC_SCHEDULE, DYNAMIC_SCHEDULE, GUIDED_SCHEDULE };

extern const char *const schedule_names[GUIDED_SCHEDULE + 1];

/* The worksharing loop whose body a thread runs. Any part may be unknown. */
struct loop {
    bool is_known; /* that there is one */
    struct source_line directive;
    enum schedule schedule;
    size_t chunk, iterations; /* each is 0 if it is not known */
    bool has_one_chunk_each;  /* so a thread's number tells its part */
    bool knows_unassigned;
    size_t unassigned; /* the iterations that no thread has taken yet */
    /* What a doacross wait names, by the same indices as the thread's own iteration. */
    value_list awaited;
};

#endif
