/* The words for functions, lines and constructs. */
#include "report/render/phrases.h"

#include <string.h>

const char *certainty_mark(enum certainty certainty)
{
    return certainty == INFERRED ? "~" : "";
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The length of a part of a C++ name whose brackets open no list, or 0. */
static size_t verbatim_length(const char *text)
{
    static const char anonymous[] = "(anonymous namespace)", keyword[] = "operator";
    if (starts_with(text, anonymous))
        return strlen(anonymous);
    if (!starts_with(text, keyword))
        return 0;
    const char *sign = text + strlen(keyword);
    return strlen(keyword) + (starts_with(sign, "()") ? 2 : strspn(sign, "<>=-"));
}

const char *function_text(struct output *output, const char *name)
{
    static const char qualifier[] = ") const";
    if (!name || output->all || !strpbrk(name, "<("))
        return name;
    char *kept = arena_alloc(ARENA_OF(output), strlen(name) + 1), *end = kept;
    int depth = 0;
    for (size_t length; *name; name += length) {
        size_t verbatim = verbatim_length(name);
        length = verbatim ? verbatim : 1;
        if (!verbatim && strchr("<(", *name)) {
            depth++;
        } else if (!verbatim && depth > 0 && strchr(">)", *name)) {
            depth--;
            length = starts_with(name, qualifier) ? strlen(qualifier) : 1;
        } else if (depth == 0) {
            end = mempcpy(end, name, length);
        }
    }
    return kept;
}

const char *line_text(struct output *output, struct source_line source)
{
    return source.file ? TEXT(output, "%s:%d", base_name(source.file), source.line) : NULL;
}

const char *at_line_text(struct output *output, struct source_line source)
{
    return source.file ? TEXT(output, " at %s", line_text(output, source)) : "";
}

const char *construct_text(struct output *output, const char *noun,
                           const struct construct *construct)
{
    if (!construct)
        return noun;
    const char *mark = certainty_mark(construct->entry ? construct->certainty : INFERRED);
    if (construct->written_in)
        noun = TEXT(output, "%s in %s()", noun, function_text(output, construct->written_in));
    if (construct->directive.file)
        return TEXT(output, "%s%s%s", noun, at_line_text(output, construct->directive), mark);
    if (!construct->entry)
        return noun;
    const char *name = construct->symbol;
    /* A mangled name adds nothing to the function that it is written in. */
    if (!name || starts_with(name, "_Z"))
        name = address_name(ARENA_OF(output), construct->module, construct->entry);
    return TEXT(output, "%s (%s)%s", noun, name, mark);
}

const char *task_text(struct output *output, const struct task *task)
{
    if (task->kind == TASK_INITIAL)
        return "initial task";
    /* The region's function is named after its origin even where the task's is not. */
    const struct scope *target = target_of_task(task);
    if (target && entry_of(target->construct))
        return construct_text(output, "target task", target->construct);
    if (target)
        return construct_text(output, "target task", task->construct);
    if (task->kind == TASK_IMPLICIT && task->region->is_helpers)
        return "the runtime's hidden helpers";
    return construct_text(output, task->kind == TASK_EXPLICIT ? "task" : "parallel region",
                          task_construct(task));
}

const char *region_text(struct output *output, const struct region *region)
{
    return task_text(output, region->members[0].implicit);
}

const char *scope_text(struct output *output, const struct scope *scope)
{
    static const char *const nouns[] = {[SCOPE_BASE] = "initial task",
                                        [SCOPE_REGION] = "parallel region",
                                        [SCOPE_TASK] = "task",
                                        [SCOPE_TEAMS] = "teams region",
                                        [SCOPE_TARGET] = "target region"};
    if (scope->task && scope->task->kind != TASK_INITIAL)
        return task_text(output, scope->task);
    return construct_text(output, nouns[scope->kind], scope->construct);
}

const char *device_text(struct output *output, const struct scope *target)
{
    if (target->device.is_host)
        return "on the host";
    if (target->device.number < 0)
        return "on a device";
    return TEXT(output, "on device %d%s", target->device.number, certainty_mark(INFERRED));
}

const char *edge_text(enum region_edge edge)
{
    if (edge == AT_START_OR_END)
        return "start or end";
    return edge == AT_START ? "start" : "end";
}
