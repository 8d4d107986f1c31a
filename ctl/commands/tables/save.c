/* Saves a named table to a file: a snapshot is copied as it comes, and then written in order. */
#include "apps/lib/npy.h"
#include "apps/lib/sort.h"
#include "apps/lib/tsv.h"
#include "common/base/parallel.h"
#include "common/os/memory/spill_buffer.h"
#include "ctl/commands/tables/tables.h"
#include "ctl/library_status.h"
#include "ctl/ui/output_file.h"
#include "proto/library/internal.h"

#include <inttypes.h>

struct writer {
    struct flexps_spec spec;
    uint64_t default_memory_bytes;
    const char *path;
    struct flexps_rows all, batch;
    char *data; /* the batch's values, or its state */

    GBytes *copy; /* of all rows, each with its values and then its state */
    char *records;
    size_t record_bytes;
    struct fps_keyed *keys; /* of a sparse table, with the numbers of their records */
    const struct fps_keyed *sorted;
    uint64_t *batch_keys;
};

static bool begin_copy(void *self, uint64_t rows, GError **error)
{
    struct writer *writer = self;
    rows = writer->spec.rows > 0 ? writer->spec.rows : rows;
    writer->all.count = writer->spec.rows;
    g_clear_pointer(&writer->copy, g_bytes_unref);
    g_clear_pointer(&writer->keys, g_free);
    if (writer->spec.rows == 0 &&
        (rows > UINT32_MAX || (writer->keys = g_try_new(struct fps_keyed, 2 * rows + 1)) == NULL))
        return fps_fail(error, FPS_FULL, "no memory to sort %" PRIu64 " keys", rows);
    writer->copy =
        fps_spill_buffer_new(rows * writer->record_bytes + 1, (void **)&writer->records, error);
    return writer->copy != NULL;
}

static void copy_chunk(void *self, const struct fps_sharding *sharding,
                       const struct fps_chunk *chunk)
{
    struct writer *writer = self;
    const char *rows = fps_data_of(chunk->data);
    size_t row_bytes = fps_chunk_row_bytes(chunk, sharding);
    char *column = writer->records + fps_columns_bytes(sharding, 0, chunk->column);
    for (size_t i = 0; i < chunk->count; i++) {
        uint64_t record =
            sharding->sparse ? writer->all.count++ : fps_chunk_dense_row(chunk, sharding, i);
        if (sharding->sparse)
            writer->keys[record] =
                (struct fps_keyed){fps_key_at(fps_data_of(chunk->keys), i), (uint32_t)record};
        fps_copy_row(column + record * writer->record_bytes, rows + i * row_bytes, row_bytes);
    }
}

static void fill_batch(struct writer *writer, uint64_t first, bool state)
{
    size_t row_bytes = state ? fps_state_bytes(&writer->spec) : fps_row_bytes(&writer->spec);
    const char *column = writer->records + (state ? fps_row_bytes(&writer->spec) : 0);
    writer->batch = fps_rows_slice(&writer->all, first, fps_table_batch_rows(&writer->spec));
    writer->batch.keys = writer->sorted != NULL ? writer->batch_keys : NULL;
    for (size_t i = 0; i < writer->batch.count; i++) {
        size_t record = writer->sorted != NULL ? writer->sorted[first + i].item : first + i;
        if (writer->sorted != NULL)
            writer->batch_keys[i] = writer->sorted[first + i].key;
        fps_copy_row(writer->data + i * row_bytes, column + record * writer->record_bytes,
                     row_bytes);
    }
}

static uint64_t key_of(const struct flexps_rows *batch, size_t row)
{
    return batch->keys != NULL ? batch->keys[row] : batch->first + row;
}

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
        g_string_append_len(text, key, fps_format_count(key, key_of(batch, row)) - key);
        for (size_t column = 0; column < batch->width; column++)
            append_value(text, batch->type, writer->data, row * batch->width + column);
        g_string_append_c(text, '\n');
    }
}

static void format_states(const void *context, size_t first, size_t end, GString *text)
{
    const struct writer *writer = context;
    size_t state_bytes = fps_state_bytes(&writer->spec);
    for (size_t row = first; row < end; row++)
        fps_footer_append_state(text, key_of(&writer->batch, row), writer->data + row * state_bytes,
                                state_bytes);
}

