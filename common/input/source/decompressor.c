#include "common/input/source/decompressor.h"

#include "common/base/sizes.h"
#include "common/os/file.h"

#include <archive.h>
#include <errno.h>
#include <unistd.h>

enum {
    FEED_BYTES = FPS_SIZE(64 << 10, 512)
};

struct fps_decompressor {
    const struct fps_source_file *file;
    int fd;
    uint64_t offset;
    struct archive *archive; /* NULL for a plain file, which is read without a copy */
    char feed[FEED_BYTES];
};

static bool read_plain(fps_decompressor *stream, void *data, size_t size_bytes, size_t *got_bytes)
{
    *got_bytes = MIN(size_bytes, stream->file->size_bytes - stream->offset);
    uint64_t offset = stream->offset;
    stream->offset += *got_bytes;
    return fps_file_read(stream->fd, data, *got_bytes, offset);
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **data)
{
    fps_decompressor *stream = context;
    size_t got = 0;
    *data = stream->feed;
    if (read_plain(stream, stream->feed, FEED_BYTES, &got))
        return (la_ssize_t)got;
    archive_set_error(archive, errno, "%s", g_strerror(errno));
    return ARCHIVE_FATAL;
}

static bool fail_damaged(const fps_decompressor *stream, const char *cause, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s: the compressed data is truncated or damaged (%s)",
                    stream->file->name, cause != NULL ? cause : "it ends too soon");
}

static bool open_archive(fps_decompressor *stream, GError **error)
{
    struct archive *archive = stream->archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    struct archive_entry *entry = NULL;
    if (archive_read_open(archive, stream, NULL, feed_archive, NULL) < ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) < ARCHIVE_OK)
        return fail_damaged(stream, archive_error_string(archive), error);
    if (archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE) {
        archive_read_free(g_steal_pointer(&stream->archive));
        stream->offset = 0;
    }
    return true;
}

fps_decompressor *fps_decompressor_open(const struct fps_source_file *part, GError **error)
{
    fps_decompressor *stream = g_new0(fps_decompressor, 1);
    stream->file = part;
    stream->fd = fps_source_file_open(part, error);
    if (stream->fd >= 0 && open_archive(stream, error))
        return stream;
    fps_decompressor_free(stream);
    return NULL;
}

void fps_decompressor_free(fps_decompressor *stream)
{
    archive_read_free(stream->archive);
    if (stream->fd >= 0)
        close(stream->fd);
    g_free(stream);
}

const char *fps_decompressor_compression(const fps_decompressor *stream)
{
    return stream->archive != NULL ? archive_filter_name(stream->archive, 0) : NULL;
}

/* libarchive stops quietly at bytes that do not start another stream, as when
 * a concatenation is cut inside a header. */
static bool check_all_used(const fps_decompressor *stream, GError **error)
{
    return (uint64_t)archive_filter_bytes(stream->archive, -1) == stream->file->size_bytes ||
           fail_damaged(stream, "stray bytes follow the last whole stream", error);
}

bool fps_decompressor_read(fps_decompressor *stream, void *data, size_t size_bytes,
                           size_t *got_bytes, GError **error)
{
    if (stream->archive == NULL)
        return read_plain(stream, data, size_bytes, got_bytes) ||
               fps_fail_errno(error, FPS_INVALID, "%s", stream->file->name);
    *got_bytes = 0;
    if (archive_format(stream->archive) == ARCHIVE_FORMAT_EMPTY)
        return check_all_used(stream, error);
    while (*got_bytes < size_bytes) {
        la_ssize_t got =
            archive_read_data(stream->archive, (char *)data + *got_bytes, size_bytes - *got_bytes);
        if (got < 0)
            return fail_damaged(stream, archive_error_string(stream->archive), error);
        if (got == 0)
            return check_all_used(stream, error);
        *got_bytes += (size_t)got;
    }
    return true;
}
