/* From the linker's names to those that the program's author wrote. */
#include "abi/outlined.h"
#include "report/capture/places.h"

#include "base/demangle.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool matches_any(const char *name, const char *const *patterns)
{
    for (; name && *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static const char *cpp_name(struct arena *arena, const char *symbol)
{
    char *plain = cplus_demangle_v3(symbol, DMGL_ANSI);
    const char *kept = plain ? arena_text(arena, plain) : symbol;
    free(plain);
    return kept;
}

/* flang writes "_QMmeshPflux": a capital for the kind of each part, then its name. */
static const char *flang_name(struct arena *arena, const char *symbol)
{
    const char *name = NULL;
    for (const char *part = symbol + strlen("_Q"); isupper((unsigned char)*part);) {
        int length = (int)strcspn(++part, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        if (length)
            name =
                arena_printf(arena, "%s%s%.*s", name ? name : "", name ? "::" : "", length, part);
        part += length;
    }
    return name ? name : symbol;
}

static const char *fortran_name(struct arena *arena, const char *symbol, const char *file)
{
    static const char *const sources[] = {"*.[fF]", "*.[fF][0-9][0-9]", "*.for", NULL};
    static const char separator[] = "_MOD_";
    const char *member = strstr(symbol, separator);
    int length = (int)strlen(symbol);
    if (strncmp(symbol, "_Q", 2) == 0)
        return flang_name(arena, symbol);
    if (strncmp(symbol, "__", 2) == 0 && member > symbol + 2)
        return arena_printf(arena, "%.*s::%s", (int)(member - symbol) - 2, symbol + 2,
                            member + strlen(separator));
    /* Only its file tells that an underscore at the end is the compiler's. */
    if (length > 1 && symbol[length - 1] == '_' && symbol[length - 2] != '_' &&
        matches_any(file, sources))
        return arena_printf(arena, "%.*s", length - 1, symbol);
    return symbol;
}

const char *source_name(struct arena *arena, const char *symbol, const char *file)
{
    if (!symbol)
        return NULL;
    /* No name has a dot. Compilers add ".constprop.0", ".cold" and the like to their copies. */
    size_t length = strcspn(symbol, ".");
    if (length && symbol[length])
        symbol = arena_printf(arena, "%.*s", (int)length, symbol);
    return strncmp(symbol, "_Z", 2) == 0 ? cpp_name(arena, symbol)
                                         : fortran_name(arena, symbol, file);
}

const char *outlined_from(struct arena *arena, const char *symbol, const char *file)
{
    size_t length;
    const char *origin = offloaded_from(symbol, &length);
    if (origin)
        return source_name(arena, arena_printf(arena, "%.*s", (int)length, origin), file);
    const char *mark = outlined_mark(symbol);
    return mark && mark > symbol ? source_name(arena, symbol, file) : NULL;
}

/* A lock's own members have reserved names, and are no part of what its user calls it. */
static const char *name_from_debug_information(struct capture *capture, uint64_t address)
{
    const ompdr_host_t *host = &capture->host;
    char *name = host->variable
                     ? (char *)arena_text(ARENA(capture), host->variable(host->data, address, 1))
                     : NULL;
    char *reserved = name ? strstr(name, "._") : NULL;
    if (reserved)
        *reserved = 0;
    return name;
}

static const char *symbol_at(struct capture *capture, uint64_t address, uint64_t *start)
{
    return address ? arena_text(ARENA(capture),
                                capture->host.symbol(capture->host.data, address, start))
                   : NULL;
}

const char *critical_name(struct capture *capture, uint64_t address)
{
    static const char prefix[] = "gomp_critical_user_";
    uint64_t start;
    const char *symbol = symbol_at(capture, address, &start);
    const char *name = symbol ? strstr(symbol, prefix) : NULL;
    if (!name)
        return NULL;
    name += strlen(prefix);
    return arena_printf(ARENA(capture), "%.*s", (int)strcspn(name, "."), name);
}

const char *variable_name(struct capture *capture, enum wait_kind kind, uint64_t address)
{
    struct arena *arena = ARENA(capture);
    uint64_t start;
    const char *symbol = symbol_at(capture, address, &start);
    if (!symbol)
        return NULL;
    const char *name = critical_name(capture, address);
    if (name)
        return name;
    name = name_from_debug_information(capture, address);
    if (name)
        return name;
    name = source_name(arena, symbol, NULL);
    /* The kernel is given a word somewhere inside a condition variable or a barrier. */
    bool is_whole = start == address || kind == WAIT_CONDITION || kind == WAIT_PTHREAD_BARRIER;
    return is_whole ? name : arena_printf(arena, "%s+%" PRIu64, name, address - start);
}
