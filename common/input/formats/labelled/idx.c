/* The format `idx`, that of MNIST: two zeros, a type, a count of dimensions, their sizes and the
 * values, all big-endian. A file with one dimension holds labels. */
#include "common/base/text.h"
#include "common/input/formats/labelled/record_writer.h"
#include "common/input/source/decompressor.h"

#include <inttypes.h>

enum {
    UNSIGNED_BYTE = 0x08,
    SIGNED_BYTE = 0x09,
    SHORT = 0x0b,
    INT = 0x0c,
    FLOAT = 0x0d,
    DOUBLE = 0x0e,
    BLOCK_BYTES = FPS_SIZE(1 << 20, 256),
    MAX_WIDTH = FPS_SIZE(FPS_MAX_COLUMNS, 1000),
};

typedef struct idx_file {
    const char *name;
    fps_decompressor *decompressor;
    unsigned type, dimensions;
    size_t value_bytes;
    uint64_t records, width, sides[2];
    uint64_t done;
    uint8_t *record; /* the latest */
} idx_file;

static void close_file(idx_file *file)
{
    g_clear_pointer(&file->decompressor, fps_decompressor_free);
    g_free(file->record);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(idx_file, close_file)

static uint64_t big_endian(const uint8_t *bytes, size_t size)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits = bits << 8 | bytes[i];
    return bits;
}

static double value_at(const idx_file *file, size_t index)
{
    union {
        uint64_t bits;
        double value;
    } wide = {big_endian(file->record + index * file->value_bytes, file->value_bytes)};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    switch (file->type) {
    case SIGNED_BYTE:
        return (int8_t)narrow.bits;
    case SHORT:
        return (int16_t)narrow.bits;
    case INT:
        return (int32_t)narrow.bits;
    case FLOAT:
        return narrow.value;
    case DOUBLE:
        return wide.value;
    default:
        return narrow.bits;
    }
}

static bool read_word(idx_file *file, uint8_t word[4], GError **error)
{
    size_t got = 0;
    return fps_decompressor_read(file->decompressor, word, 4, &got, error) &&
           (got == 4 || fps_fail(error, FPS_INVALID, "%s: ends within its IDX header", file->name));
}

static bool open_file(idx_file *file, const struct fps_source_file *source_file, GError **error)
{
    static const uint8_t sizes[UINT8_MAX + 1] = {
        [UNSIGNED_BYTE] = 1, [SIGNED_BYTE] = 1, [SHORT] = 2, [INT] = 4, [FLOAT] = 4, [DOUBLE] = 8};
    uint8_t word[4];
    *file = (idx_file){source_file->name, fps_decompressor_open(source_file, error), .width = 1};
    if (file->decompressor == NULL || !read_word(file, word, error))
        return false;
    file->type = word[2];
    file->value_bytes = sizes[word[2]];
    file->dimensions = word[3];
    if (word[0] != 0 || word[1] != 0 || file->value_bytes == 0 || file->dimensions == 0)
        return fps_fail(error, FPS_INVALID,
                        "%s: not an IDX file: it starts with the bytes %08" PRIx64, file->name,
                        big_endian(word, 4));
    for (unsigned dimension = 0; dimension < file->dimensions; dimension++) {
        if (!read_word(file, word, error))
            return false;
        if (file->dimensions > 2 && (dimension == 1 || dimension == 2))
            file->sides[dimension - 1] = big_endian(word, 4);
        if (dimension == 0)
            file->records = big_endian(word, 4);
        else if ((file->width *= big_endian(word, 4)) - 1 >= MAX_WIDTH)
            return fps_fail(error, FPS_INVALID, "%s: a record must have from 1 to %d values",
                            file->name, MAX_WIDTH);
    }
    file->record = g_malloc(file->width * file->value_bytes);
    return true;
}

static bool read_record(idx_file *file, GError **error)
{
    size_t size = file->width * file->value_bytes, got = 0;
    return fps_decompressor_read(file->decompressor, file->record, size, &got, error) &&
           (got == size ||
            fps_fail(error, FPS_INVALID,
                     "%s: ends after %" PRIu64 " of the %" PRIu64 " records that its header gives",
                     file->name, file->done, file->records));
}

static bool check_ended(idx_file *file, GError **error)
{
    size_t got = 0;
    return fps_decompressor_read(file->decompressor, file->record, 1, &got, error) &&
           (got == 0 || fps_fail(error, FPS_INVALID,
                                 "%s: goes on after the %" PRIu64 " record%s that its header gives",
                                 file->name, file->records, fps_plural(file->records)));
}

static bool fail_record(const idx_file *file, double value, const char *cause, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s: record %" PRIu64 ": %g %s", file->name, file->done + 1,
                    value, cause);
}

static struct fps_field class_name(double label, char text[G_ASCII_DTOSTR_BUF_SIZE])
{
    if (label >= 0 && label <= UINT32_MAX && label == floor(label))
        return fps_field_decimal((uint32_t)label, text);
    return fps_text_field(g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE, "%.10g", label));
}

