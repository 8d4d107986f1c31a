#include "server/state_dir.h"

#include "common/base/log.h"
#include "common/os/file_lock.h"
#include "common/os/machine.h"
#include "server/backup/catalog_writes.h"
#include "server/backup/identity.h"
#include "server/catalog/job_blobs.h"
#include "server/host_claim.h"
#include "server/table/control/checkpoint_store.h"
#include "server/users/user_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    BALLAST_BYTES = 1 << 20
};

/* A long-running server locks the folder exclusively. Local servers share it with each other.
 * flexps 0.1.0 takes only a flock, which on a network file system is the same lock. */
bool fps_state_dir_lock(const struct fps_server_config *config, int *fd, GError **error)
{
    const char *folder = config->state_dir;
    if (g_mkdir_with_parents(folder, 0700) == 0)
        *fd = fps_lock_file_open(folder, "lock");
    if (*fd < 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot use %s as the state folder", folder);
    if (fps_file_try_lock(*fd, 0, config->local ? FPS_SHARED : FPS_EXCLUSIVE) &&
        (!fps_file_is_local(*fd) || flock(*fd, (config->local ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0))
        return true;
    if (errno == EWOULDBLOCK)
        return fps_fail(
            error, FPS_CONFLICT, "another server is using the state folder %s%s", folder,
            fps_backup_is_folder(folder) ? ", or a backup is; flexpsctl promote stops a backup"
                                         : "");
    return fps_fail_errno(error, FPS_FAILED,
                          "cannot lock the state folder %s; name another with --state-dir", folder);
}

/* Erases the checkpoints that a crash left behind: those of a job that the catalog knows to have
 * succeeded or been cancelled. */
static void erase_stale_checkpoints(const fps_server *server)
{
    g_autofree char *folder = fps_checkpoint_store_folder(server->config->state_dir, NULL);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *id; dir != NULL && (id = g_dir_read_name(dir)) != NULL;) {
        g_auto(fps_catalog_job) job = {0};
        if (fps_catalog_get_job(server->catalog, id, &job, NULL) && job.ended_at != NULL &&
            !fps_catalog_job_has_failed(&job))
            fps_job_erase_checkpoints(server->config->state_dir, &job);
    }
}

/* Other jobs can run whether or not this succeeds. */
static void clean_up_abandoned_jobs(const fps_server *server)
{
    g_autoptr(GError) error = NULL;
    if (!fps_catalog_fail_abandoned(server->catalog, &error))
        fps_log("%s", error->message);
    erase_stale_checkpoints(server);
}

/* Every server, on every host, shares a second lock. One that finds itself alone knows that the
 * unfinished jobs of local runs will never end. */
static bool take_presence_lock(fps_server *server, GError **error)
{
    const char *folder = server->config->state_dir;
    server->presence_fd = fps_lock_file_open(folder, "presence");
    if (server->presence_fd >= 0 && fps_file_try_lock(server->presence_fd, 0, FPS_EXCLUSIVE))
        clean_up_abandoned_jobs(server);
    return (server->presence_fd >= 0 && fps_file_lock(server->presence_fd, 0, FPS_SHARED)) ||
           fps_fail_errno(error, FPS_FAILED, "cannot lock %s/presence", folder);
}

/* A shard server admits only administrators until the coordinator has sent it the users. */
static fps_users *first_users(fps_server *server)
{
    fps_users *users = fps_users_new();
    server->credentials = server->config->credentials;
    if (server->credentials.has_token)
        fps_users_add(users, FPS_ADMIN, FPS_ROLE_ADMIN, FPS_TOKEN_FILE_USER)->token =
            server->credentials.token;
    return users;
}

static fps_users *stored_users(fps_server *server, GError **error)
{
    const char *folder = server->config->state_dir;
    g_autofree char *token_file = fps_user_files_token_path(folder, FPS_ADMIN);
    g_autoptr(fps_users) users = fps_user_files_load(folder, error);
    if (users == NULL || !fps_credentials_load(token_file, NULL, &server->credentials, error))
        return NULL;
    server->credentials.tls_dir = g_intern_string(server->config->tls_dir);
    server->credentials.awaits_new_token = true;
    users->revision = (uint64_t)g_get_real_time(); /* none is reused after a restart */
    return g_steal_pointer(&users);
}

fps_users *fps_state_dir_users(fps_server *server, GError **error)
{
    const struct fps_server_config *config = server->config;
    fps_users *users =
        config->local || config->join != NULL ? first_users(server) : stored_users(server, error);
    if (users != NULL)
        fps_users_set_accounts(users, config->local ? NULL : config->worker_account);
    return users;
}

/* Reserves some disk space, and gives it up when the disk is full. SQLite needs space even to open,
 * and without the catalog a full disk could not be pruned. */
static void update_ballast(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "ballast", NULL);
    uint64_t free_bytes = fps_machine_disk(folder).free_bytes;
    if (free_bytes < BALLAST_BYTES)
        unlink(path);
    int fd = free_bytes / 4 > BALLAST_BYTES
                 ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                 : -1;
    if (fd >= 0) {
        posix_fallocate(fd, 0, BALLAST_BYTES);
        close(fd);
    }
}

/* Local servers on several hosts may share a folder, and a long-running server never does. */
static bool open_catalog(fps_server *server, GError **error)
{
    const char *folder = server->config->state_dir;
    bool local = server->config->local;
    return (!local || fps_host_claim(folder, server->lock_fd, error)) &&
           ((local && fps_file_is_local(server->lock_fd)) ||
            fps_catalog_set_shared(folder, local, error)) &&
           (server->catalog = fps_catalog_open(folder, error)) != NULL;
}

bool fps_state_dir_open(fps_server *server, GError **error)
{
    const char *folder = server->config->state_dir;
    server->lock_fd = server->presence_fd = -1;
    if (server->config->join != NULL)
        return folder == NULL || fps_state_dir_lock(server->config, &server->lock_fd, error);
    g_autofree char *store = g_build_filename(folder, "store", NULL);
    if (!fps_state_dir_lock(server->config, &server->lock_fd, error) ||
        !fps_backup_adopt_folder(folder, error))
        return false;
    fps_catalog_writes_install();
    update_ballast(folder);
    return open_catalog(server, error) &&
           (server->store = fps_store_open(store, FPS_SYNCED, error)) != NULL &&
           take_presence_lock(server, error);
}

void fps_state_dir_close(fps_server *server)
{
    g_clear_pointer(&server->catalog, fps_catalog_close);
    g_clear_pointer(&server->store, fps_store_free);
    sodium_memzero(&server->credentials.token, sizeof server->credentials.token);
    if (server->presence_fd >= 0)
        close(server->presence_fd);
    if (server->lock_fd >= 0 && server->config->local)
        fps_host_release(server->config->state_dir, server->lock_fd);
    if (server->lock_fd >= 0)
        close(server->lock_fd);
}
