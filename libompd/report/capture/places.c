#include "report/capture/places.h"

#include "abi/outlined.h"

#include <string.h>

static bool describe_code(struct capture *capture, uint64_t address, ompdx_code_info_t *info)
{
    read_runtimes(capture);
    return has_extension(capture) &&
           capture->library.ompdx_describe_code(capture->space, address, info) == ompd_rc_ok;
}

/* The host has the better path and the build ID. The loader has the name that programs link by. */
static const struct module *keep_module(struct capture *capture, uint64_t address,
                                        const ompdx_code_info_t *loaded)
{
    struct known_code *known = &capture->known;
    struct module *module = loaded ? table_get(&known->modules_by_base, loaded->module) : NULL;
    ompdr_module_t hosts = {0};
    if (module)
        return module;
    bool host_knows =
        capture->host.module && capture->host.module(capture->host.data, address, &hosts);
    if (!loaded && !host_knows)
        return NULL;
    uint64_t base = loaded ? loaded->module : hosts.base;
    void **slot = table_at(&known->arena, &known->modules_by_base, base);
    if (*slot)
        return *slot;
    *slot = module = NEW(&known->arena, struct module, 1);
    module->is_executable = host_knows ? hosts.is_executable : !loaded->path[0];
    const char *path = loaded && loaded->path[0] ? loaded->path : hosts.path;
    if (module->is_executable && capture->snapshot->process.executable)
        path = capture->snapshot->process.executable;
    module->name = arena_text(&known->arena, base_name(path));
    module->path = arena_text(&known->arena, hosts.path ? hosts.path : path);
    module->build_id = arena_text(&known->arena, hosts.build_id);
    module->base = base;
    module->bias = host_knows ? hosts.bias : base;
    PUSH(&known->arena, known->modules, module);
    return module;
}

const struct module *module_at(struct capture *capture, uint64_t address)
{
    ompdx_code_info_t info;
    return keep_module(capture, address, describe_code(capture, address, &info) ? &info : NULL);
}

static void find_symbol(struct capture *capture, struct place *place)
{
    uint64_t start = 0;
    const char *symbol = capture->host.symbol(capture->host.data, place->address, &start);
    if (!symbol && !place->function)
        place->function = start;
    /* In a stripped file the nearest symbol is often that of another function. */
    if (!symbol || start < place->function)
        return;
    char *kept = (char *)arena_text(&capture->known.arena, symbol);
    kept[strcspn(kept, "@")] = 0;
    place->symbol = kept;
    place->function = start;
    place->is_outlined = outlined_mark(kept);
}

const struct place *place_at(struct capture *capture, uint64_t address)
{
    struct known_code *known = &capture->known;
    struct captured_place *captured = table_get(&known->places, address);
    if (captured)
        return &captured->place;
    captured = NEW(&known->arena, struct captured_place, 1);
    *table_at(&known->arena, &known->places, address) = captured;
    PUSH(&known->arena, known->listed_places, captured);
    struct place *place = &captured->place;
    ompdx_code_info_t info;
    bool is_loaded = describe_code(capture, address, &info);
    place->address = address;
    place->module = keep_module(capture, address, is_loaded ? &info : NULL);
    place->function = is_loaded ? info.function : 0;
    find_symbol(capture, place);
    find_owner(capture, captured);
    return place;
}

static struct source_line keep_line(struct capture *capture, const ompdr_location_t *location)
{
    if (location->line <= 0)
        return (struct source_line){0};
    return (struct source_line){arena_text(&capture->known.arena, location->file), location->line};
}

static void add_location(struct capture *capture, struct place *place, const char *symbol,
                         struct source_line source)
{
    struct arena *arena = &capture->known.arena;
    bool is_outlined = outlined_mark(symbol);
    const char *name = is_outlined ? symbol : source_name(arena, symbol, source.file);
    PUSH(arena, place->locations, (struct location){name, source, is_outlined});
}

const struct place *locate_place(struct capture *capture, uint64_t address)
{
    struct place *place = &captured_place(place_at(capture, address))->place;
    const ompdr_location_t *found = NULL;
    size_t count = 0;
    if (place->locations.count)
        return place;
    /* The debug information of the others is large, and says nothing about the program. */
    if (place->owner == PROGRAM_CODE)
        count = capture->host.locate(capture->host.data, address, false, &found);
    for (size_t i = 0; i + 1 < count; i++)
        add_location(capture, place, arena_text(&capture->known.arena, found[i].inlined),
                     keep_line(capture, &found[i]));
    add_location(capture, place, place->symbol,
                 count ? keep_line(capture, &found[count - 1]) : (struct source_line){0});
    return place;
}

struct source_line opening_line(struct capture *capture, uint64_t function)
{
    struct captured_place *place = captured_place(place_at(capture, function));
    const ompdr_location_t *found;
    if (!place->has_opening && capture->host.locate(capture->host.data, function, true, &found))
        place->opening = keep_line(capture, found);
    place->has_opening = true;
    return place->opening;
}

const struct location *own_location(const struct place *place)
{
    static const char *const headers[] = {"/usr/include/*", "*/include/c++/*", "*/include/*/c++/*",
                                          NULL};
    for (size_t i = 0; i < place->locations.count; i++)
        if (!matches_any(place->locations.items[i].source.file, headers))
            return &place->locations.items[i];
    return NULL;
}

static bool read_code(void *capture, uint64_t address, size_t size, void *buffer)
{
    return memory_read(capture, address, size, buffer);
}

static uint64_t function_start(void *capture, uint64_t address)
{
    return place_at(capture, address)->function;
}

/* Symbols are slower to ask, and needed only for a function that has no unwind table. */
static bool is_within(void *capture, uint64_t function, uint64_t address)
{
    ompdx_code_info_t info;
    if (describe_code(capture, address, &info) && info.function >= function)
        return info.function == function;
    return function_start(capture, address) == function;
}

static bool is_system(void *capture, uint64_t address)
{
    return place_at(capture, address)->owner == SYSTEM_CODE;
}

static bool is_programs_function(void *capture, uint64_t address)
{
    const struct place *place = place_at(capture, address);
    return place->function == address && place->owner == PROGRAM_CODE;
}

static const struct routine *routine_starting_at(void *capture, uint64_t address)
{
    const struct place *place = place_at(capture, address);
    if (place->function != address)
        return NULL;
    return place->owner == SYSTEM_CODE ? routine_named(place->symbol) : routine_at(capture, place);
}

static bool import_name(void *data, uint64_t slot, char *name, size_t size)
{
    struct capture *capture = data;
    return has_extension(capture) &&
           capture->library.ompdx_get_import(capture->space, slot, name, size) == ompd_rc_ok;
}

struct code_source code_source_of(struct capture *capture)
{
    return (struct code_source){.data = capture,
                                .read = read_code,
                                .function_start = function_start,
                                .is_within = is_within,
                                .is_system = is_system,
                                .is_programs_function = is_programs_function,
                                .routine_at = routine_starting_at,
                                .import_name = import_name};
}
