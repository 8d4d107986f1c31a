/* One pass puts each record in the bucket of its unit. A bucket that outgrows its share of the
 * memory spills to disk in chunks, until its unit is built. */
#include "apps/learn/tabular/round_robin.h"

#include "apps/learn/tabular/schema/infer_schema.h"
#include "apps/lib/partition.h"
#include "common/base/parallel.h"
#include "common/base/sizes.h"

enum {
    FEW_UNITS = 8,
    LIGHT_UNIT_ENTRIES = 1 << 16,
    MIN_UNIT_RECORDS = 32,
    /* In each round a unit gathers and adds a row for each of its columns, which takes as long as
     * several entries do. There are over 64 units only if each has all of these. */
    AMPLE_UNIT_ENTRIES = 1 << 17,
    AMPLE_UNIT_RECORDS = 1024,
    AMPLE_ENTRIES_PER_FEATURE = 32,
    MEMORY_DIVISOR = 4, /* the buckets get the memory divided by this */
    MIN_CHUNK_BYTES = FPS_SIZE(16 << 10, 64),
};

struct bucket {
    FPS_LIST(size_t) chunks; /* in the spool */
    GString *rest;
};

struct splitter {
    const struct fps_round_robin *split;
    struct bucket (*buckets)[2]; /* by unit: to train on, and to test on */
    uint64_t counts[2];
    size_t chunk_bytes;
    fps_spool *spool;
};

size_t fps_round_robin_unit_count(uint64_t requested, uint64_t records, uint64_t entries,
                                  uint64_t features, bool is_light)
{
    if (requested != 0)
        return MIN(requested, records);
    struct fps_unit_work limits = {FPS_UNIT_ENTRIES, FPS_UNIT_ENTRIES};
    if (is_light)
        limits.min = MAX(MAX(AMPLE_UNIT_ENTRIES, features * AMPLE_ENTRIES_PER_FEATURE),
                         entries / MAX(records, 1) * AMPLE_UNIT_RECORDS);
    uint64_t needed = entries / limits.max,
             usual = MIN(fps_default_unit_count(entries, limits), records / MIN_UNIT_RECORDS);
    if (is_light)
        usual = MIN(usual, MAX(entries / LIGHT_UNIT_ENTRIES, FEW_UNITS));
    return CLAMP(MIN(MAX(needed, usual), records), 1, FPS_MAX_UNITS - FPS_MAX_SITES);
}

/* Each cycle starts at a different unit, so that a periodic pattern in the input is spread over all
 * units. */
static size_t unit_of(uint64_t index, size_t units)
{
    return (index + fps_mix64(index / units) % units) % units;
}

static bool place(struct splitter *splitter, const struct fps_labelled_record *record,
                  bool held_out, GError **error)
{
    struct bucket *bucket =
        &splitter->buckets[unit_of(splitter->counts[held_out]++, splitter->split->units)][held_out];
    GString *rest =
        g_string_append_len(bucket->rest, (const char *)record, (gssize)fps_labelled_bytes(record));
    if (rest->len < splitter->chunk_bytes)
        return true;
    bucket->rest = g_string_new(NULL);
    return fps_spool_add(splitter->spool, g_string_free_to_bytes(rest),
                         fps_list_add(bucket->chunks), error);
}

static bool distribute(struct splitter *splitter, const fps_labelled_data *records,
                       uint64_t holdout_every, GError **error)
{
    for (size_t b = 0; records != NULL && b < records->blocks.count; b++) {
        g_autoptr(GBytes) block = fps_labelled_data_block(records, b, error);
        if (block == NULL)
            return false;
        uint64_t index = records->blocks.at[b].first;
        struct fps_labelled_span bucket = fps_labelled_span_of(block);
        FPS_EACH_LABELLED (record, bucket)
            if (!place(splitter, record, fps_is_held_out(index++, holdout_every), error))
                return false;
    }
    return true;
}

/* Removes and returns all records of a bucket. */
static GString *take_bucket(fps_spool *spool, struct bucket *bucket, GError **error)
{
    g_autoptr(GString) rest = g_steal_pointer(&bucket->rest);
    if (bucket->chunks.count == 0)
        return g_steal_pointer(&rest);
    g_autoptr(GString) records = g_string_new(NULL);
    FPS_EACH (index, bucket->chunks) {
        g_autoptr(GBytes) chunk = fps_spool_take(spool, *index, error);
        if (chunk == NULL)
            return NULL;
        g_string_append_len(records, g_bytes_get_data(chunk, NULL),
                            (gssize)g_bytes_get_size(chunk));
    }
    return g_string_append_len(g_steal_pointer(&records), rest->str, (gssize)rest->len);
}

static bool build(void *context, size_t unit, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct splitter *splitter = context;
    const struct fps_round_robin *split = splitter->split;
    g_autoptr(GString) training = take_bucket(splitter->spool, &splitter->buckets[unit][0], error);
    g_autoptr(GString) held_out =
        training != NULL ? take_bucket(splitter->spool, &splitter->buckets[unit][1], error) : NULL;
    if (held_out == NULL)
        return false;
    const struct fps_mapped_records *test =
        split->test.records != NULL ? &split->test : &split->input;
    g_autoptr(GBytes) blob = fps_unit_build(
        split->schema,
        (struct fps_mapped_span){{training->str, training->len}, split->input.mapping},
        (struct fps_mapped_span){{held_out->str, held_out->len}, test->mapping}, error);
    return blob != NULL && split->handle_unit(split->context, unit, blob, error);
}

static uint64_t bytes_of(const struct fps_mapped_records *source)
{
    return source->records != NULL ? source->records->size_bytes : 0;
}

/* The size at which a bucket spills. Nothing spills if all records fit in memory, or if there is a
 * single unit, which needs them all at once. */
static size_t chunk_bytes(const struct fps_round_robin *split)
{
    uint64_t budget_bytes = split->resources->memory_bytes / MEMORY_DIVISOR;
    if (split->units == 1 || bytes_of(&split->input) + bytes_of(&split->test) <= budget_bytes)
        return SIZE_MAX;
    return MAX(budget_bytes / 2 / split->units, MIN_CHUNK_BYTES);
}

bool fps_round_robin(const struct fps_round_robin *split, GError **error)
{
    g_autoptr(fps_spool) spool = fps_spool_new(0, split->resources->spill_dir);
    struct splitter splitter = {split, g_malloc0_n(split->units, sizeof *splitter.buckets),
                                .chunk_bytes = chunk_bytes(split), .spool = spool};
    for (size_t i = 0; i < 2 * split->units; i++)
        splitter.buckets[i / 2][i % 2].rest = g_string_new(NULL);
    bool ok = distribute(&splitter, split->input.records, split->holdout_every, error) &&
              distribute(&splitter, split->test.records, 1, error) &&
              fps_parallel_for(split->units, split->resources->threads, build, &splitter, error);
    for (size_t i = 0; i < 2 * split->units; i++) {
        struct bucket *bucket = &splitter.buckets[i / 2][i % 2];
        fps_list_clear(bucket->chunks);
        if (bucket->rest != NULL)
            g_string_free(bucket->rest, TRUE);
    }
    g_free(splitter.buckets);
    return ok;
}
