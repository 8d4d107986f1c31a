#include "server/catalog/temporary_records.h"

#include "server/catalog/job_blobs.h"
#include "server/users/blob_owners.h"

struct removal {
    fps_server *server;
    GHashTable *needed, *unwanted; /* digests */
    GPtrArray *due;                /* jobs */
};

static bool is_due(const fps_server *server, const fps_catalog_job *job)
{
    return job->records == FPS_RECORDS_TEMPORARY && job->ended_at != NULL &&
           !(fps_catalog_job_has_failed(job) &&
             fps_job_checkpoint_bytes(server->config->state_dir, job) > 0);
}

static bool add_blobs(const struct removal *removal, const fps_catalog_job *job, GHashTable *set,
                      GError **error)
{
    struct fps_blob_query blobs = {0};
    bool ok = fps_job_blobs(removal->server->store, job, &blobs, error);
    FPS_EACH (digest, blobs.digests)
        fps_digest_set_add(set, digest);
    fps_list_clear(blobs.digests);
    return ok;
}

/* All blobs of a job that is due are unwanted, but those that it needs without its records stay. */
static bool mark_job(struct removal *removal, fps_catalog_job *job, GError **error)
{
    if (is_due(removal->server, job)) {
        if (!add_blobs(removal, job, removal->unwanted, error))
            return false;
        job->records = FPS_RECORDS_REMOVED;
        g_ptr_array_add(removal->due, job);
    }
    return add_blobs(removal, job, removal->needed, error);
}

static bool keeps_blob(void *self, const struct fps_digest *digest)
{
    const struct removal *removal = self;
    return !g_hash_table_contains(removal->unwanted, digest) ||
           g_hash_table_contains(removal->needed, digest);
}

/* A preparation goes with any of its units. */
static bool keeps_ref(void *self, const struct fps_digest *target)
{
    struct removal *removal = self;
    g_autoptr(GBytes) blob = fps_store_get(removal->server->store, target, NULL);
    struct fps_plan plan = {0};
    bool kept = true;
    if (blob != NULL && fps_plan_decode(blob, &plan, NULL))
        FPS_EACH (unit, plan.units)
            kept = kept && keeps_blob(removal, &unit->digest);
    fps_plan_clear(&plan);
    if (!kept)
        fps_digest_set_add(removal->unwanted, target);
    return kept;
}

static bool sweep(struct removal *removal, GError **error)
{
    fps_store_gc_refs(removal->server->store, &(struct fps_store_gc){keeps_ref, .self = removal});
    struct fps_store_gc blobs = {keeps_blob, .self = removal};
    bool ok = fps_store_gc_blobs(removal->server->store, &blobs, error);
    if (blobs.freed_bytes > 0)
        removal->server->store_epoch++;
    return ok;
}

/* The rows change last, so that an interrupted removal is repeated. */
static bool remove_due(fps_server *server, fps_catalog *catalog, GError **error)
{
    g_autoptr(GHashTable) needed = fps_digest_set_new();
    g_autoptr(GHashTable) unwanted = fps_digest_set_new();
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    struct removal removal = {server, needed, unwanted, due};
    g_auto(fps_catalog_jobs) jobs = {0};
    bool ok = fps_catalog_list_jobs(catalog, FPS_ALL_JOBS, &jobs, error) &&
              fps_catalog_check_jobs(catalog, &jobs, error);
    FPS_EACH (job, jobs.list)
        ok = ok && mark_job(&removal, job, error);
    ok = ok && sweep(&removal, error);
    for (guint i = 0; ok && i < due->len; i++)
        ok = fps_catalog_set_records_removed(catalog, due->pdata[i], error);
    return ok;
}

bool fps_remove_temporary_records(fps_server *server, fps_catalog *catalog, GError **error)
{
    g_auto(fps_catalog_jobs) jobs = {0};
    bool ok = fps_catalog_list_jobs(catalog, FPS_JOBS_WITH_TEMPORARY_RECORDS, &jobs, error);
    bool any_due = false;
    FPS_EACH (job, jobs.list)
        any_due |= ok && is_due(server, job);
    if (any_due) {
        fps_store_lock *lock = fps_store_take_lock(server->store, FPS_TRY_LOCK_EXCLUSIVE, error);
        ok = lock != NULL && remove_due(server, catalog, error);
        if (lock != NULL && !server->config->local)
            fps_blob_owners_on_collection(server->blob_owners, false);
        fps_store_unlock(lock);
    }
    return ok || fps_fail_within(error, "the records of jobs with keep_input: false remain: ");
}
