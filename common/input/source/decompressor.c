/* A decompressor is a chain of layers. The innermost reads the file, and each other decodes the one
 * inside it, so a file that was compressed twice is read too. gzip goes through zlib, since
 * libarchive does not verify its checksum. */
#include "common/input/source/decompressor.h"

#include "common/base/sizes.h"
#include "common/os/file.h"

#include <archive.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BUFFER_BYTES = FPS_SIZE(64 << 10, 512),
    MAX_LAYERS = 4,
    GZIP_ONLY = 16, /* added to zlib's window bits */
};

/* Decodes a layer's next bytes, and gets fewer than `size_bytes` only at the end. */
typedef bool decode_fn(fps_decompressor *layer, void *data, size_t size_bytes, size_t *got_bytes,
                       GError **error);

struct fps_decompressor {
    const struct fps_source_file *file;
    fps_decompressor *inner;
    decode_fn *decode;
    const char *compression;
    uint64_t offset; /* how many bytes were decoded */

    int fd;

    z_stream gzip;
    bool in_member;

    struct archive *archive;
    GError *inner_error; /* which libarchive cannot carry */

    size_t start, end; /* the bytes of `buffer` that are yet to be read */
    uint8_t buffer[BUFFER_BYTES];
};

static uint64_t packed_bytes(const fps_decompressor *layer)
{
    while (layer->inner != NULL)
        layer = layer->inner;
    return layer->offset;
}

static bool check_expansion(const fps_decompressor *layer, GError **error)
{
    return fps_expansion_check(layer->file->expansion, packed_bytes(layer), layer->offset, error) ||
           fps_fail_within(error, "%s: ", layer->file->name);
}

static bool decode_next(fps_decompressor *layer, void *data, size_t size_bytes, size_t *got_bytes,
                        GError **error)
{
    *got_bytes = 0;
    bool ok = layer->decode(layer, data, size_bytes, got_bytes, error);
    layer->offset += *got_bytes;
    return ok && check_expansion(layer, error);
}

static size_t buffered_bytes(const fps_decompressor *layer)
{
    return layer->end - layer->start;
}

/* Afterwards the buffer is empty only at the end. */
static bool fill(fps_decompressor *layer, GError **error)
{
    if (buffered_bytes(layer) > 0)
        return true;
    layer->start = 0;
    return decode_next(layer, layer->buffer, BUFFER_BYTES, &layer->end, error);
}

static bool fail_damaged(fps_decompressor *layer, const char *cause, GError **error)
{
    if (layer->inner_error == NULL)
        return fps_fail(error, FPS_INVALID, "%s: the compressed data is truncated or damaged (%s)",
                        layer->file->name, cause != NULL ? cause : "it ends too soon");
    g_propagate_error(error, g_steal_pointer(&layer->inner_error));
    return false;
}

static bool fail_stray(fps_decompressor *layer, GError **error)
{
    return fail_damaged(layer, "stray bytes follow the last whole stream", error);
}

static bool decode_plain(fps_decompressor *layer, void *data, size_t size_bytes, size_t *got_bytes,
                         GError **error)
{
    *got_bytes = MIN(size_bytes, layer->file->size_bytes - layer->offset);
    return fps_file_read(layer->fd, data, *got_bytes, layer->offset) ||
           fps_fail_errno(error, FPS_INVALID, "%s", layer->file->name);
}

/* Inflates what the inner layer has buffered. zlib checks each member's CRC and length. */
static bool inflate_buffered(fps_decompressor *layer, GError **error)
{
    fps_decompressor *inner = layer->inner;
    z_stream *gzip = &layer->gzip;
    gzip->next_in = inner->buffer + inner->start;
    gzip->avail_in = (uInt)buffered_bytes(inner);
    int result = inflate(gzip, Z_NO_FLUSH);
    inner->start = inner->end - gzip->avail_in;
    layer->in_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        result = inflateReset(gzip);
    if (result == Z_MEM_ERROR)
        return fps_fail(error, FPS_FAILED, "%s: no memory to decompress it", layer->file->name);
    return result == Z_OK || fail_damaged(layer, gzip->msg, error);
}

