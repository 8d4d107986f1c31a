#include "ctl/archive/input_extract.h"

#include "common/os/file.h"
#include "common/os/machine.h"

#include <unistd.h>
#include <zstd.h>

enum {
    BUFFER_BYTES = 1 << 20
};

struct fps_input_extractor {
    fps_tmpdir *scratch;
    uint64_t left_bytes;
    ZSTD_DCtx *stream;
    int fd;
    uint64_t offset;
    char buffer[BUFFER_BYTES];
};

bool fps_input_extractor_check_space(const fps_tmpdir *scratch, uint64_t size_bytes, GError **error)
{
    g_autofree char *path = fps_tmpdir_path(scratch, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *size = g_format_size(size_bytes);
    return size_bytes <= fps_machine_disk(path).free_bytes ||
           fps_fail(error, FPS_FAILED,
                    "%s has no room for %s of input; set TMPDIR to a folder that has", parent,
                    size);
}

fps_input_extractor *fps_input_extractor_new(fps_tmpdir *scratch, uint64_t max_bytes,
                                             GError **error)
{
    if (!fps_input_extractor_check_space(scratch, max_bytes, error))
        return NULL;
    fps_input_extractor *thaw = g_new0(fps_input_extractor, 1);
    thaw->scratch = scratch;
    thaw->left_bytes = max_bytes;
    thaw->stream = ZSTD_createDCtx();
    thaw->fd = -1;
    return thaw;
}

void fps_input_extractor_free(fps_input_extractor *thaw)
{
    if (thaw->fd >= 0)
        close(thaw->fd);
    ZSTD_freeDCtx(thaw->stream);
    g_free(thaw);
}

static bool begin(void *self, const char *name, G_GNUC_UNUSED uint64_t packed_bytes, GError **error)
{
    fps_input_extractor *thaw = self;
    if (thaw->fd >= 0)
        close(thaw->fd);
    ZSTD_DCtx_reset(thaw->stream, ZSTD_reset_session_only);
    thaw->offset = 0;
    return (thaw->fd = fps_tmpdir_create(thaw->scratch, name, error)) >= 0;
}

/* A file that ends too soon is found by the digest of the whole input. */
static bool add(void *self, const void *data, size_t size_bytes, GError **error)
{
    fps_input_extractor *thaw = self;
    ZSTD_inBuffer in = {data, size_bytes, 0};
    for (bool filled = true; in.pos < in.size || filled;) {
        ZSTD_outBuffer out = {thaw->buffer, BUFFER_BYTES, 0};
        size_t result = ZSTD_decompressStream(thaw->stream, &out, &in);
        if (ZSTD_isError(result))
            return fps_fail(error, FPS_INVALID, "the input is damaged: %s",
                            ZSTD_getErrorName(result));
        if (out.pos > thaw->left_bytes)
            return fps_fail(error, FPS_INVALID, "the input is larger than the run's summary says");
        if (!fps_file_write(thaw->fd, thaw->buffer, out.pos, thaw->offset))
            return fps_fail_errno(error, FPS_FAILED, "cannot write the input to a scratch file");
        thaw->offset += out.pos;
        thaw->left_bytes -= out.pos;
        filled = out.pos == out.size;
    }
    return true;
}

struct fps_input_archive_sink fps_input_extractor_sink(fps_input_extractor *thaw)
{
    return (struct fps_input_archive_sink){begin, add, thaw};
}
