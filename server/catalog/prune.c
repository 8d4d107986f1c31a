#include "server/catalog/prune.h"

#include <string.h>

struct census {
    const fps_store *store;
    const struct fps_prune_request *pruning;
    GHashTable *needed;    /* digests */
    uint64_t needed_bytes; /* but for jobs that have not ended, which come first */
    GPtrArray *added;      /* to `needed`, for the run in hand */
    bool full;             /* a newer run did not fit */
    uint64_t kept_runs;
    json_t *removed_runs;
};

static guint hash_digest(const void *digest)
{
    guint hash = 0;
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

static gboolean equal_digests(const void *a, const void *b)
{
    return fps_digest_equal(a, b);
}

static bool is_needed(void *census, const struct fps_digest *digest)
{
    return g_hash_table_contains(((const struct census *)census)->needed, digest);
}

static void need(struct census *census, const struct fps_digest *digest)
{
    if (!fps_digest_is_set(digest) || is_needed(census, digest))
        return;
    struct fps_digest *copy = g_memdup2(digest, sizeof *digest);
    g_hash_table_add(census->needed, copy);
    g_ptr_array_add(census->added, copy);
    census->needed_bytes += fps_store_size(census->store, digest);
}

typedef bool index_reader(GBytes *blob, struct fps_blob_query *named, GError **error);

static bool read_plan(GBytes *blob, struct fps_blob_query *named, GError **error)
{
    struct fps_plan plan = {0};
    bool ok = fps_plan_decode(blob, &plan, error);
    *named = fps_plan_blobs(&plan);
    fps_plan_clear(&plan);
    return ok;
}

static bool read_listing(GBytes *blob, struct fps_blob_query *named, GError **error)
{
    struct fps_archived_files kept = {0};
    bool ok = fps_archived_files_decode(blob, &kept, error);
    *named = fps_archived_files_blobs(&kept);
    fps_wire_clear(&fps_archived_files_schema, &kept);
    return ok;
}

/* A blob that names others. If it is lost or makes no sense, so are they. But after any other
 * failure nothing is known of them, and nothing may be removed. */
static bool need_index(struct census *census, const struct fps_digest *digest, index_reader *read,
                       GError **error)
{
    if (!fps_digest_is_set(digest))
        return true;
    need(census, digest);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) blob = fps_store_get(census->store, digest, &cause);
    struct fps_blob_query named = {0};
    if (blob != NULL && read(blob, &named, &cause))
        FPS_EACH (one, named.digests)
            need(census, one);
    fps_list_clear(named.digests);
    enum fps_status status = fps_error_status(cause);
    return status == FPS_OK || status == FPS_NOT_FOUND || status == FPS_INVALID ||
           fps_fail(error, status, "%s", cause->message);
}

static bool need_run(struct census *census, const struct fps_job_record *record, GError **error)
{
    g_ptr_array_set_size(census->added, 0);
    FPS_EACH (table, record->result.tables)
        need(census, table);
    bool ok = need_index(census, &record->submission.plan, read_plan, error);
    FPS_EACH (input, record->submission.inputs)
        ok = ok && need_index(census, &input->listing, read_listing, error);
    return ok || fps_fail_within(error, "nothing was removed; job %s: ", record->submission.id);
}

/* Runs come newest first. One that could never fit does not take the older ones with it. */
static bool fits(struct census *census, uint64_t bytes_before)
{
    uint64_t max_bytes = census->pruning->max_bytes;
    if (!census->pruning->limited || census->needed_bytes <= max_bytes)
        return true;
    for (guint i = 0; i < census->added->len; i++)
        g_hash_table_remove(census->needed, census->added->pdata[i]);
    census->full = census->needed_bytes - bytes_before <= max_bytes;
    census->needed_bytes = bytes_before;
    return false;
}

static bool judge(void *self, const struct fps_job_record *record, const char *ended,
                  GError **error)
{
    struct census *census = self;
    uint64_t bytes_before = census->needed_bytes;
    bool kept = ended == NULL || (!census->full && strcmp(ended, census->pruning->before) >= 0);
    if (kept && !need_run(census, record, error))
        return false;
    if (ended == NULL)
        census->needed_bytes = 0;
    kept = kept && fits(census, bytes_before);
    census->kept_runs += kept;
    if (!kept)
        json_array_append_new(census->removed_runs, fps_json_text(record->submission.id));
    return true;
}

/* A preparation costs next to nothing while a kept run has all its units. */
static bool keeps_link(void *self, const struct fps_digest *target)
{
    struct census *census = self;
    if (is_needed(census, target))
        return true;
    g_autoptr(GBytes) blob = fps_store_get(census->store, target, NULL);
    struct fps_blob_query named = {0};
    bool whole = blob != NULL && read_plan(blob, &named, NULL);
    FPS_EACH (digest, named.digests)
        whole = whole && is_needed(census, digest);
    fps_list_clear(named.digests);
    if (whole)
        need(census, target);
    return whole;
}

static bool remove_records(const struct census *census, fps_catalog *catalog, GError **error)
{
    for (size_t i = 0; i < json_array_size(census->removed_runs); i++)
        if (!fps_catalog_remove_job(
                catalog, json_string_value(json_array_get(census->removed_runs, i)), error))
            return false;
    return fps_catalog_remove_cluster_events(catalog, census->pruning->before, error);
}

/* Blobs go before records, since the catalog cannot change on a full disk. */
static json_t *sweep_up(struct census *census, fps_catalog *catalog, GError **error)
{
    bool dry_run = census->pruning->dry_run;
    fps_store_gc_refs(census->store,
                      &(struct fps_store_gc){keeps_link, census, .dry_run = dry_run});
    struct fps_store_gc sweep = {is_needed, census, .dry_run = dry_run};
    if (!fps_store_gc_blobs(census->store, &sweep, error) ||
        !(dry_run || remove_records(census, catalog, error)))
        return NULL;
    return json_pack("{sb sO so so so}", "dry_run", dry_run, "removed", census->removed_runs,
                     "kept", fps_json_count(census->kept_runs), "freed_bytes",
                     fps_json_count(sweep.freed_bytes), "kept_bytes",
                     fps_json_count(sweep.kept_bytes));
}

json_t *fps_prune(const fps_store *store, fps_catalog *catalog,
                  const struct fps_prune_request *pruning, const struct fps_blob_query *spared,
                  GError **error)
{
    g_autoptr(GHashTable) needed = g_hash_table_new_full(hash_digest, equal_digests, g_free, NULL);
    g_autoptr(GPtrArray) added = g_ptr_array_new();
    g_autoptr(json_t) removed = json_array();
    struct census census = {store, pruning, needed, .added = added, .removed_runs = removed};
    FPS_EACH (digest, spared->digests)
        need(&census, digest);
    census.needed_bytes = 0;
    return fps_catalog_each_job(catalog, judge, &census, error) ? sweep_up(&census, catalog, error)
                                                                : NULL;
}
