#include "server/server.h"

#include "proto/address.h"
#include "server/admission.h"
#include "server/control.h"
#include "server/depot.h"
#include "server/desk.h"
#include "server/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    DISK_THREADS = 4
};

/* A standing server has the folder to itself. Local ones share it with each other. */
static bool lock_folder(fps_server *server, GError **error)
{
    const char *folder = server->config->state_dir;
    g_autofree char *path = g_build_filename(folder, "lock", NULL);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        server->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (server->lock_fd < 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot use %s as the state folder", folder);
    if (flock(server->lock_fd, (server->config->local ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return fps_fail(error, FPS_CONFLICT, "another server is using the state folder %s", folder);
    return fps_fail_errno(error, FPS_FAILED, "cannot lock %s", path);
}

/* Every server shares a second lock. One that finds itself alone knows that the
 * unfinished jobs of local runs will never end. */
static bool announce_presence(fps_server *server, GError **error)
{
    g_autofree char *path = g_build_filename(server->config->state_dir, "presence", NULL);
    server->presence_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (server->presence_fd >= 0 && flock(server->presence_fd, LOCK_EX | LOCK_NB) == 0 &&
        !fps_catalog_fail_orphans(server->catalog, error))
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

static bool open_state(fps_server *server, GError **error)
{
    g_autofree char *store = g_build_filename(server->config->state_dir, "store", NULL);
    if (!lock_folder(server, error) ||
        (server->store = fps_store_open(store, FPS_SYNCED, error)) == NULL ||
        (server->catalog = fps_catalog_open(server->config->state_dir, error)) == NULL ||
        !announce_presence(server, error))
        return false;
    struct fps_tokens tokens;
    if (!server->config->local && !(ensure_token(server, "admin.token", &tokens.admin, error) &&
                                    ensure_token(server, "user.token", &tokens.user, error) &&
                                    ensure_token(server, "worker.token", &tokens.worker, error)))
        return false;
    server->service = fps_service_new(server->config->local ? NULL : &tokens);
    return true;
}

static void make_parts(fps_server *server)
{
    server->publisher = fps_port_new(NULL);
    server->control_lane = fps_lane_new(&server->lanes, 1);
    server->tables_lane = fps_lane_new(&server->lanes, 1);
    server->desk_lane = fps_lane_new(&server->lanes, 1);
    server->disk_lane = fps_lane_new(&server->lanes, DISK_THREADS);
    server->depot = fps_depot_new(server);
    server->desk = fps_desk_new(server);
    server->tables = fps_tables_new(server);
    server->control = fps_control_new(server);
    fps_admission_route(server);
}

static const char *listen_on(const fps_server *server, fps_port *port, const char *url,
                             GError **error)
{
    if (fps_address_path(url) != NULL) {
        g_autofree char *folder = g_path_get_dirname(fps_address_path(url));
        g_mkdir_with_parents(folder, 0755); /* if this fails, listening tells why */
    }
    return fps_port_listen(port, url, (int)g_ascii_strtoll(server->config->socket_mode, NULL, 8),
                           server->config->tls_dir, error);
}

static bool listen_everywhere(fps_server *server, GError **error)
{
    for (char **url = server->config->listen; *url != NULL; url++) {
        const char *bound = listen_on(server, fps_service_port(server->service), *url, error);
        if (bound == NULL)
            return false;
        g_ptr_array_add(server->urls, (char *)bound);
    }
    server->events_url = listen_on(server, server->publisher, server->config->events_listen, error);
    return server->events_url != NULL || fps_fail_within(error, "events: ");
}

fps_server *fps_server_start(const struct fps_server_config *config, GError **error)
{
    g_autoptr(fps_server) server = g_new0(fps_server, 1);
    server->config = config;
    server->lock_fd = server->presence_fd = -1;
    server->urls = g_ptr_array_new();
    server->started_us = g_get_monotonic_time();
    if (!open_state(server, error))
        return NULL;
    make_parts(server);
    if (!listen_everywhere(server, error))
        return NULL;
    if (!config->local)
        fps_admission_resume(server);
    fps_port_serve(fps_service_port(server->service));
    return g_steal_pointer(&server);
}

void fps_server_tick(fps_server *server)
{
    fps_control_tick(server->control);
    fps_desk_tick(server->desk);
    fps_depot_tick(server->depot);
}

/* The flexpsctl that made the folder cannot remove it if it was killed. */
static void remove_socket_folder(const struct fps_server_config *config)
{
    g_autofree char *folder = g_path_get_dirname(fps_address_path(config->listen[0]));
    rmdir(folder);
}

void fps_server_stop(fps_server *server)
{
    if (server->control != NULL) {
        fps_port_mute(fps_service_port(server->service));
        fps_control_wind_down(server->control);
        fps_lanes_finish(&server->lanes);
        fps_control_free(server->control);
        fps_tables_free(server->tables);
        fps_desk_free(server->desk);
        fps_depot_free(server->depot);
        fps_port_free(server->publisher);
    }
    g_clear_pointer(&server->service, fps_service_free);
    if (server->config->local)
        remove_socket_folder(server->config);
    g_clear_pointer(&server->catalog, fps_catalog_close);
    g_clear_pointer(&server->store, fps_store_free);
    g_ptr_array_unref(server->urls);
    if (server->presence_fd >= 0)
        close(server->presence_fd);
    if (server->lock_fd >= 0)
        close(server->lock_fd);
    g_free(server);
}
