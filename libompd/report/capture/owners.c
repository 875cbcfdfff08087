/* Whose code a place is. A routine is known by its module and its address, or by a name that is
 * reserved, never by a pattern that a function of the program could match. */
#include "report/capture/stack.h"

#include <string.h>

static const char *const system_modules[] = {
    "libc.so*",     "libc-2.*",      "libpthread[.-]*", "ld-linux*",    "ld-2.*",
    "linux-vdso*",  "libm.so*",      "libm-2.*",        "libmvec[.-]*", "libdl[.-]*",
    "librt[.-]*",   "libstdc++*",    "libc++*",         "libgcc_s*",    "lib[atl]san.so*",
    "libubsan.so*", "libclang_rt.*", "libarcher.so*",   "libgfortran*", NULL};

static const char *const mpi_modules[] = {
    "libmpi.so*",   "libmpi_*",     "libmpich*",       "libmpifort*", "libmpicxx*",
    "libopen-pal*", "libopen-rte*", "libpmix*",        "libpmi2.so*", "libmca_*",
    "mca_*.so",     "pmix_mca_*",   "libuc[pstm].so*", "libuct_*",    "libfabric*",
    "libpsm*",      "libibverbs*",  "librdmacm*",      NULL};

static const char *const interpreters[] = {"python", "python[23]*", "libpython[23]*", NULL};

/* Clang links a sanitizer into the program. */
static const char *const sanitizer_functions[] = {"__interceptor_*",
                                                  "___interceptor_*",
                                                  "__[atm]san_*",
                                                  "_ZN6__[atm]san*",
                                                  "_ZN11__sanitizer*",
                                                  "_ZL17asan_thread_start*",
                                                  NULL};

/* The functions of a runtime that is linked in, besides its entry points. */
static const char *const runtime_functions[] = {"GOMP_*",
                                                "gomp_*",
                                                "__kmp_*",
                                                "__kmpc_*",
                                                "_Z[1-9][0-9]__kmp*",
                                                "_ZL[1-9][0-9]__kmp*",
                                                "_ZN[1-9][0-9]kmp_flag_*",
                                                NULL};

/* The functions of a C library that is linked in. gfortran's "__module_MOD_name" is none of them.
 */
static bool is_linked_libc(struct capture *capture, const char *symbol)
{
    static const char *const start_up[] = {"_start", "start_thread", "thread_start",
                                           "clone",  "clone3",       NULL};
    ompdx_code_info_t info;
    uint64_t libc;
    bool is_reserved = strncmp(symbol, "__", 2) == 0 && !strstr(symbol, "_MOD_");
    if (matches_any(symbol, start_up))
        return true;
    if (!is_reserved && !is_waiting_routine(symbol))
        return false;
    /* Only in a static link does the executable itself hold this function. */
    return capture->host.lookup(capture->host.data, 0, "__libc_setup_tls", &libc) &&
           (!has_extension(capture) ||
            capture->library.ompdx_describe_code(capture->space, libc, &info) != ompd_rc_ok ||
            !info.path[0]);
}

static void note_routine(struct capture *capture, uint64_t address, const struct routine *routine)
{
    void **slot = table_at(&capture->known.arena, &capture->known.routines, address);
    if (!*slot)
        *slot = (void *)routine;
}

/* Aliases and symbol versions have other names, but the same addresses. */
static void read_routines(struct capture *capture, const struct place *place)
{
    struct known_code *known = &capture->known;
    bool is_linked_in = in_executable(place);
    uint64_t module = is_linked_in ? 0 : place->module->base, address;
    if (table_get(&known->routines_read, module) || !has_extension(capture))
        return;
    *table_at(&known->arena, &known->routines_read, module) = capture;
    for (const struct routine *routine = entry_points; routine < entry_points + entry_point_count;
         routine++) {
        if (is_linked_in && capture->host.lookup(capture->host.data, 0, routine->name, &address))
            note_routine(capture, address, routine);
        for (int version = 0; !is_linked_in && capture->library.ompdx_get_export(
                                                   capture->space, module, routine->name, version,
                                                   &address) == ompd_rc_ok;
             version++)
            note_routine(capture, address, routine);
    }
}

