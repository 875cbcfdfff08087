#include "report/model/labels.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static bool is_name_letter(char letter)
{
    return isalnum((unsigned char)letter) || (letter && strchr("._-@,", letter));
}

const char *find_launcher_tag(const char *text, size_t size, size_t *length)
{
    static const char out[] = "]<stdout>:", error[] = "]<stderr>:";
    const char *end = text + size;
    for (const char *tag = memchr(text, '[', size); tag;
         tag = memchr(tag + 1, '[', (size_t)(end - tag - 1))) {
        const char *close = tag + 1;
        while (close < end && is_name_letter(*close))
            close++;
        *length = (size_t)(close - tag) + strlen(out);
        if (*length > (size_t)(end - tag) || *length > MAX_LABEL)
            continue;
        if (memcmp(close, out, strlen(out)) == 0 || memcmp(close, error, strlen(error)) == 0)
            return tag;
    }
    return NULL;
}

size_t line_label_length(const char *line, size_t size)
{
    size_t start = 0;
    while (start < size && line[start] == ' ')
        start++;
    size_t end = start;
    while (end < size && is_name_letter(line[end]))
        end++;
    bool is_label = end > start && end + 2 <= size && memcmp(line + end, ": ", 2) == 0;
    return is_label ? end + 2 : 0;
}