static bool read_labels(const fps_record_writer *writer, idx_file *file, GArray *labels,
                        GError **error)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (; file->done < file->records; file->done++) {
        if (!read_record(file, error))
            return false;
        double label = value_at(file, 0);
        const char *cause = fabs(label) <= FLT_MAX
                                ? fps_record_writer_class_error(writer, class_name(label, text))
                                : "is not a finite label";
        if (cause != NULL)
            return fail_record(file, label, cause, error);
        g_array_append_val(labels, label);
    }
    return check_ended(file, error);
}

/* Reads the labels from input.labels_file, or else from among the source's files. */
static bool gather_labels(struct fps_labelled_reader *ctx, GArray *labels, GError **error)
{
    const struct fps_labelled_request *request = ctx->request;
    const fps_source *source = request->labels != NULL ? request->labels : request->source;
    for (size_t i = 0; i < fps_source_file_count(source); i++) {
        g_auto(idx_file) file = {0};
        if (!open_file(&file, fps_source_file_at(source, i), error))
            return false;
        if (file.dimensions > 1 && request->labels == NULL)
            continue;
        if (file.width > 1)
            return fps_fail(error, FPS_INVALID,
                            "%s: has %" PRIu64
                            " values for each record, so it is not a file of labels",
                            file.name, file.width);
        if (!read_labels(ctx->writers[0], &file, labels, error))
            return false;
    }
    return labels->len > 0 ||
           fps_fail(error, FPS_INVALID, "%s: no labels; name their file in %s.labels_file",
                    fps_source_file_at(source, 0)->name, request->trains ? "input" : "test");
}

static bool add_record(fps_record_writer *writer, const idx_file *file, double label,
                       GError **error)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    bool bytes = file->type == UNSIGNED_BYTE;
    fps_record_writer_begin(writer, file->width);
    for (size_t i = 0; !bytes && i < file->width; i++) {
        double value = value_at(file, i);
        if (!(fabs(value) <= writer->parent->max_value))
            return fail_record(file, value, isnan(value) ? "is not a number" : "is too large",
                               error);
        writer->values[i] = value;
    }
    struct fps_field class = class_name(label, text);
    writer->class = fps_record_writer_copy_text(writer, class.text, class.size);
    writer->target = label;
    fps_record_writer_add_dense(writer, file->done,
                                bytes ? FPS_LABELLED_BYTES : FPS_LABELLED_NUMBERS,
                                bytes ? (const void *)file->record : writer->values, file->width);
    if (writer->records->len >= BLOCK_BYTES || file->done + 1 == file->records)
        fps_record_writer_end_block(writer);
    return true;
}

static bool read_file(struct fps_labelled_reader *ctx, const GArray *labels, GError **error)
{
    g_auto(idx_file) file = {0};
    uint64_t *width = &ctx->data->width, *count = &ctx->plan->records_read;
    if (!open_file(&file, fps_source_file_at(ctx->request->source, ctx->file), error))
        return false;
    if (file.dimensions == 1)
        return true;
    if (*width != 0 && *width != file.width)
        return fps_fail(error, FPS_INVALID,
                        "%s: its records have %" PRIu64
                        " values, and those of the earlier parts %" PRIu64,
                        file.name, file.width, *width);
    *width = file.width;
    ctx->data->image_rows = file.sides[0];
    ctx->data->image_columns = file.sides[1];
    if (fps_decompressor_compression(file.decompressor) != NULL)
        fps_reader_note(ctx->reader, "compressed with %s",
                        fps_decompressor_compression(file.decompressor));
    for (; file.done < file.records; file.done++, ++*count)
        if (!read_record(&file, error) ||
            !add_record(ctx->writers[0], &file,
                        *count < labels->len ? g_array_index(labels, double, *count) : 0, error))
            return false;
    return check_ended(&file, error);
}

bool fps_idx_read(struct fps_labelled_reader *ctx, GError **error)
{
    const fps_source *source = ctx->request->source;
    bool labelled = ctx->request->labelling != FPS_LABELS_IGNORED;
    if (g_strcmp0(ctx->input->on_error, "skip") == 0)
        return fps_fail(error, FPS_CONFLICT,
                        "input.on_error: does not apply, because the format is \"idx\"");
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(double));
    if (labelled && !gather_labels(ctx, labels, error))
        return false;
    for (; ctx->file < fps_source_file_count(source); ctx->file++)
        if (!read_file(ctx, labels, error))
            return false;
    const char *name = fps_source_file_at(source, 0)->name;
    uint64_t count = ctx->plan->records_read;
    if (count == 0)
        return fps_fail(error, FPS_INVALID, "%s: no records%s", name,
                        ctx->data->width == 0 ? ", only labels" : "");
    fps_reader_note(ctx->reader, "%" PRIu64 " values in each record", ctx->data->width);
    return !labelled || count == labels->len ||
           fps_fail(error, FPS_INVALID, "%s: there are %" PRIu64 " records but %u labels", name,
                    count, labels->len);
}
