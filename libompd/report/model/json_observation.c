/* The keys of the report's "observation". */
#include "report/model/json.h"

static void pool_keys(struct fields fields, void *structure)
{
    struct cpu_pool *pool = structure;
    tie_threads(fields, "threads", &pool->threads);
    tie_flag(fields, "quota", &pool->is_quota);
    tie_number(fields, "available", &pool->available, 0);
    tie_number(fields, "used", &pool->used, 0);
    tie_number(fields, "wanted", &pool->wanted, 0);
}

static void lock_keys(struct fields fields, void *lock)
{
    tie_address(fields, "identity", &((struct contended_lock *)lock)->identity);
}

static void member_keys(struct fields fields, void *structure)
{
    struct member_profile *member = structure;
    tie_count(fields, "working", &member->working);
    tie_count(fields, "at_barriers", &member->at_barriers);
    tie_count(fields, "at_locks", &member->at_locks);
    tie_count(fields, "late", &member->late);
}

static void region_profile_keys(struct fields fields, void *structure)
{
    struct region_profile *region = structure;
    tie_construct(fields, &region->construct);
    tie_count(fields, "looks", &region->looks);
    tie_list(fields, "members", &region->members, sizeof(struct member_profile), member_keys);
}

static void stack_keys(struct fields fields, void *structure)
{
    struct stack_profile *stack = structure;
    tie_text(fields, "frames", &stack->frames);
    tie_count(fields, "count", &stack->count);
    if (!stack->frames)
        stack->frames = "";
}

void observation_keys(struct fields fields, void *structure)
{
    struct observation *observation = structure;
    tie_count(fields, "looks", &observation->looks);
    tie_count(fields, "microseconds", &observation->microseconds);
    fields = optional(fields);
    tie_list(fields, "cpu_pools", &observation->pools, sizeof(struct cpu_pool), pool_keys);
    tie_list(fields, "contended", &observation->contended, sizeof(struct contended_lock),
             lock_keys);
    tie_list(fields, "regions", &observation->regions, sizeof(struct region_profile),
             region_profile_keys);
    tie_list(fields, "stacks", &observation->stacks, sizeof(struct stack_profile), stack_keys);
}
