/* Memory that is freed all at once, and the containers that live in it. */
#ifndef REPORT_ARENA_H
#define REPORT_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Start from all zeroes. */
struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

/* Ends the program if the allocation failed. */
void *allocated(void *memory);

/* The memory is zeroed. */
void *arena_alloc(struct arena *arena, size_t size);
void arena_clear(struct arena *arena);
char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Keeps a printable copy of text from the target. Null stays null. */
const char *arena_text(struct arena *arena, const char *bytes);

#define NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

#define VECTOR(type)  \
    struct {          \
        type *items;  \
        size_t count; \
    }

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size);

#define PUSH(arena, vector, ...)                                                            \
    do {                                                                                    \
        __typeof__(*(vector).items) pushed_ = __VA_ARGS__;                                  \
        (vector).items =                                                                    \
            arena_grow(arena, (vector).items, (vector).count, sizeof(__typeof__(pushed_))); \
        (vector).items[(vector).count++] = pushed_;                                         \
    } while (0)

/* Over a vector of pointers, which may grow meanwhile. */
#define EACH(item, vector)                                                             \
    for (size_t item##_at = 0, item##_on = 1; item##_on && item##_at < (vector).count; \
         item##_at++)                                                                  \
        for (__typeof__(*(vector).items) item = (vector).items[item##_at];             \
             (item##_on = !item##_on) == 0;)

/* A hash table from words to pointers. Start from all zeroes. */
struct table {
    struct table_slot *slots;
    size_t capacity, count;
};

/* The place for a key's value, which is null at first. It moves when the table next grows. */
void **table_at(struct arena *arena, struct table *table, uint64_t key);
void *table_get(const struct table *table, uint64_t key);

uint64_t hash_word(uint64_t hash, uint64_t word);
uint64_t hash_text(uint64_t hash, const char *text);

typedef VECTOR(int) number_list;

void sort_numbers(number_list *numbers);
/* "0-16, 18". Sorts the list, and past `limit` runs gives the count of the rest. */
const char *format_ranges(struct arena *arena, number_list *numbers, size_t limit);

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

#endif
