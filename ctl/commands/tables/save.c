/* Saves a named table to a file, a batch of rows at a time. */
#include "apps/lib/npy.h"
#include "apps/lib/sort.h"
#include "apps/lib/tsv.h"
#include "common/base/parallel.h"
#include "ctl/commands/tables/tables.h"
#include "ctl/library_status.h"
#include "ctl/ui/output_file.h"

#include <inttypes.h>

enum {
    BATCH_BYTES = 16 << 20
};

struct writer {
    flexps_table *table;
    const struct flexps_spec *spec;
    const char *path;
    const uint64_t *keys; /* NULL for a dense table */
    uint64_t count;
    struct flexps_rows batch;
    char *values;
};

/* With enough digits to read the same number back. */
static void append_value(GString *text, uint64_t type, const void *values, size_t cell)
{
    if (type == FLEXPS_INT64)
        g_string_append_printf(text, "\t%" PRId64, ((const int64_t *)values)[cell]);
    else if (type == FLEXPS_FLOAT64)
        g_string_append_printf(text, "\t%.17g", ((const double *)values)[cell]);
    else if (((const uint32_t *)values)[cell] == UINT32_C(1) << 31)
        g_string_append(text, "\t-0");
    else
        fps_tsv_append_number(text, fps_decimal_round(((const float *)values)[cell], 10));
}

static void format_rows(const void *context, size_t first, size_t end, GString *text)
{
    const struct writer *writer = context;
    const struct flexps_rows *batch = &writer->batch;
    for (size_t row = first; row < end; row++) {
        char key[FPS_NUMBER_BYTES];
        uint64_t number = batch->keys != NULL ? batch->keys[row] : batch->first + row;
        g_string_append_len(text, key, fps_format_count(key, number) - key);
        for (size_t column = 0; column < batch->width; column++)
            append_value(text, batch->type, writer->values, row * batch->width + column);
        g_string_append_c(text, '\n');
    }
}

static bool write_header(const struct writer *writer, FILE *out)
{
    const struct flexps_spec *spec = writer->spec;
    if (fps_is_npy_path(writer->path)) {
        struct fps_npy_head head = {
            .rows = writer->count, .width = spec->width, .keyed = spec->rows == 0};
        g_strlcpy(head.type, FPS_NPY_TYPES[spec->type], sizeof head.type);
        return fps_npy_write_head(&head, out);
    }
    fputs(spec->rows == 0 ? "key" : "row", out);
    for (uint64_t column = 1; column <= spec->width; column++)
        fprintf(out, "\t%s_%" PRIu64, fps_value_type_names[spec->type], column);
    return fputc('\n', out) != EOF;
}

static bool write_batch(const struct writer *writer, FILE *out)
{
    const struct flexps_rows *batch = &writer->batch;
    size_t row_bytes = fps_row_bytes(writer->spec);
    if (!fps_is_npy_path(writer->path))
        return fps_tsv_lines_write(
            &(struct fps_tsv_lines){batch->count, format_rows, writer, fps_core_count()}, out);
    if (batch->keys == NULL)
        return fwrite(writer->values, row_bytes, batch->count, out) == batch->count;
    for (size_t row = 0; row < batch->count; row++) {
        fwrite_unlocked(&batch->keys[row], sizeof *batch->keys, 1, out);
        fwrite_unlocked(writer->values + row * row_bytes, row_bytes, 1, out);
    }
    return !ferror(out);
}

static bool write_rows(void *context, FILE *out, GError **error)
{
    struct writer *writer = context;
    size_t batch_rows = BATCH_BYTES / fps_row_bytes(writer->spec);
    g_autofree char *values = writer->values = g_malloc(BATCH_BYTES);
    bool written = write_header(writer, out);
    for (uint64_t done = 0; written && done < writer->count; done += batch_rows) {
        writer->batch = (struct flexps_rows){
            writer->keys != NULL ? writer->keys + done : NULL, writer->keys != NULL ? 0 : done,
            MIN(writer->count - done, batch_rows), writer->spec->width, writer->spec->type};
        if (!fps_library_ok(flexps_pull(writer->table, &writer->batch, values, NULL), error))
            return false;
        written = write_batch(writer, out);
    }
    return written || fps_fail_errno(error, FPS_FAILED, "cannot write %s", writer->path);
}

bool fps_table_save(flexps_table *table, const char *path, uint64_t *rows, GError **error)
{
    struct writer writer = {table, flexps_spec_of(table), .path = path};
    g_autofree uint64_t *keys = NULL;
    g_autofree uint64_t *sort_buffer = NULL;
    if (g_regex_match_simple("\\.(npz|gz|bz2|xz|zst|zip|csv)$", path, G_REGEX_RAW, 0))
        return fps_fail(error, FPS_INVALID,
                        "%s: a table is saved as .npy, or as plain text with tabs", path);
    writer.count = writer.spec->rows;
    if (writer.spec->rows == 0) {
        if (!fps_library_ok(flexps_keys(table, &keys, &writer.count), error))
            return false;
        if ((sort_buffer = g_try_new(uint64_t, writer.count + 1)) == NULL)
            return fps_fail(error, FPS_FULL, "no memory to sort %" PRIu64 " keys", writer.count);
        writer.keys = fps_sort(keys, sort_buffer, writer.count, sizeof *keys);
    }
    *rows = writer.count;
    return g_str_equal(path, "-") ? write_rows(&writer, stdout, error)
                                  : fps_output_file_write(path, write_rows, &writer, error);
}
