#include "inspect/look.h"

#include "inspect/core/core.h"
#include "inspect/files/locals.h"
#include "inspect/live/live.h"
#include "inspect/stack/stack.h"

#include <limits.h>
#include <unistd.h>

enum { MAX_COPIES = 4 };

static bool host_read(void *image, uint64_t address, size_t size, void *buffer)
{
    return image_read(image, address, size, buffer);
}

static void describe_thread(void *image, int lwp, ompdr_thread_facts_t *facts)
{
    *facts = image_thread(image, lwp)->facts;
}

static const char *file_name(void *data, int descriptor)
{
    struct image *image = data;
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", image->live->reader, descriptor);
    ssize_t length = readlink(link, path, sizeof path);
    return length > 0 ? arena_printf(&image->arena, "%.*s", (int)length, path) : NULL;
}

static void close_report(struct look *look)
{
    if (look->report)
        ompdr_close(look->report);
    ompdr_free(look->library_error);
    look->report = NULL;
    look->library_error = NULL;
}

static void open_report(struct look *look)
{
    struct image *image = &look->image;
    const ompdr_host_t host = {.data = image,
                               .machine = image->cpu->machine,
                               .read = host_read,
                               .lookup = symbols_lookup,
                               .frames = unwind_frames,
                               .frame_register = unwind_register,
                               .symbol = symbols_name,
                               .locate = lines_locate,
                               .describe_thread = describe_thread,
                               .module = module_describe,
                               .locals = locals_list,
                               .variable = variables_name,
                               .file_name = image->live ? file_name : NULL};
    close_report(look);
    modules_close(image);
    modules_list(image);
    look->report = ompdr_open_version(OMPDR_VERSION, &host, NULL, &look->library_error);
}

/* The report drops those that it already has. */
static void add_problems(struct look *look)
{
    EACH (problem, look->image.problems)
        ompdr_add_problem(look->report, problem);
    EACH (problem, look->image.modules->problems)
        ompdr_add_problem(look->report, problem);
    EACH (problem, look->image.now.problems)
        ompdr_add_problem(look->report, problem);
}

static void capture(void *data)
{
    struct look *look = data;
    struct image *image = &look->image;
    bool has_new_modules = image->core || live_read_mappings(image) || !look->report;
    if (has_new_modules)
        open_report(look);
    if (!look->report)
        return;
    image_list_threads(image);
    if (has_new_modules)
        ompdr_begin(look->report, &image->stop);
    else
        ompdr_begin_again(look->report, &image->stop);
    /* The causes come before their consequences. */
    add_problems(look);
    ompdr_capture(look->report);
    if (look->wants_locks)
        ompdr_capture_locks(look->report);
    if (look->wants_locals)
        ompdr_capture_locals(look->report);
}

/* Only a capture tells which modules are on the stacks, and so which debug files are worth
 * fetching. */
static void capture_first(struct look *look)
{
    capture(look);
    if (look->report && debuginfod_fetch_missing(&look->image)) {
        close_report(look);
        capture(look);
    }
}

static const char *finish(struct look *look)
{
    if (!look->report)
        return look->library_error;
    modules_explain_missing_lines(&look->image);
    add_problems(look);
    return NULL;
}

const char *look_at_core(struct look *look, const char *path)
{
    const char *problem = core_open(&look->image, path);
    if (problem)
        return problem;
    capture_first(look);
    return finish(look);
}

/* The first capture is of the running process, and is thrown away. It does the slow work on
 * files, and shows which pages a capture reads, so that a pause need only copy those. A capture
 * that needs a page that was not copied is thrown away too, since it mixes two moments. */
const char *look_at_process(struct look *look, int pid)
{
    struct image *image = &look->image;
    const char *problem = live_open(image, pid);
    if (problem)
        return problem;
    capture_first(look);
    return look_again(look);
}

const char *look_again(struct look *look)
{
    struct image *image = &look->image;
    const char *problem;
    for (int copies = 0; look->report && copies < MAX_COPIES; copies++) {
        problem = live_copy(image);
        if (problem)
            return problem;
        capture(look);
        if (live_copy_sufficed(image->live))
            return finish(look);
    }
    problem = look->report ? live_while_paused(image, capture, look) : NULL;
    return problem ? problem : finish(look);
}

void look_close(struct look *look)
{
    close_report(look);
    if (look->history)
        ompdr_history_close(look->history);
    image_close(&look->image);
}
