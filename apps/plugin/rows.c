/* The plug-in app's hooks `start` and `write`: the table's initial rows, from an earlier rows.tsv,
 * and its final rows as files. */
#include "apps/lib/npy.h"
#include "apps/lib/tsv.h"
#include "apps/plugin/model.h"
#include "common/base/text.h"
#include "common/input/ids/ids.h"
#include "common/os/memory/spill_buffer.h"

#include <inttypes.h>

struct rows {
    fps_ids *ids;
    size_t width;
    double *cells;
    uint64_t matched, unmatched; /* of an earlier file's ids */
};

static char *header_of(size_t width)
{
    GString *header = g_string_new("id");
    for (size_t column = 0; column < width; column++)
        g_string_append_printf(header, "\tv%zu", column);
    return g_string_free(header, FALSE);
}

static fps_ids *load_ids(fps_plan_builder *builder, GError **error)
{
    GBytes *blob = fps_plan_builder_artifact(builder, "ids", error);
    g_autoptr(fps_ids) ids = blob != NULL ? fps_ids_unpack(blob, error) : NULL;
    if (ids != NULL && fps_ids_count(ids) != builder->plan.tables.at[FPS_PLUGIN_ROWS].rows) {
        fps_set_error(error, FPS_FAILED, "the artifact \"ids\" does not fit the job's graph");
        return NULL;
    }
    return g_steal_pointer(&ids);
}

static bool read_earlier_row(void *context, char *const *fields, GError **error)
{
    struct rows *rows = context;
    struct fps_field id = fps_text_field(fields[0]);
    uint32_t number = fps_ids_match(rows->ids, id);
    /* Of rows for both 27 and 27.0, the first stands. */
    if (number == FPS_NO_ID || (!isnan(rows->cells[number * rows->width]) &&
                                !fps_field_equal(id, fps_ids_field(rows->ids, number)))) {
        rows->unmatched++;
        return true;
    }
    double *row = rows->cells + number * rows->width;
    if (!isnan(row[0]))
        return fps_fail(error, FPS_INVALID, "\"%.60s\" has a row already", fields[0]);
    rows->matched++;
    for (size_t column = 0; column < rows->width; column++)
        if (!fps_tsv_number(fields[column + 1], &row[column], error))
            return false;
    return true;
}

static bool resume(const char *folder, fps_plan_builder *builder, GError **error)
{
    const struct fps_table *table = &builder->plan.tables.at[FPS_PLUGIN_ROWS];
    g_autoptr(fps_ids) ids = load_ids(builder, error);
    if (ids == NULL)
        return false;
    struct rows rows = {.ids = ids, .width = table->width};
    g_autoptr(GBytes) cells =
        fps_spill_buffer_new(fps_table_bytes(table), (void **)&rows.cells, error);
    if (cells == NULL)
        return false;
    for (size_t row = 0; row < table->rows; row++)
        rows.cells[row * rows.width] = NAN;
    g_autofree char *header = header_of(rows.width);
    if (!fps_tsv_read(folder, FPS_PLUGIN_ROWS_FILE, header, read_earlier_row, &rows, error))
        return false;
    if (rows.matched == 0)
        return fps_fail(error, FPS_INVALID, "%s has no row for any vertex of this graph", folder);
    fps_plan_add_note(&builder->plan,
                      "init: earlier rows for %" PRIu64 " of %" PRIu64 " vertices; %" PRIu64
                      " no longer in the graph",
                      rows.matched, table->rows, rows.unmatched);
    return fps_plan_builder_fill_table(builder, FPS_PLUGIN_ROWS, cells, error);
}

bool fps_plugin_start(const fps_job *job, G_GNUC_UNUSED const struct fps_data *data,
                      fps_plan_builder *builder, GError **error)
{
    const struct fps_plugin_params *params = job->params;
    struct fps_table shape = {.type = FPS_F64,
                              .rows = (uint64_t)fps_plan_metadata(&builder->plan, "vertices"),
                              .width = params->width,
                              .in_model = true};
    if (!fps_plan_builder_add_table(builder, "rows", shape, error))
        return false;
    return job->init == NULL || resume(job->init, builder, error) ||
           fps_fail_within(error, "init: ");
}

/* Every bit is kept, so that `init` continues exactly. Labels and counts stay whole numbers. */
static void append_cell(GString *text, double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (!signbit(value) && value < 0x1p53 && value == floor(value))
        *fps_format_count(digits, (uint64_t)value) = '\0';
    else
        g_ascii_dtostr(digits, sizeof digits, value);
    g_string_append_c(text, '\t');
    g_string_append(text, digits);
}

static void format_lines(const void *context, size_t first, size_t end, GString *text)
{
    const struct rows *rows = context;
    for (size_t row = first; row < end; row++) {
        size_t size_bytes = 0;
        const char *id = fps_ids_text(rows->ids, (uint32_t)row, &size_bytes);
        fps_tsv_append_id(text, id, size_bytes);
        for (size_t column = 0; column < rows->width; column++)
            append_cell(text, rows->cells[row * rows->width + column]);
        g_string_append_c(text, '\n');
    }
}

bool fps_plugin_write(const struct fps_model *model, const char *folder, GString *headline,
                      GError **error)
{
    const struct fps_table *table = &model->builder->plan.tables.at[FPS_PLUGIN_ROWS];
    GBytes *cells = model->tables[FPS_PLUGIN_ROWS];
    if (!fps_table_accepts(table, cells))
        return fps_fail(error, FPS_FAILED, "the model does not hold rows for the job's graph");
    g_autoptr(fps_ids) ids = load_ids(model->builder, error);
    if (ids == NULL)
        return false;
    struct rows rows = {
        .ids = ids, .width = table->width, .cells = (double *)g_bytes_get_data(cells, NULL)};
    g_autofree char *header = header_of(rows.width);
    struct fps_tsv_lines lines = {table->rows, format_lines, &rows, model->threads};
    g_string_append_printf(headline, "%" PRIu64 " row%s of width %zu in " FPS_PLUGIN_ROWS_FILE "\n",
                           table->rows, fps_plural(table->rows), rows.width);
    return fps_tsv_write(folder, FPS_PLUGIN_ROWS_FILE, header, &lines, error) &&
           fps_npy_write(folder, "rows.npy", table, rows.cells, error);
}
