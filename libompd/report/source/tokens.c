/* Cuts C, C++ and Fortran into as much of their tokens as it takes to find where a loop ends. */
#include "report/source/source.h"

#include <ctype.h>
#include <string.h>

enum { CONTINUATION_COLUMN = 5, MAX_CONDITIONALS = 64 };

struct scanner {
    struct arena *arena;
    const char *at;
    struct token next; /* all but the text of the next token */
    struct token_list tokens;
    /* For each `#if` that is open, the first token of its present branch. */
    size_t branches[MAX_CONDITIONALS], depth;
    size_t skipped_depth; /* of the `#if` whose other branches are being left out, or 0 */
};

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

/* A quote that is not closed on its line, as in the number 1'000, is a sign like any other. */
static size_t literal_length(const char *text, bool has_escapes)
{
    for (size_t length = 1; text[length] && text[length] != '\n'; length++) {
        if (text[length] == *text)
            return length + 1;
        if (has_escapes && text[length] == '\\' && text[length + 1] != '\n' && text[length + 1])
            length++;
    }
    return 1;
}

static void take_token(struct scanner *scanner, bool is_fortran)
{
    const char *at = scanner->at;
    size_t length = strchr("\"'", *at) ? literal_length(at, !is_fortran) : word_length(at);
    length += length == 0;
    scanner->at += length;
    if (scanner->skipped_depth)
        return;
    char *text = memcpy(arena_alloc(scanner->arena, length + 1), at, length);
    for (size_t i = 0; is_fortran && i < length; i++)
        text[i] = (char)tolower((unsigned char)text[i]);
    scanner->next.text = text;
    PUSH(scanner->arena, scanner->tokens, scanner->next);
    scanner->next.starts_statement = false;
}

/* Moves to the end of the text if `end` is null. */
static void skip_to(struct scanner *scanner, const char *end)
{
    for (; scanner->at != end && *scanner->at; scanner->at++)
        scanner->next.line += *scanner->at == '\n';
}

/* Takes the word, and the blanks before it, if it comes next. */
static bool skip_word(struct scanner *scanner, const char *word)
{
    const char *at = scanner->at + strspn(scanner->at, " \t");
    bool is_next = word_length(at) == strlen(word) && strncmp(at, word, strlen(word)) == 0;
    if (is_next)
        scanner->at = at + strlen(word);
    return is_next;
}

/* Whether the tokens from `first` on are whole statements. */
static bool are_whole_statements(struct token_list tokens, size_t first)
{
    int depth = 0;
    if (first == tokens.count)
        return true;
    for (size_t i = first; i < tokens.count; i++)
        depth += (strchr("({[", *tokens.items[i].text) != NULL) -
                 (strchr(")}]", *tokens.items[i].text) != NULL);
    return depth == 0 && strchr(";}", *tokens.items[tokens.count - 1].text);
}

/* Branches that hold parts of statements, such as two heads for one loop, cannot be read one after
 * the other. Only the first of those is kept. */
static void begin_other_branch(struct scanner *scanner)
{
    if (!scanner->depth || scanner->depth > MAX_CONDITIONALS || scanner->skipped_depth)
        return;
    size_t *first = &scanner->branches[scanner->depth - 1];
    if (!are_whole_statements(scanner->tokens, *first)) {
        scanner->skipped_depth = scanner->depth;
        for (size_t i = *first; i < scanner->tokens.count; i++)
            scanner->tokens.items[i].has_alternative = true;
    }
    *first = scanner->tokens.count;
}

/* For the line after a `#`. */
static void follow_conditional(struct scanner *scanner)
{
    const char *word = scanner->at + strspn(scanner->at, " \t");
    if (strncmp(word, "if", 2) == 0) {
        if (scanner->depth < MAX_CONDITIONALS)
            scanner->branches[scanner->depth] = scanner->tokens.count;
        scanner->depth++;
    } else if (strncmp(word, "el", 2) == 0) {
        begin_other_branch(scanner);
    } else if (strncmp(word, "endif", strlen("endif")) == 0 && scanner->depth) {
        if (scanner->skipped_depth == scanner->depth)
            scanner->skipped_depth = 0;
        scanner->depth--;
    }
}

static struct token_list finish(struct scanner *scanner)
{
    PUSH(scanner->arena, scanner->tokens,
         (struct token){.text = "", .line = scanner->next.line, .starts_statement = true});
    return scanner->tokens;
}

struct token_list tokenize_c(struct arena *arena, const char *text)
{
    struct scanner scanner = {.arena = arena, .at = text, .next.line = 1};
    bool is_for_preprocessor = false;
    while (*scanner.at) {
        const char *at = scanner.at;
        if (at[0] == '\\' && (at[1] == '\n' || (at[1] == '\r' && at[2] == '\n'))) {
            skip_to(&scanner, strchr(at, '\n') + 1);
        } else if (strncmp(at, "//", 2) == 0) {
            skip_to(&scanner, strchr(at, '\n'));
        } else if (strncmp(at, "/*", 2) == 0) {
            const char *end = strstr(at + 2, "*/");
            skip_to(&scanner, end ? end + 2 : NULL);
        } else if (*at == '#' && !is_for_preprocessor) {
            scanner.at++;
            follow_conditional(&scanner);
            scanner.next.in_directive = skip_word(&scanner, "pragma") && skip_word(&scanner, "omp");
            scanner.next.starts_statement = scanner.next.in_directive;
            is_for_preprocessor = !scanner.next.in_directive;
        } else if (*at == '\n') {
            is_for_preprocessor = scanner.next.in_directive = false;
            skip_to(&scanner, at + 1);
        } else if (is_for_preprocessor || isspace((unsigned char)*at)) {
            scanner.at++;
        } else {
            take_token(&scanner, false);
        }
    }
    return finish(&scanner);
}

/* Moves past what marks a line as a directive or a continuation. False if it holds no code. */
static bool begin_fortran_line(struct scanner *scanner, bool has_fixed_form, bool *continues)
{
    const char *line = scanner->at, *first = line + strspn(line, " \t\r");
    bool is_comment = *first == '!' || (has_fixed_form && strchr("cC*", *line));
    bool is_directive = is_comment && strncasecmp(first + 1, "$omp", strlen("$omp")) == 0;
    if (strchr("#\n", *first) || (is_comment && !is_directive))
        return false;
    scanner->next.in_directive = is_directive;
    scanner->at = is_directive ? first + strlen("!$omp") : first;
    if (has_fixed_form && scanner->at == line + CONTINUATION_COLUMN &&
        !strchr(" \t\r\n0", *scanner->at)) {
        *continues = true;
        scanner->at++;
    }
    return true;
}

struct token_list tokenize_fortran(struct arena *arena, const char *text, bool has_fixed_form)
{
    struct scanner scanner = {.arena = arena, .at = text, .next.line = 1};
    bool continues = false;
    while (*scanner.at) {
        bool has_code = begin_fortran_line(&scanner, has_fixed_form, &continues);
        scanner.next.starts_statement = !continues;
        while (has_code && !strchr("!\n", *scanner.at)) {
            char sign = *scanner.at;
            if (!isspace((unsigned char)sign))
                continues = sign == '&';
            scanner.next.starts_statement |= sign == ';';
            if (strchr(" \t\r&;", sign))
                scanner.at++;
            else
                take_token(&scanner, true);
        }
        const char *end = strchr(scanner.at, '\n');
        skip_to(&scanner, end ? end + 1 : NULL);
    }
    return finish(&scanner);
}
