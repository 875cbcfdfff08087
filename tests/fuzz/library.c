/* Fuzzes the library over damaged images of real processes. An input chooses an image, and lists
 * changes to the words that a walk reads. LIBOMPD_IMAGES is a shell pattern for the images. */
#include "support/image.h"
#include "support/walk.h"

#include <err.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_IMAGES = 64, MAX_CHANGES = 16 };

struct change {
    uint16_t word, other_word;
    uint8_t way, value[8];
};

static struct image *images[MAX_IMAGES];
static size_t image_count;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    glob_t found;
    const char *pattern = getenv("LIBOMPD_IMAGES");
    if (!pattern || glob(pattern, 0, NULL, &found) != 0)
        errx(2, "LIBOMPD_IMAGES names no image");
    for (; image_count < found.gl_pathc && image_count < MAX_IMAGES; image_count++)
        images[image_count] = image_load(found.gl_pathv[image_count]);
    globfree(&found);
    return ompd_initialize(201811, &tool_callbacks);
}

static uint64_t changed(struct image *image, const struct change *change, uint64_t before)
{
    uint64_t other = image->words[change->other_word % image->word_count], value;
    memcpy(&value, change->value, sizeof value);
    switch (change->way % 6) {
    case 0:
        return value;
    case 1:
        return 0;
    case 2:
        return other;
    case 3:
        return *(uint64_t *)image_byte(image, other);
    case 4:
        return before + (uint64_t)(int8_t)value;
    default:
        return (before & UINT32_MAX) | value << 32;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct image *image = images[data[0] % image_count];
    uint64_t *places[MAX_CHANGES], before[MAX_CHANGES];
    size_t count = 0;
    for (struct change change; count < MAX_CHANGES && (count + 1) * sizeof change < size; count++) {
        memcpy(&change, data + 1 + count * sizeof change, sizeof change);
        places[count] =
            (uint64_t *)image_byte(image, image->words[change.word % image->word_count]);
        before[count] = *places[count];
        *places[count] = changed(image, &change, before[count]);
    }
    walk_every_call(&image->subject);
    if (tally.blocks)
        abort();
    while (count--)
        *places[count] = before[count];
    return 0;
}
