#include "ctl/federation/job_list.h"

#include "common/base/parallel.h"
#include "proto/federation/replica_set.h"

#include <string.h>

enum {
    LISTING_MS = 2000
};

struct listing {
    fps_replica_set *replica_set;
    GMutex lock;
    GHashTable *signed_jobs; /* by id */
    size_t answered;
    GError *first_error;
};

static bool add_job(struct listing *listing, size_t replica, const struct fps_digest *job,
                    GError **error)
{
    struct fps_job_id id = fps_job_id(job);
    g_mutex_lock(&listing->lock);
    bool is_known = g_hash_table_contains(listing->signed_jobs, id.hex);
    g_mutex_unlock(&listing->lock);
    if (is_known)
        return true;
    g_autoptr(GBytes) bytes = fps_replica_set_get(
        listing->replica_set, replica,
        (struct fps_blob_fetch){*job, *job, FPS_MAX_SIGNED_JOB_BYTES, FPS_QUICK_MS}, error);
    g_autoptr(fps_signed_job) signed_job = bytes != NULL ? fps_signed_job_open(bytes, error) : NULL;
    if (signed_job == NULL || !fps_signed_job_check_members(
                                  signed_job, &listing->replica_set->local_member->members, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listing->lock);
    g_hash_table_insert(listing->signed_jobs, g_strdup(id.hex), g_steal_pointer(&signed_job));
    return true;
}

/* Once all but as many replicas as may be faulty have answered, the calls to the rest are cut
 * off. */
static bool query_replica(void *context, size_t replica, G_GNUC_UNUSED unsigned thread,
                          G_GNUC_UNUSED GError **unused)
{
    struct listing *listing = context;
    fps_client *client = listing->replica_set->clients[replica];
    struct fps_job_list reply = {0};
    g_autoptr(GError) error = NULL;
    bool ok = client != NULL &&
              fps_client_call(client, FPS_FEDERATION_JOBS, NULL, &reply, LISTING_MS, &error);
    FPS_EACH (entry, reply.jobs)
        ok = ok && add_job(listing, replica, &entry->job, &error);
    fps_wire_clear(&fps_job_list_schema, &reply);
    size_t replicas = fps_local_member_replicas(listing->replica_set->local_member);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listing->lock);
    if ((listing->answered += ok) >= replicas - fps_replicas_faulty(replicas))
        fps_replica_set_close(listing->replica_set);
    if (listing->first_error == NULL)
        listing->first_error = g_steal_pointer(&error);
    return true;
}

static int oldest_first(const void *a, const void *b)
{
    return strcmp((*(fps_signed_job *const *)a)->spec.submitted,
                  (*(fps_signed_job *const *)b)->spec.submitted);
}

GPtrArray *fps_federation_list_jobs(const fps_local_member *local_member, GError **error)
{
    g_autoptr(fps_replica_set) replica_set = fps_replica_set_new(local_member);
    g_autoptr(GHashTable) found =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)fps_signed_job_free);
    struct listing listing = {replica_set, .signed_jobs = found};
    size_t replicas = fps_local_member_replicas(local_member);
    fps_parallel_for(replicas, (unsigned)replicas, query_replica, &listing, NULL);
    g_autoptr(GError) first_error = listing.first_error;
    if (listing.answered <= fps_replicas_faulty(replicas)) {
        fps_set_error(error, first_error != NULL ? fps_error_status(first_error) : FPS_UNREACHABLE,
                      "only %zu of %zu replicas answer: %s", listing.answered, replicas,
                      first_error != NULL ? first_error->message : "a replica does not ask itself");
        return NULL;
    }
    GPtrArray *signed_jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fps_signed_job_free);
    GHashTableIter each;
    void *id = NULL, *signed_job = NULL;
    for (g_hash_table_iter_init(&each, found); g_hash_table_iter_next(&each, &id, &signed_job);) {
        g_hash_table_iter_steal(&each);
        g_ptr_array_add(signed_jobs, signed_job);
        g_free(id);
    }
    g_ptr_array_sort(signed_jobs, oldest_first);
    return signed_jobs;
}

GBytes *fps_federation_find_job(const fps_local_member *local_member, const char *reference,
                                GError **error)
{
    g_autoptr(GPtrArray) signed_jobs = fps_federation_list_jobs(local_member, error);
    const fps_signed_job *named = NULL, *prefixed = NULL;
    size_t prefixes = 0;
    for (guint i = 0; signed_jobs != NULL && i < signed_jobs->len; i++) {
        const fps_signed_job *signed_job = signed_jobs->pdata[i];
        struct fps_job_id id = fps_job_id(&signed_job->digest);
        g_autoptr(json_t) job = json_loads(signed_job->spec.job, 0, NULL);
        if (strcmp(id.hex, reference) == 0)
            return g_bytes_ref(signed_job->bytes);
        if (strcmp(fps_json_text_at(job, "name"), reference) == 0)
            named = signed_job;
        if (*reference != '\0' && g_str_has_prefix(id.hex, reference) && prefixes++ == 0)
            prefixed = signed_job;
    }
    if (named != NULL || prefixes == 1)
        return g_bytes_ref((named != NULL ? named : prefixed)->bytes);
    if (prefixes > 1)
        fps_set_error(error, FPS_INVALID, "%zu jobs have ids that start with %s", prefixes,
                      reference);
    else if (signed_jobs != NULL)
        fps_set_error(error, FPS_NOT_FOUND, "no job has the id or name \"%s\"", reference);
    return NULL;
}
