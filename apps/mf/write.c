/* The mf app's hook `write`: the factors of users and items, the seen items and model.json. */
#include "apps/lib/npy.h"
#include "apps/lib/tsv.h"
#include "apps/mf/saved.h"
#include "apps/mf/unit.h"
#include "common/base/text.h"

#include <inttypes.h>

#define SEEN_EXTRACT FPS_EXTRACT_PREFIX "seen"

enum {
    FLOAT_DIGITS = 9 /* enough to give every float back */
};

struct side_rows {
    const fps_ids *ids;
    const float *cells;
    size_t width;
};

static void format_rows(const void *context, size_t first, size_t end, GString *text)
{
    const struct side_rows *side_rows = context;
    for (size_t row = first; row < end; row++) {
        size_t size_bytes = 0;
        const char *id = fps_ids_text(side_rows->ids, (uint32_t)row, &size_bytes);
        fps_tsv_append_id(text, id, size_bytes);
        for (size_t cell = row * side_rows->width; cell < (row + 1) * side_rows->width; cell++)
            fps_tsv_append_number(text, fps_decimal_round(side_rows->cells[cell], FLOAT_DIGITS));
        g_string_append_c(text, '\n');
    }
}

static bool holds_rows(GBytes *table, const struct fps_table *shape)
{
    const float *cells = g_bytes_get_data(table, NULL);
    bool valid = g_bytes_get_size(table) == fps_table_bytes(shape);
    for (size_t cell = 0; valid && cell < fps_table_cells(shape); cell++)
        valid = isfinite(cells[cell]);
    return valid;
}

static bool write_side(const struct fps_model *model, const char *folder, size_t side,
                       GError **error)
{
    const struct fps_mf_params *params = model->job->params;
    const char *name = fps_mf_side_name(side);
    g_autoptr(fps_ids) ids = fps_mf_load_ids(model->builder, side, error);
    if (ids == NULL)
        return false;
    struct fps_table shape = fps_mf_side_shape(params, fps_ids_count(ids));
    if (!holds_rows(model->tables[side], &shape))
        return fps_fail(error, FPS_FAILED, "the model does not hold rows for the job's %s", name);
    shape.rows = fps_ids_count(ids);
    struct side_rows side_rows = {ids, g_bytes_get_data(model->tables[side], NULL), shape.width};
    struct fps_tsv_lines lines = {shape.rows, format_rows, &side_rows, model->threads};
    g_autofree char *header = fps_mf_header(params->rank);
    g_autofree char *tsv = g_strconcat(name, ".tsv", NULL);
    g_autofree char *npy = g_strconcat(name, ".npy", NULL);
    return fps_tsv_write(folder, tsv, header, &lines, error) &&
           fps_npy_write(folder, npy, &shape, side_rows.cells, error);
}

/* Returns how many words it filled. The row of unknown users has no ratings, and is left out. */
static size_t list_seen(const struct fps_mf_unit *unit, uint32_t *words)
{
    size_t used = 0;
    for (size_t row = 0; row < unit->shape.rows; row++) {
        struct fps_mf_span ratings = fps_mf_training(unit, row);
        if (ratings.count == 0)
            continue;
        size_t head = used++;
        for (size_t i = 0; i < ratings.count; i++)
            if (i == 0 || ratings.at[i].other != ratings.at[i - 1].other)
                words[used++] = ratings.at[i].other;
        words[head] = (uint32_t)(used - head - 1);
    }
    return used;
}

/* One unit's part of the seen file. */
static GBytes *read_seen(fps_plan_builder *builder, const struct fps_unit *stored, GError **error)
{
    g_autoptr(GBytes) blob = builder->blobs.get(builder->blobs.self, &stored->digest, error);
    if (blob == NULL || !fps_mf_unit_check(g_bytes_get_data(blob, NULL), g_bytes_get_size(blob),
                                           &builder->plan, error))
        return NULL;
    struct fps_mf_unit unit = fps_mf_unit_view(g_bytes_get_data(blob, NULL));
    uint32_t *words = g_new(uint32_t, (size_t)unit.shape.rows + unit.shape.entries);
    return g_bytes_new_take(words, sizeof *words * list_seen(&unit, words));
}

bool fps_mf_extract_seen(fps_plan_builder *builder, GError **error)
{
    FPS_EACH (unit, builder->plan.units) {
        if (unit->group != FPS_USERS)
            continue;
        g_autoptr(GBytes) part = read_seen(builder, unit, error);
        struct fps_artifact *extract = fps_list_add(builder->plan.artifacts);
        extract->name = g_strdup(SEEN_EXTRACT);
        if (part == NULL || !builder->blobs.put(builder->blobs.self, part, &extract->digest, error))
            return false;
    }
    return true;
}

/* Takes `part`. The caller finds a failure to write with ferror. */
static bool append_part(GBytes *part, FILE *file)
{
    if (part == NULL)
        return false;
    if (g_bytes_get_size(part) > 0)
        fwrite(g_bytes_get_data(part, NULL), 1, g_bytes_get_size(part), file);
    g_bytes_unref(part);
    return true;
}

/* The units of users already say who rated what, so only a plan that loses them has a copy. */
static bool append_seen(fps_plan_builder *builder, FILE *file, GError **error)
{
    bool ok = true, has_extracts = false;
    FPS_EACH (artifact, builder->plan.artifacts) {
        if (ok && strcmp(artifact->name, SEEN_EXTRACT) == 0) {
            has_extracts = true;
            ok = append_part(builder->blobs.get(builder->blobs.self, &artifact->digest, error),
                             file);
        }
    }
    FPS_EACH (unit, builder->plan.units)
        if (ok && !has_extracts && unit->group == FPS_USERS)
            ok = append_part(read_seen(builder, unit, error), file);
    return ok;
}

static bool write_seen(fps_plan_builder *builder, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FPS_MF_SEEN_FILE, NULL);
    FILE *file = fopen(path, "we");
    if (file == NULL)
        return fps_fail_errno(error, FPS_FAILED, "cannot create %s", path);
    bool ok = append_seen(builder, file, error);
    bool written = !ferror(file);
    written = fclose(file) == 0 && written;
    return ok && (written || fps_fail_errno(error, FPS_FAILED, "cannot write %s", path));
}

bool fps_mf_write(const struct fps_model *model, const char *folder, GString *headline,
                  GError **error)
{
    const struct fps_mf_params *params = model->job->params;
    const struct fps_plan *plan = &model->builder->plan;
    uint64_t users = plan->tables.at[FPS_USERS].rows - 1;
    uint64_t items = plan->tables.at[FPS_ITEMS].rows - 1;
    struct fps_mf_description description = {
        params->rank, params->implicit, fps_mf_scale_get(model->job, plan), {users, items}};
    g_string_append_printf(headline,
                           "%" PRIu64 " user%s and %" PRIu64 " item%s at rank %" PRIu64 "\n", users,
                           fps_plural(users), items, fps_plural(items), params->rank);
    return write_side(model, folder, FPS_USERS, error) &&
           write_side(model, folder, FPS_ITEMS, error) &&
           write_seen(model->builder, folder, error) &&
           fps_mf_description_write(&description, folder, error);
}
