/* The OMPD interface of OpenMP 5.0 to 6.0, and the parts of OMPT that it refers to. */
#ifndef LIBOMPD_OMP_TOOLS_H
#define LIBOMPD_OMP_TOOLS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every state of every version. `ompt_state_undefined` starts an enumeration. */
#define OMPT_FOREACH_STATE(X)                 \
    X(work_serial, 0x000)                     \
    X(work_parallel, 0x001)                   \
    X(work_reduction, 0x002)                  \
    X(work_free_agent, 0x003)                 \
    X(work_induction, 0x004)                  \
    X(wait_barrier, 0x010)                    \
    X(wait_barrier_implicit_parallel, 0x011)  \
    X(wait_barrier_implicit_workshare, 0x012) \
    X(wait_barrier_implicit, 0x013)           \
    X(wait_barrier_explicit, 0x014)           \
    X(wait_barrier_implementation, 0x015)     \
    X(wait_barrier_teams, 0x016)              \
    X(wait_taskwait, 0x020)                   \
    X(wait_taskgroup, 0x021)                  \
    X(wait_mutex, 0x040)                      \
    X(wait_lock, 0x041)                       \
    X(wait_critical, 0x042)                   \
    X(wait_atomic, 0x043)                     \
    X(wait_ordered, 0x044)                    \
    X(wait_target, 0x080)                     \
    X(wait_target_map, 0x081)                 \
    X(wait_target_update, 0x082)              \
    X(idle, 0x100)                            \
    X(overhead, 0x101)

#define OMPT_STATE_ENUMERATOR(name, value) ompt_state_##name = (value),
typedef enum ompt_state_t {
    OMPT_FOREACH_STATE(OMPT_STATE_ENUMERATOR) ompt_state_undefined = 0x102
} ompt_state_t;
#undef OMPT_STATE_ENUMERATOR

/* One of the first two, joined with one of the last three. */
typedef enum ompt_frame_flag_t {
    ompt_frame_runtime = 0x00,
    ompt_frame_application = 0x01,
    ompt_frame_cfa = 0x10,
    ompt_frame_framepointer = 0x20,
    ompt_frame_stackaddress = 0x30
} ompt_frame_flag_t;

typedef uint64_t ompd_addr_t;
typedef uint64_t ompd_device_t;
typedef uint64_t ompd_icv_id_t;
typedef uint64_t ompd_seg_t;
typedef uint64_t ompd_size_t;
typedef uint64_t ompd_thread_id_t;
typedef uint64_t ompd_wait_id_t;
typedef int64_t ompd_word_t;

#define ompd_icv_undefined 0
#define ompd_segment_none 0
#define OMPD_THREAD_ID_PTHREAD ((ompd_thread_id_t)0)
#define OMPD_THREAD_ID_LWP ((ompd_thread_id_t)1)

typedef enum ompd_rc_t {
    ompd_rc_ok = 0,
    ompd_rc_unavailable = 1,
    ompd_rc_stale_handle = 2,
    ompd_rc_bad_input = 3,
    ompd_rc_error = 4,
    ompd_rc_unsupported = 5,
    ompd_rc_needs_state_tracking = 6,
    ompd_rc_incompatible = 7,
    ompd_rc_device_read_error = 8,
    ompd_rc_device_write_error = 9,
    ompd_rc_nomem = 10,
    ompd_rc_incomplete = 11,
    ompd_rc_callback_error = 12,
    ompd_rc_incompatible_handle = 13
} ompd_rc_t;

typedef enum ompd_scope_t {
    ompd_scope_global = 1,
    ompd_scope_address_space = 2,
    ompd_scope_thread = 3,
    ompd_scope_parallel = 4,
    ompd_scope_implicit_task = 5,
    ompd_scope_task = 6,
    ompd_scope_teams = 7,
    ompd_scope_target = 8
} ompd_scope_t;

typedef enum ompd_team_generator_t {
    ompd_generator_program = 0,
    ompd_generator_parallel = 1,
    ompd_generator_teams = 2,
    ompd_generator_target = 3
} ompd_team_generator_t;

typedef struct ompd_address_t {
    ompd_seg_t segment;
    ompd_addr_t address;
} ompd_address_t;

typedef struct ompd_frame_info_t {
    ompd_address_t frame_address;
    ompd_word_t frame_flag;
} ompd_frame_info_t;

typedef struct ompd_device_type_sizes_t {
    uint8_t sizeof_char, sizeof_short, sizeof_int, sizeof_long, sizeof_long_long, sizeof_pointer;
} ompd_device_type_sizes_t;

