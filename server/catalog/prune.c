#include "server/catalog/prune.h"

#include <string.h>

struct gc {
    const fps_store *store;
    const struct fps_prune_request *request;
    GHashTable *needed;    /* digests */
    uint64_t needed_bytes; /* excluding jobs that have not ended, which come first */
    GPtrArray *added;      /* to `needed`, for the current run */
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

static bool is_needed(void *gc, const struct fps_digest *digest)
{
    return g_hash_table_contains(((const struct gc *)gc)->needed, digest);
}

static void mark(struct gc *gc, const struct fps_digest *digest)
{
    if (!fps_digest_is_set(digest) || is_needed(gc, digest))
        return;
    struct fps_digest *copy = g_memdup2(digest, sizeof *digest);
    g_hash_table_add(gc->needed, copy);
    g_ptr_array_add(gc->added, copy);
    gc->needed_bytes += fps_store_size(gc->store, digest);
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

/* Marks a blob and the blobs that it names. If it is missing or malformed, they are lost too. After
 * any other failure they are unknown, so nothing may be removed. */
static bool mark_index(struct gc *gc, const struct fps_digest *digest, index_reader *read,
                       GError **error)
{
    if (!fps_digest_is_set(digest))
        return true;
    mark(gc, digest);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) blob = fps_store_get(gc->store, digest, &cause);
    struct fps_blob_query named = {0};
    if (blob != NULL && read(blob, &named, &cause))
        FPS_EACH (one, named.digests)
            mark(gc, one);
    fps_list_clear(named.digests);
    enum fps_status status = fps_error_status(cause);
    return status == FPS_OK || status == FPS_NOT_FOUND || status == FPS_INVALID ||
           fps_fail(error, status, "%s", cause->message);
}

static bool mark_run(struct gc *gc, const struct fps_job_record *record, GError **error)
{
    g_ptr_array_set_size(gc->added, 0);
    FPS_EACH (table, record->result.tables)
        mark(gc, table);
    bool ok = mark_index(gc, &record->submission.plan, read_plan, error);
    FPS_EACH (input, record->submission.inputs)
        ok = ok && mark_index(gc, &input->listing, read_listing, error);
    return ok || fps_fail_within(error, "nothing was removed; job %s: ", record->submission.id);
}

/* Runs come newest first. A run that could never fit does not cause older ones to be removed. */
static bool fits(struct gc *gc, uint64_t bytes_before)
{
    uint64_t max_bytes = gc->request->max_bytes;
    if (!gc->request->limited || gc->needed_bytes <= max_bytes)
        return true;
    for (guint i = 0; i < gc->added->len; i++)
        g_hash_table_remove(gc->needed, gc->added->pdata[i]);
    gc->full = gc->needed_bytes - bytes_before <= max_bytes;
    gc->needed_bytes = bytes_before;
    return false;
}

static bool visit_run(void *self, const struct fps_job_record *record, const char *ended,
                      GError **error)
{
    struct gc *gc = self;
    uint64_t bytes_before = gc->needed_bytes;
    bool kept = ended == NULL || (!gc->full && strcmp(ended, gc->request->before) >= 0);
    if (kept && !mark_run(gc, record, error))
        return false;
    if (ended == NULL)
        gc->needed_bytes = 0;
    kept = kept && fits(gc, bytes_before);
    gc->kept_runs += kept;
    if (!kept)
        json_array_append_new(gc->removed_runs, fps_json_text(record->submission.id));
    return true;
}

/* Keeps the ref of a prepared input if a kept run needs all its units anyway. */
static bool keeps_ref(void *self, const struct fps_digest *target)
{
    struct gc *gc = self;
    if (is_needed(gc, target))
        return true;
    g_autoptr(GBytes) blob = fps_store_get(gc->store, target, NULL);
    struct fps_blob_query named = {0};
    bool whole = blob != NULL && read_plan(blob, &named, NULL);
    FPS_EACH (digest, named.digests)
        whole = whole && is_needed(gc, digest);
    fps_list_clear(named.digests);
    if (whole)
        mark(gc, target);
    return whole;
}

static bool remove_records(const struct gc *gc, fps_catalog *catalog, GError **error)
{
    for (size_t i = 0; i < json_array_size(gc->removed_runs); i++)
        if (!fps_catalog_remove_job(catalog, json_string_value(json_array_get(gc->removed_runs, i)),
                                    error))
            return false;
    return fps_catalog_remove_cluster_events(catalog, gc->request->before, error);
}

/* Blobs go before records, since the catalog cannot change on a full disk. */
static json_t *remove_unneeded(struct gc *gc, fps_catalog *catalog, GError **error)
{
    bool dry_run = gc->request->dry_run;
    fps_store_gc_refs(gc->store, &(struct fps_store_gc){keeps_ref, gc, .dry_run = dry_run});
    struct fps_store_gc sweep = {is_needed, gc, .dry_run = dry_run};
    if (!fps_store_gc_blobs(gc->store, &sweep, error) ||
        !(dry_run || remove_records(gc, catalog, error)))
        return NULL;
    return json_pack("{sb sO so so so}", "dry_run", dry_run, "removed", gc->removed_runs, "kept",
                     fps_json_count(gc->kept_runs), "freed_bytes",
                     fps_json_count(sweep.freed_bytes), "kept_bytes",
                     fps_json_count(sweep.kept_bytes));
}

json_t *fps_prune(const fps_store *store, fps_catalog *catalog,
                  const struct fps_prune_request *request, const struct fps_blob_query *spared,
                  GError **error)
{
    g_autoptr(GHashTable) needed = g_hash_table_new_full(hash_digest, equal_digests, g_free, NULL);
    g_autoptr(GPtrArray) added = g_ptr_array_new();
    g_autoptr(json_t) removed = json_array();
    struct gc gc = {store, request, needed, .added = added, .removed_runs = removed};
    FPS_EACH (digest, spared->digests)
        mark(&gc, digest);
    gc.needed_bytes = 0;
    return fps_catalog_each_job(catalog, visit_run, &gc, error)
               ? remove_unneeded(&gc, catalog, error)
               : NULL;
}
