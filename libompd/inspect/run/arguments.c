/* The command line of `run`. */
#include "inspect/options.h"
#include "inspect/run/run.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char usage[] =
    "Usage: ompd-inspect run [OPTION...] -- PROGRAM [ARGUMENT...]\n"
    "Runs a program, and reports if it or a descendant crashes, or is sent SIGTERM.\n"
    "\n"
    "      --stall TIME      report when nothing has advanced for that long, and end the\n"
    "                        program if it cannot go on\n"
    "      --timeout TIME    report after that long, and end the program\n"
    "      --signal SIGNAL   report when that comes from outside, and keep it from the program\n"
    "  -o, --output FILE     not to standard error; %r is the rank, %p the pid, %h the host\n"
    "      --json            one JSON object for each process\n"
    "  -a, --all             every thread, with nothing merged or shortened\n"
    "      --raw             physical backtraces, with addresses and the runtime's frames\n"
    "  -h, --help            this text\n"
    "\n"
    "TIME is in seconds, or as in 500ms, 90s, 10m, 2h, 1d or 1:30:00.\n"
    "The exit status is the program's.\n";

static double seconds_in_time(const char *text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    char *end;
    double number = strtod(text, &end);
    if (*end == ':') {
        for (int colons = 0; colons < 2 && end[0] == ':' && end[1] >= '0' && end[1] <= '9';
             colons++)
            number = number * 60 + strtod(end + 1, &end);
        return *end ? 0 : number;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(end, units[i].name) == 0)
            return number * units[i].seconds;
    return 0;
}

static int64_t milliseconds_in(const char *text)
{
    double seconds = seconds_in_time(text);
    if (!(seconds >= 0.001 && seconds <= INT_MAX))
        refuse("not a time, such as 90, 10m or 1:30:00: ", text);
    return (int64_t)(seconds * 1000);
}

static int signal_named(const char *text)
{
    static const struct {
        const char *name;
        int number;
    } signals[] = {{"HUP", SIGHUP},   {"INT", SIGINT},    {"QUIT", SIGQUIT}, {"USR1", SIGUSR1},
                   {"USR2", SIGUSR2}, {"ALRM", SIGALRM},  {"URG", SIGURG},   {"XCPU", SIGXCPU},
                   {"PWR", SIGPWR},   {"WINCH", SIGWINCH}};
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    long number = is_number(text) ? strtol(text, NULL, 10) : 0;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (number == signals[i].number || strcasecmp(name, signals[i].name) == 0)
            return signals[i].number;
    if (number < SIGRTMIN || number > SIGRTMAX)
        refuse("not a signal that can ask for a report, such as USR1: ", text);
    return (int)number;
}

struct run_options parse_run_options(int count, char **arguments)
{
    enum { STALL = 256, TIMEOUT, SIGNAL, JSON, RAW };
    static const struct option known[] = {
        {"stall", 1, NULL, STALL}, {"timeout", 1, NULL, TIMEOUT}, {"signal", 1, NULL, SIGNAL},
        {"output", 1, NULL, 'o'},  {"json", 0, NULL, JSON},       {"all", 0, NULL, 'a'},
        {"raw", 0, NULL, RAW},     {"help", 0, NULL, 'h'},        {0}};
    struct run_options options = {0};
    for (int option; (option = getopt_long(count, arguments, "+:o:ah", known, NULL)) != -1;) {
        switch (option) {
        case STALL:
            options.stall = milliseconds_in(optarg);
            break;
        case TIMEOUT:
            options.timeout = milliseconds_in(optarg);
            break;
        case SIGNAL:
            options.signal = signal_named(optarg);
            break;
        case 'o':
            options.output = optarg;
            break;
        case JSON:
            options.is_json = true;
            break;
        case 'a':
            options.display.all = true;
            break;
        case RAW:
            options.display.raw = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_COMPLETE);
        default:
            refuse(option == ':' ? "a value is missing after " : "run has no such option: ",
                   arguments[optind - 1]);
        }
    }
    if (optind == count)
        refuse("name the program to run", "");
    options.command = arguments + optind;
    return options;
}
