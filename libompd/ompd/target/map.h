/* A hash table from nonzero words to words, on the tool's heap. It is rebuilt, never edited. */
#ifndef TARGET_MAP_H
#define TARGET_MAP_H

#include "ompd/target/target.h"

struct map_slot {
    uint64_t key, value;
};

struct map {
    struct map_slot *slots;
    size_t capacity, count;
};

ompd_rc_t map_put(const struct target *target, struct map *map, uint64_t key, uint64_t value);
bool map_get(const struct map *map, uint64_t key, uint64_t *value);
void map_clear(const struct target *target, struct map *map);

#endif
