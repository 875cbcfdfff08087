#include "report/places.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

static const char *const system_modules[] = {"libc.so*", "libc-2.*",    "libpthread*", "ld-linux*",
                                             "ld-2.*",   "linux-vdso*", "libm.so*",    "libdl*",
                                             "librt*",   "libstdc++*",  "libgcc_s*"};
/* A runtime that is linked into the executable has no range of its own. */
static const char *const runtime_functions[] = {"GOMP_*", "gomp_*", "omp_*set*_lock*"};
static const char *const outlined_marks[] = {"._omp_fn.", ".omp_outlined", ".omp_task_entry.",
                                             "..omp_par"};

bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; name && i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

const char *base_name(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path;
}

static bool describe_code(ompdr_t *report, uint64_t address, ompdx_code_info_t *info)
{
    read_runtimes(report);
    return report->library.extended && report->space &&
           report->library.ompdx_describe_code(report->space, address, info) == ompd_rc_ok;
}

uint64_t function_start(ompdr_t *report, uint64_t address)
{
    ompdx_code_info_t info;
    uint64_t start;
    if (describe_code(report, address, &info) && info.function)
        return info.function;
    return report->host.symbol(report->host.data, address, &start) ? start : 0;
}

static int runtime_holding(const ompdr_t *report, const struct place *place)
{
    const struct snapshot *now = &report->now;
    for (size_t i = 0; i < now->runtimes.count; i++) {
        const ompdx_runtime_info_t *runtime = now->runtimes.items[i];
        if (runtime->high ? place->address >= runtime->low && place->address < runtime->high
                          : place->in_executable && matches_any(place->symbol, runtime_functions,
                                                                COUNT_OF(runtime_functions)))
            return (int)i;
    }
    return place->address >= now->agent_low && place->address < now->agent_high ? IN_AGENT
                                                                                : NOT_RUNTIME;
}

struct place *place_at(ompdr_t *report, uint64_t address)
{
    struct place *place = table_get(&report->now.places, address);
    if (place)
        return place;
    place = NEW(ARENA(report), struct place, 1);
    *table_at(ARENA(report), &report->now.places, address) = place;
    place->address = address;
    ompdx_code_info_t info = {0};
    bool has_module = describe_code(report, address, &info);
    place->in_executable = !has_module || !info.path[0];
    if (has_module) {
        place->module = base_name(info.path[0] ? arena_text(ARENA(report), info.path)
                                               : report->now.stop.executable);
        place->module_base = info.module;
        place->function = info.function;
        place->in_system =
            info.path[0] && matches_any(place->module, system_modules, COUNT_OF(system_modules));
    }
    /* In a stripped file the nearest symbol is often that of another function. */
    uint64_t start;
    const char *symbol = report->host.symbol(report->host.data, address, &start);
    if (symbol && start >= place->function) {
        char *kept = (char *)arena_text(ARENA(report), symbol);
        kept[strcspn(kept, "@")] = 0;
        place->symbol = kept;
        place->function = start;
    }
    place->runtime = runtime_holding(report, place);
    return place;
}

const char *demangle(ompdr_t *report, const char *symbol)
{
    if (!symbol || strncmp(symbol, "_Z", 2) != 0)
        return symbol;
    char *plain = cplus_demangle_v3(symbol, DMGL_ANSI);
    const char *kept = plain ? arena_text(ARENA(report), plain) : symbol;
    free(plain);
    return kept;
}

static ompdr_location_t *ask_host(ompdr_t *report, uint64_t address, bool opening, size_t *count)
{
    const ompdr_location_t *found = NULL;
    size_t found_count = report->host.locate(report->host.data, address, opening, &found);
    ompdr_location_t *kept = NEW(ARENA(report), ompdr_location_t, found_count + 1);
    for (size_t i = 0; i < found_count; i++)
        kept[i] = (ompdr_location_t){
            demangle(report, arena_text(ARENA(report), found[i].inlined)),
            found[i].line > 0 ? arena_text(ARENA(report), found[i].file) : NULL, found[i].line};
    *count = found_count ? found_count : 1;
    return kept;
}

const struct place *locate_place(ompdr_t *report, uint64_t address)
{
    struct place *place = place_at(report, address);
    if (place->locations)
        return place;
    place->name = is_outlined(place->symbol) ? place->symbol : demangle(report, place->symbol);
    /* Their debug information is large, and says nothing about the program. */
    if (place->in_system || place->runtime != NOT_RUNTIME) {
        place->locations = NEW(ARENA(report), ompdr_location_t, 1);
        place->location_count = 1;
    } else {
        place->locations = ask_host(report, address, false, &place->location_count);
    }
    return place;
}

const ompdr_location_t *own_location(const struct place *place)
{
    static const char *const headers[] = {"/usr/include/*", "*/include/c++/*", "*/include/*/c++/*"};
    for (const ompdr_location_t *location = place->locations;
         location < place->locations + place->location_count; location++)
        if (!matches_any(location->file, headers, COUNT_OF(headers)))
            return location;
    return NULL;
}

const ompdr_location_t *opening_line(ompdr_t *report, uint64_t function)
{
    struct place *place = place_at(report, function);
    size_t count;
    if (!place->opening)
        place->opening = ask_host(report, function, true, &count);
    return place->opening;
}

static const char *outlined_mark(const char *name)
{
    const char *first = NULL;
    for (size_t i = 0; name && i < COUNT_OF(outlined_marks); i++) {
        const char *mark = strstr(name, outlined_marks[i]);
        if (mark && (!first || mark < first))
            first = mark;
    }
    return first;
}

bool is_outlined(const char *name)
{
    return outlined_mark(name);
}

const char *outlined_from(ompdr_t *report, const char *symbol)
{
    const char *mark = outlined_mark(symbol);
    return mark && mark > symbol
               ? demangle(report, arena_printf(ARENA(report), "%.*s", (int)(mark - symbol), symbol))
               : NULL;
}

const char *function_text(ompdr_t *report, const struct place *place)
{
    uint64_t address = place->function ? place->function : place->address;
    if (place->symbol)
        return locate_place(report, place->address)->name;
    if (place->module)
        return arena_printf(ARENA(report), "%s+0x%" PRIx64, place->module,
                            address - place->module_base);
    return arena_printf(ARENA(report), "0x%" PRIx64, address);
}

const char *line_text(ompdr_t *report, const ompdr_location_t *location)
{
    return location->file
               ? arena_printf(ARENA(report), "%s:%d", base_name(location->file), location->line)
               : NULL;
}
