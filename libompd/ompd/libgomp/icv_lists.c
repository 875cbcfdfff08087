/* The lists of OMP_NUM_THREADS and OMP_PROC_BIND. Each is two variables that no exported function
 * reads: a pointer to the items, and their number. */
#include "ompd/libgomp/libgomp.h"

enum { MAX_DATA_SIZE = 1 << 16, MAX_BIND = 4, NEAR_BITS = 36, MAX_VARIABLES = 1 << 14 };

struct list_search {
    struct loaded_runtime *runtime;
    size_t width;
    uint64_t first;
    uint64_t heap_end;
    const uint64_t *words; /* a copy of the runtime's variables */
    size_t count;
};

/* Some tools do not survive a failed read, so counts and sizes must not be taken for pointers.
 * malloc's memory is behind the executable, or mapped near the libraries. */
static bool may_be_on_heap(const struct loaded_runtime *runtime, uint64_t word, uint64_t heap_end)
{
    struct range main_heap = {runtime->process->loader.modules[0].dynamic, heap_end};
    bool is_near = word - runtime->module.bias + (1ULL << NEAR_BITS) < 2ULL << NEAR_BITS;
    return is_pointer(word, 16) && !range_holds(runtime->module.extent, word) &&
           (range_holds(main_heap, word) || is_near);
}

/* How many plausible items there are, if the first is the default. */
static uint64_t count_items(const struct target *target, uint64_t items, size_t width,
                            uint64_t first)
{
    uint64_t count = 0;
    for (uint64_t item = 0; count < ICV_MAX_ITEMS; count++)
        if (target_read(target, items + count * width, width, &item) != ompd_rc_ok ||
            (count == 0 && item != first) || item == 0 ||
            item > (width == 1 ? MAX_BIND : INT32_MAX))
            break;
    return count;
}

static uint64_t items_behind(const struct list_search *search, size_t index)
{
    uint64_t word = search->words[index];
    if (!may_be_on_heap(search->runtime, word, search->heap_end))
        return 0;
    return count_items(&search->runtime->process->target, word, search->width, search->first);
}

/* The two variables are neighbours from version 10, which no longer lets the linker place them. */
static struct icv_list search_neighbours(const struct list_search *search)
{
    struct icv_list list = {0};
    for (size_t i = 1; i + 1 < search->count && !list.length; i++) {
        uint64_t most = items_behind(search, i);
        const uint64_t lengths[] = {search->words[i - 1], search->words[i + 1]};
        for (size_t k = 0; k < COUNT_OF(lengths); k++)
            if (lengths[k] >= 2 && lengths[k] <= most && (int64_t)lengths[k] > list.length)
                list = (struct icv_list){true, search->words[i], (int64_t)lengths[k]};
    }
    return list;
}

/* `assignment` is a variable's name and an equals sign. The count is 0 if it is not set. */
static ompd_rc_t count_in_environment(struct target_process *process, const char *assignment,
                                      uint64_t *count)
{
    const struct target *target = &process->target;
    uint64_t array, entry;
    *count = 0;
    TRY(required(loader_symbol(target, &process->loader, "__environ", &array)));
    TRY(target_read_word(target, array, &array));
    for (uint64_t i = 0; array && i < MAX_VARIABLES; i++) {
        char text[256];
        TRY(target_read_word(target, array + 8 * i, &entry));
        if (!entry)
            break;
        if (target_read_string(target, entry, sizeof text, text) != ompd_rc_ok ||
            strncmp(text, assignment, strlen(assignment)) != 0)
            continue;
        *count = 1;
        for (const char *letter = text; *letter; letter++)
            *count += *letter == ',';
        break;
    }
    return ompd_rc_ok;
}

/* Before that, only the environment says how long a list is. The program may have changed it, so
 * the runtime's memory must agree. */
static ompd_rc_t search_scattered(const struct list_search *search, const char *assignment,
                                  struct icv_list *list)
{
    uint64_t length;
    TRY(count_in_environment(search->runtime->process, assignment, &length));
    *list = (struct icv_list){0};
    if (length < 2)
        return search_neighbours(search).length ? ompd_rc_unsupported : ompd_rc_ok;
    bool has_length = false;
    size_t candidates = 0;
    for (size_t i = 0; i < search->count; i++) {
        has_length |= search->words[i] == length;
        if (items_behind(search, i) >= length) {
            list->items = search->words[i];
            candidates++;
        }
    }
    if (!has_length || candidates != 1)
        return ompd_rc_unsupported;
    *list = (struct icv_list){true, list->items, (int64_t)length};
    return ompd_rc_ok;
}

static ompd_rc_t look_up_list(const struct target *target, bool is_bind, struct icv_list *list)
{
    uint64_t items, length;
    TRY(target_lookup(target, is_bind ? "gomp_bind_var_list" : "gomp_nthreads_var_list", &items));
    TRY(target_lookup(target, is_bind ? "gomp_bind_var_list_len" : "gomp_nthreads_var_list_len",
                      &length));
    TRY(target_read_word(target, items, &list->items));
    return target_read(target, length, sizeof list->length, &list->length);
}

ompd_rc_t gomp_find_list(struct loaded_runtime *runtime, enum icv icv, uint64_t first,
                         struct icv_list *list)
{
    const struct target *target = &runtime->process->target;
    bool is_bind = icv == ICV_BIND;
    if (runtime_is_static(runtime))
        return required(look_up_list(target, is_bind, list));
    uint64_t start = runtime->module.data.low & ~7ULL;
    struct list_search search = {.runtime = runtime,
                                 .width = is_bind ? 1 : 8,
                                 .first = first,
                                 .count = (runtime->module.data.high - start) / 8};
    if (search.count * 8 > MAX_DATA_SIZE)
        return ompd_rc_unsupported;
    TRY(required(loader_symbol(target, &runtime->process->loader, "__curbrk", &search.heap_end)));
    TRY(target_read_word(target, search.heap_end, &search.heap_end));
    TRY(target_read_copy(target, start, search.count * 8, &search.words));
    ompd_rc_t rc = ompd_rc_ok;
    if (gomp_of(runtime)->generation == GOMP_9)
        rc = search_scattered(&search, is_bind ? "OMP_PROC_BIND=" : "OMP_NUM_THREADS=", list);
    else
        *list = search_neighbours(&search);
    target_free(target, search.words);
    return rc;
}
