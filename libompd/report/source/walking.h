/* Steps through a list of tokens. */
#ifndef SOURCE_WALKING_H
#define SOURCE_WALKING_H

#include "report/source/source.h"

#include <ctype.h>
#include <string.h>

static inline bool is(const struct token *token, const char *text)
{
    return strcmp(token->text, text) == 0;
}

static inline bool is_name(const struct token *token)
{
    return isalpha((unsigned char)*token->text) || *token->text == '_';
}

/* It stays at the end of the file. */
static inline const struct token *after(const struct token *token)
{
    return *token->text ? token + 1 : token;
}

/* The token after this one or, if it is a bracket that opens, after the one that closes it. */
static inline const struct token *after_group(const struct token *token)
{
    for (int depth = 0; *token->text; token++) {
        depth += strchr("({[", *token->text) != NULL;
        depth -= strchr(")}]", *token->text) != NULL;
        if (depth <= 0)
            return token + 1;
    }
    return token;
}

#endif
