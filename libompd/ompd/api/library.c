/* The library as a whole. Its only state is the tool's table of callbacks, and its version. */
#include "ompd/api/api.h"

enum { OPENMP_5_0 = 201811, OPENMP_5_1 = 202011, OPENMP_5_2 = 202111, OPENMP_6_0 = 202411 };

static ompd_callbacks_t tool;
static ompd_word_t tool_version;
static bool initialized;

bool library_tool_is_oldest(void)
{
    return tool_version == OPENMP_5_0;
}

const ompd_callbacks_t *library_callbacks(void)
{
    return initialized ? &tool : NULL;
}

ompd_rc_t library_free(const void *memory)
{
    return tool.free_memory ? tool.free_memory((void *)memory) : ompd_rc_callback_error;
}

ompd_rc_t ompd_initialize(ompd_word_t api_version, const ompd_callbacks_t *callbacks)
{
    if (!callbacks)
        return ompd_rc_bad_input;
    if (api_version != OPENMP_5_0 && api_version != OPENMP_5_1 && api_version != OPENMP_5_2 &&
        api_version != OPENMP_6_0)
        return ompd_rc_unsupported;
    if (!callbacks->alloc_memory || !callbacks->free_memory || !callbacks->sizeof_type ||
        !callbacks->symbol_addr_lookup || !callbacks->read_memory)
        return ompd_rc_bad_input;
    tool = *callbacks;
    tool_version = api_version;
    initialized = true;
    return ompd_rc_ok;
}

ompd_rc_t ompd_finalize(void)
{
    ompd_rc_t rc = initialized ? ompd_rc_ok : ompd_rc_unsupported;
    initialized = false;
    return rc;
}

/* The table of callbacks has not changed since 5.0, and tools choose their layout by this. */
ompd_rc_t ompd_get_api_version(ompd_word_t *version)
{
    if (!version)
        return ompd_rc_bad_input;
    *version = OPENMP_5_0;
    return ompd_rc_ok;
}

ompd_rc_t ompd_get_version_string(const char **string)
{
    if (!string)
        return ompd_rc_bad_input;
    *string = "libompd " LIBOMPD_VERSION ", for OpenMP 5.0 to 6.0 on libomp and libgomp";
    return ompd_rc_ok;
}
