#include "ompd/target/map.h"

static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
    size_t index = (key * 0x9e3779b97f4a7c15U) >> 32;
    for (;; index++) {
        struct map_slot *slot = &map->slots[index & (map->capacity - 1)];
        if (slot->key == key || slot->key == 0)
            return slot;
    }
}

static ompd_rc_t grow(const struct target *target, struct map *map)
{
    struct map larger = {.capacity = map->capacity ? map->capacity * 4 : 64, .count = map->count};
    TRY(target_alloc(target, larger.capacity * sizeof *larger.slots, &larger.slots));
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *slot_for(&larger, map->slots[i].key) = map->slots[i];
    target_free(target, map->slots);
    *map = larger;
    return ompd_rc_ok;
}

ompd_rc_t map_put(const struct target *target, struct map *map, uint64_t key, uint64_t value)
{
    if (key == 0)
        return ompd_rc_ok;
    if (map->count * 2 >= map->capacity)
        TRY(grow(target, map));
    struct map_slot *slot = slot_for(map, key);
    map->count += slot->key == 0;
    *slot = (struct map_slot){key, value};
    return ompd_rc_ok;
}

bool map_get(const struct map *map, uint64_t key, uint64_t *value)
{
    if (key == 0 || map->count == 0)
        return false;
    const struct map_slot *slot = slot_for(map, key);
    *value = slot->value;
    return slot->key == key;
}

void map_clear(const struct target *target, struct map *map)
{
    target_free(target, map->slots);
    *map = (struct map){0};
}
