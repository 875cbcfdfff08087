/* Finds the worksharing loops of a source file: their indices, and the lines that they span. What
 * macros hide is not found. */
#include "report/source/walking.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_SIZE = 8 << 20, MAX_NESTING = 64, MAX_LOOPS = 4096 };

static const struct token *directive_end(const struct token *token)
{
    do
        token++;
    while (token->in_directive && !token->starts_statement);
    return token;
}

/* A word of the directive that is outside all brackets, or null. */
static const struct token *find_word(const struct token *directive, const char *word)
{
    const struct token *end = directive_end(directive);
    for (const struct token *token = directive; token < end; token = after_group(token))
        if (is(token, word))
            return token;
    return NULL;
}

static const struct token *after_c_statement(const struct token *token, int nesting)
{
    while (token->in_directive)
        token++;
    bool has_head =
        is(token, "for") || is(token, "while") || is(token, "if") || is(token, "switch");
    if (has_head && nesting < MAX_NESTING) {
        const struct token *end = after_c_statement(after_group(token + 1), nesting + 1);
        return is(token, "if") && is(end, "else") ? after_c_statement(end + 1, nesting + 1) : end;
    }
    /* A macro that stands for the head of a loop is followed by a block, and no semicolon. */
    while (*token->text && !strchr(";{}", *token->text))
        token = after_group(token);
    return after_group(token);
}

/* Returns the loop's body, or null if no loop begins here. */
static const struct token *read_c_header(const struct token *token, const struct token **index)
{
    while (is(token, "{"))
        token++;
    if (!is(token, "for") || !is(token + 1, "("))
        return NULL;
    const struct token *body = after_group(token + 1);
    for (const struct token *part = token + 2; part < body && !is(part, ";"); part++)
        if (is(part, "=") && is_name(part - 1)) {
            *index = part - 1;
            return body;
        }
    return NULL;
}

static const struct token *next_fortran_statement(const struct token *token)
{
    do
        token = after(token);
    while (!token->starts_statement);
    return token;
}

/* Skips a statement's label, and the name of its construct. */
static const struct token *fortran_keyword(const struct token *token)
{
    token += isdigit((unsigned char)*token->text) != 0;
    return is_name(token) && is(token + 1, ":") ? token + 2 : token;
}

static bool opens_fortran_loop(const struct token *keyword)
{
    return !keyword->in_directive && is(keyword, "do") && !strchr("=(", *keyword[1].text);
}

/* A loop that names a label ends at that label, and any other at its `end do`. */
static const struct token *after_fortran_loop(const struct token *token, int nesting)
{
    const struct token *label = fortran_keyword(token) + 1;
    bool has_label = isdigit((unsigned char)*label->text);
    token = next_fortran_statement(token);
    for (; *token->text && nesting < MAX_NESTING; token = next_fortran_statement(token)) {
        const struct token *keyword = fortran_keyword(token);
        bool ends_loop = is(keyword, "enddo") || (is(keyword, "end") && is(keyword + 1, "do"));
        if (has_label ? is(token, label->text) : ends_loop && !token->in_directive)
            return next_fortran_statement(token);
        if (!has_label && opens_fortran_loop(keyword))
            token = after_fortran_loop(token, nesting + 1) - 1;
    }
    return token;
}

static const struct token *read_fortran_header(const struct token *token,
                                               const struct token **index)
{
    const struct token *part = fortran_keyword(token);
    if (!opens_fortran_loop(part))
        return NULL;
    part++;
    part += isdigit((unsigned char)*part->text) != 0;
    part += is(part, ",");
    *index = part;
    return is_name(part) && is(part + 1, "=") ? next_fortran_statement(token) : NULL;
}

/* The number that ends a clause, as in `collapse(2)` or `schedule(static, 4)`; otherwise 0. */
static size_t last_number(const struct token *clause)
{
    const struct token *last = after_group(clause + 1) - 2;
    return last > clause && strchr("(,", *last[-1].text) ? strtoul(last->text, NULL, 10) : 0;
}

static void read_schedule(const struct token *clause, struct source_loop *loop)
{
    const struct token *end = after_group(clause + 1);
    for (const struct token *word = clause; word < end; word++) {
        if (is(word, ",") && loop->schedule) {
            loop->has_chunk = true;
            break;
        }
        if (is(word, "static"))
            loop->schedule = STATIC_SCHEDULE;
        else if (is(word, "dynamic"))
            loop->schedule = DYNAMIC_SCHEDULE;
        else if (is(word, "guided"))
            loop->schedule = GUIDED_SCHEDULE;
    }
    loop->chunk = last_number(clause);
}

