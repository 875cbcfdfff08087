/* What a source file says of its worksharing loops. Debug information has the values of variables,
 * but does not say which of them is the index of a loop. */
#ifndef SOURCE_SOURCE_H
#define SOURCE_SOURCE_H

#include "report/model/loops.h"

/* Comments are left out, and a literal in quotes is one token. Fortran is in lower case. */
struct token {
    const char *text; /* a word, a number, or one sign */
    int line;
    bool starts_statement; /* of Fortran, or a directive of either language */
    bool in_directive;     /* after `#pragma omp` or `!$omp`, which themselves are left out */
    bool has_alternative;  /* the preprocessor may have taken other tokens in its place */
};

struct token_list {
    struct token *items; /* ends with one whose text is empty */
    size_t count;
};

struct source_loop {
    int directive, header, last; /* lines; `header` is that of the last index */
    VECTOR(const char *) indices;
    enum schedule schedule; /* unknown if it is left to the runtime */
    bool has_chunk;
    size_t chunk; /* 0 unless it is a number */
    /* Of the only index, where these are plain numbers. `step` is 0 if it is not. */
    int64_t first, step;
    bool knows_first;
};

/* `depend(sink: name + offset, ...)`. */
struct sink_term {
    int line;
    const char *name;
    int64_t offset;
};

struct source {
    VECTOR(struct source_loop *) loops; /* in the order of their directives */
    VECTOR(struct sink_term *) sinks;   /* of the directives that have exactly one sink */
};

/* tokens.c */
struct token_list tokenize_c(struct arena *arena, const char *text);
struct token_list tokenize_fortran(struct arena *arena, const char *text, bool has_fixed_form);

/* ranges.c: `index` is the token of the index in the loop's head. */
void read_c_range(const struct token *index, struct source_loop *loop);
void read_fortran_range(const struct token *index, struct source_loop *loop);

/* directives.c */
/* Null if the file cannot be read, or has changed since `built_file` was written. */
const struct source *source_read(struct arena *arena, const char *path, const char *built_file);
/* The innermost that holds the line, or null. */
const struct source_loop *source_loop_at(const struct source *source, int line);

#endif
