#include "server/users/worker_access.h"

#include "server/catalog/job_blobs.h"

enum {
    CLOSED_RUNS_KEPT = 64
};

struct fps_worker_access {
    GMutex lock;
    GHashTable *runs; /* by id: a table by user's name of sets of digests */
    GQueue closed;    /* such tables, by which a late request is told that its run is over */
};

fps_worker_access *fps_worker_access_new(void)
{
    fps_worker_access *access = g_new0(fps_worker_access, 1);
    access->runs = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                         (GDestroyNotify)g_hash_table_unref);
    return access;
}

void fps_worker_access_free(fps_worker_access *access)
{
    g_hash_table_unref(access->runs);
    g_queue_clear_full(&access->closed, (GDestroyNotify)g_hash_table_unref);
    g_free(access);
}

void fps_worker_access_allow(fps_worker_access *access, uint64_t run,
                             const struct fps_principal *caller, const struct fps_digest *digest)
{
    if (caller->role == FPS_ROLE_ADMIN)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&access->lock);
    GHashTable *by_user = g_hash_table_lookup(access->runs, &run);
    if (by_user == NULL) {
        by_user = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                        (GDestroyNotify)g_hash_table_unref);
        g_hash_table_insert(access->runs, g_memdup2(&run, sizeof run), by_user);
    }
    GHashTable *digests = g_hash_table_lookup(by_user, caller->user->name);
    if (digests == NULL)
        g_hash_table_insert(by_user, g_strdup(caller->user->name), digests = fps_digest_set_new());
    fps_digest_set_add(digests, digest);
}

void fps_worker_access_close_run(fps_worker_access *access, uint64_t run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&access->lock);
    GHashTable *by_user = g_hash_table_lookup(access->runs, &run);
    if (by_user != NULL)
        g_queue_push_head(&access->closed, g_hash_table_ref(by_user));
    if (access->closed.length > CLOSED_RUNS_KEPT)
        g_hash_table_unref(g_queue_pop_tail(&access->closed));
    g_hash_table_remove(access->runs, &run);
}

bool fps_worker_access_has_run(fps_worker_access *access, const struct fps_principal *caller,
                               uint64_t run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&access->lock);
    GHashTable *by_user = g_hash_table_lookup(access->runs, &run);
    return caller->role == FPS_ROLE_ADMIN ||
           (by_user != NULL && g_hash_table_contains(by_user, caller->user->name));
}

static bool has_blob(const GList *runs, const char *user, const struct fps_digest *digest)
{
    for (; runs != NULL; runs = runs->next) {
        GHashTable *digests = g_hash_table_lookup(runs->data, user);
        if (digests != NULL && g_hash_table_contains(digests, digest))
            return true;
    }
    return false;
}

bool fps_worker_access_check_blob(fps_worker_access *access, const struct fps_user *worker,
                                  const struct fps_digest *digest, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&access->lock);
    g_autoptr(GList) active = g_hash_table_get_values(access->runs);
    if (has_blob(active, worker->name, digest))
        return true;
    return has_blob(access->closed.head, worker->name, digest)
               ? fps_fail(error, FPS_STALE, "the run is over")
               : fps_fail(error, FPS_DENIED, "no task of this worker needs that blob");
}
