#include "unpack/unpack.h"

#include <archive.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 64 << 10 };

char *ompd_unpack(const char *path, chunk_handler handle, void *data)
{
    struct archive *archive = archive_read_new();
    if (!archive)
        abort();
    struct archive_entry *entry;
    const void *bytes;
    size_t size;
    la_int64_t offset;
    /* Not "all", some of which run other programs. */
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    int status = archive_read_open_filename(archive, strcmp(path, "-") ? path : NULL, BLOCK_SIZE);
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(archive, &entry);
    while (status == ARCHIVE_OK) {
        status = archive_read_data_block(archive, &bytes, &size, &offset);
        if (status == ARCHIVE_OK && size)
            handle(data, bytes, size);
    }
    int code = archive_errno(archive);
    const char *cause = code > 0 && code != EILSEQ ? strerror(code) : archive_error_string(archive);
    if (!cause)
        cause = "its compressed data is damaged or cut short";
    char *problem = status == ARCHIVE_EOF ? NULL : strdup(cause);
    archive_read_free(archive);
    return problem;
}
