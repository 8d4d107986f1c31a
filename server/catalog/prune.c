#include "server/catalog/prune.h"

#include "common/base/text.h"
#include "server/catalog/catalog_service.h"
#include "server/catalog/job_blobs.h"
#include "server/users/blob_owners.h"
#include "server/users/job_access.h"
#include "server/users/user_registry.h"
#include "server/users/user_service.h"

enum {
    EVENTS_SHARE = 10 /* the cluster's events may take one part in this many of a size limit */
};

struct gc {
    fps_server *server;
    fps_catalog *catalog;
    const struct fps_prune_request *request;
    fps_users *users;
    const char *owner;           /* whose runs may go; NULL for all */
    GHashTable *needed;          /* digests */
    struct fps_blob_query added; /* to `needed`, for the current run */
    uint64_t counted_bytes;      /* toward the size limit, which unfinished jobs are not */
    bool full;                   /* a newer run did not fit */
    struct fps_event_split events;
    GPtrArray *removed;               /* jobs, newest first */
    json_t *unfetched;                /* ids of runs that would have gone, had they been fetched */
    uint64_t freed_bytes, kept_bytes; /* of blobs and checkpoints */
    uint64_t freed_catalog_bytes;
};

static bool is_needed(void *gc, const struct fps_digest *digest)
{
    return g_hash_table_contains(((const struct gc *)gc)->needed, digest);
}

static void mark(struct gc *gc, const struct fps_digest *digest)
{
    if (!fps_digest_set_add(gc->needed, digest))
        return;
    *fps_list_add(gc->added.digests) = *digest;
    if (gc->request->limited)
        gc->counted_bytes += fps_store_size(gc->server->store, digest);
}

static uint64_t checkpoint_bytes(const struct gc *gc, const fps_catalog_job *job)
{
    return fps_catalog_job_has_failed(job)
               ? fps_job_checkpoint_bytes(gc->server->config->state_dir, job)
               : 0;
}

static bool mark_run(struct gc *gc, const fps_catalog_job *job, GError **error)
{
    struct fps_blob_query blobs = {0};
    uint64_t row_bytes = 0;
    fps_list_clear(gc->added.digests);
    bool ok = fps_job_blobs(gc->server->store, job, &blobs, error) &&
              (!gc->request->limited || job->ended_at == NULL ||
               fps_catalog_job_bytes(gc->catalog, job->record.submission.id, &row_bytes, error));
    FPS_EACH (digest, blobs.digests)
        mark(gc, digest);
    fps_list_clear(blobs.digests);
    gc->counted_bytes += row_bytes + checkpoint_bytes(gc, job);
    return ok;
}

static bool is_over_limit(const struct gc *gc)
{
    return gc->request->limited && gc->counted_bytes > gc->request->max_bytes;
}

/* A job that was set aside may have had a result. */
static bool awaits_fetch(const struct gc *gc, const fps_catalog_job *job)
{
    return !gc->request->unfetched &&
           (job->is_set_aside || (strcmp(job->state, "succeeded") == 0 && !job->is_fetched));
}

static bool is_eligible(const struct gc *gc, const fps_catalog_job *job)
{
    return job->ended_at != NULL &&
           (gc->owner == NULL || fps_is_job_of(gc->users, gc->owner, &job->record.submission));
}

/* Marks the runs that stay whatever the limits. Returns with only the unfetched ones counted. */
static bool mark_protected(struct gc *gc, const fps_catalog_jobs *jobs, GError **error)
{
    FPS_EACH (job, jobs->list)
        if (!is_eligible(gc, job) && !mark_run(gc, job, error))
            return false;
    gc->counted_bytes = 0;
    FPS_EACH (job, jobs->list)
        if (is_eligible(gc, job) && awaits_fetch(gc, job) && !mark_run(gc, job, error))
            return false;
    return true;
}

/* Runs come newest first. A run that could never fit does not cause older ones to be removed. */
static bool fits(struct gc *gc, uint64_t bytes_before)
{
    if (!is_over_limit(gc))
        return true;
    FPS_EACH (digest, gc->added.digests)
        g_hash_table_remove(gc->needed, digest);
    gc->full = gc->counted_bytes - bytes_before <= gc->request->max_bytes;
    gc->counted_bytes = bytes_before;
    return false;
}

