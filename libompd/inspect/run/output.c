/* Where reports go. */
#include "inspect/options.h"
#include "inspect/run/run.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INTO_FILES = -1 };

/* The program shares its standard error with us, and may have made it non-blocking. */
static bool write_all(int file, const char *text)
{
    for (size_t left = strlen(text); left;) {
        ssize_t written = write(file, text, left);
        if (written < 0 && errno != EAGAIN)
            return false;
        if (written < 0) {
            poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
            continue;
        }
        text += written;
        left -= (size_t)written;
    }
    return true;
}

void tell(const char *format, ...)
{
    char text[2 * PAGE];
    struct arena scratch = {0};
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    write_all(STDERR_FILENO,
              arena_printf(&scratch, "ompd-inspect: %s\n", arena_text(&scratch, text)));
    arena_clear(&scratch);
}

int check_output(const char *pattern)
{
    struct stat status;
    if (!pattern)
        return STDERR_FILENO;
    for (const char *mark = strchr(pattern, '%'); mark; mark = strchr(mark + 2, '%'))
        if (!mark[1] || !strchr("rph%", mark[1]))
            refuse("only %r, %p, %h and %% may stand in the name ", pattern);
    bool is_special = stat(pattern, &status) == 0 && !S_ISREG(status.st_mode);
    if (is_special || strcmp(pattern, "/dev/stdout") == 0 || strcmp(pattern, "/dev/stderr") == 0) {
        int device = open(pattern, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
        if (device < 0)
            refuse("cannot write reports to ", pattern);
        return device;
    }
    char *copy = allocated(strdup(pattern));
    const char *folder = dirname(copy);
    if (!*pattern || (!strchr(folder, '%') && access(folder, W_OK | X_OK) != 0))
        refuse("no folder that you may write to holds ", pattern);
    free(copy);
    return INTO_FILES;
}

static const char *expand(struct arena *arena, const char *pattern, const ompdr_stop_t *stop,
                          int rank)
{
    const char *path = "";
    for (const char *next = pattern; *next; next++) {
        bool is_mark = *next == '%';
        next += is_mark;
        if (is_mark && *next == 'r')
            path = arena_printf(arena, "%s%d", path, rank < 0 ? 0 : rank);
        else if (is_mark && *next == 'p')
            path = arena_printf(arena, "%s%d", path, stop->pid);
        else if (is_mark && *next == 'h')
            path = arena_printf(arena, "%s%s", path, stop->host);
        else
            path = arena_printf(arena, "%s%c", path, *next);
    }
    return path;
}

/* NFS can only link without replacing, and some other file systems can only rename. */
static bool claim_name(const char *draft, const char *path)
{
    return link(draft, path) == 0 ||
           (errno != EEXIST && renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0);
}

/* Returns the name that the file has got, or null. If "a.json" is taken, that is "a-2.json". */
static const char *save(struct arena *arena, const char *path, const char *text)
{
    char *draft = arena_printf(arena, "%s/.ompd-XXXXXX", dirname(arena_printf(arena, "%s", path)));
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return NULL;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(file, 0666 & ~mask);
    bool is_whole = write_all(file, text);
    is_whole &= close(file) == 0;
    const char *extension = strrchr(path, '.'), *name = is_whole ? path : NULL;
    if (!extension || strchr(extension, '/'))
        extension = path + strlen(path);
    for (int number = 2; name && !claim_name(draft, name); number++)
        name = errno == EEXIST ? arena_printf(arena, "%.*s-%d%s", (int)(extension - path), path,
                                              number, extension)
                               : NULL;
    int error = errno;
    unlink(draft);
    errno = error;
    return name;
}

void deliver_report(const struct watcher *watcher, struct look *look, const char *occasion)
{
    const struct run_options *options = &watcher->options;
    const ompdr_stop_t *stop = &look->image.stop;
    struct arena arena = {0};
    char *body = ompdr_render(look->report, options->is_json ? ompdr_view_json : ompdr_view_report,
                              &options->display);
    int rank = ompdr_rank(look->report);
    const char *of_rank = rank < 0 ? "" : arena_printf(&arena, " (rank %d)", rank);
    const char *title = arena_printf(&arena, "pid %d%s %s", stop->pid, of_rank, occasion);
    const char *text =
        options->is_json ? body : arena_printf(&arena, "ompd-inspect: %s\n%s", title, body);
    if (watcher->output_device != INTO_FILES) {
        write_all(watcher->output_device, text);
    } else {
        const char *path = expand(&arena, options->output, stop, rank);
        const char *name = save(&arena, path, text);
        if (name) {
            tell("%s; see %s", title, name);
        } else {
            tell("cannot write %s (%s), so the report follows", path, strerror(errno));
            write_all(STDERR_FILENO, text);
        }
    }
    ompdr_free(body);
    arena_clear(&arena);
}
