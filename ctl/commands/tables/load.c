/* Loads a file into a named table, which it creates if need be. */
#include "ctl/commands/tables/tables.h"
#include "ctl/library_status.h"
#include "proto/library/internal.h"

static struct flexps_spec spec_for(const fps_table_file *file)
{
    struct flexps_spec spec = file->saved_spec;
    spec.type = file->rows.type;
    if (spec.width > 0)
        return spec;
    spec.width = file->rows.width;
    spec.rows = file->sparse ? 0 : file->rows.count;
    for (size_t i = 0; !file->sparse && file->rows.keys != NULL && i < file->rows.count; i++)
        spec.rows = MAX(spec.rows, MIN(file->rows.keys[i], INT64_MAX) + 1);
    return spec;
}

bool fps_table_create_for(const fps_table_file *file, flexps *cluster, const char *name,
                          uint64_t memory_bytes, flexps_table **table, GError **error)
{
    struct flexps_spec spec = spec_for(file);
    if (!file->sparse && spec.rows == 0)
        return fps_fail(error, FPS_INVALID, "%s: has no rows", file->path);
    if (file->saved_spec.width > 0 && !fps_spec_apply_defaults(&spec, error))
        return fps_fail_within(error,
                               "%s: only a table that exists can take its values as %s, since the "
                               "saved spec cannot: ",
                               file->path, fps_value_type_names[spec.type]);
    if (memory_bytes > 0)
        spec.memory_bytes = memory_bytes;
    return fps_library_ok(flexps_create(cluster, name, &spec, table), error);
}

bool fps_table_takes_state(const flexps_table *table, const fps_table_file *file)
{
    return file->state != NULL && flexps_spec_of(table)->optimizer == file->saved_spec.optimizer;
}

static bool assign_batches(flexps_table *table, const fps_table_file *file, bool state,
                           uint64_t batch_rows, GError **error)
{
    size_t row_bytes = state ? fps_state_bytes(&file->saved_spec) : fps_bytes_per_row(&file->rows);
    uint64_t done = 0;
    do {
        struct flexps_rows batch = fps_rows_slice(&file->rows, done, batch_rows);
        const char *data = state ? file->state : file->values;
        data = done > 0 ? data + done * row_bytes : data;
        if (!fps_library_ok(state ? fps_assign_state(table, &batch, data)
                                  : flexps_assign(table, &batch, data, NULL),
                            error))
            return fps_fail_within(error, "%s: ", file->path);
        done += batch.count;
    } while (done < file->rows.count);
    return true;
}

/* Servers hold a call's rows until they have all, so that a refusal changes nothing. A new table
 * does not need that, and the state was checked when it was read. */
bool fps_table_load(flexps_table *table, const fps_table_file *file, GError **error)
{
    uint64_t batch_rows = fps_table_batch_rows(flexps_spec_of(table));
    return assign_batches(table, file, false, file->spec == NULL ? batch_rows : UINT64_MAX,
                          error) &&
           (!fps_table_takes_state(table, file) ||
            assign_batches(table, file, true, batch_rows, error));
}
