/* A constant that ends in _STEPS is a multiple of the calibrated time of one scattered addition. */
#include "apps/learn/pipeline/costs.h"

#include <math.h>

#define TERM_STEPS 2.0  /* to zero, round and add a unit's term */
#define CELL_STEPS 12.0 /* to merge, send, sum, store and fetch a cell */
#define PRODUCT_STEPS 1.5
#define SPARSE_CELL_STEPS 6.0 /* for a cell of a unit's strips, which is mostly zero */
#define BLAS_SHARE 0.8        /* of the calibrated flops that factoring or a Gram matrix reaches */

size_t fps_alternatives_best(const struct fps_alternative *alternatives, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (alternatives[i].infeasible == NULL &&
            (alternatives[best].infeasible != NULL ||
             alternatives[i].seconds < alternatives[best].seconds))
            best = i;
    return best;
}

double fps_cost_round(const struct fps_cluster_capacity *cluster)
{
    const double round_trips = 4;
    return round_trips * cluster->calibration.round_trip_seconds;
}

double fps_cost_sums(const struct fps_cluster_capacity *cluster,
                     const struct fps_data_size *data_size, double cells, double cells_of_unit)
{
    return data_size->units * cells_of_unit * TERM_STEPS / cluster->calibration.scatter_rate +
           cells * CELL_STEPS * cluster->threads / cluster->calibration.scatter_rate +
           cells * sizeof(double) * (cluster->workers + 1) /
               cluster->calibration.link_bytes_per_second +
           fps_cost_round(cluster);
}

double fps_cost_gram(const struct fps_cluster_capacity *cluster,
                     const struct fps_data_size *data_size, struct fps_gram gram)
{
    double share = (double)gram.block / data_size->width;
    double products =
        data_size->records * data_size->entries * fmax(data_size->entries * share, 1) / 2;
    double flops =
        BLAS_SHARE * cluster->calibration.flops / (data_size->width > FPS_MAX_DOUBLE_GRAM ? 1 : 2);
    double cells_of_unit = data_size->columns * (double)gram.block / 2;
    double seconds =
        data_size->dense
            ? 2 * products / flops
            : (PRODUCT_STEPS * products + SPARSE_CELL_STEPS * data_size->units * cells_of_unit) /
                  cluster->calibration.scatter_rate;
    return seconds +
           2 * data_size->records * data_size->entries / cluster->calibration.scatter_rate +
           fps_cost_sums(cluster, data_size, (double)fps_gram_cells(gram), cells_of_unit);
}

double fps_cost_single_thread(const struct fps_cluster_capacity *cluster, double operations)
{
    return operations / (BLAS_SHARE * cluster->calibration.flops / 2 / cluster->threads);
}

const char *fps_gram_infeasible(const struct fps_cluster_capacity *cluster,
                                const struct fps_mem_budget *budget, struct fps_gram gram)
{
    const double max_cells = 0x1p36;
    double side = (double)gram.block, cells = (double)gram.width * (side + 1) / 2;
    /* Each thread has its sums; one worker also has the table and its factors. */
    double worker_cells = (cluster->threads / cluster->workers + 3) * cells;
    if (cells > max_cells || worker_cells * sizeof(double) > (double)cluster->memory_bytes / 2)
        return "it does not fit in a worker's memory";
    struct fps_table table = fps_sums_table((uint64_t)cells);
    double server_bytes = (double)fps_table_memory_bytes(&table, budget) +
                          (cluster->workers + 1) * (double)fps_table_bytes(&table);
    return budget->where != NULL && server_bytes > (double)budget->memory_bytes / 2
               ? "it does not fit in the servers' memory"
               : NULL;
}
