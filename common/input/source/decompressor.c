#include "common/input/source/decompressor.h"

#include "common/base/sizes.h"
#include "common/os/file.h"

#include <archive.h>
#include <errno.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = FPS_SIZE(64 << 10, 512)
};

struct fps_decompressor {
    const struct fps_source_file *file;
    int fd;
    uint64_t offset;
    struct archive *archive; /* NULL for a plain file, which is read without a copy */
    char buffer[BUFFER_BYTES];
};

static bool read_plain(fps_decompressor *decompressor, void *data, size_t size_bytes,
                       size_t *got_bytes)
{
    *got_bytes = MIN(size_bytes, decompressor->file->size_bytes - decompressor->offset);
    uint64_t offset = decompressor->offset;
    decompressor->offset += *got_bytes;
    return fps_file_read(decompressor->fd, data, *got_bytes, offset);
}

static la_ssize_t read_callback(struct archive *archive, void *context, const void **data)
{
    fps_decompressor *decompressor = context;
    size_t got = 0;
    *data = decompressor->buffer;
    if (read_plain(decompressor, decompressor->buffer, BUFFER_BYTES, &got))
        return (la_ssize_t)got;
    archive_set_error(archive, errno, "%s", g_strerror(errno));
    return ARCHIVE_FATAL;
}

static bool fail_damaged(const fps_decompressor *decompressor, const char *cause, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s: the compressed data is truncated or damaged (%s)",
                    decompressor->file->name, cause != NULL ? cause : "it ends too soon");
}

static bool open_archive(fps_decompressor *decompressor, GError **error)
{
    struct archive *archive = decompressor->archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    struct archive_entry *entry = NULL;
    if (archive_read_open(archive, decompressor, NULL, read_callback, NULL) < ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) < ARCHIVE_OK)
        return fail_damaged(decompressor, archive_error_string(archive), error);
    if (archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE) {
        archive_read_free(g_steal_pointer(&decompressor->archive));
        decompressor->offset = 0;
    }
    return true;
}

fps_decompressor *fps_decompressor_open(const struct fps_source_file *file, GError **error)
{
    fps_decompressor *decompressor = g_new0(fps_decompressor, 1);
    decompressor->file = file;
    decompressor->fd = fps_source_file_open(file, error);
    if (decompressor->fd >= 0 && open_archive(decompressor, error))
        return decompressor;
    fps_decompressor_free(decompressor);
    return NULL;
}

void fps_decompressor_free(fps_decompressor *decompressor)
{
    archive_read_free(decompressor->archive);
    if (decompressor->fd >= 0)
        close(decompressor->fd);
    g_free(decompressor);
}

const char *fps_decompressor_compression(const fps_decompressor *decompressor)
{
    return decompressor->archive != NULL ? archive_filter_name(decompressor->archive, 0) : NULL;
}

/* libarchive stops quietly at bytes that do not start another stream, as when
 * a concatenation is cut inside a header. */
static bool check_all_used(const fps_decompressor *decompressor, GError **error)
{
    return (uint64_t)archive_filter_bytes(decompressor->archive, -1) ==
               decompressor->file->size_bytes ||
           fail_damaged(decompressor, "stray bytes follow the last whole stream", error);
}

bool fps_decompressor_read(fps_decompressor *decompressor, void *data, size_t size_bytes,
                           size_t *got_bytes, GError **error)
{
    if (decompressor->archive == NULL)
        return read_plain(decompressor, data, size_bytes, got_bytes) ||
               fps_fail_errno(error, FPS_INVALID, "%s", decompressor->file->name);
    *got_bytes = 0;
    if (archive_format(decompressor->archive) == ARCHIVE_FORMAT_EMPTY)
        return check_all_used(decompressor, error);
    while (*got_bytes < size_bytes) {
        la_ssize_t got = archive_read_data(decompressor->archive, (char *)data + *got_bytes,
                                           size_bytes - *got_bytes);
        if (got < 0)
            return fail_damaged(decompressor, archive_error_string(decompressor->archive), error);
        if (got == 0)
            return check_all_used(decompressor, error);
        *got_bytes += (size_t)got;
    }
    return true;
}
