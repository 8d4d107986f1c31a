#include "server/state_dir.h"

#include "common/os/machine.h"
#include "server/table/control/checkpoint_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    BALLAST_BYTES = 1 << 20
};

/* A long-running server locks the folder exclusively. Local servers share it with each other. */
bool fps_state_dir_lock(const struct fps_server_config *config, int *fd, GError **error)
{
    const char *folder = config->state_dir;
    g_autofree char *path = g_build_filename(folder, "lock", NULL);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*fd < 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot use %s as the state folder", folder);
    if (flock(*fd, (config->local ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return fps_fail(error, FPS_CONFLICT, "another server is using the state folder %s", folder);
    return fps_fail_errno(error, FPS_FAILED, "cannot lock %s", path);
}

static bool clean_up_abandoned_jobs(fps_server *server, GError **error)
{
    g_auto(GStrv) unfinished = fps_catalog_fail_abandoned(server->catalog, error)
                                   ? fps_catalog_unfinished_jobs(server->catalog, error)
                                   : NULL;
    if (unfinished != NULL)
        fps_checkpoint_store_gc(server->config->state_dir, (const char *const *)unfinished);
    return unfinished != NULL;
}

/* Every server shares a second lock. One that finds itself alone knows that the
 * unfinished jobs of local runs will never end. */
static bool take_presence_lock(fps_server *server, GError **error)
{
    g_autofree char *path = g_build_filename(server->config->state_dir, "presence", NULL);
    server->presence_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (server->presence_fd >= 0 && flock(server->presence_fd, LOCK_EX | LOCK_NB) == 0 &&
        !clean_up_abandoned_jobs(server, error))
        return false;
    return (server->presence_fd >= 0 && flock(server->presence_fd, LOCK_SH) == 0) ||
           fps_fail_errno(error, FPS_FAILED, "cannot lock %s", path);
}

static bool ensure_token(const fps_server *server, const char *name, struct fps_token *token,
                         GError **error)
{
    g_autofree char *path = g_build_filename(server->config->state_dir, name, NULL);
    return fps_token_ensure(path, token, error);
}

static bool ensure_tokens(fps_server *server, GError **error)
{
    struct fps_tokens *tokens = &server->tokens;
    bool ok = ensure_token(server, "admin.token", &tokens->admin, error) &&
              ensure_token(server, "user.token", &tokens->user, error) &&
              ensure_token(server, "worker.token", &tokens->worker, error);
    server->credentials = (struct fps_credentials){
        true, tokens->admin, .tls_dir = g_intern_string(server->config->tls_dir)};
    return ok;
}

/* A shard server admits no user or worker until the coordinator has sent it their tokens. */
static void init_shard_server_tokens(fps_server *server)
{
    server->credentials = server->config->credentials;
    server->tokens =
        (struct fps_tokens){server->credentials.token, {fps_auth_nonce()}, {fps_auth_nonce()}};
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

bool fps_state_dir_open(fps_server *server, GError **error)
{
    const char *folder = server->config->state_dir;
    server->lock_fd = server->presence_fd = -1;
    if (server->config->join != NULL) {
        init_shard_server_tokens(server);
        return folder == NULL || fps_state_dir_lock(server->config, &server->lock_fd, error);
    }
    g_autofree char *store = g_build_filename(folder, "store", NULL);
    if (!fps_state_dir_lock(server->config, &server->lock_fd, error))
        return false;
    update_ballast(folder);
    return (server->store = fps_store_open(store, FPS_SYNCED, error)) != NULL &&
           (server->catalog = fps_catalog_open(folder, error)) != NULL &&
           take_presence_lock(server, error) &&
           (server->config->local || ensure_tokens(server, error));
}

void fps_state_dir_close(fps_server *server)
{
    g_clear_pointer(&server->catalog, fps_catalog_close);
    g_clear_pointer(&server->store, fps_store_free);
    sodium_memzero(&server->tokens, sizeof server->tokens);
    if (server->presence_fd >= 0)
        close(server->presence_fd);
    if (server->lock_fd >= 0)
        close(server->lock_fd);
}
