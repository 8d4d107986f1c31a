#include "apps/mf/dataset.h"

#include "apps/lib/counters.h"
#include "common/base/parallel.h"
#include "common/base/text.h"

#include <inttypes.h>

/* Moves the blocks of `from` into the dataset. */
struct transfer {
    fps_ratings *from;
    fps_spool *to;
    uint64_t holdout_every;
    fps_counters counters[FPS_SIDES]; /* for the input */
    uint32_t *numbers[FPS_SIDES];     /* for a test file: the input's number for each of its ids */
};

static bool add_block(const struct transfer *transfer, struct fps_rating *records, size_t count,
                      GError **error)
{
    return fps_spool_add(transfer->to, g_bytes_new_take(records, count * sizeof *records), NULL,
                         error);
}

static bool split_block(void *context, size_t index, unsigned thread, GError **error)
{
    const struct transfer *transfer = context;
    const struct fps_rating_block *block = &transfer->from->blocks.at[index];
    struct fps_rating *records = fps_ratings_take(transfer->from, index, error);
    if (records == NULL)
        return false;
    uint64_t every = transfer->holdout_every;
    uint64_t next_held = every != 0 ? every - 1 - block->first % every : UINT64_MAX;
    for (size_t i = 0; i < block->count; i++) {
        if (i == next_held) {
            records[i].ids[FPS_USERS] |= FPS_MF_TEST_BIT;
            next_held += every;
            continue;
        }
        for (size_t side = 0; side < FPS_SIDES; side++)
            fps_counters_add(transfer->counters[side], thread, records[i].ids[side]);
    }
    return add_block(transfer, records, block->count, error);
}

/* Gives a row to each id that has training ratings. Takes ownership of `counts`, which are by id.
 * One number past the ids stands for those that the input lacks. */
static struct fps_mf_side_counts assign_rows(const fps_ids *ids, uint64_t *counts)
{
    uint32_t all = fps_ids_count(ids), trained = 0;
    for (uint32_t id = 0; id < all; id++)
        trained += counts[id] > 0;
    struct fps_mf_side_counts side_counts = {fps_ids_new(trained), counts,
                                             .rows = g_new(uint32_t, all + 1)};
    side_counts.rows[all] = trained;
    for (uint32_t id = 0, row = 0; id < all; id++) {
        side_counts.rows[id] = counts[id] > 0 ? row : trained;
        struct fps_field name = fps_ids_field(ids, id);
        if (counts[id] == 0) {
            side_counts.unknown_example = fps_field_excerpt(name);
            continue;
        }
        fps_ids_append(side_counts.ids, name.text, name.size);
        counts[row++] = counts[id];
    }
    return side_counts;
}

static bool check_sizes(const fps_ratings *input, uint64_t every, GError **error)
{
    for (size_t side = 0; side < FPS_SIDES; side++)
        if (fps_ids_count(input->ids[side]) >= FPS_MF_TEST_BIT)
            return fps_fail(error, FPS_INVALID, "there can be at most %" PRIu32 " %s",
                            FPS_MF_TEST_BIT - 1, fps_mf_side_name(side));
    if (every == 1)
        return fps_fail(error, FPS_INVALID, "test.holdout_every: 1 leaves nothing to train on");
    return every <= input->count ||
           fps_fail(error, FPS_INVALID,
                    "test.holdout_every: %" PRIu64 " holds nothing out of %" PRIu64 " record%s",
                    every, input->count, fps_plural(input->count));
}

static bool add_input(fps_mf_dataset *dataset, fps_ratings *input, uint64_t every, unsigned threads,
                      GError **error)
{
    if (!check_sizes(input, every, error))
        return false;
    dataset->test_count = every != 0 ? input->count / every : 0;
    dataset->training_count = input->count - dataset->test_count;
    struct transfer transfer = {input, dataset->records, .holdout_every = every};
    for (size_t side = 0; side < FPS_SIDES; side++)
        transfer.counters[side] = fps_counters_start(fps_ids_count(input->ids[side]), threads);
    bool ok = fps_parallel_for(input->blocks.count, threads, split_block, &transfer, error);
    for (size_t side = 0; side < FPS_SIDES; side++)
        dataset->sides[side] =
            assign_rows(input->ids[side], fps_counters_finish(transfer.counters[side]));
    return ok;
}