static bool judge_run(struct gc *gc, fps_catalog_job *job, GError **error)
{
    bool kept = !job->is_set_aside && !gc->full && strcmp(job->ended_at, gc->request->before) >= 0;
    if (awaits_fetch(gc, job)) {
        if (!kept || is_over_limit(gc))
            json_array_append_new(gc->unfetched, fps_json_text(job->record.submission.id));
        return true;
    }
    uint64_t bytes_before = gc->counted_bytes;
    if (kept && !mark_run(gc, job, error))
        return false;
    if (!kept || !fits(gc, bytes_before))
        g_ptr_array_add(gc->removed, job);
    return true;
}

static bool choose_runs(struct gc *gc, const fps_catalog_jobs *jobs, GError **error)
{
    const struct fps_prune_request *request = gc->request;
    if (!fps_catalog_check_jobs(gc->catalog, jobs, error) || !mark_protected(gc, jobs, error) ||
        ((request->limited || *request->before != '\0') && gc->owner == NULL &&
         !fps_catalog_split_cluster_events(gc->catalog, request->before,
                                           request->limited ? request->max_bytes / EVENTS_SHARE
                                                            : UINT64_MAX,
                                           &gc->events, error)))
        return false;
    gc->counted_bytes += gc->events.kept_bytes;
    for (size_t i = jobs->list.count; i-- > 0;)
        if (is_eligible(gc, &jobs->list.at[i]) && !judge_run(gc, &jobs->list.at[i], error))
            return false;
    return true;
}

/* Keeps the ref of a prepared input if a kept run needs all its units anyway. */
static bool keeps_ref(void *self, const struct fps_digest *target)
{
    struct gc *gc = self;
    if (is_needed(gc, target))
        return true;
    g_autoptr(GBytes) blob = fps_store_get(gc->server->store, target, NULL);
    struct fps_plan plan = {0};
    bool whole = blob != NULL && fps_plan_decode(blob, &plan, NULL);
    struct fps_blob_query named = fps_plan_blobs(&plan);
    FPS_EACH (digest, named.digests)
        whole = whole && is_needed(gc, digest);
    fps_list_clear(named.digests);
    fps_plan_clear(&plan);
    if (whole)
        fps_digest_set_add(gc->needed, target);
    return whole;
}

static bool remove_blobs(struct gc *gc, GError **error)
{
    const fps_store *store = gc->server->store;
    bool dry_run = gc->request->dry_run;
    fps_store_gc_refs(store, &(struct fps_store_gc){keeps_ref, gc, .dry_run = dry_run});
    struct fps_store_gc sweep = {is_needed, gc, .dry_run = dry_run};
    bool ok = fps_store_gc_blobs(store, &sweep, error);
    if (!dry_run && sweep.freed_bytes > 0)
        gc->server->store_epoch++;
    gc->freed_bytes = sweep.freed_bytes;
    gc->kept_bytes = sweep.kept_bytes;
    return ok;
}

static void remove_checkpoints(struct gc *gc, const fps_catalog_jobs *jobs)
{
    uint64_t all_bytes = 0, freed_bytes = 0;
    FPS_EACH (job, jobs->list)
        all_bytes += checkpoint_bytes(gc, job);
    for (guint i = 0; i < gc->removed->len; i++) {
        freed_bytes += checkpoint_bytes(gc, gc->removed->pdata[i]);
        if (!gc->request->dry_run)
            fps_job_erase_checkpoints(gc->server->config->state_dir, gc->removed->pdata[i]);
    }
    gc->freed_bytes += freed_bytes;
    gc->kept_bytes += all_bytes - MIN(freed_bytes, all_bytes);
}

static void measure_rows(struct gc *gc)
{
    for (guint i = 0; i < gc->removed->len; i++) {
        const fps_catalog_job *job = gc->removed->pdata[i];
        uint64_t size_bytes = 0;
        if (fps_catalog_job_bytes(gc->catalog, job->record.submission.id, &size_bytes, NULL))
            gc->freed_catalog_bytes += size_bytes;
    }
}

