/* Fuzzes the reading of saved reports. Whatever they hold, the output is plain text. */
#include "ompd-report.h"

#include <stdlib.h>

static void check_text(char *text)
{
    for (const unsigned char *letter = (unsigned char *)text; *letter; letter++)
        if ((*letter < ' ' && *letter != '\n') || *letter == 0x7f)
            abort();
    ompdr_free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ompdr_merge_t *merge = ompdr_merge_open();
    ompdr_merge_feed(merge, "input", (const char *)data, size / 2);
    ompdr_merge_feed(merge, "input", (const char *)data + size / 2, size - size / 2);
    ompdr_merge_end_input(merge, "input", NULL);
    check_text(ompdr_merge_render(merge, false));
    check_text(ompdr_merge_render(merge, true));
    ompdr_merge_close(merge);
    return 0;
}
