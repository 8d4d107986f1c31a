#include "worker/federation/site_main.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/os/sd_notify.h"
#include "proto/federation/replica_set.h"
#include "worker/federation/site_job.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    CHECK_MS = 200,
    PAUSE_MS = 50,
    LISTING_MS = 5000,
};

struct site;

/* Watches one replica's list of jobs. */
struct job_watcher {
    struct site *site;
    size_t replica;
    GThread *thread;
    char *last_error; /* that was logged */
};

struct site {
    const struct fps_worker_config *config;
    char *folder;
    fps_replica_set *replica_set;
    struct job_watcher watchers[FPS_MAX_REPLICAS];

    GMutex lock;
    GHashTable *known; /* jobs, by id */
    GPtrArray *jobs;
};

/* A power cut may damage a tree, since a site does not wait for its disk. The replicas have a
 * copy. */
static fps_tree *open_tree(const char *folder, GBytes *signed_job, GError **error)
{
    g_autoptr(GError) problem = NULL;
    fps_tree *tree = fps_tree_open(folder, signed_job, FPS_UNSYNCED, &problem);
    if (tree != NULL)
        return tree;
    g_autofree char *aside = g_strconcat(folder, ".damaged", NULL);
    if (signed_job == NULL || fps_error_status(problem) != FPS_INVALID ||
        rename(folder, aside) != 0) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return NULL;
    }
    fps_log("%s; moved it to %s, and starting anew", problem->message, aside);
    return fps_tree_open(folder, signed_job, FPS_UNSYNCED, error);
}

/* With the lock held. */
static void start_job(struct site *site, const char *id, GBytes *signed_job)
{
    g_autofree char *folder = g_build_filename(site->folder, id, NULL);
    g_autoptr(GError) error = NULL;
    fps_tree *tree = open_tree(folder, signed_job, &error);
    if (tree != NULL || signed_job != NULL)
        g_hash_table_add(site->known, g_strdup(id));
    if (tree == NULL)
        fps_log("%s", error->message);
    fps_site_job *site_job = tree != NULL ? fps_site_job_start(site->config, tree) : NULL;
    if (site_job != NULL)
        g_ptr_array_add(site->jobs, site_job);
}

static bool is_known(struct site *site, const struct fps_job_id *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&site->lock);
    return g_hash_table_contains(site->known, id->hex);
}

static bool discover_job(const struct job_watcher *watcher, const struct fps_digest *job,
                         GError **error)
{
    struct site *site = watcher->site;
    const fps_local_member *local_member = site->config->local_member;
    struct fps_job_id id = fps_job_id(job);
    if (is_known(site, &id))
        return true;
    g_autoptr(GBytes) bytes = fps_replica_set_get(
        site->replica_set, watcher->replica,
        (struct fps_blob_fetch){*job, *job, FPS_MAX_SIGNED_JOB_BYTES, FPS_BULK_MS}, error);
    g_autoptr(fps_signed_job) signed_job = bytes != NULL ? fps_signed_job_open(bytes, error) : NULL;
    if (signed_job == NULL ||
        !fps_signed_job_check_members(signed_job, &local_member->members, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&site->lock);
    if (!fps_signed_job_has_site(signed_job, local_member->self))
        g_hash_table_add(site->known, g_strdup(id.hex));
    else if (!g_hash_table_contains(site->known, id.hex))
        start_job(site, id.hex, bytes);
    return true;
}

static bool poll_jobs(const struct job_watcher *watcher, uint64_t *revision, GError **error)
{
    struct fps_job_list list = {0};
    bool ok = fps_client_call(
        watcher->site->replica_set->clients[watcher->replica], FPS_FEDERATION_JOBS,
        &(struct fps_job_list){*revision, .wait_ms = LISTING_MS}, &list, 2 * LISTING_MS, error);
    FPS_EACH (entry, list.jobs)
        if (!entry->is_over)
            ok &= discover_job(watcher, &entry->job, ok ? error : NULL);
    *revision = list.revision;
    fps_wire_clear(&fps_job_list_schema, &list);
    return ok;
}

static void *watch_loop(void *data)
{
    struct job_watcher *watcher = data;
    const char *name = watcher->site->config->local_member->members.all.at[watcher->replica].name;
    for (uint64_t revision = 0;; g_usleep(PAUSE_MS * FPS_US_PER_MS)) {
        g_autoptr(GError) error = NULL;
        const char *problem = poll_jobs(watcher, &revision, &error) ? NULL : error->message;
        if (fps_error_status(error) == FPS_CANCELLED)
            return NULL;
        bool is_new_refusal =
            fps_error_status(error) == FPS_DENIED && g_strcmp0(problem, watcher->last_error) != 0;
        if ((problem == NULL) != (watcher->last_error == NULL) || is_new_refusal)
            fps_log("replica %s: %s", name, problem != NULL ? problem : "in touch again");
        g_free(watcher->last_error);
        watcher->last_error = g_strdup(problem);
    }
}

static void start(struct site *site)
{
    const fps_local_member *local_member = site->config->local_member;
    fps_log("taking part as site %s", local_member->members.all.at[local_member->self].name);
    g_autoptr(GDir) dir = g_dir_open(site->folder, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;)
        if (strchr(name, '.') == NULL)
            start_job(site, name, NULL);
    for (size_t r = 0; r < fps_local_member_replicas(local_member); r++) {
        site->watchers[r] = (struct job_watcher){site, .replica = r};
        site->watchers[r].thread = g_thread_new("job-watcher", watch_loop, &site->watchers[r]);
    }
}

static void reap(struct site *site)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&site->lock);
    for (guint i = site->jobs->len; i-- > 0;)
        if (fps_site_job_has_ended(site->jobs->pdata[i]))
            g_ptr_array_remove_index(site->jobs, i);
}

static void stop(struct site *site)
{
    fps_replica_set_close(site->replica_set);
    for (size_t r = 0; r < FPS_MAX_REPLICAS; r++) {
        g_clear_pointer(&site->watchers[r].thread, g_thread_join);
        g_free(site->watchers[r].last_error);
    }
    g_ptr_array_unref(site->jobs);
    g_hash_table_unref(site->known);
    fps_replica_set_free(site->replica_set);
}

/* Returns a descriptor that holds the lock, or -1. */
static int lock_folder(const char *folder, GError **error)
{
    int fd = g_mkdir_with_parents(folder, 0700) == 0 ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) {
        fps_set_errno(error, FPS_FAILED, "cannot use %s", folder);
    } else if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        fps_set_error(error, FPS_CONFLICT, "another site keeps its trees in %s", folder);
        close(fd);
        return -1;
    }
    return fd;
}

int fps_site_main(const struct fps_worker_config *config)
{
    g_autofree char *folder = g_build_filename(config->state_dir, "trees", NULL);
    g_autoptr(GError) error = NULL;
    int lock_fd = lock_folder(folder, &error);
    if (lock_fd < 0) {
        fps_log("state_dir: %s", error->message);
        return FPS_EXIT_BAD_CONFIG;
    }
    struct site site = {config, folder, fps_replica_set_new(config->local_member),
                        .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fps_site_job_stop)};
    start(&site);
    struct fps_watchdog watchdog = fps_sd_notify_ready();
    while (!fps_process_await_stop(CHECK_MS)) {
        fps_sd_notify_watchdog(&watchdog);
        reap(&site);
    }
    stop(&site);
    close(lock_fd);
    return EXIT_SUCCESS;
}