static bool remove_rows(const struct gc *gc, GError **error)
{
    for (guint i = 0; i < gc->removed->len; i++)
        if (!fps_catalog_remove_job(gc->catalog, gc->removed->pdata[i], error))
            return false;
    if (gc->events.last_old != 0 &&
        !fps_catalog_remove_cluster_events(gc->catalog, gc->events.last_old, error))
        return false;
    fps_catalog_shrink(gc->catalog);
    return true;
}

static json_t *describe(const struct gc *gc, const fps_catalog_jobs *jobs)
{
    json_t *removed = json_array();
    for (guint i = 0; i < gc->removed->len; i++) {
        const fps_catalog_job *job = gc->removed->pdata[i];
        json_array_append_new(removed, fps_json_text(job->record.submission.id));
    }
    return json_pack("{sb so sO sb so so so so so}", "dry_run", gc->request->dry_run, "removed",
                     removed, "unfetched", gc->unfetched, "removed_events",
                     gc->events.last_old != 0, "kept",
                     fps_json_count(jobs->list.count - gc->removed->len), "freed_bytes",
                     fps_json_count(gc->freed_bytes), "kept_bytes", fps_json_count(gc->kept_bytes),
                     "freed_catalog_bytes", fps_json_count(gc->freed_catalog_bytes),
                     "catalog_bytes", fps_json_count(fps_catalog_size(gc->catalog)));
}

/* Files go before rows, since the catalog cannot change on a full disk. */
static json_t *collect(struct gc *gc, GError **error)
{
    g_auto(fps_catalog_jobs) jobs = {0};
    if (!fps_catalog_list_jobs(gc->catalog, FPS_ALL_JOBS, &jobs, error) ||
        !choose_runs(gc, &jobs, error)) {
        g_prefix_error(error, "nothing was removed; ");
        return NULL;
    }
    if (!remove_blobs(gc, error))
        return NULL;
    remove_checkpoints(gc, &jobs);
    measure_rows(gc);
    return gc->request->dry_run || remove_rows(gc, error) ? describe(gc, &jobs) : NULL;
}

static bool choose_owner(struct gc *gc, GError **error)
{
    const char *name = gc->request->user;
    if (name == NULL || *name == '\0')
        return true;
    gc->owner = fps_users_as_owner(gc->users, name);
    return fps_find_named_user(gc->users, name, error) != NULL;
}

json_t *fps_prune(fps_server *server, fps_catalog *catalog, const struct fps_prune_request *request,
                  const struct fps_blob_query *spared, GError **error)
{
    g_autoptr(GHashTable) needed = fps_digest_set_new();
    g_autoptr(GPtrArray) removed = g_ptr_array_new();
    g_autoptr(json_t) unfetched = json_array();
    g_autoptr(fps_users) users = fps_service_users(server->service);
    struct gc gc = {server,
                    catalog,
                    request,
                    users,
                    .needed = needed,
                    .removed = removed,
                    .unfetched = unfetched};
    FPS_EACH (digest, spared->digests)
        fps_digest_set_add(needed, digest);
    json_t *result = choose_owner(&gc, error) ? collect(&gc, error) : NULL;
    if (!request->dry_run && !server->config->local) {
        fps_blob_owners_on_collection(server->blob_owners, result != NULL);
        fps_user_registry_unshare_jobs(server->user_registry, json_object_get(result, "removed"));
    }
    fps_list_clear(gc.added.digests);
    return result;
}

void fps_prune_announce(fps_server *server, const json_t *result, const char *by)
{
    size_t count = json_array_size(fps_json_at(result, "removed"));
    uint64_t freed_bytes = (uint64_t)(fps_json_number_at(result, "freed_bytes") +
                                      fps_json_number_at(result, "freed_catalog_bytes"));
    g_autofree char *freed = g_format_size(freed_bytes);
    fps_catalog_service_event(server->catalog_service, NULL, "pruned",
                              json_pack("{sO so ss}", "removed", fps_json_at(result, "removed"),
                                        "freed_bytes", fps_json_count(freed_bytes), "by", by),
                              "%s removed %zu run%s and %s", by, count, fps_plural(count), freed);
}
