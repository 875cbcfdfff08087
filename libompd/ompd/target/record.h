/* Reads a structure of the target in one callback, and takes fields out of the copy. */
#ifndef TARGET_RECORD_H
#define TARGET_RECORD_H

#include "ompd/target/target.h"

enum { RECORD_CAPACITY = 1536 };

/* Widths are 1, 4 or 8 bytes. Four-byte fields are signed. A field whose place is not known has no
 * width and reads as 0, so a query that depends on one must ask first. */
struct field {
    uint32_t offset, width;
};

/* The part of a structure that covers the fields in use. */
struct shape {
    uint32_t low, high;
};

struct record {
    uint64_t address;
    uint8_t bytes[RECORD_CAPACITY];
};

static inline bool field_is_known(struct field field)
{
    return field.width != 0;
}

/* False if the field cannot be part of a record. */
static inline bool field_define(struct field *field, struct shape *shape, int64_t offset,
                                uint32_t width)
{
    if (offset < 0 || offset + width > RECORD_CAPACITY)
        return false;
    *field = (struct field){(uint32_t)offset, width};
    if (shape->high == 0 || field->offset < shape->low)
        shape->low = field->offset;
    if (field->offset + width > shape->high)
        shape->high = field->offset + width;
    return true;
}

static inline ompd_rc_t record_read(const struct target *target, uint64_t address,
                                    struct shape shape, struct record *record)
{
    if (!is_pointer(address, 4))
        return ompd_rc_error;
    record->address = address;
    return target_read(target, address + shape.low, shape.high - shape.low,
                       record->bytes + shape.low);
}

static inline uint64_t record_word(const struct record *record, struct field field)
{
    uint64_t word = 0;
    if (field_is_known(field))
        memcpy(&word, record->bytes + field.offset, sizeof word);
    return word;
}

static inline int32_t record_int(const struct record *record, struct field field)
{
    if (!field_is_known(field))
        return 0;
    int32_t value = record->bytes[field.offset];
    if (field.width > 1)
        memcpy(&value, record->bytes + field.offset, sizeof value);
    return value;
}

#endif