static void read_loop(struct arena *arena, struct source *source, const struct token *directive,
                      bool is_fortran)
{
    struct source_loop *loop = NEW(arena, struct source_loop, 1);
    const struct token *first = directive_end(directive), *header = first, *index = NULL;
    const struct token *collapse = find_word(directive, "collapse");
    const struct token *schedule = find_word(directive, "schedule");
    size_t count = collapse ? last_number(collapse) : 1;
    while (loop->indices.count < count) {
        header = is_fortran ? read_fortran_header(header, &index) : read_c_header(header, &index);
        if (!header)
            return;
        PUSH(arena, loop->indices, arena_text(arena, index->text));
        loop->header = index->line;
    }
    if (!index)
        return;
    /* The head that is in force may be any of those up to the body. */
    for (const struct token *token = index; token->has_alternative; token++)
        loop->header = token[1].line - !token[1].has_alternative;
    const struct token *end =
        is_fortran ? after_fortran_loop(first, 0) : after_c_statement(first, 0);
    loop->directive = directive->line;
    loop->last = end[-1].line;
    PUSH(arena, source->loops, loop);
    if (directive->has_alternative)
        return;
    if (schedule)
        read_schedule(schedule, loop);
    else
        loop->schedule = STATIC_SCHEDULE; /* It is the default of GCC and of Clang. */
    /* A team of a league has only a part of the iterations. */
    if (count == 1 && !index->has_alternative && !find_word(directive, "distribute"))
        (is_fortran ? read_fortran_range : read_c_range)(index, loop);
}

static void read_sink(struct arena *arena, struct source *source, const struct token *directive)
{
    const struct token *end = directive_end(directive), *term = NULL;
    for (const struct token *token = directive; token < end; token++) {
        if (!is(token, "sink") || !is(token + 1, ":"))
            continue;
        if (term)
            return;
        term = token + 2;
    }
    while (term && term < end && is_name(term)) {
        struct sink_term *sink = NEW(arena, struct sink_term, 1);
        *sink = (struct sink_term){.line = directive->line, .name = arena_text(arena, term->text)};
        term++;
        if (is(term, "-") || is(term, "+")) {
            sink->offset = strtol(term[1].text, NULL, 10) * (is(term, "-") ? -1 : 1);
            term = sink->offset ? term + 2 : end;
        }
        if (term < end && strchr(",)", *term->text))
            PUSH(arena, source->sinks, sink);
        term = term < end && is(term, ",") ? term + 1 : NULL;
    }
}

static void read_directives(struct arena *arena, struct source *source, struct token_list tokens,
                            bool is_fortran)
{
    for (const struct token *token = tokens.items; *token->text && source->loops.count < MAX_LOOPS;
         token++) {
        if (!token->in_directive || !token->starts_statement || is(token, "end"))
            continue;
        if (is(token, "ordered"))
            read_sink(arena, source, token);
        else if (find_word(token, is_fortran ? "do" : "for") ||
                 (is(token, "parallel") && is(token + 1, "loop")))
            read_loop(arena, source, token, is_fortran);
    }
}

/* The path comes from the target, so it may name a device or a pipe, which must not be opened. */
static const char *read_text(struct arena *arena, const char *path, const char *built_file)
{
    struct stat status, built;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_FILE_SIZE)
        return NULL;
    if (!built_file || stat(built_file, &built) != 0 || status.st_mtime > built.st_mtime)
        return NULL;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return NULL;
    char *text = arena_alloc(arena, (size_t)status.st_size + 1);
    bool is_whole = read(file, text, (size_t)status.st_size) == status.st_size;
    close(file);
    return is_whole ? text : NULL;
}

const struct source *source_read(struct arena *arena, const char *path, const char *built_file)
{
    struct arena scratch = {0};
    const char *text = read_text(&scratch, path, built_file), *dot = strrchr(path, '.');
    struct source *source = text ? NEW(arena, struct source, 1) : NULL;
    bool is_fortran = dot && tolower((unsigned char)dot[1]) == 'f';
    if (text && strcasestr(text, is_fortran ? "$omp" : "pragma omp")) {
        bool has_fixed_form = is_fortran && !isdigit((unsigned char)dot[2]);
        read_directives(arena, source,
                        is_fortran ? tokenize_fortran(&scratch, text, has_fixed_form)
                                   : tokenize_c(&scratch, text),
                        is_fortran);
    }
    arena_clear(&scratch);
    return source;
}

const struct source_loop *source_loop_at(const struct source *source, int line)
{
    const struct source_loop *innermost = NULL;
    EACH (loop, source->loops)
        if (line >= loop->directive && line <= loop->last)
            innermost = loop;
    return innermost;
}
