/* The inspector's reader of compressed files. It is a library of its own, loaded only when needed,
 * because loading libarchive and all that it links takes as long as a look at a small program. */
#ifndef UNPACK_UNPACK_H
#define UNPACK_UNPACK_H

#include <stddef.h>

typedef void (*chunk_handler)(void *data, const char *bytes, size_t size);

/* Passes on the contents of a file, compressed or not. "-" is the standard input. Returns what
 * went wrong, which the caller frees, or null. */
char *ompd_unpack(const char *path, chunk_handler handle, void *data);

#endif