/* Handles belong to the library, contexts to the tool. The standard fixes the tags. */
typedef struct _ompd_aspace_handle ompd_address_space_handle_t;
typedef struct _ompd_thread_handle ompd_thread_handle_t;
typedef struct _ompd_parallel_handle ompd_parallel_handle_t;
typedef struct _ompd_task_handle ompd_task_handle_t;
typedef struct _ompd_aspace_cont ompd_address_space_context_t;
typedef struct _ompd_thread_cont ompd_thread_context_t;

/* What the tool provides. */

typedef ompd_rc_t (*ompd_callback_memory_alloc_fn_t)(ompd_size_t size, void **memory);
typedef ompd_rc_t (*ompd_callback_memory_free_fn_t)(void *memory);
typedef ompd_rc_t (*ompd_callback_print_string_fn_t)(const char *text, int category);
typedef ompd_rc_t (*ompd_callback_sizeof_fn_t)(ompd_address_space_context_t *process,
                                               ompd_device_type_sizes_t *sizes);
typedef ompd_rc_t (*ompd_callback_symbol_addr_fn_t)(ompd_address_space_context_t *process,
                                                    ompd_thread_context_t *thread, const char *name,
                                                    ompd_address_t *address, const char *file);
typedef ompd_rc_t (*ompd_callback_memory_read_fn_t)(ompd_address_space_context_t *process,
                                                    ompd_thread_context_t *thread,
                                                    const ompd_address_t *address, ompd_size_t size,
                                                    void *buffer);
typedef ompd_rc_t (*ompd_callback_memory_write_fn_t)(ompd_address_space_context_t *process,
                                                     ompd_thread_context_t *thread,
                                                     const ompd_address_t *address,
                                                     ompd_size_t size, const void *buffer);
typedef ompd_rc_t (*ompd_callback_device_host_fn_t)(ompd_address_space_context_t *process,
                                                    const void *input, ompd_size_t unit_size,
                                                    ompd_size_t count, void *output);
typedef ompd_rc_t (*ompd_callback_get_thread_context_for_thread_id_fn_t)(
    ompd_address_space_context_t *process, ompd_thread_id_t kind, ompd_size_t id_size,
    const void *id, ompd_thread_context_t **thread);

typedef struct ompd_callbacks_t {
    ompd_callback_memory_alloc_fn_t alloc_memory;
    ompd_callback_memory_free_fn_t free_memory;
    ompd_callback_print_string_fn_t print_string;
    ompd_callback_sizeof_fn_t sizeof_type;
    ompd_callback_symbol_addr_fn_t symbol_addr_lookup;
    ompd_callback_memory_read_fn_t read_memory;
    ompd_callback_memory_write_fn_t write_memory;
    ompd_callback_memory_read_fn_t read_string;
    ompd_callback_device_host_fn_t device_to_host;
    ompd_callback_device_host_fn_t host_to_device;
    ompd_callback_get_thread_context_for_thread_id_fn_t get_thread_context_for_thread_id;
} ompd_callbacks_t;

/* The library. */

ompd_rc_t ompd_initialize(ompd_word_t api_version, const ompd_callbacks_t *callbacks);
ompd_rc_t ompd_finalize(void);
ompd_rc_t ompd_get_api_version(ompd_word_t *version);
ompd_rc_t ompd_get_version_string(const char **string);

/* Address spaces. */

ompd_rc_t ompd_process_initialize(ompd_address_space_context_t *context,
                                  ompd_address_space_handle_t **space);
ompd_rc_t ompd_device_initialize(ompd_address_space_handle_t *space,
                                 ompd_address_space_context_t *device_context, ompd_device_t kind,
                                 ompd_size_t id_size, void *id,
                                 ompd_address_space_handle_t **device);
ompd_rc_t ompd_rel_address_space_handle(ompd_address_space_handle_t *space);
ompd_rc_t ompd_get_device_thread_id_kinds(ompd_address_space_handle_t *space,
                                          ompd_thread_id_t **kinds, ompd_size_t **id_sizes,
                                          int *count);
ompd_rc_t ompd_get_omp_version(ompd_address_space_handle_t *space, ompd_word_t *version);
ompd_rc_t ompd_get_omp_version_string(ompd_address_space_handle_t *space, const char **string);

/* Threads. */

ompd_rc_t ompd_get_thread_handle(ompd_address_space_handle_t *space, ompd_thread_id_t kind,
                                 ompd_size_t id_size, const void *id,
                                 ompd_thread_handle_t **thread);
