/* The mf app's hook `prepare`. Ratings are grouped by user, and each unit of users passes its
 * records on to be grouped by item, so only one copy of them is held at a time. */
#include "apps/lib/partition.h"
#include "apps/lib/shuffle.h"
#include "apps/lib/test_fit.h"
#include "apps/mf/dataset.h"
#include "apps/mf/unit.h"
#include "common/base/text.h"

#include <inttypes.h>

enum {
    ROW_WORK_RATINGS = 100, /* at rank 32, solving a row takes about as long as this many ratings */
    MIN_UNIT_RATINGS = 40000,
    MAX_UNIT_RATINGS = 1 << 19,
    MAX_UNITS_OF_SIDE = FPS_MAX_UNITS / FPS_SIDES,
};

/* Of the training ratings of a unit. */
struct rating_stats {
    double sum, lowest, highest;
    uint64_t repeats;
};

typedef struct preparation {
    const fps_job *job;
    fps_plan_builder *builder;
    fps_mf_dataset dataset;
    struct fps_partition partitions[FPS_SIDES];
    uint32_t *units[FPS_SIDES];      /* by row */
    struct rating_stats *unit_stats; /* by unit of users */
    fps_spool *by_row;               /* the ratings again, with rows for ids */
    uint64_t unknown[FPS_SIDES];     /* test ratings whose user, or item, has no row */
    size_t side;                     /* that is being grouped */
} preparation;

