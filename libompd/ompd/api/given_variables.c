/* The OpenMP settings of the environment, for those whose values in force cannot be read. */
#include "ompd/api/api.h"

enum { MAX_VARIABLES = 1 << 14 };

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_setting(const struct loaded_runtime *runtime, const char *text)
{
    return starts_with(text, "OMP_") || starts_with(text, runtime->backend->own_variables);
}

/* The end of the list, or null if a line has the name that `assignment` has. */
static const char **place_for(const char **lines, const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;
    for (; *lines; lines++)
        if (strncmp(*lines, assignment, length) == 0)
            return NULL;
    return lines;
}

static ompd_rc_t read_libc_variable(struct target_process *process, const char *name,
                                    uint64_t *value)
{
    uint64_t address;
    TRY(loader_symbol(&process->target, &process->loader, name, &address));
    return target_read_word(&process->target, address, value);
}

/* A variable that the program has set itself may have come after the runtime read its own. Those
 * that it was started with, and has not changed, still lie above its first stack frame. */
ompd_rc_t append_given_variables(const struct loaded_runtime *runtime, const char **lines)
{
    const struct target *target = &runtime->process->target;
    uint64_t array, stack_end;
    if (runtime_is_static(runtime))
        return ompd_rc_unavailable;
    TRY(read_libc_variable(runtime->process, "__environ", &array));
    TRY(read_libc_variable(runtime->process, "__libc_stack_end", &stack_end));
    for (uint64_t i = 0, added = 0; array && i < MAX_VARIABLES && added < MAX_GIVEN_VARIABLES;
         i++) {
        char text[MAX_STRING];
        uint64_t variable;
        TRY(target_read_word(target, array + 8 * i, &variable));
        if (!variable)
            break;
        if (variable < stack_end ||
            target_read_string(target, variable, sizeof text, text) != ompd_rc_ok ||
            !is_setting(runtime, text) || !strchr(text, '='))
            continue;
        const char **line = place_for(lines, text);
        if (line)
            TRY(target_copy_string(target, text, line));
        added += line != NULL;
    }
    return ompd_rc_ok;
}
