/* ICVs as text. */
#include "ompd/api/api.h"

#include <inttypes.h>
#include <stdio.h>

static bool is_string(enum icv icv)
{
    return icv == ICV_AFFINITY_FORMAT || icv == ICV_TOOL_LIBRARIES || icv == ICV_TOOL_VERBOSE_INIT;
}

bool icv_is_integer(enum icv icv)
{
    return !is_string(icv) && icv != ICV_RUN_SCHED && icv != ICV_PLACE_PARTITION;
}

static void format_schedule(const struct icv_value *value, char text[ICV_TEXT_SIZE])
{
    static const char *const kinds[] = {"",     "static",      "dynamic",     "guided",
                                        "auto", "trapezoidal", "static_steal"};
    static const char *const modifiers[] = {"", "monotonic:", "nonmonotonic:"};
    int length = snprintf(text, ICV_TEXT_SIZE, "%s%s", modifiers[value->items[SCHEDULE_MODIFIER]],
                          kinds[value->items[SCHEDULE_KIND]]);
    /* Tools expect a chunk size even where there is none. */
    bool has_chunk =
        value->items[SCHEDULE_CHUNK] > 0 && value->items[SCHEDULE_KIND] != SCHEDULE_AUTO;
    snprintf(text + length, ICV_TEXT_SIZE - (size_t)length, ",%" PRId64,
             has_chunk ? value->items[SCHEDULE_CHUNK] : 0);
}

/* The numbers of the places, as in "2-3". Without places it is empty. */
static void format_partition(const struct icv_value *value, char text[ICV_TEXT_SIZE])
{
    int64_t first = value->items[PARTITION_FIRST], length = value->items[PARTITION_LENGTH];
    if (length == 1)
        snprintf(text, ICV_TEXT_SIZE, "%" PRId64, first);
    else if (length > 1)
        snprintf(text, ICV_TEXT_SIZE, "%" PRId64 "-%" PRId64, first, first + length - 1);
}

ompd_rc_t icv_format(const struct target *target, enum icv icv, const struct icv_value *value,
                     char text[ICV_TEXT_SIZE])
{
    text[0] = 0;
    if (is_string(icv)) {
        ompd_rc_t rc = value->items[0] ? target_read_string(target, (uint64_t)value->items[0],
                                                            ICV_TEXT_SIZE, text)
                                       : ompd_rc_ok;
        return rc == ompd_rc_incomplete ? ompd_rc_error : rc;
    }
    if (icv == ICV_RUN_SCHED) {
        format_schedule(value, text);
        return ompd_rc_ok;
    }
    if (icv == ICV_PLACE_PARTITION) {
        format_partition(value, text);
        return ompd_rc_ok;
    }
    for (size_t i = 0, length = 0; i < value->count; i++)
        length += (size_t)snprintf(text + length, ICV_TEXT_SIZE - length,
                                   i ? ",%" PRId64 : "%" PRId64, value->items[i]);
    return ompd_rc_ok;
}
