/* The constants are in the gauge's steps: multiples of the time of one scattered addition. */
#include "apps/learn/pipeline/costs.h"

#include <math.h>

#define TERM_STEPS 2.0  /* to zero, round and add a unit's term */
#define CELL_STEPS 12.0 /* to merge, send, sum, store and fetch a cell */
#define PRODUCT_STEPS 1.5
#define SPARSE_CELL_STEPS 6.0 /* for a cell of a unit's strips, which is mostly zero */
#define BLAS_SHARE 0.8 /* of the gauge's speed that a factorization or a Gram matrix reaches */

size_t fps_alternatives_best(const struct fps_alternative *options, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (options[i].obstacle == NULL &&
            (options[best].obstacle != NULL || options[i].seconds < options[best].seconds))
            best = i;
    return best;
}

double fps_cost_round(const struct fps_cluster_capacity *force)
{
    const double exchanges = 4;
    return exchanges * force->gauge.round_trip_seconds;
}

double fps_cost_sums(const struct fps_cluster_capacity *force, const struct fps_data_size *extent,
                     double cells, double cells_of_unit)
{
    return extent->units * cells_of_unit * TERM_STEPS / force->gauge.steps +
           cells * CELL_STEPS * force->threads / force->gauge.steps +
           cells * sizeof(double) * (force->workers + 1) / force->gauge.link_bytes +
           fps_cost_round(force);
}

double fps_cost_gram(const struct fps_cluster_capacity *force, const struct fps_data_size *extent,
                     struct fps_gram gram)
{
    double share = (double)gram.block / extent->width;
    double products = extent->records * extent->entries * fmax(extent->entries * share, 1) / 2;
    double flops = BLAS_SHARE * force->gauge.flops / (extent->width > FPS_MAX_DOUBLE_GRAM ? 1 : 2);
    double cells_of_unit = extent->columns * (double)gram.block / 2;
    double seconds =
        extent->dense
            ? 2 * products / flops
            : (PRODUCT_STEPS * products + SPARSE_CELL_STEPS * extent->units * cells_of_unit) /
                  force->gauge.steps;
    return seconds + 2 * extent->records * extent->entries / force->gauge.steps +
           fps_cost_sums(force, extent, (double)fps_gram_cells(gram), cells_of_unit);
}

double fps_cost_single_thread(const struct fps_cluster_capacity *force, double operations)
{
    return operations / (BLAS_SHARE * force->gauge.flops / 2 / force->threads);
}

const char *fps_gram_infeasible(const struct fps_cluster_capacity *force,
                                const struct fps_mem_budget *room, struct fps_gram gram)
{
    const double most_cells = 0x1p36;
    double side = (double)gram.block, cells = (double)gram.width * (side + 1) / 2;
    /* Each thread has its sums; one worker also has the table and its factors. */
    double worker_cells = (force->threads / force->workers + 3) * cells;
    if (cells > most_cells || worker_cells * sizeof(double) > (double)force->memory_bytes / 2)
        return "it does not fit in a worker's memory";
    double server_bytes = (room->table_copies + force->workers) * cells * sizeof(double);
    return room->where != NULL && server_bytes > (double)room->memory_bytes / 2
               ? "it does not fit in the servers' memory"
               : NULL;
}
