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
struct lookout {
    struct site *site;
    size_t replica;
    GThread *thread;
    char *problem; /* that was last logged */
};

struct site {
    const struct fps_worker_config *config;
    char *folder;
    fps_replica_set *circle;
    struct lookout lookouts[FPS_MAX_REPLICAS];

    GMutex lock;
    GHashTable *known; /* jobs, by id */
    GPtrArray *engagements;
};

/* A power cut may damage a tree, since a site does not wait for its disk. The replicas have it. */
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
static void engage(struct site *site, const char *id, GBytes *signed_job)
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
        g_ptr_array_add(site->engagements, site_job);
}

static bool is_known(struct site *site, const struct fps_job_id *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&site->lock);
    return g_hash_table_contains(site->known, id->hex);
}

static bool learn_of(const struct lookout *lookout, const struct fps_digest *job, GError **error)
{
    struct site *site = lookout->site;
    const fps_local_member *local_member = site->config->local_member;
    struct fps_job_id id = fps_job_id(job);
    if (is_known(site, &id))
        return true;
    g_autoptr(GBytes) bytes = fps_replica_set_get(
        site->circle, lookout->replica,
        (struct fps_blob_fetch){*job, *job, FPS_MAX_SIGNED_JOB_BYTES, FPS_BULK_MS}, error);
    g_autoptr(fps_signed_job) signed_job = bytes != NULL ? fps_signed_job_open(bytes, error) : NULL;
    if (signed_job == NULL ||
        !fps_signed_job_check_members(signed_job, &local_member->members, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&site->lock);
    if (!fps_signed_job_has_site(signed_job, local_member->self))
        g_hash_table_add(site->known, g_strdup(id.hex));
    else if (!g_hash_table_contains(site->known, id.hex))
        engage(site, id.hex, bytes);
    return true;
}

static bool look_once(const struct lookout *lookout, uint64_t *revision, GError **error)
{
    struct fps_job_list notices = {0};
    bool ok = fps_client_call(lookout->site->circle->clients[lookout->replica], FPS_FEDERATION_JOBS,
                              &(struct fps_job_list){*revision, .wait_ms = LISTING_MS}, &notices,
                              2 * LISTING_MS, error);
    FPS_EACH (notice, notices.jobs)
        if (!notice->is_over)
            ok &= learn_of(lookout, &notice->job, ok ? error : NULL);
    *revision = notices.revision;
    fps_wire_clear(&fps_job_list_schema, &notices);
    return ok;
}

static void *look_out(void *data)
{
    struct lookout *lookout = data;
    const char *name = lookout->site->config->local_member->members.all.at[lookout->replica].name;
    for (uint64_t revision = 0;; g_usleep(PAUSE_MS * FPS_US_PER_MS)) {
        g_autoptr(GError) error = NULL;
        const char *problem = look_once(lookout, &revision, &error) ? NULL : error->message;
        if (fps_error_status(error) == FPS_CANCELLED)
            return NULL;
        if ((problem == NULL) != (lookout->problem == NULL))
            fps_log("replica %s: %s", name, problem != NULL ? problem : "in touch again");
        g_free(lookout->problem);
        lookout->problem = g_strdup(problem);
    }
}

static void start(struct site *site)
{
    const fps_local_member *local_member = site->config->local_member;
    fps_log("taking part as site %s", local_member->members.all.at[local_member->self].name);
    g_autoptr(GDir) dir = g_dir_open(site->folder, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;)
        if (strchr(name, '.') == NULL)
            engage(site, name, NULL);
    for (size_t r = 0; r < fps_local_member_replicas(local_member); r++) {
        site->lookouts[r] = (struct lookout){site, .replica = r};
        site->lookouts[r].thread = g_thread_new("lookout", look_out, &site->lookouts[r]);
    }
}

static void reap(struct site *site)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&site->lock);
    for (guint i = site->engagements->len; i-- > 0;)
        if (fps_site_job_has_ended(site->engagements->pdata[i]))
            g_ptr_array_remove_index(site->engagements, i);
}

static void stop(struct site *site)
{
    fps_replica_set_close(site->circle);
    for (size_t r = 0; r < FPS_MAX_REPLICAS; r++) {
        g_clear_pointer(&site->lookouts[r].thread, g_thread_join);
        g_free(site->lookouts[r].problem);
    }
    g_ptr_array_unref(site->engagements);
    g_hash_table_unref(site->known);
    fps_replica_set_free(site->circle);
}

/* Returns a descriptor that holds the lock, or -1. */
static int claim(const char *folder, GError **error)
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
    int lock_fd = claim(folder, &error);
    if (lock_fd < 0) {
        fps_log("state_dir: %s", error->message);
        return FPS_EXIT_BAD_CONFIG;
    }
    struct site site = {config, folder, fps_replica_set_new(config->local_member),
                        .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        .engagements =
                            g_ptr_array_new_with_free_func((GDestroyNotify)fps_site_job_stop)};
    start(&site);
    struct fps_watchdog supervisor = fps_sd_notify_ready();
    while (!fps_process_await_stop(CHECK_MS)) {
        fps_sd_notify_watchdog(&supervisor);
        reap(&site);
    }
    stop(&site);
    close(lock_fd);
    return EXIT_SUCCESS;
}
