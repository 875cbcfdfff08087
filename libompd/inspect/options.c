#include "inspect/options.h"

#include "inspect/watch.h"

#include <dirent.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "Usage: ompd-inspect [OPTION...] CORE|REPORT...\n"
    "       ompd-inspect [OPTION...] -p PID[,PID...]\n"
    "       ompd-inspect [OPTION...] --all-of PROGRAM\n"
    "       ompd-inspect merge [OPTION...] REPORT...\n"
    "       ompd-inspect run [OPTION...] -- PROGRAM...   (see `ompd-inspect run --help`)\n"
    "Explains a hung or crashed OpenMP program. Several processes are grouped by state.\n"
    "\n"
    "  -p, --pid PID         a live process; it is paused briefly and left as it was\n"
    "  -r, --recursive       with -p: also its descendants that have an OpenMP runtime\n"
    "      --all-of PROGRAM  every process on this node that runs PROGRAM (a path or a name)\n"
    "  -e, --executable EXE  the program, if it is no longer where the core says\n"
    "      --sysroot DIR     a copy of the files of the machine that wrote the core\n"
    "      --debuginfod      fetch missing debug files from the servers in DEBUGINFOD_URLS\n"
    "      --json            one JSON object for each process, one on each line\n"
    "      --dot             regions, tasks and waits, for Graphviz\n"
    "      --folded          logical stacks with their counts, for flame graphs\n"
    "      --watch SECONDS   look for that long, and tell where each region's time goes;\n"
    "                        0 looks once (default: again while a finding may pass)\n"
    "      --show VIEW,...   only these of: why, tree, threads, tasks, locks, loops, env\n"
    "      --check           exit with 3 if it has crashed, or cannot go on\n"
    "  -a, --all             every thread, with nothing merged or shortened\n"
    "      --raw             physical backtraces, with addresses and the runtime's frames\n"
    "      --locals          the values of scalar variables in backtraces\n"
    "  -h, --help            this text\n"
    "      --version\n"
    "\n"
    "Exit status: 0 complete, 1 partial (the report says what is missing), 2 failed,\n"
    "3 with --check.\n";

_Noreturn void refuse(const char *mistake, const char *word)
{
    fprintf(stderr, "ompd-inspect: %s%s\nTry `ompd-inspect --help`.\n", mistake,
            ompdr_printable(word));
    exit(EXIT_FAILED);
}

void add_input(struct arena *arena, struct options *options, const char *name, int pid)
{
    struct input *input = NEW(arena, struct input, 1);
    *input = (struct input){pid ? arena_printf(arena, "pid %d", pid) : name, pid};
    PUSH(arena, options->inputs, input);
}

/* With commas or spaces between them, as pgrep and pidof print them. */
static void add_pids(struct arena *arena, struct options *options, const char *list)
{
    const char *next = list;
    do {
        char *end;
        long pid = strtol(next, &end, 10);
        if (pid <= 0 || pid > INT_MAX || (*end && !strchr(", \n", *end)))
            refuse("not a process id: ", list);
        add_input(arena, options, NULL, (int)pid);
        next = end + strspn(end, ", \n");
    } while (*next);
}

static bool runs(int pid, const char *program)
{
    char link[64], path[PATH_MAX] = "", wanted[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (readlink(link, path, sizeof path - 1) < 0)
        return false;
    /* It may have been rebuilt since it started. */
    char *deleted = strstr(path, " (deleted)");
    if (deleted)
        *deleted = 0;
    if (strchr(program, '/'))
        return strcmp(path, realpath(program, wanted) ? wanted : program) == 0;
    return strcmp(basename(path), program) == 0;
}

static void add_processes_of(struct arena *arena, struct options *options, const char *program)
{
    size_t before = options->inputs.count;
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && runs(pid, program))
            add_input(arena, options, NULL, pid);
    }
    if (folder)
        closedir(folder);
    if (options->inputs.count == before)
        refuse("no process on this node that you may inspect runs ", program);
}

static ompdr_view_t view_named(const char *name)
{
    static const char *const names[] = {
        [ompdr_view_why] = "why",         [ompdr_view_tree] = "tree",
        [ompdr_view_threads] = "threads", [ompdr_view_tasks] = "tasks",
        [ompdr_view_locks] = "locks",     [ompdr_view_env] = "env",
        [ompdr_view_loops] = "loops"};
    for (size_t view = 0; view < COUNT_OF(names); view++)
        if (names[view] && strcmp(name, names[view]) == 0)
            return (ompdr_view_t)view;
    refuse("no such view: ", name);
}

static void add_views(struct arena *arena, struct options *options, const char *list)
{
    char *rest = arena_printf(arena, "%s", list);
    do
        PUSH(arena, options->shown, view_named(strsep(&rest, ",")));
    while (rest);
    options->view = options->shown.items[0];
}

