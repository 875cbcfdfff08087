/* What the C library or a runtime has printed before it ended the program. Standard error is often
 * lost, or mixed with that of a thousand ranks. */
#include "report/capture/crash.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_TEXT = 600, DEAD_STACK = 48 << 10, VARIADIC_REGISTERS = 5, LARGEST_FRAME = 1024 };

/* Returns how many bytes of text there are, before a control character or the limit. */
static size_t read_run(struct capture *capture, uint64_t address, char text[LONGEST_TEXT + 1])
{
    size_t length = 0;
    while (length < LONGEST_TEXT && memory_read(capture, address + length, 1, &text[length]) &&
           ((unsigned char)text[length] >= ' ' || text[length] == '\n' || text[length] == '\t'))
        length++;
    return length;
}

static const char *keep_on_one_line(struct capture *capture, char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\n' || text[i] == '\t')
            text[i] = ' ';
    while (length && text[length - 1] == ' ')
        length--;
    text[length] = 0;
    return length ? arena_text(ARENA(capture), text) : NULL;
}

const char *read_text(struct capture *capture, uint64_t address)
{
    char text[LONGEST_TEXT + 1] = {0};
    size_t length = read_run(capture, address, text);
    return text[length] ? NULL : keep_on_one_line(capture, text, length);
}

/* glibc keeps the message of a failed check for debuggers, behind its size. */
const char *libc_last_words(struct capture *capture, const struct fault *fault)
{
    uint64_t variable = system_symbol(capture, fault->thread, "__abort_msg"), record;
    return memory_word(capture, variable, &record) && record
               ? read_text(capture, record + sizeof(uint32_t))
               : NULL;
}

/* libomp has freed its message, but the buffers of the calls that have printed it are still below
 * the stack pointer. They have no end mark, so only whole lines are taken. */
static const char *libomp_last_words(struct capture *capture, uint64_t sp)
{
    static const char start[] = "OMP: Error #";
    const char *best = NULL;
    for (uint64_t at = sp - DEAD_STACK; at < sp + LARGEST_FRAME; at++) {
        char text[LONGEST_TEXT + 1];
        if (!memory_read(capture, at, strlen(start), text) ||
            memcmp(text, start, strlen(start)) != 0)
            continue;
        const char *end = memrchr(text, '\n', read_run(capture, at, text));
        if (end && (!best || (size_t)(end - text) > strlen(best)))
            best = keep_on_one_line(capture, text, (size_t)(end - text));
    }
    return best;
}

/* Where a variadic function has saved its second argument, or 0. Its va_list is known by the
 * pointer to its caller's stack. */
static uint64_t variadic_arguments(struct capture *capture, const struct frame *frame)
{
    uint64_t top = frame[1].sp, words[2];
    for (uint64_t at = frame->sp; at < top && at < frame->sp + LARGEST_FRAME; at += sizeof at)
        if (memory_read(capture, at, sizeof words, words) && words[0] == top &&
            words[1] >= frame->sp && words[1] <= top)
            return words[1] + (uint64_t)fault_forms_of(capture->code.cpu)->second_argument_offset;
    return 0;
}

/* `conversion` is what follows a percent sign, and `length` long. */
static const char *format_argument(struct capture *capture, const char *conversion, size_t length,
                                   uint64_t slot)
{
    uint64_t value;
    char letter = conversion[length - 1];
    if (!memory_word(capture, slot, &value))
        return NULL;
    if (letter == 's')
        return read_text(capture, value);
    if (letter == 'p')
        return arena_printf(ARENA(capture), "0x%" PRIx64, value);
    if (letter != 'd' && letter != 'u')
        return NULL;
    return arena_printf(ARENA(capture), "%" PRId64, length > 1 ? (int64_t)value : (int32_t)value);
}

static const char *format_message(struct capture *capture, const char *format, uint64_t arguments)
{
    const char *text = "libgomp: ";
    for (uint64_t i = 0; strchr(format, '%'); i++) {
        int plain = (int)strcspn(format, "%");
        const char *conversion = format + plain + 1;
        size_t length = strspn(conversion, "lz.0123456789");
        length += conversion[length] != 0;
        const char *value = NULL;
        if (length && arguments && i < VARIADIC_REGISTERS)
            value = format_argument(capture, conversion, length, arguments + i * sizeof arguments);
        text = arena_printf(ARENA(capture), "%s%.*s%s", text, plain, format, value ? value : "...");
        format = conversion + length;
    }
    return arena_printf(ARENA(capture), "%s%s", text, format);
}

/* libgomp calls gomp_fatal, which is like printf, and that calls one more function to exit. */
static const char *libgomp_last_words(struct capture *capture, const struct thread *thread,
                                      size_t first)
{
    for (size_t i = first; i < first + 2 && i + 1 < thread->frames.count; i++) {
        const struct frame *frame = &thread->frames.items[i];
        const struct instruction *call = call_before(&capture->code, frame[1].pc);
        const char *format = read_text(capture, constant_argument(&capture->code, call, 0));
        if (format && in_runtime(frame + 1))
            return format_message(capture, format, variadic_arguments(capture, frame));
    }
    return NULL;
}

const char *runtime_last_words(struct capture *capture, const struct fault *fault)
{
    size_t first = skip_system_frames(fault->thread, fault->frame);
    if (fault->signal)
        return libomp_last_words(capture, fault->thread->frames.items[first].sp);
    return libgomp_last_words(capture, fault->thread, first);
}
