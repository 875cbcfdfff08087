/* A thread's stack, and how it is cut into scopes. */
#ifndef CAPTURE_STACK_H
#define CAPTURE_STACK_H

#include "report/capture/places.h"

/* frames.c */
void read_stack(struct capture *capture, struct thread *thread);
bool frame_register(struct capture *capture, const struct thread *thread, size_t frame, int number,
                    uint64_t *value);
/* The outermost frame that is not the system's, which tells who has started the thread; or null. */
const struct frame *starting_frame(const struct thread *thread);
/* Null unless the frame is the program's own, and its instruction can be reached. */
const struct flow_state *frame_flow(struct capture *capture, const struct frame *frame);

static inline bool in_runtime(const struct frame *frame)
{
    return is_openmp_code(frame->place);
}

/* boundaries.c */
struct scope *new_scope(struct capture *capture, struct thread *thread, enum scope_kind kind,
                        size_t end);
/* Outermost first, the base included. Only their kinds, ends and entries are known. */
scope_list find_boundaries(struct capture *capture, struct thread *thread);
/* Null if the thread is in no region of that runtime. */
const struct member *outermost_of_runtime(const struct thread *thread, int runtime);
bool works_for(const struct thread *thread, int runtime);

/* offload.c */
/* Whether the frame has called the code of one of Clang's target regions. `launch` is the frame
 * through which the program has entered libomptarget, or 0; this keeps it up to date. */
bool calls_target_region(const struct thread *thread, size_t index, size_t *launch);
/* Hides libomptarget's frames, and finds the device. */
void describe_launch(struct capture *capture, struct scope *target, size_t launch);
/* Whether a scope that looks like a task is a target task's region, which has cleared its thread's
 * record. `inner` are the boundaries inside it. */
bool is_deferred_target(const struct scope *scope, scope_list inner);

/* runtime_calls.c */
/* Finds the call by which a scope has entered the runtime, and hides the frames inside it. */
void find_runtime_call(struct capture *capture, struct scope *scope);
/* The constant that a call passes to name its function or lock, or 0. */
uint64_t call_argument(struct capture *capture, const struct runtime_call *call);

/* The value that the frame which made `call` has passed as an argument, of `size` bytes, to that
 * call or to an `earlier` one. False if the frame has not kept it. */
bool kept_argument(struct capture *capture, const struct thread *thread,
                   const struct runtime_call *call, const struct instruction *earlier,
                   enum naming_argument argument, size_t size, uint64_t *value);

/* unread.c */
bool is_unread(const struct capture *capture, int runtime);
void find_unread_starter(struct capture *capture, struct thread *thread);
/* An unknown runtime may call a region's code from any of its functions, as it calls tasks. So only
 * the function that was forked tells the two apart. */
bool runs_function(struct capture *capture, const struct scope *scope, uint64_t function);
/* Whether one of the frames inside `caller` does. */
bool calls_through_pointer(struct capture *capture, const struct thread *thread, size_t caller);
/* For a thread whose routine waits in that way. Only the kernel can show that it is blocked. */
void read_unread_wait(struct capture *capture, struct thread *thread, enum wait_kind kind);

/* scopes.c */
/* The runtime that a scope has entered, behind the agent. */
int entered_runtime(const struct scope *scope);
void find_scopes(struct capture *capture, struct thread *thread);

#endif