const struct routine *routine_at(struct capture *capture, const struct place *place)
{
    if (!is_openmp_code(place))
        return NULL;
    read_routines(capture, place);
    return table_get(&capture->known.routines, place->function);
}

/* A call through a pointer, or from a wrapper, does not name its routine. libgomp's routines for
 * locks and barriers then show only by the function that they have jumped to. */
const struct routine *routine_leading_to(struct capture *capture, const struct place *place)
{
    static const char *const names[] = {"omp_set_lock", "GOMP_barrier", "GOMP_barrier_cancel",
                                        "GOMP_parallel"};
    /* Where memory can be read, it shows a fork better. */
    size_t count = COUNT_OF(names) - !is_unread(capture, runtime_of(place));
    if (place->owner == RUNTIME_CODE && capture->known.stripped_runtime.worker)
        return stripped_routine_leading_to(capture, place);
    for (size_t i = 0; place->owner == RUNTIME_CODE && i < count; i++) {
        uint64_t address;
        bool is_found =
            in_executable(place)
                ? capture->host.lookup(capture->host.data, 0, names[i], &address)
                : capture->library.ompdx_get_export(capture->space, place->address, names[i], 0,
                                                    &address) == ompd_rc_ok;
        if (is_found && jumps_to(&capture->code, address, place->function))
            return routine_named(names[i]);
    }
    return NULL;
}

static bool is_linked_runtime(struct capture *capture, const struct place *place)
{
    if (!in_executable(place))
        return false;
    if (!place->symbol)
        return table_get(&capture->known.stripped_runtime.functions, place->function);
    if (matches_any(place->symbol, runtime_functions))
        return true;
    read_routines(capture, place);
    return table_get(&capture->known.routines, place->function);
}

static int runtime_holding(struct capture *capture, const struct place *place)
{
    const struct stop *stop = &capture->stop;
    EACH (runtime, stop->runtimes)
        if (runtime->high ? place->address >= runtime->low && place->address < runtime->high
                          : is_linked_runtime(capture, place))
            return (int)runtime_at;
    bool is_agent = place->address >= stop->agent_low && place->address < stop->agent_high;
    return is_agent ? IN_AGENT : NOT_RUNTIME;
}

static enum code_owner owner_outside_openmp(struct capture *capture, const struct place *place)
{
    const char *module = place->module ? place->module->name : NULL;
    if (matches_any(module, interpreters))
        return INTERPRETER_CODE;
    if (!in_executable(place)) {
        if (matches_any(module, system_modules))
            return SYSTEM_CODE;
        return matches_any(module, mpi_modules) ? MPI_CODE : PROGRAM_CODE;
    }
    const struct stripped_runtime *stripped = &capture->known.stripped_runtime;
    if (stripped->worker && place->module && place->address >= stripped->libc)
        return SYSTEM_CODE;
    if (!place->symbol || place->is_outlined)
        return PROGRAM_CODE;
    bool is_system =
        matches_any(place->symbol, sanitizer_functions) || is_linked_libc(capture, place->symbol);
    return is_system ? SYSTEM_CODE : PROGRAM_CODE;
}

void find_owner(struct capture *capture, struct captured_place *captured)
{
    struct place *place = &captured->place;
    captured->runtime = runtime_holding(capture, place);
    if (captured->runtime == NOT_RUNTIME)
        place->owner = owner_outside_openmp(capture, place);
    else
        place->owner = captured->runtime == IN_AGENT ? AGENT_CODE : RUNTIME_CODE;
}

void find_owners_again(struct capture *capture)
{
    EACH (place, capture->known.listed_places)
        find_owner(capture, place);
    code_forget_data(&capture->code);
}

bool keeps_own_threads(const struct place *place)
{
    static const char *const modules[] = {"libopenblas*", "libscipy_openblas*", "libjemalloc*",
                                          "libcuda.so*",  "libhsa-runtime*",    NULL};
    return place->owner == MPI_CODE || (place->module && matches_any(place->module->name, modules));
}
