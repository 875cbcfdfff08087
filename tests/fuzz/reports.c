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

static void render_views(void *unused, ompdr_t *report)
{
    const ompdr_options_t short_form = {0}, long_form = {.all = true, .raw = true};
    (void)unused;
    for (ompdr_view_t view = ompdr_view_report; view <= ompdr_view_env; view++)
        check_text(ompdr_render(report, view, &short_form));
    check_text(ompdr_render(report, ompdr_view_folded, &short_form));
    check_text(ompdr_render(report, ompdr_view_report, &long_form));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ompdr_reader_t *reader = ompdr_reader_open(render_views, NULL);
    ompdr_reader_feed(reader, (const char *)data, size);
    ompdr_free(ompdr_reader_close(reader));

    ompdr_merge_t *merge = ompdr_merge_open();
    ompdr_merge_feed(merge, "input", (const char *)data, size / 2);
    ompdr_merge_feed(merge, "input", (const char *)data + size / 2, size - size / 2);
    ompdr_merge_end_input(merge, "input", NULL);
    check_text(ompdr_merge_render(merge, false));
    check_text(ompdr_merge_render(merge, true));
    ompdr_merge_close(merge);
    return 0;
}
