/* What the files of the PageRank app share: its tables, its artifacts and the client's hooks.
 *
 * A vertex has two numbers. Its id number is its position in canonical id order. Its row, which
 * units and tables use, is its position by descending out-degree: the shares that most arcs read
 * then lie close together. */
#pragma once

#include "apps/pagerank/pagerank.h"
#include "apps/pagerank/params.h"
#include "common/input/ids/ids.h"

enum fps_pagerank_table {
    FPS_SHARES,
    FPS_TELEPORT, /* only with `personalize`; never changes */
};

#define FPS_RANKS_FILE "ranks.tsv"
#define FPS_RANKS_HEADER "id\trank"

/* The metadata key that tells the first round how much rank the dangling vertices start with. */
#define FPS_FIRST_DANGLING_RANK "first_dangling_rank"

static inline double fps_cell_get(const void *cells, enum fps_cell_type type, size_t index)
{
    return type == FPS_F64 ? ((const double *)cells)[index] : ((const float *)cells)[index];
}

static inline void fps_cell_set(void *cells, enum fps_cell_type type, size_t index, double value)
{
    if (type == FPS_F64)
        ((double *)cells)[index] = value;
    else
        ((float *)cells)[index] = (float)value;
}

/* A vertex's rank is its share times this. */
static inline double fps_rank_per_share(double out_weight)
{
    return out_weight > 0 ? out_weight : 1;
}

/* The vertices of a prepared graph. The arrays belong to the plan builder. */
typedef struct fps_vertices {
    uint32_t count;
    const double *out_weights; /* by row */
    fps_ids *ids;              /* NULL until fps_vertices_load_ids */
    const uint32_t *rows;      /* by id number; likewise */
} fps_vertices;

/* Stores copies of all members as the plan's artifacts. */
bool fps_vertices_store(const fps_vertices *vertices, fps_plan_builder *builder, GError **error);

/* Fills in `count` and `out_weights`. */
bool fps_vertices_load(fps_vertices *vertices, fps_plan_builder *builder, GError **error);

/* Then fills in the rest, which is larger, and which a plain start does not need. */
bool fps_vertices_load_ids(fps_vertices *vertices, fps_plan_builder *builder, GError **error);

void fps_vertices_clear(fps_vertices *vertices);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_vertices, fps_vertices_clear)

/* Hooks of struct fps_app. */
bool fps_pagerank_prepare(const fps_job *job, const struct fps_data *data,
                          fps_plan_builder *builder, GError **error);
bool fps_pagerank_start(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                        GError **error);
bool fps_pagerank_write(const struct fps_model *model, const char *folder, GString *headline,
                        GError **error);
