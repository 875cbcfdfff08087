/* The index of a loop, from the counters of its optimized code. */
#include "report/capture/loops.h"
#include "report/code/induction.h"
#include "report/source/source.h"

struct loop_frame {
    struct capture *capture;
    const struct thread *thread;
    size_t index;
};

static struct sharing_call classify(void *frame, const struct instruction *call)
{
    static const struct {
        const char *patterns[3];
        struct sharing_call call;
    } kinds[] = {
        {{"omp_get_thread_num"}, {.gives = GIVES_THREAD_NUM}},
        {{"omp_get_num_threads"}, {.gives = GIVES_TEAM_SIZE}},
        {{"GOMP_loop_*doacross*"}, {.gives = SHARES_NOTHING}},
        {{"GOMP_loop_*_start", "GOMP_loop_*_next"}, {GIVES_CHUNK, 0, sizeof(int64_t), 0, false}},
        {{"__kmpc_for_static_init_4*"}, {GIVES_CHUNK, 1, sizeof(int32_t), 2, true}},
        {{"__kmpc_for_static_init_8*"}, {GIVES_CHUNK, 1, sizeof(int64_t), 2, true}},
        {{"__kmpc_dispatch_next_4*"}, {GIVES_CHUNK, 1, sizeof(int32_t), 1, false}},
        {{"__kmpc_dispatch_next_8*"}, {GIVES_CHUNK, 1, sizeof(int64_t), 1, false}},
    };
    const char *name = called_routine(((struct loop_frame *)frame)->capture, call);
    for (size_t i = 0; name && i < COUNT_OF(kinds); i++)
        if (matches_any(name, kinds[i].patterns))
            return kinds[i].call;
    return (struct sharing_call){0};
}

static bool read_register(void *data, int number, uint64_t *value)
{
    const struct loop_frame *frame = data;
    return frame_register(frame->capture, frame->thread, frame->index, number, value);
}

static const struct induction *induction_of(struct capture *capture, uint64_t function,
                                            const struct induction_source *source)
{
    static char none;
    struct known_code *known = &capture->known;
    const void *induction = table_get(&known->inductions, function);
    if (!induction) {
        induction = find_induction(&capture->code, &known->arena, function, source);
        *table_at(&known->arena, &known->inductions, function) =
            induction ? (void *)induction : &none;
    }
    return induction == &none ? NULL : induction;
}

bool derive_index(struct capture *capture, const struct thread *thread, size_t frame_index,
                  const struct source_loop *loop, ompdr_local_t *index)
{
    const struct frame *frame = &thread->frames.items[frame_index];
    const struct loop_code *code = loop_code_at(capture, frame);
    struct loop_frame context = {capture, thread, frame_index};
    const struct induction_source source = {&context, classify, read_register};
    /* libgomp hands out values of the index. Everywhere else, iterations count from 0. */
    bool is_by_index = code->is_from_gcc && code->takes_chunks;
    bool is_integer = index->kind == ompdr_scalar_signed || index->kind == ompdr_scalar_unsigned;
    if (!is_integer || !loop->step || (!is_by_index && !loop->knows_first))
        return false;
    const struct induction *induction = induction_of(capture, frame->place->function, &source);
    int64_t iteration;
    if (!induction || !read_iteration(&capture->code, induction, frame->pc, !frame->interrupted,
                                      is_by_index ? loop->step : 1, &source, &iteration))
        return false;
    if (!is_by_index && iteration < 0)
        return false;
    index->bits = (uint64_t)(is_by_index ? iteration : loop->first + iteration * loop->step);
    index->is_known = index->size > 0 && index->size <= sizeof index->bits;
    return index->is_known;
}
