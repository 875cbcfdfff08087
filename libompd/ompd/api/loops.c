#include "ompd/api/api.h"

ompd_rc_t ompdx_get_loop(ompd_thread_handle_t *thread, bool is_inside, ompdx_loop_info_t *loop)
{
    REQUIRE(thread, loop);
    ompdx_loop_info_t found = {0};
    TRY(thread_follow(thread));
    TRY(thread->runtime->backend->thread_loop(thread->runtime, &thread->thread, is_inside, &found));
    *loop = found;
    return ompd_rc_ok;
}
