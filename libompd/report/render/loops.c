/* The words for worksharing loops and their iterations. */
#include "report/render/phrases.h"

enum { MAX_THREADS_NAMED = 4, MAX_THREADS_LISTED = 16 };

const char *values_text(struct output *output, value_list values)
{
    const char *text = "";
    EACH (each, values)
        if (each->name && each->value)
            text = TEXT(output, "%s%s%s = %s", text, *text ? ", " : "", each->name, each->value);
    return text;
}

/* "loop at solver.c:42 (dynamic, chunks of 4; 96 of 500 iterations not yet handed out)". */
static const char *loop_text(struct output *output, const struct thread *thread)
{
    const struct loop *loop = &thread->loop;
    const char *text = TEXT(output, "loop%s", at_line_text(output, loop->directive));
    if (!loop->schedule)
        return text;
    text = TEXT(output, "%s (%s", text, schedule_names[loop->schedule]);
    if (loop->chunk)
        text = TEXT(output, "%s, chunks of %s%zu", text,
                    loop->schedule == GUIDED_SCHEDULE ? "at least " : "", loop->chunk);
    const char *total = loop->iterations ? TEXT(output, " of %zu", loop->iterations) : "";
    if (loop->knows_unassigned && loop->unassigned)
        return TEXT(output, "%s; %zu%s iterations not yet handed out)", text, loop->unassigned,
                    total);
    if (loop->knows_unassigned)
        return TEXT(output, "%s; every iteration has been handed out)", text);
    if (loop->iterations)
        return TEXT(output, "%s; %zu iterations)", text, loop->iterations);
    return TEXT(output, "%s)", text);
}

/* "iteration i = 7321". A static loop deals its iterations out in the order of the threads, so
 * there a thread's number tells its part. */
static const char *position_text(struct output *output, const struct thread *thread)
{
    const struct loop *loop = &thread->loop;
    const struct member *member = thread->member;
    if (thread->iteration.count)
        return TEXT(output, "iteration %s", values_text(output, thread->iteration));
    bool is_innermost = thread->scopes.count == 2 && member;
    if (is_innermost && loop->has_one_chunk_each && member->region->size > 1)
        return TEXT(output, "chunk %d of %d", thread_num_of(member) + 1, member->region->size);
    return "an unknown iteration";
}

static const char *awaited_text(struct output *output, const struct thread *thread)
{
    value_list awaited = thread->loop.awaited;
    return awaited.count ? TEXT(output, ", waiting for %s", values_text(output, awaited)) : "";
}

static bool is_last_in_loop(const struct thread *thread)
{
    const struct member *own = thread->member;
    if (!own || own->region->size == 1 || thread->scopes.count != 2)
        return false;
    EACH_MEMBER (member, own->region)
        if (member != own && !(member->thread && is_held_at_barrier(member)))
            return false;
    return true;
}

const char *iterations_text(struct output *output, thread_list threads)
{
    const char *text = "";
    size_t count = 0;
    EACH (thread, threads) {
        if (!thread->loop.is_known)
            continue;
        if (count++ == MAX_THREADS_NAMED)
            return TEXT(output, "%s The view of loops has the other threads.", text);
        text = TEXT(output, "%s Thread %d is in %s of the %s%s%s.", text, thread->number,
                    position_text(output, thread), loop_text(output, thread),
                    awaited_text(output, thread),
                    is_last_in_loop(thread) ? "; all other threads are done" : "");
    }
    return text;
}

static const char *heading_text(struct output *output, const struct thread *thread)
{
    const char *loop = loop_text(output, thread);
    if (!thread->member)
        return loop;
    return TEXT(output, "%s, in the %s", loop, region_text(output, thread->member->region));
}

void render_loops(struct output *output)
{
    thread_list threads = {0};
    EACH (thread, output->snapshot->threads)
        if (thread->loop.is_known)
            PUSH(ARENA_OF(output), threads, thread);
    if (!threads.count)
        SAY(output,
            "No thread is seen to be in a worksharing loop. A static loop shows only in code "
            "that has debug information.\n");
    group_list groups = group_by_phrase(output, threads, heading_text);
    EACH (group, groups) {
        SAY(output, "%s\n", heading_text(output, group->items[0]));
        EACH (thread, *group) {
            if (!output->all && thread_at == MAX_THREADS_LISTED) {
                SAY(output, "  ... and %zu more threads\n", group->count - thread_at);
                break;
            }
            SAY(output, "%c thread %d: %s%s; %s\n", thread == output->selected ? '*' : ' ',
                thread->number, position_text(output, thread), awaited_text(output, thread),
                activity_text(output, thread));
        }
    }
}
