/* The system calls that move all their bytes unless a signal comes, and what is left of one. */
#include "inspect/run/run.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* Linux moves no more than this in one call. */
enum { LARGEST_TRANSFER = 0x7ffff000 };

/* The arguments that all these calls have in the same places. */
enum { FILE_AT, BUFFER_AT, SIZE_AT, FLAGS_AT };

static bool waits_for_all(uint64_t flags)
{
    return (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
}

/* The program's list must stay as it is, so its buffers are moved one at a time. */
static bool find_rest_of_list(const struct live *process, uint64_t list, uint64_t count,
                              uint64_t done, struct system_call *rest)
{
    struct iovec buffer;
    for (uint64_t i = 0; i < count; i++, done -= buffer.iov_len) {
        if (!live_read_now(process, list + i * sizeof buffer, sizeof buffer, &buffer))
            return false;
        rest->arguments[BUFFER_AT] = (uintptr_t)buffer.iov_base + done;
        rest->arguments[SIZE_AT] = buffer.iov_len - done;
        if (done < buffer.iov_len)
            return true;
    }
    return false;
}

/* What a sender passes besides the bytes has gone with the first of them. A receiver that takes
 * such things could lose one in a plainer call. */
static bool find_rest_of_message(const struct live *process, const struct system_call *call,
                                 uint64_t done, struct system_call *rest)
{
    struct msghdr message;
    uint64_t flags = call->arguments[2];
    bool sends = call->number == SYS_sendmsg;
    if (!live_read_now(process, call->arguments[BUFFER_AT], sizeof message, &message))
        return false;
    if (!sends && (!waits_for_all(flags) || message.msg_control))
        return false;
    *rest = (struct system_call){
        .number = sends ? SYS_sendto : SYS_recvfrom,
        .arguments = {[FILE_AT] = call->arguments[FILE_AT], [FLAGS_AT] = flags}};
    return find_rest_of_list(process, (uintptr_t)message.msg_iov, message.msg_iovlen, done, rest);
}

static bool find_rest_of_buffer(uint64_t done, struct system_call *rest)
{
    if (done >= rest->arguments[SIZE_AT])
        return false;
    rest->arguments[BUFFER_AT] += done;
    rest->arguments[SIZE_AT] -= done;
    return true;
}

bool find_rest_of_transfer(int lwp, const struct system_call *call, int64_t result,
                           struct system_call *rest)
{
    const struct live process = {.reader = lwp};
    uint64_t done = (uint64_t)result;
    *rest = *call;
    if (result <= 0 || result >= LARGEST_TRANSFER)
        return false;
    switch (call->number) {
    case SYS_write:
    case SYS_sendto:
        return find_rest_of_buffer(done, rest);
    case SYS_recvfrom:
        return waits_for_all(call->arguments[FLAGS_AT]) && find_rest_of_buffer(done, rest);
    case SYS_writev:
        rest->number = SYS_write;
        return find_rest_of_list(&process, call->arguments[BUFFER_AT], call->arguments[SIZE_AT],
                                 done, rest);
    case SYS_sendmsg:
    case SYS_recvmsg:
        return find_rest_of_message(&process, call, done, rest);
    default:
        return false;
    }
}