ompd_rc_t ompd_get_thread_in_parallel(ompd_parallel_handle_t *parallel, int thread_num,
                                      ompd_thread_handle_t **thread);
ompd_rc_t ompd_rel_thread_handle(ompd_thread_handle_t *thread);
ompd_rc_t ompd_thread_handle_compare(ompd_thread_handle_t *first, ompd_thread_handle_t *second,
                                     int *order);
ompd_rc_t ompd_get_thread_id(ompd_thread_handle_t *thread, ompd_thread_id_t kind,
                             ompd_size_t id_size, void *id);
ompd_rc_t ompd_get_device_from_thread(ompd_thread_handle_t *thread,
                                      ompd_address_space_handle_t **space);
ompd_rc_t ompd_enumerate_states(ompd_address_space_handle_t *space, ompd_word_t current,
                                ompd_word_t *next, const char **next_name, ompd_word_t *more);
ompd_rc_t ompd_get_state(ompd_thread_handle_t *thread, ompd_word_t *state, ompd_wait_id_t *wait_id);

/* Parallel regions. */

ompd_rc_t ompd_get_curr_parallel_handle(ompd_thread_handle_t *thread,
                                        ompd_parallel_handle_t **parallel);
ompd_rc_t ompd_get_enclosing_parallel_handle(ompd_parallel_handle_t *parallel,
                                             ompd_parallel_handle_t **enclosing);
ompd_rc_t ompd_get_task_parallel_handle(ompd_task_handle_t *task,
                                        ompd_parallel_handle_t **parallel);
ompd_rc_t ompd_rel_parallel_handle(ompd_parallel_handle_t *parallel);
ompd_rc_t ompd_parallel_handle_compare(ompd_parallel_handle_t *first,
                                       ompd_parallel_handle_t *second, int *order);

/* Tasks. */

ompd_rc_t ompd_get_curr_task_handle(ompd_thread_handle_t *thread, ompd_task_handle_t **task);
ompd_rc_t ompd_get_generating_task_handle(ompd_task_handle_t *task,
                                          ompd_task_handle_t **generating);
ompd_rc_t ompd_get_scheduling_task_handle(ompd_task_handle_t *task,
                                          ompd_task_handle_t **scheduling);
ompd_rc_t ompd_get_task_in_parallel(ompd_parallel_handle_t *parallel, int thread_num,
                                    ompd_task_handle_t **task);
ompd_rc_t ompd_rel_task_handle(ompd_task_handle_t *task);
ompd_rc_t ompd_task_handle_compare(ompd_task_handle_t *first, ompd_task_handle_t *second,
                                   int *order);
ompd_rc_t ompd_get_task_function(ompd_task_handle_t *task, ompd_address_t *entry);
ompd_rc_t ompd_get_task_frame(ompd_task_handle_t *task, ompd_frame_info_t *exit_frame,
                              ompd_frame_info_t *enter_frame);

/* Control variables and tool data. */

ompd_rc_t ompd_get_display_control_vars(ompd_address_space_handle_t *space,
                                        const char *const **variables);
ompd_rc_t ompd_rel_display_control_vars(const char *const **variables);
ompd_rc_t ompd_enumerate_icvs(ompd_address_space_handle_t *space, ompd_icv_id_t current,
                              ompd_icv_id_t *next, const char **next_name, ompd_scope_t *next_scope,
                              int *more);
ompd_rc_t ompd_get_icv_from_scope(void *handle, ompd_scope_t scope, ompd_icv_id_t id,
                                  ompd_word_t *value);
ompd_rc_t ompd_get_icv_string_from_scope(void *handle, ompd_scope_t scope, ompd_icv_id_t id,
                                         const char **string);
ompd_rc_t ompd_get_tool_data(void *handle, ompd_scope_t scope, ompd_word_t *value,
                             ompd_address_t *pointer);

/* What a runtime, or our agent, defines in the program. */

extern const char **ompd_dll_locations;
void ompd_dll_locations_valid(void);
void ompd_bp_parallel_begin(void);
void ompd_bp_parallel_end(void);
void ompd_bp_task_begin(void);
void ompd_bp_task_end(void);
void ompd_bp_thread_begin(void);
void ompd_bp_thread_end(void);
void ompd_bp_teams_begin(void);
void ompd_bp_teams_end(void);
void ompd_bp_target_begin(void);
void ompd_bp_target_end(void);
void ompd_bp_device_begin(void);
void ompd_bp_device_end(void);

#ifdef __cplusplus
}
#endif

#endif
