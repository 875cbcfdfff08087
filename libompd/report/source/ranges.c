/* The first value and the step in the head of a loop, where those are plain numbers. */
#include "report/source/walking.h"

#include <stdlib.h>

/* Returns the token after a decimal number with an optional minus, or null if there is none. */
static const struct token *read_number(const struct token *token, int64_t *number)
{
    enum { MAX_DIGITS = 9 };
    bool is_negative = is(token, "-");
    token += is_negative;
    size_t digits = strspn(token->text, "0123456789");
    bool is_octal = digits > 1 && *token->text == '0';
    if (!digits || digits > MAX_DIGITS || is_octal || token->text[digits])
        return NULL;
    *number = strtol(token->text, NULL, 10) * (is_negative ? -1 : 1);
    return token + 1;
}

static const struct token *after_sign(const struct token *token, const char *sign)
{
    while (*token->text && !is(token, sign))
        token = after_group(token);
    return after(token);
}

/* One of i++, ++i and i += N, or the same with minus signs, up to the `)`. Otherwise 0. */
static int64_t c_step(const struct token *token, const char *index)
{
    bool is_prefix = !is(token, index);
    const struct token *sign = is_prefix ? token : token + 1, *end = NULL;
    int64_t size = 1;
    if (!is(sign, "+") && !is(sign, "-"))
        return 0;
    if (is(sign + 1, sign->text))
        end = is_prefix ? after(sign + 2) : sign + 2;
    else if (is(sign + 1, "=") && !is_prefix)
        end = read_number(sign + 2, &size);
    if (!end || !is(end, ")"))
        return 0;
    return is(sign, "-") ? -size : size;
}

void read_c_range(const struct token *index, struct source_loop *loop)
{
    const struct token *end = read_number(index + 2, &loop->first);
    loop->knows_first = end && is(end, ";");
    loop->step = c_step(after_sign(after_sign(index, ";"), ";"), index->text);
}

void read_fortran_range(const struct token *index, struct source_loop *loop)
{
    const struct token *token = read_number(index + 2, &loop->first);
    loop->knows_first = token && is(token, ",");
    for (token = after_sign(index, ","); !token->starts_statement && !is(token, ",");)
        token = after_group(token);
    loop->step = 1;
    if (token->starts_statement)
        return;
    token = read_number(token + 1, &loop->step);
    if (!token || !token->starts_statement)
        loop->step = 0;
}
