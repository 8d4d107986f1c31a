/* Verifying and repairing the store, the catalog and the small files of the state folder. */
#include "proto/rpc/term.h"
#include "server/catalog/job_blobs.h"
#include "server/users/user_files.h"
#include "server/users/user_registry.h"
#include "server/verify/verify.h"

#include <unistd.h>

static char *path_of(const struct fps_verification *pass, const char *name)
{
    return g_build_filename(pass->server->config->state_dir, name, NULL);
}

/* A ref only saves work, so one that leads nowhere is simply removed. */
static void verify_refs(struct fps_verification *pass)
{
    g_autofree char *folder = path_of(pass, "store/links");
    g_autoptr(GPtrArray) names = fps_verify_list(pass, folder);
    for (guint i = 0; i < names->len; i++) {
        struct fps_digest key, target;
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        if (!fps_digest_parse(names->pdata[i], &key) ||
            (fps_store_get_ref(pass->server->store, &key, &target) &&
             fps_store_has(pass->server->store, &target)) ||
            !g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        fps_verify_report(pass, pass->repair && unlink(path) == 0,
                          "%s leads to no blob; what it named will be computed again", path);
    }
}

static void report_catalog(void *pass, const char *what, bool repaired)
{
    fps_verify_report(pass, repaired, "%s", what);
}

/* Prune removes blobs before records, so a job's blobs are missed only under the store's lock. */
static void verify_job(struct fps_verification *pass, fps_catalog *catalog, const char *id)
{
    const fps_store *store = pass->server->store;
    fps_store_lock *lock = fps_store_take_lock(store, FPS_LOCK_SHARED, NULL);
    g_auto(fps_catalog_job) job = {0};
    struct fps_blob_query blobs = {0};
    if (fps_catalog_get_job(catalog, id, &job, NULL))
        fps_job_blobs(store, &job, &blobs, NULL);
    size_t missing = 0;
    struct fps_digest_text first = {""};
    FPS_EACH (digest, blobs.digests)
        if (fps_digest_is_set(digest) && !fps_store_has(store, digest) && missing++ == 0)
            first = fps_digest_text(digest);
    fps_store_unlock(lock);
    fps_list_clear(blobs.digests);
    g_autofree char *folder = path_of(pass, "store/blobs");
    if (missing > 0)
        fps_verify_report(
            pass, false,
            "job %s lacks %zu of its blobs, such as %s/%s; copy them from a backup, run "
            "the job again, or prune it",
            id, missing, folder, first.hex);
}

static bool verify_catalog(struct fps_verification *pass, GError **error)
{
    g_autoptr(fps_catalog) catalog = fps_catalog_open(pass->server->config->state_dir, error);
    g_auto(fps_catalog_jobs) jobs = {0};
    if (catalog == NULL ||
        !fps_catalog_verify(catalog, pass->repair, report_catalog, pass, error) ||
        !fps_catalog_list_jobs(catalog, FPS_ALL_JOBS, &jobs, error))
        return false;
    pass->files++;
    pass->size_bytes += fps_catalog_size(catalog);
    FPS_EACH (job, jobs.list)
        if (!job->is_damaged && !job->is_set_aside && pass->pace.goes_on(pass->pace.self))
            verify_job(pass, catalog, job->record.submission.id);
    return true;
}

static void verify_users(struct fps_verification *pass)
{
    fps_user_registry *registry = pass->server->user_registry;
    g_auto(GStrv) names = fps_user_registry_damaged_files(registry);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *path = path_of(pass, *name);
        if (strcmp(*name, FPS_USERS_FILE) == 0)
            fps_verify_report(pass, pass->repair && fps_user_registry_rewrite(registry, NULL),
                              "%s does not hold the users and shares that are in force", path);
        else
            fps_verify_report(pass, false,
                              "%s does not hold the token that is in use, so a restart would lock "
                              "its holders out; copy it back from one of them",
                              path);
    }
}

static void verify_small_files(struct fps_verification *pass)
{
    const fps_server *server = pass->server;
    g_autoptr(GError) of_term = NULL, of_format = NULL;
    if (!fps_term_read(server->config->state_dir, &(uint64_t){0}, &of_term))
        fps_verify_report(pass, false, "%s", of_term->message);
    if (!fps_store_check_format(server->store, &of_format))
        fps_verify_report(pass, pass->repair && fps_store_write_format(server->store, NULL), "%s",
                          of_format->message);
    if (!server->config->local)
        verify_users(pass);
}

void fps_verify_history(struct fps_verification *pass)
{
    g_autofree char *blobs = path_of(pass, "store/blobs");
    g_autoptr(GError) error = NULL;
    verify_small_files(pass);
    fps_verify_blobs(pass, blobs, true);
    if (pass->pace.goes_on(pass->pace.self) && !verify_catalog(pass, &error))
        fps_verify_report(pass, false, "%s", error->message);
    verify_refs(pass);
}