static void clear_preparation(preparation *p)
{
    fps_mf_dataset_clear(&p->dataset);
    for (size_t side = 0; side < FPS_SIDES; side++) {
        g_free(p->partitions[side].starts);
        g_free(p->units[side]);
    }
    g_free(p->unit_stats);
    g_clear_pointer(&p->by_row, fps_spool_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(preparation, clear_preparation)

static void partition_side(preparation *p, size_t side)
{
    const struct fps_mf_side_counts *side_counts = &p->dataset.sides[side];
    struct fps_partition_request request = {
        .records = side_counts->counts,
        .parameters = fps_ids_count(side_counts->ids),
        .noun = fps_mf_side_name(side),
        .overhead = ROW_WORK_RATINGS,
        .unit_work = {MIN_UNIT_RATINGS, MAX_UNIT_RATINGS},
        .units = p->job->units,
    };
    struct fps_partition partition = p->partitions[side] =
        fps_partition_units(&request, &p->builder->plan);
    partition.starts[partition.units]++; /* the last unit also takes the row of unknown ids */
    p->units[side] = g_new(uint32_t, partition.starts[partition.units]);
    for (uint32_t unit = 0; unit < partition.units; unit++)
        for (uint32_t row = partition.starts[unit]; row < partition.starts[unit + 1]; row++)
            p->units[side][row] = unit;
}

/* Turns each struct fps_rating into a struct fps_mf_record. */
static void route_ratings(void *context, void *records, size_t count, uint32_t *units)
{
    G_STATIC_ASSERT(sizeof(struct fps_rating) == sizeof(struct fps_mf_record));
    const preparation *p = context;
    size_t side = p->side;
    for (size_t i = 0; i < count; i++) {
        struct fps_rating *place = (struct fps_rating *)records + i;
        uint32_t is_test = (place->ids[FPS_USERS] & FPS_MF_TEST_BIT) != 0;
        uint32_t row = place->ids[side] & ~FPS_MF_TEST_BIT;
        uint32_t other = place->ids[1 - side] & ~FPS_MF_TEST_BIT;
        if (side == FPS_USERS) {
            row = p->dataset.sides[FPS_USERS].rows[row];
            other = p->dataset.sides[FPS_ITEMS].rows[other];
        }
        units[i] = p->units[side][row];
        uint32_t list = 2 * (row - p->partitions[side].starts[units[i]]) + is_test;
        memcpy(place, &(struct fps_mf_record){other, list, place->value}, sizeof *place);
    }
}

static struct rating_stats stats_of(const struct fps_mf_record *records, size_t count)
{
    struct rating_stats stats = {.lowest = INFINITY, .highest = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        if (records[i].list % 2 == 1)
            continue;
        stats.sum += records[i].value;
        stats.lowest = MIN(stats.lowest, records[i].value);
        stats.highest = MAX(stats.highest, records[i].value);
        stats.repeats += i > 0 && records[i].list == records[i - 1].list &&
                         records[i].other == records[i - 1].other;
    }
    return stats;
}

static bool pass_to_items(const preparation *p, uint32_t first_row,
                          const struct fps_mf_record *records, size_t count, GError **error)
{
    struct fps_rating *ratings = g_new(struct fps_rating, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t user = (first_row + records[i].list / 2) | records[i].list % 2 * FPS_MF_TEST_BIT;
        ratings[i] = (struct fps_rating){{user, records[i].other}, records[i].value};
    }
    return fps_spool_add(p->by_row, g_bytes_new_take(ratings, count * sizeof *ratings), NULL,
                         error);
}

/* The ratings of unknown ids are those of the last row of a side's last unit. */
static uint64_t count_unknown(const struct fps_mf_record *records, size_t count, uint32_t rows)
{
    uint64_t unknown = 0;
    for (size_t i = 0; i < count; i++)
        unknown += records[i].list / 2 == rows - 1;
    return unknown;
}

static bool build_unit(void *context, size_t index, const void *records, size_t count,
                       GError **error)
{
    preparation *p = context;
    const struct fps_mf_params *params = p->job->params;
    const uint32_t *starts = &p->partitions[p->side].starts[index];
    if (count > UINT32_MAX)
        return fps_fail(error, FPS_INVALID,
                        "units: %zu ratings are too many for one unit; raise \"units\"", count);
    struct fps_mf_shape shape = {(uint32_t)p->side, starts[0], .rows = starts[1] - starts[0]};
    if (index + 1 == p->partitions[p->side].units)
        p->unknown[p->side] = count_unknown(records, count, shape.rows);
    g_autoptr(GBytes) blob = fps_mf_unit_pack(shape, records, count, params->implicit);
    struct fps_mf_unit unit = fps_mf_unit_view(g_bytes_get_data(blob, NULL));
    double moments[FPS_MOMENTS] = {0};
    for (size_t row = 0; row < shape.rows; row++)
        if (fps_mf_training(&unit, row).count > 0)
            fps_moments_add(moments, (double)fps_mf_training(&unit, row).count);
    if (p->side == FPS_ITEMS)
        return fps_plan_builder_set_unit(p->builder, p->partitions[FPS_USERS].units + index,
                                         FPS_ITEMS, moments, blob, error);
    p->unit_stats[index] = stats_of(records, count);
    return fps_plan_builder_set_unit(p->builder, index, FPS_USERS, moments, blob, error) &&
           pass_to_items(p, shape.first_row, records, count, error);
}

static bool shuffle_side(preparation *p, size_t side, fps_spool *ratings,
                         const struct fps_resources *resources, GError **error)
{
    p->side = side;
    struct fps_shuffle shuffle = {sizeof(struct fps_mf_record), p->partitions[side].units, p,
                                  route_ratings, build_unit};
    g_autoptr(GBytes) ids = fps_ids_pack(p->dataset.sides[side].ids, NULL);
    return fps_shuffle_records(ratings, &shuffle, resources, error) &&
           fps_plan_builder_add_artifact(p->builder, fps_mf_side_name(side), ids, error);
}

static struct rating_stats merge_stats(const preparation *p)
{
    struct rating_stats all = p->unit_stats[0];
    for (size_t unit = 1; unit < p->partitions[FPS_USERS].units; unit++) {
        all.sum += p->unit_stats[unit].sum;
        all.lowest = MIN(all.lowest, p->unit_stats[unit].lowest);
        all.highest = MAX(all.highest, p->unit_stats[unit].highest);
        all.repeats += p->unit_stats[unit].repeats;
    }
    return all;
}

static void describe_ratings(const preparation *p)
{
    const struct fps_mf_params *params = p->job->params;
    const fps_mf_dataset *dataset = &p->dataset;
    struct fps_plan *plan = &p->builder->plan;
    struct rating_stats all = merge_stats(p);
    /* Rounded to a float, the mean does not depend on the order in which it was summed. */
    float mean = (float)(all.sum / (double)dataset->training_count);
    fps_mf_scale_set(plan, (struct fps_mf_scale){mean, all.lowest, all.highest});
    for (size_t side = 0; side < FPS_SIDES; side++)
        fps_plan_set_metadata(plan, fps_mf_side_name(side),
                              fps_ids_count(dataset->sides[side].ids));
    fps_plan_set_metadata(plan, "training_ratings", (double)dataset->training_count);
    fps_plan_set_metadata(plan, "test_ratings", (double)dataset->test_count);
    if (all.repeats > 0)
        fps_plan_add_note(plan, "%" PRIu64 " repeated pair%s of user and item: %s", all.repeats,
                          fps_plural(all.repeats),
                          params->implicit ? "their values are added" : "each rating counts");
    if (!params->implicit && all.lowest == all.highest)
        fps_plan_add_note(plan, "every rating is %g; for clicks or purchases set params.implicit",
                          all.lowest);
}

/* Held-out ratings come from the training file, so only a test file can be refused. */
static bool check_test_ids(const preparation *p, size_t side, GError **error)
{
    const struct fps_mf_side_counts *side_counts = &p->dataset.sides[side];
    struct fps_test_fit fit = {
        p->dataset.test_count,        p->unknown[side],
        p->dataset.training_count,    fps_ids_count(side_counts->ids),
        side_counts->unknown_example, fps_field_excerpt(fps_ids_field(side_counts->ids, 0))};
    fps_test_fit_report(&fit, fps_mf_side_name(side), "they get no bias or factors",
                        &p->builder->plan);
    return p->job->test.path == NULL ||
           fps_test_fit_check(&fit, fps_mf_side_name(side),
                              "test on part of the input with test.holdout_every instead", error);
}

bool fps_mf_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                    GError **error)
{
    if (job->units > MAX_UNITS_OF_SIDE)
        return fps_fail(error, FPS_INVALID, "units: users and items can have at most %d each",
                        MAX_UNITS_OF_SIDE);
    g_auto(preparation) p = {.job = job, .builder = builder};
    if (!fps_mf_dataset_read(&p.dataset, job, data, &builder->plan, error))
        return false;
    partition_side(&p, FPS_USERS);
    partition_side(&p, FPS_ITEMS);
    fps_plan_builder_reserve_units(builder,
                                   p.partitions[FPS_USERS].units + p.partitions[FPS_ITEMS].units);
    p.unit_stats = g_new0(struct rating_stats, p.partitions[FPS_USERS].units);
    p.by_row = fps_spool_new(data->resources.memory_bytes, data->resources.spill_dir);
    if (!shuffle_side(&p, FPS_USERS, p.dataset.records, &data->resources, error) ||
        !shuffle_side(&p, FPS_ITEMS, p.by_row, &data->resources, error))
        return false;
    describe_ratings(&p);
    return check_test_ids(&p, FPS_USERS, error) && check_test_ids(&p, FPS_ITEMS, error);
}