/* Members may follow each other, and zeros may pad them. */
static bool decode_gzip(fps_decompressor *layer, void *data, size_t size_bytes, size_t *got_bytes,
                        GError **error)
{
    fps_decompressor *inner = layer->inner;
    while (*got_bytes < size_bytes) {
        if (!fill(inner, error))
            return false;
        if (!layer->in_member && buffered_bytes(inner) == 0)
            return true;
        if (!layer->in_member && inner->buffer[inner->start] == 0) {
            inner->start++;
            continue;
        }
        if (!layer->in_member && inner->buffer[inner->start] != 0x1f)
            return fail_stray(layer, error);
        layer->gzip.next_out = (Bytef *)data + *got_bytes;
        layer->gzip.avail_out = (uInt)MIN(size_bytes - *got_bytes, UINT_MAX);
        if (!inflate_buffered(layer, error))
            return false;
        *got_bytes = (size_t)(layer->gzip.next_out - (Bytef *)data);
    }
    return true;
}

static bool open_gzip(fps_decompressor *layer, GError **error)
{
    layer->decode = decode_gzip;
    layer->compression = "gzip";
    return inflateInit2(&layer->gzip, MAX_WBITS + GZIP_ONLY) == Z_OK ||
           fps_fail(error, FPS_FAILED, "%s: no memory to decompress it", layer->file->name);
}

static la_ssize_t read_inner(G_GNUC_UNUSED struct archive *archive, void *context,
                             const void **data)
{
    fps_decompressor *layer = context, *inner = layer->inner;
    if (layer->inner_error != NULL || !fill(inner, &layer->inner_error))
        return ARCHIVE_FATAL;
    size_t size_bytes = buffered_bytes(inner);
    *data = inner->buffer + inner->start;
    inner->start = inner->end;
    return (la_ssize_t)size_bytes;
}

/* libarchive stops quietly at bytes that do not start another stream, as when
 * a concatenation is cut inside a header. */
static bool check_all_used(fps_decompressor *layer, GError **error)
{
    return fill(layer->inner, error) &&
           ((uint64_t)archive_filter_bytes(layer->archive, -1) == layer->inner->offset ||
            fail_stray(layer, error));
}

static bool decode_archive(fps_decompressor *layer, void *data, size_t size_bytes,
                           size_t *got_bytes, GError **error)
{
    if (archive_format(layer->archive) == ARCHIVE_FORMAT_EMPTY)
        return check_all_used(layer, error);
    while (*got_bytes < size_bytes) {
        la_ssize_t got =
            archive_read_data(layer->archive, (char *)data + *got_bytes, size_bytes - *got_bytes);
        if (got < 0)
            return fail_damaged(layer, archive_error_string(layer->archive), error);
        if (got == 0)
            return check_all_used(layer, error);
        *got_bytes += (size_t)got;
    }
    return true;
}

static bool open_archive(fps_decompressor *layer, GError **error)
{
    struct archive *archive = layer->archive = archive_read_new();
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    struct archive_entry *entry = NULL;
    if (archive_read_open(archive, layer, NULL, read_inner, NULL) < ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) < ARCHIVE_OK)
        return fail_damaged(layer, archive_error_string(archive), error);
    layer->decode = decode_archive;
    layer->compression = archive_filter_name(archive, 0);
    return true;
}

typedef bool open_fn(fps_decompressor *layer, GError **error);

/* How to decode what `layer` gives, by its first bytes. NULL if that is not compressed. */
static open_fn *recognize(const fps_decompressor *layer)
{
    static const struct {
        const char *magic; /* "?" is any byte */
        open_fn *open;
    } formats[] = {
        {"\x1f\x8b", open_gzip},
        {"BZh?1AY&SY", open_archive},
        {"BZh?\x17rE8P\x90", open_archive}, /* empty */
        {"\xfd\x37zXZ", open_archive},
        {"\x28\xb5\x2f\xfd", open_archive}, /* zstd */
        {"?\x2a\x4d\x18", open_archive},    /* zstd's skippable frame */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const uint8_t *magic = (const uint8_t *)formats[i].magic;
        size_t at = 0;
        while (at < layer->end && magic[at] != 0 &&
               (magic[at] == '?' || magic[at] == layer->buffer[at]))
            at++;
        if (magic[at] == 0)
            return formats[i].open;
    }
    return NULL;
}

