#include "ctl/archive/input_extract.h"

#include "common/os/file.h"
#include "common/os/memory/spill.h"

#include <unistd.h>
#include <zstd.h>

enum {
    BUFFER_BYTES = 1 << 20
};

struct fps_input_extractor {
    fps_tmpdir *tmpdir;
    uint64_t left_bytes;
    ZSTD_DCtx *stream;
    int fd;
    uint64_t offset;
    char buffer[BUFFER_BYTES];
};

bool fps_input_extractor_check_space(const fps_tmpdir *tmpdir, uint64_t size_bytes, GError **error)
{
    g_autofree char *path = fps_tmpdir_path(tmpdir, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    return fps_spill_check(parent, size_bytes, error) ||
           fps_fail_within(error, "cannot unpack the input: ");
}

fps_input_extractor *fps_input_extractor_new(fps_tmpdir *tmpdir, uint64_t max_bytes, GError **error)
{
    if (!fps_input_extractor_check_space(tmpdir, max_bytes, error))
        return NULL;
    fps_input_extractor *extractor = g_new0(fps_input_extractor, 1);
    extractor->tmpdir = tmpdir;
    extractor->left_bytes = max_bytes;
    extractor->stream = ZSTD_createDCtx();
    extractor->fd = -1;
    return extractor;
}

void fps_input_extractor_free(fps_input_extractor *extractor)
{
    if (extractor->fd >= 0)
        close(extractor->fd);
    ZSTD_freeDCtx(extractor->stream);
    g_free(extractor);
}

static bool begin(void *self, const char *name, G_GNUC_UNUSED uint64_t packed_bytes, GError **error)
{
    fps_input_extractor *extractor = self;
    if (extractor->fd >= 0)
        close(extractor->fd);
    ZSTD_DCtx_reset(extractor->stream, ZSTD_reset_session_only);
    extractor->offset = 0;
    return (extractor->fd = fps_tmpdir_create(extractor->tmpdir, name, error)) >= 0;
}

/* A truncated file is caught later, by the digest of the whole input. */
static bool add(void *self, const void *data, size_t size_bytes, GError **error)
{
    fps_input_extractor *extractor = self;
    ZSTD_inBuffer in = {data, size_bytes, 0};
    for (bool filled = true; in.pos < in.size || filled;) {
        ZSTD_outBuffer out = {extractor->buffer, BUFFER_BYTES, 0};
        size_t result = ZSTD_decompressStream(extractor->stream, &out, &in);
        if (ZSTD_isError(result))
            return fps_fail(error, FPS_INVALID, "the input is damaged: %s",
                            ZSTD_getErrorName(result));
        if (out.pos > extractor->left_bytes)
            return fps_fail(error, FPS_INVALID, "the input is larger than the run's summary says");
        if (!fps_file_write(extractor->fd, extractor->buffer, out.pos, extractor->offset))
            return fps_fail_errno(error, FPS_FAILED, "cannot write the input to a temporary file");
        extractor->offset += out.pos;
        extractor->left_bytes -= out.pos;
        filled = out.pos == out.size;
    }
    return true;
}

struct fps_input_archive_sink fps_input_extractor_sink(fps_input_extractor *extractor)
{
    return (struct fps_input_archive_sink){begin, add, extractor};
}
