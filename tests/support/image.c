#include "image.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The library searches whole data segments, most of which mean nothing to it. */
enum { LARGEST_STRUCTURE = 2048 };

/* The library can search a stack to its end. The image ends it after this many unused pages. */
enum { UNUSED_STACK_PAGES = 18 };

static bool is_past_used_stack(const struct image *image, uint64_t page)
{
    static const uint8_t zeroes[IMAGE_PAGE];
    for (size_t above = 1; above <= UNUSED_STACK_PAGES; above++) {
        size_t index = image->page_count - above;
        if (above > image->page_count || image->addresses[index] != page + above * IMAGE_PAGE ||
            memcmp(image->pages[index], zeroes, IMAGE_PAGE) != 0)
            return false;
    }
    return true;
}

uint8_t *image_byte(struct image *image, uint64_t address)
{
    uint64_t page = address - address % IMAGE_PAGE;
    size_t index = 0;
    while (index < image->page_count && image->addresses[index] != page)
        index++;
    if (index == image->page_count) {
        if (!image->source || index == MAX_PAGES || is_past_used_stack(image, page) ||
            !image->source->read(image->source, page, IMAGE_PAGE, image->pages[index]))
            return NULL;
        image->addresses[image->page_count++] = page;
    }
    return &image->pages[index][address - page];
}

static void note_words(struct image *image, uint64_t address, size_t size)
{
    for (uint64_t word = address & ~7ULL; word < address + size && image->word_count < MAX_WORDS;
         word += 8) {
        size_t index = 0;
        while (index < image->word_count && image->words[index] != word)
            index++;
        if (index == image->word_count && (size <= LARGEST_STRUCTURE || *image_byte(image, word)))
            image->words[image->word_count++] = word;
    }
}

static bool read_image(struct subject *subject, uint64_t address, size_t size, void *buffer)
{
    struct image *image = (struct image *)subject;
    for (size_t done = 0, step; done < size; done += step) {
        const uint8_t *bytes = image_byte(image, address + done);
        if (!bytes)
            return false;
        step = IMAGE_PAGE - (address + done) % IMAGE_PAGE;
        step = step < size - done ? step : size - done;
        memcpy((char *)buffer + done, bytes, step);
    }
    if (image->source)
        note_words(image, address, size);
    return true;
}

static bool lookup(struct subject *subject, const char *name, int lwp, uint64_t *address)
{
    struct image *image = (struct image *)subject;
    for (size_t i = 0; i < image->lookup_count; i++)
        if (strcmp(image->lookups[i].name, name) == 0) {
            *address = image->lookups[i].address;
            return true;
        }
    if (!image->source || image->lookup_count == MAX_LOOKUPS ||
        !image->source->lookup(image->source, name, lwp, address))
        return false;
    snprintf(image->lookups[image->lookup_count].name, sizeof image->lookups->name, "%s", name);
    image->lookups[image->lookup_count++].address = *address;
    return true;
}

static struct image *bind(struct image *image, struct subject *source)
{
    image->subject.read = read_image;
    image->subject.lookup = lookup;
    image->source = source;
    return image;
}

struct image *image_of(struct subject *source)
{
    static struct image image;
    image.subject = *source;
    return bind(&image, source);
}

void image_save(const struct image *image, const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file || fwrite(image, sizeof *image, 1, file) != 1 || fclose(file) != 0)
        err(1, "%s", path);
}

struct image *image_load(const char *path)
{
    struct image *image = malloc(sizeof *image);
    FILE *file = fopen(path, "r");
    if (!image || !file || fread(image, sizeof *image, 1, file) != 1 || fclose(file) != 0)
        err(1, "%s", path);
    return bind(image, NULL);
}