bool is_number(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

static double seconds_in(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0 && seconds <= INT_MAX))
        refuse("not a number of seconds: ", text);
    return seconds;
}

static const char *debuginfod_urls(struct arena *arena)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        refuse("--debuginfod needs the servers' addresses in DEBUGINFOD_URLS", "");
    return arena_printf(arena, "%s", urls);
}

static void check_path(const char *path, mode_t type, const char *mistake)
{
    struct stat status;
    if (path && (stat(path, &status) != 0 || (status.st_mode & S_IFMT) != type))
        refuse(mistake, path);
}

struct options parse_options(struct arena *arena, int count, char **arguments)
{
    enum {
        ALL_OF = 256,
        SYSROOT,
        DEBUGINFOD,
        JSON,
        DOT,
        FOLDED,
        WATCH,
        SHOW,
        CHECK,
        RAW,
        LOCALS,
        VERSION
    };
    static const struct option known[] = {{"pid", 1, NULL, 'p'},
                                          {"recursive", 0, NULL, 'r'},
                                          {"all-of", 1, NULL, ALL_OF},
                                          {"executable", 1, NULL, 'e'},
                                          {"sysroot", 1, NULL, SYSROOT},
                                          {"json", 0, NULL, JSON},
                                          {"dot", 0, NULL, DOT},
                                          {"folded", 0, NULL, FOLDED},
                                          {"watch", 1, NULL, WATCH},
                                          {"show", 1, NULL, SHOW},
                                          {"all", 0, NULL, 'a'},
                                          {"raw", 0, NULL, RAW},
                                          {"locals", 0, NULL, LOCALS},
                                          {"help", 0, NULL, 'h'},
                                          {"version", 0, NULL, VERSION},
                                          {"check", 0, NULL, CHECK},
                                          {"debuginfod", 0, NULL, DEBUGINFOD},
                                          {0}};
    struct options options = {.view = ompdr_view_report, .watch_seconds = WATCH_AS_NEEDED};
    for (int option; (option = getopt_long(count, arguments, ":p:re:ah", known, NULL)) != -1;) {
        switch (option) {
        case 'p':
            add_pids(arena, &options, optarg);
            break;
        case 'r':
            options.is_recursive = true;
            break;
        case ALL_OF:
            add_processes_of(arena, &options, optarg);
            break;
        case 'e':
            options.paths.executable = optarg;
            break;
        case SYSROOT:
            options.paths.sysroot = optarg;
            break;
        case DEBUGINFOD:
            options.paths.debuginfod_urls = debuginfod_urls(arena);
            break;
        case JSON:
            options.view = ompdr_view_json;
            break;
        case DOT:
            options.view = ompdr_view_dot;
            break;
        case FOLDED:
            options.view = ompdr_view_folded;
            break;
        case WATCH:
            options.watch_seconds = seconds_in(optarg);
            break;
        case SHOW:
            add_views(arena, &options, optarg);
            break;
        case CHECK:
            options.checks = true;
            break;
        case 'a':
            options.display.all = true;
            break;
        case LOCALS:
            options.wants_locals = true;
            break;
        case RAW:
            options.display.raw = true;
            break;
        case 'h':
        case VERSION:
            fputs(option == 'h' ? usage : "ompd-inspect " LIBOMPD_VERSION "\n", stdout);
            exit(EXIT_COMPLETE);
        default:
            refuse(option == ':' ? "a value is missing after " : "no such option: ",
                   arguments[optind - 1]);
        }
    }
    /* A format that comes after --show wins. */
    if (!options.shown.count || options.shown.items[0] != options.view) {
        options.shown.count = 0;
        PUSH(arena, options.shown, options.view);
    }
    options.merges_files = optind < count && strcmp(arguments[optind], "merge") == 0;
    if (options.merges_files && options.inputs.count)
        refuse("merge takes only saved reports", "");
    if (options.is_recursive && !options.inputs.count)
        refuse("-r needs a process: name one with -p", "");
    /* `-p $(pidof app)` gives several words. */
    bool takes_pids = options.inputs.count;
    for (int i = optind + options.merges_files; i < count; i++)
        if (takes_pids && is_number(arguments[i]))
            add_pids(arena, &options, arguments[i]);
        else
            add_input(arena, &options, arguments[i], 0);
    if (options.merges_files && !options.inputs.count && !isatty(STDIN_FILENO))
        add_input(arena, &options, "-", 0);
    if (!options.inputs.count)
        refuse(options.merges_files ? "name the saved reports"
                                    : "name a core, or a process with -p",
               "");
    check_path(options.paths.executable, S_IFREG, "no such executable: ");
    check_path(options.paths.sysroot, S_IFDIR, "no such folder: ");
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    options.display.colour = isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
                             !(terminal && strcmp(terminal, "dumb") == 0);
    return options;
}
