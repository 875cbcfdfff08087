/* Tells libgomp's layout, and where its threads keep their records, from its own accessors. */
#include "ompd/libgomp/libgomp.h"

static struct gomp_layout layout_for(enum gomp_generation generation)
{
    struct gomp_layout layout = {0};
#define BY_LAYOUT(...) ((const uint32_t[GOMP_GENERATIONS]){__VA_ARGS__}[generation])
#define FIELD(structure, name, width, offset) \
    field_define(&layout.structure##_##name, &layout.structure, offset, width);
#define OFFSET(name, offset) layout.name = offset;
#include "ompd/libgomp/fields.def"
    return layout;
}

ompd_rc_t gomp_attach(struct loaded_runtime *runtime)
{
    struct gomp *gomp = gomp_of(runtime);
    struct target_process *process = runtime->process;
    struct code_facts number, level, final;
    TRY(runtime_scan(runtime, "omp_get_thread_num", &number));
    TRY(runtime_scan(runtime, "omp_get_level", &level));
    TRY(runtime_scan(runtime, "omp_in_final", &final));
    if (!number.tls_offset || !level.tls_offset || !final.tls_offset)
        return runtime_refuse(runtime, ompd_rc_incompatible,
                              "its code does not lead to its threads");
    uint64_t thread_pointer;
    if (!process->pthreads.located ||
        process_thread_pointer_offset(process, &thread_pointer) != ompd_rc_ok)
        return runtime_refuse(runtime, ompd_rc_incompatible, PTHREADS_PROBLEM);

    for (gomp->generation = GOMP_9; gomp->generation < GOMP_GENERATIONS; gomp->generation++) {
        const struct gomp_layout layout = gomp->layout = layout_for(gomp->generation);
        uint64_t thread = number.tls_offset - layout.thread_number.offset;
        if (level.tls_offset != thread + layout.thread_level.offset ||
            final.tls_offset != thread + layout.thread_task.offset ||
            final.last_field != layout.task_is_final.offset)
            continue;
        /* Until the loader has relocated the library, the offset is 0. */
        if (thread == 0 && !runtime_is_static(runtime))
            return ompd_rc_unavailable;
        struct range since_9;
        gomp->pools_list_roots =
            gomp->generation > GOMP_9 ||
            runtime_symbol(runtime, "omp_pause_resource", &since_9) == ompd_rc_ok;
        gomp->thread_offset = thread_pointer + thread;
        return ompd_rc_ok;
    }
    return runtime_refuse(
        runtime, ompd_rc_incompatible,
        "omp_in_final reads a task's flag from an offset that versions 9 to 16 do not use");
}