static bool add_test_block(void *context, size_t index, G_GNUC_UNUSED unsigned thread,
                           GError **error)
{
    const struct transfer *transfer = context;
    size_t count = transfer->from->blocks.at[index].count;
    struct fps_rating *records = fps_ratings_take(transfer->from, index, error);
    if (records == NULL)
        return false;
    for (size_t i = 0; i < count; i++) {
        for (size_t side = 0; side < FPS_SIDES; side++)
            records[i].ids[side] = transfer->numbers[side][records[i].ids[side]];
        records[i].ids[FPS_USERS] |= FPS_MF_TEST_BIT;
    }
    return add_block(transfer, records, count, error);
}

static bool add_test(fps_mf_dataset *dataset, const fps_ratings *input, fps_ratings *test,
                     unsigned threads, GError **error)
{
    g_autofree uint32_t *users = fps_mf_match_ids(test->ids[FPS_USERS], input->ids[FPS_USERS]);
    g_autofree uint32_t *items = fps_mf_match_ids(test->ids[FPS_ITEMS], input->ids[FPS_ITEMS]);
    struct transfer transfer = {test, dataset->records, .numbers = {users, items}};
    dataset->test_count = test->count;
    for (size_t side = 0; side < FPS_SIDES; side++)
        fps_mf_find_unmatched(test->ids[side], transfer.numbers[side], input->ids[side],
                              &dataset->sides[side].unknown_example);
    return fps_parallel_for(test->blocks.count, threads, add_test_block, &transfer, error);
}

/* The test file has counts and notes of its own, of which only the notes are kept. */
static bool read_test(fps_source *source, const struct fps_rating_options *options,
                      fps_ratings *test, struct fps_plan *plan, GError **error)
{
    struct fps_plan test_plan = {0};
    bool ok = fps_ratings_read(source, options, test, &test_plan, error);
    FPS_EACH (note, test_plan.notes)
        fps_plan_add_note(plan, "test: %s", note->text);
    fps_plan_clear(&test_plan);
    return ok || fps_fail_within(error, "test: ");
}

bool fps_mf_dataset_read(fps_mf_dataset *dataset, const fps_job *job, const struct fps_data *data,
                         struct fps_plan *plan, GError **error)
{
    const struct fps_mf_params *params = job->params;
    const struct fps_resources *resources = &data->resources;
    struct fps_rating_options options = {.values = params->implicit ? FPS_VALUES_OPTIONAL
                                                                    : FPS_VALUES_REQUIRED};
    g_auto(fps_ratings) input = {0};
    g_auto(fps_ratings) test = {0};
    dataset->records = fps_spool_new(resources->memory_bytes, resources->spill_dir);
    if (!fps_ratings_read(data->input, &options, &input, plan, error) ||
        !add_input(dataset, &input, job->test.holdout_every, resources->threads, error))
        return false;
    options.keeps_spellings = true;
    return data->test == NULL || (read_test(data->test, &options, &test, plan, error) &&
                                  add_test(dataset, &input, &test, resources->threads, error));
}

void fps_mf_dataset_clear(fps_mf_dataset *dataset)
{
    g_clear_pointer(&dataset->records, fps_spool_free);
    for (size_t side = 0; side < FPS_SIDES; side++) {
        g_clear_pointer(&dataset->sides[side].ids, fps_ids_free);
        g_clear_pointer(&dataset->sides[side].counts, g_free);
        g_clear_pointer(&dataset->sides[side].rows, g_free);
    }
}
