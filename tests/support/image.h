/* The pages and symbols of a real process that a whole walk touches, kept in a file. */
#ifndef SUPPORT_IMAGE_H
#define SUPPORT_IMAGE_H

#include "tool.h"

enum { IMAGE_PAGE = 4096, MAX_PAGES = 512, MAX_LOOKUPS = 64, MAX_WORDS = 1 << 16 };

struct image {
    struct subject subject;
    struct subject *source; /* while it is being recorded */
    size_t page_count, lookup_count, word_count;
    struct {
        char name[64];
        uint64_t address;
    } lookups[MAX_LOOKUPS];
    uint64_t words[MAX_WORDS]; /* the addresses that were read, where damage can matter */
    uint64_t addresses[MAX_PAGES];
    uint8_t pages[MAX_PAGES][IMAGE_PAGE];
};

struct image *image_of(struct subject *source);
void image_save(const struct image *image, const char *path);
struct image *image_load(const char *path);
/* Null if its page is not in the image. */
uint8_t *image_byte(struct image *image, uint64_t address);

#endif
