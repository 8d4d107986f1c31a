/* The PageRank app's hook `start`: the teleport distribution, and the ranks to start from. */
#include "apps/lib/tsv.h"
#include "apps/pagerank/model.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_IDS_NAMED = 5
};

/* Scales weights to sum to 1, or returns false if all are zero. They may be as large as
 * doubles go, so they are measured against the largest first. */
static bool normalize(double *weights, uint32_t count)
{
    double largest = 0;
    for (uint32_t i = 0; i < count; i++)
        largest = MAX(largest, weights[i]);
    if (largest == 0)
        return false;
    double sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += weights[i] /= largest;
    for (uint32_t i = 0; i < count; i++)
        weights[i] /= sum;
    return true;
}

static bool personalize(json_t *weights, const fps_vertices *vertices, double *teleport,
                        GError **error)
{
    g_autoptr(GString) unknown = g_string_new(NULL);
    size_t unknown_count = 0;
    for (void *at = json_object_iter(weights); at != NULL;
         at = json_object_iter_next(weights, at)) {
        const char *id = json_object_iter_key(at);
        json_t *weight = json_object_iter_value(at);
        uint32_t number = fps_ids_match(vertices->ids, fps_text_field(id));
        if (number != FPS_NO_ID)
            teleport[vertices->rows[number]] = json_number_value(weight);
        else if (unknown_count++ < MAX_IDS_NAMED)
            g_string_append_printf(unknown, "%s\"%.60s\"", unknown_count > 1 ? ", " : "", id);
    }
    if (unknown_count > MAX_IDS_NAMED)
        g_string_append_printf(unknown, " and %zu more", unknown_count - MAX_IDS_NAMED);
    if (unknown_count > 0)
        return fps_fail(error, FPS_INVALID, "params.personalize: not in the graph: %s",
                        unknown->str);
    normalize(teleport, vertices->count);
    return true;
}

struct earlier {
    const fps_vertices *vertices;
    double *ranks;
    uint64_t matched, unmatched;
};

static bool read_earlier_rank(void *context, char *const *fields, GError **error)
{
    struct earlier *earlier = context;
    double rank = 0;
    if (!fps_tsv_number(fields[1], &rank, error))
        return false;
    if (rank < 0)
        return fps_fail(error, FPS_INVALID, "a rank cannot be negative");
    uint32_t number = fps_ids_match(earlier->vertices->ids, fps_text_field(fields[0]));
    if (number == FPS_NO_ID) {
        earlier->unmatched++;
        return true;
    }
    earlier->ranks[earlier->vertices->rows[number]] = rank;
    earlier->matched++;
    return true;
}

/* Overwrites the ranks of the vertices that the earlier output knows. */
static bool resume(const char *folder, const fps_vertices *vertices, double *ranks,
                   struct fps_plan *plan, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FPS_RANKS_FILE, NULL);
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return fps_fail(error, FPS_INVALID, "%s: no such folder", folder);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return fps_fail(error, FPS_INVALID, "%s is not the output of a PageRank job: it has no %s",
                        folder, FPS_RANKS_FILE);
    struct earlier earlier = {.vertices = vertices, .ranks = ranks};
    if (!fps_tsv_read(folder, FPS_RANKS_FILE, FPS_RANKS_HEADER, read_earlier_rank, &earlier, error))
        return false;
    if (!normalize(ranks, vertices->count))
        return fps_fail(error, FPS_INVALID, "%s gives no rank to any vertex of this graph", path);
    fps_plan_add_note(plan,
                      "init: earlier ranks for %" PRIu64 " of %" PRIu32 " vertices; %" PRIu64
                      " no longer in the graph",
                      earlier.matched, vertices->count, earlier.unmatched);
    return true;
}

static bool add_table(fps_plan_builder *builder, const char *name, struct fps_table shape,
                      const double *values, GError **error)
{
    void *cells = g_malloc(fps_table_bytes(&shape));
    for (size_t row = 0; row < shape.rows; row++)
        fps_cell_set(cells, (enum fps_cell_type)shape.type, row, values[row]);
    g_autoptr(GBytes) initial = g_bytes_new_take(cells, fps_table_bytes(&shape));
    return fps_plan_builder_add_table(builder, name, shape, error) &&
           fps_plan_builder_fill_table(builder, builder->plan.tables.count - 1, initial, error);
}

/* Turns `ranks` into shares in place. */
static bool add_shares(fps_plan_builder *builder, struct fps_table shape,
                       const fps_vertices *vertices, double *ranks, GError **error)
{
    double dangling_rank = 0;
    for (uint32_t row = 0; row < vertices->count; row++) {
        if (vertices->out_weights[row] == 0)
            dangling_rank += ranks[row];
        ranks[row] /= fps_rank_per_share(vertices->out_weights[row]);
    }
    fps_plan_set_metadata(&builder->plan, FPS_FIRST_DANGLING_RANK, dangling_rank);
    shape.in_model = true;
    return add_table(builder, "shares", shape, ranks, error);
}

bool fps_pagerank_start(const fps_job *job, G_GNUC_UNUSED const struct fps_data *data,
                        fps_plan_builder *builder, GError **error)
{
    const struct fps_pagerank_params *params = job->params;
    bool personal = params->personalize != NULL;
    g_auto(fps_vertices) vertices = {0};
    if (!fps_vertices_load(&vertices, builder, error) ||
        ((personal || job->init != NULL) && !fps_vertices_load_ids(&vertices, builder, error)))
        return false;

    g_autofree double *teleport = personal ? g_new0(double, vertices.count) : NULL;
    if (personal && !personalize(params->personalize, &vertices, teleport, error))
        return false;
    g_autofree double *ranks = g_new(double, vertices.count);
    for (uint32_t row = 0; row < vertices.count; row++)
        ranks[row] = personal ? teleport[row] : 1.0 / vertices.count;
    if (job->init != NULL && !resume(job->init, &vertices, ranks, &builder->plan, error))
        return fps_fail_within(error, "init: ");

    struct fps_table shape = {
        .type = fps_pagerank_cell_type(params), .rows = vertices.count, .width = 1};
    return add_shares(builder, shape, &vertices, ranks, error) &&
           (!personal || add_table(builder, "teleport", shape, teleport, error));
}
