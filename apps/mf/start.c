/* The mf app's hook `start`: the tables and their initial rows. Only the items need any, because
 * the first round solves every user from them. */
#include "apps/mf/saved.h"
#include "common/os/memory/spill_buffer.h"

#include <inttypes.h>

#define START_LENGTH 0.5 /* of a random vector of factors, on average */

static bool add_tables(const struct fps_mf_params *params, fps_plan_builder *builder,
                       GError **error)
{
    for (size_t side = 0; side < FPS_SIDES; side++) {
        const char *name = fps_mf_side_name(side);
        uint64_t ids = (uint64_t)fps_plan_metadata(&builder->plan, name);
        if (!fps_plan_builder_add_table(builder, name, fps_mf_side_shape(params, ids), error))
            return false;
    }
    return !params->implicit ||
           (fps_plan_builder_add_table(builder, "user_gram", fps_mf_gram_shape(params), error) &&
            fps_plan_builder_add_table(builder, "item_gram", fps_mf_gram_shape(params), error));
}

static void randomize(float *cells, const struct fps_table *shape, uint64_t seed)
{
    double reach = START_LENGTH * sqrt(3 / (double)(shape->width - 1));
    struct fps_random random = fps_random_stream(seed, 0, 0);
    for (size_t row = 0; row + 1 < shape->rows; row++)
        for (size_t k = 1; k < shape->width; k++)
            cells[row * shape->width + k] = (float)(reach * (2 * fps_random_real(&random) - 1));
}

static bool read_earlier(fps_mf_saved *earlier, const fps_job *job, GError **error)
{
    const struct fps_mf_params *params = job->params;
    const struct fps_mf_description *description = &earlier->description;
    if (!fps_mf_saved_open(earlier, job->init, error))
        return false;
    if (description->rank != params->rank)
        return fps_fail(error, FPS_INVALID,
                        "%s has rank %" PRIu64 ", but params.rank is %" PRIu64
                        "; make them equal, or start without init",
                        job->init, description->rank, params->rank);
    if (description->implicit != params->implicit)
        return fps_fail(
            error, FPS_INVALID,
            "%s was trained with params.implicit %s; do so again, or start without init", job->init,
            description->implicit ? "true" : "false");
    return fps_mf_saved_read_side(earlier, job->init, FPS_ITEMS, error);
}

/* Overwrites the rows of the items that the earlier output knows. */
static bool resume(const fps_job *job, fps_plan_builder *builder, float *cells, GError **error)
{
    g_auto(fps_mf_saved) earlier = {0};
    g_autoptr(fps_ids) ids = fps_mf_load_ids(builder, FPS_ITEMS, error);
    if (ids == NULL || !read_earlier(&earlier, job, error))
        return false;
    const struct fps_table *shape = &builder->plan.tables.at[FPS_ITEMS];
    g_assert(fps_ids_count(ids) + 1 == shape->rows);
    g_autofree uint32_t *sources = fps_mf_match_ids(ids, earlier.ids[FPS_ITEMS]);
    uint32_t known = fps_ids_count(earlier.ids[FPS_ITEMS]), matched = 0;
    for (uint32_t row = 0; row < fps_ids_count(ids); row++) {
        if (sources[row] == known)
            continue;
        memcpy(cells + row * shape->width, fps_mf_saved_row(&earlier, FPS_ITEMS, sources[row]),
               shape->width * sizeof *cells);
        matched++;
    }
    if (matched == 0)
        return fps_fail(error, FPS_INVALID, "%s has none of this job's items", job->init);
    fps_plan_add_note(&builder->plan,
                      "init: earlier rows for %" PRIu32 " of %" PRIu32 " items; %" PRIu32
                      " no longer rated",
                      matched, fps_ids_count(ids), known - matched);
    return true;
}

static bool fill_gram(fps_plan_builder *builder, const float *items, size_t rank, GError **error)
{
    const struct fps_table *shape = &builder->plan.tables.at[FPS_MF_GRAMS + FPS_ITEMS];
    double *gram = g_new0(double, fps_table_cells(shape));
    g_autoptr(GBytes) cells = g_bytes_new_take(gram, fps_table_bytes(shape));
    fps_mf_gram_add(gram, items, builder->plan.tables.at[FPS_ITEMS].rows - 1, rank);
    return fps_plan_builder_fill_table(builder, FPS_MF_GRAMS + FPS_ITEMS, cells, error);
}

bool fps_mf_start(const fps_job *job, G_GNUC_UNUSED const struct fps_data *data,
                  fps_plan_builder *builder, GError **error)
{
    const struct fps_mf_params *params = job->params;
    if (params->alpha > 0 && !params->implicit)
        return fps_fail(error, FPS_INVALID,
                        "params.alpha: does not apply unless params.implicit is true");
    bool loses_units = !job->keep_input && builder->blobs.get != NULL; /* a dry run stores none */
    if (!add_tables(params, builder, error) ||
        (loses_units && !fps_mf_extract_seen(builder, error)))
        return false;
    const struct fps_table *shape = &builder->plan.tables.at[FPS_ITEMS];
    void *items = NULL;
    g_autoptr(GBytes) cells = fps_spill_buffer_new(fps_table_bytes(shape), &items, error);
    if (cells == NULL)
        return false;
    randomize(items, shape, job->seed);
    if (job->init != NULL && !resume(job, builder, items, error))
        return fps_fail_within(error, "init: ");
    return fps_plan_builder_fill_table(builder, FPS_ITEMS, cells, error) &&
           (!params->implicit || fill_gram(builder, items, params->rank, error));
}