static fps_decompressor *new_layer(const struct fps_source_file *file, fps_decompressor *inner)
{
    fps_decompressor *layer = g_new0(fps_decompressor, 1);
    layer->file = file;
    layer->inner = inner;
    layer->decode = decode_plain;
    layer->fd = -1;
    return layer;
}

fps_decompressor *fps_decompressor_open(const struct fps_source_file *file, GError **error)
{
    g_autoptr(fps_decompressor) layer = new_layer(file, NULL);
    layer->fd = fps_source_file_open(file, error);
    bool ok = layer->fd >= 0 && fill(layer, error);
    open_fn *open_layer = NULL;
    for (int count = 0; ok && count < MAX_LAYERS && (open_layer = recognize(layer)) != NULL;
         count++) {
        layer = new_layer(file, layer);
        ok = open_layer(layer, error) && fill(layer, error);
    }
    return ok ? g_steal_pointer(&layer) : NULL;
}

void fps_decompressor_free(fps_decompressor *decompressor)
{
    inflateEnd(&decompressor->gzip);
    archive_read_free(decompressor->archive);
    g_clear_error(&decompressor->inner_error);
    g_clear_pointer(&decompressor->inner, fps_decompressor_free);
    if (decompressor->fd >= 0)
        close(decompressor->fd);
    g_free(decompressor);
}

const char *fps_decompressor_compression(const fps_decompressor *decompressor)
{
    return decompressor->compression;
}

static size_t take_buffered(fps_decompressor *layer, void *data, size_t size_bytes)
{
    size_t taken = MIN(size_bytes, buffered_bytes(layer));
    memcpy(data, layer->buffer + layer->start, taken);
    layer->start += taken;
    return taken;
}

/* Drops what is buffered, and decodes more. */
static bool skip_buffer(fps_decompressor *layer, GError **error)
{
    layer->start = layer->end;
    return fill(layer, error);
}

/* Decompresses the file anew, past the reader's place and for as long as it stays suspect. */
static bool scan_ahead(const fps_decompressor *reader, GError **error)
{
    g_autoptr(fps_decompressor) ahead = fps_decompressor_open(reader->file, error);
    bool ok = ahead != NULL;
    while (ok && buffered_bytes(ahead) > 0 &&
           (ahead->offset < reader->offset ||
            fps_expansion_is_suspect(packed_bytes(ahead), ahead->offset)))
        ok = skip_buffer(ahead, error);
    return ok;
}

/* A large read goes straight into `data`. */
bool fps_decompressor_read(fps_decompressor *decompressor, void *data, size_t size_bytes,
                           size_t *got_bytes, GError **error)
{
    *got_bytes = take_buffered(decompressor, data, size_bytes);
    size_t wanted = size_bytes - *got_bytes, more = 0;
    char *rest = (char *)data + *got_bytes;
    bool ok = true;
    if (wanted >= BUFFER_BYTES)
        ok = decode_next(decompressor, rest, wanted, &more, error);
    else if (wanted > 0 && (ok = fill(decompressor, error)))
        more = take_buffered(decompressor, rest, wanted);
    *got_bytes += more;
    return ok && (!fps_expansion_wants_scan(decompressor->file->expansion) ||
                  scan_ahead(decompressor, error));
}

bool fps_decompressor_check_rest(fps_decompressor *decompressor, GError **error)
{
    while (decompressor->inner != NULL) {
        if (!skip_buffer(decompressor, error))
            return false;
        if (buffered_bytes(decompressor) == 0)
            break;
    }
    return true;
}
