#include "base/arena.h"

#include "ompd-report.h"

#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { BLOCK_SIZE = 64 << 10 };

struct arena_block {
    struct arena_block *next;
    max_align_t bytes[];
};

struct table_slot {
    uint64_t key;
    void *value;
    bool used;
};

void *allocated(void *memory)
{
    if (!memory) {
        fputs("libompd-report: out of memory\n", stderr);
        abort();
    }
    return memory;
}

static void *new_block(struct arena *arena, size_t size)
{
    struct arena_block *block = allocated(calloc(1, sizeof *block + size));
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > BLOCK_SIZE / 4)
        return new_block(arena, size);
    if (size >= arena->left) {
        arena->next = new_block(arena, BLOCK_SIZE);
        arena->left = BLOCK_SIZE;
    }
    arena->left -= size;
    arena->next += size;
    return arena->next - size;
}

void arena_clear(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    allocated(length < 0 ? NULL : text);
    char *kept = memcpy(arena_alloc(arena, (size_t)length + 1), text, (size_t)length);
    free(text);
    return kept;
}

/* A vector's capacity is its count, rounded up to a power of two. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *larger = arena_alloc(arena, (count ? count * 2 : 1) * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

/* Overrides and isolates reorder the text around them. */
static bool turns_text(wchar_t letter)
{
    return (letter >= 0x202a && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
}

char *ompdr_printable(const char *bytes)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);
    size_t left = strlen(bytes);
    char *text = allocated(malloc(4 * left + 1)), *end = text;
    while (left) {
        wchar_t letter;
        size_t length = mbrtowc(&letter, bytes, left, &(mbstate_t){0});
        if (length <= left && iswprint((wint_t)letter) && !turns_text(letter)) {
            end = mempcpy(end, bytes, length);
        } else {
            length = 1;
            end += sprintf(end, "\\x%02x", (unsigned char)*bytes);
        }
        bytes += length;
        left -= length;
    }
    *end = 0;
    uselocale(previous);
    return text;
}

void ompdr_free(char *text)
{
    free(text);
}

const char *arena_text(struct arena *arena, const char *bytes)
{
    if (!bytes)
        return NULL;
    char *text = ompdr_printable(bytes);
    size_t size = strlen(text) + 1;
    const char *kept = memcpy(arena_alloc(arena, size), text, size);
    free(text);
    return kept;
}

uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash + 0x632be59bd9b4e019U) * 0xff51afd7ed558ccdU ^ word;
    hash *= 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = hash_word(hash, (unsigned char)*text);
    return hash_word(hash, 0);
}

static struct table_slot *find_slot(const struct table *table, uint64_t key)
{
    for (size_t index = hash_word(0, key);; index++) {
        struct table_slot *slot = &table->slots[index & (table->capacity - 1)];
        if (!slot->used || slot->key == key)
            return slot;
    }
}

void **table_at(struct arena *arena, struct table *table, uint64_t key)
{
    if (table->count * 2 >= table->capacity) {
        struct table larger = {.capacity = table->capacity ? table->capacity * 2 : 8,
                               .count = table->count};
        larger.slots = NEW(arena, struct table_slot, larger.capacity);
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].used)
                *find_slot(&larger, table->slots[i].key) = table->slots[i];
        *table = larger;
    }
    struct table_slot *slot = find_slot(table, key);
    table->count += !slot->used;
    slot->used = true;
    slot->key = key;
    return &slot->value;
}

void *table_get(const struct table *table, uint64_t key)
{
    return table->count ? find_slot(table, key)->value : NULL;
}

static int compare_numbers(const void *first, const void *second)
{
    return (*(const int *)first > *(const int *)second) -
           (*(const int *)first < *(const int *)second);
}

void sort_numbers(number_list *numbers)
{
    if (numbers->count)
        qsort(numbers->items, numbers->count, sizeof *numbers->items, compare_numbers);
}

const char *format_ranges(struct arena *arena, number_list *numbers, size_t limit)
{
    enum { WIDEST = 16 };
    const int *items = numbers->items;
    char *text = arena_alloc(arena, (numbers->count + 2) * WIDEST), *end = text;
    sort_numbers(numbers);
    for (size_t first = 0, last, runs = 0; first < numbers->count; first = last + 1) {
        if (runs++ == limit) {
            sprintf(end, " and %zu more", numbers->count - first);
            break;
        }
        for (last = first;
             last + 1 < numbers->count && (int64_t)items[last + 1] - items[last] <= 1;)
            last++;
        end += sprintf(end, first ? ", %d" : "%d", items[first]);
        if (items[last] != items[first])
            end += sprintf(end, "-%d", items[last]);
    }
    return text;
}