static bool write_header(const struct writer *writer, FILE *out)
{
    const struct flexps_spec *spec = &writer->spec;
    if (fps_is_npy_path(writer->path)) {
        struct fps_npy_head head = {
            .rows = writer->all.count, .width = spec->width, .keyed = spec->rows == 0};
        g_strlcpy(head.type, FPS_NPY_TYPES[spec->type], sizeof head.type);
        return fps_npy_write_head(&head, out);
    }
    fputs(spec->rows == 0 ? "key" : "row", out);
    for (uint64_t column = 1; column <= spec->width; column++)
        fprintf(out, "\t%s_%" PRIu64, fps_value_type_names[spec->type], column);
    return fputc('\n', out) != EOF;
}

static bool write_batch(const struct writer *writer, bool state, FILE *out)
{
    const struct flexps_rows *batch = &writer->batch;
    size_t row_bytes = state ? fps_state_bytes(&writer->spec) : fps_row_bytes(&writer->spec);
    if (!fps_is_npy_path(writer->path))
        return fps_tsv_lines_write(&(struct fps_tsv_lines){batch->count,
                                                           state ? format_states : format_rows,
                                                           writer, fps_core_count()},
                                   out);
    if (batch->keys == NULL || state)
        return fwrite(writer->data, row_bytes, batch->count, out) == batch->count;
    for (size_t row = 0; row < batch->count; row++) {
        fwrite_unlocked(&batch->keys[row], sizeof *batch->keys, 1, out);
        fwrite_unlocked(writer->data + row * row_bytes, row_bytes, 1, out);
    }
    return !ferror(out);
}

static bool check_written(const struct writer *writer, bool written, GError **error)
{
    return written || fps_fail_errno(error, FPS_FAILED, "cannot write %s", writer->path);
}

/* Writes the values of all rows, or their state. */
static bool write_batches(struct writer *writer, bool state, FILE *out, GError **error)
{
    const struct flexps_spec *spec = &writer->spec;
    uint64_t batch_rows = fps_table_batch_rows(spec);
    g_autofree char *data = writer->data =
        g_malloc_n(batch_rows, state ? fps_state_bytes(spec) : fps_row_bytes(spec));
    g_autofree uint64_t *keys = writer->batch_keys = g_new(uint64_t, batch_rows);
    for (uint64_t done = 0; done < writer->all.count; done += batch_rows) {
        fill_batch(writer, done, state);
        if (!check_written(writer, write_batch(writer, state, out), error))
            return false;
    }
    return true;
}

/* Whether the spec differs from what `load` makes of the rows alone. */
static bool needs_footer(const struct writer *writer)
{
    const struct flexps_spec *spec = &writer->spec;
    struct flexps_spec implied = {spec->width, spec->rows, spec->type,
                                  .memory_bytes = writer->default_memory_bytes,
                                  .checkpoint_seconds = FPS_DEFAULT_CHECKPOINT_SECONDS};
    return fps_spec_difference(spec, &implied) != NULL;
}

static bool write_table(void *context, FILE *out, GError **error)
{
    struct writer *writer = context;
    const struct flexps_spec *spec = &writer->spec;
    if (!check_written(writer, write_header(writer, out), error) ||
        !write_batches(writer, false, out, error))
        return false;
    if (!needs_footer(writer))
        return true;
    bool written =
        fps_footer_write_spec(spec, fps_is_npy_path(writer->path), writer->all.count, out);
    return check_written(writer, written, error) &&
           (fps_state_bytes(spec) == 0 || write_batches(writer, true, out, error));
}

bool fps_table_save(flexps_table *table, const char *path, uint64_t servers_memory_bytes,
                    uint64_t *rows, GError **error)
{
    const struct flexps_spec *spec = flexps_spec_of(table);
    struct writer writer = {*spec, fps_default_memory_bytes(servers_memory_bytes), path,
                            .all = {.width = spec->width, .type = spec->type},
                            .record_bytes = fps_row_bytes(spec) + fps_state_bytes(spec)};
    if (g_regex_match_simple("\\.(npz|gz|bz2|xz|zst|zip|csv)$", path, G_REGEX_RAW, 0))
        return fps_fail(error, FPS_INVALID,
                        "%s: a table is saved as .npy, or as plain text with tabs", path);
    bool ok = fps_library_ok(
        fps_export_table(table, &(struct fps_export){false, begin_copy, copy_chunk, &writer}),
        error);
    *rows = writer.all.count;
    if (ok && writer.keys != NULL)
        writer.sorted = fps_sort(writer.keys, writer.keys + *rows, *rows, sizeof *writer.keys);
    ok = ok && (g_str_equal(path, "-") ? write_table(&writer, stdout, error)
                                       : fps_output_file_write(path, write_table, &writer, error));
    g_bytes_unref(writer.copy);
    g_free(writer.keys);
    return ok;
}
