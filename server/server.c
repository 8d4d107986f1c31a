#include "server/server.h"

#include "common/clock.h"
#include "common/parallel.h"
#include "proto/address.h"
#include "server/admission.h"
#include "server/annex.h"
#include "server/archivist.h"
#include "server/control.h"
#include "server/depot.h"
#include "server/desk.h"
#include "server/monitor.h"
#include "server/named/registrar.h"
#include "server/shard/holdings.h"
#include "server/state.h"
#include "server/tables.h"

#include <unistd.h>

enum {
    DISK_THREADS = 4
};

static bool make_coordinator(fps_server *server, GError **error)
{
    g_auto(GStrv) drained = fps_catalog_drained(server->catalog, error);
    if (drained == NULL)
        return false;
    server->publisher = fps_port_new(NULL);
    server->control_lane = fps_lane_new(&server->lanes, "control", 1);
    server->errand_lane = fps_lane_new(&server->lanes, "errand", 0);
    server->desk_lane = fps_lane_new(&server->lanes, "desk", 1);
    server->disk_lane = fps_lane_new(&server->lanes, "disk", DISK_THREADS);
    server->depot = fps_depot_new(server);
    server->desk = fps_desk_new(server);
    server->archivist = fps_archivist_new(server);
    server->control = fps_control_new(server, drained);
    if (!server->config->local)
        server->registrar = fps_registrar_new(server);
    fps_admission_route(server);
    return true;
}

static bool make_parts(fps_server *server, GError **error)
{
    server->service = fps_service_new(server->credentials.has_token ? &server->tokens : NULL);
    server->tables_lane = fps_lane_new(&server->lanes, "tables", 1);
    if (!server->config->local)
        server->rows_lane = fps_lane_new(&server->lanes, "rows", fps_core_count());
    fps_tables_route(server);
    return server->config->join != NULL || make_coordinator(server, error);
}

const char *fps_listen(const struct fps_server_config *config, fps_port *port, const char *url,
                       GError **error)
{
    if (fps_address_path(url) != NULL) {
        g_autofree char *folder = g_path_get_dirname(fps_address_path(url));
        g_mkdir_with_parents(folder, 0755); /* if this fails, listening tells why */
    }
    return fps_port_listen(port, url, (int)g_ascii_strtoll(config->socket_mode, NULL, 8),
                           config->tls_dir, error);
}

/* Others may run in another folder. */
static char *url_for_others(const fps_server *server)
{
    const char *url =
        server->config->advertise != NULL ? server->config->advertise : server->urls->pdata[0];
    if (fps_address_path(url) == NULL)
        return g_strdup(url);
    g_autofree char *path = g_canonicalize_filename(fps_address_path(url), NULL);
    return g_strconcat("ipc://", path, NULL);
}

static bool listen_everywhere(fps_server *server, GError **error)
{
    for (char **url = server->config->listen; *url != NULL; url++) {
        const char *bound =
            fps_listen(server->config, fps_service_port(server->service), *url, error);
        if (bound == NULL)
            return false;
        g_ptr_array_add(server->urls, (char *)bound);
    }
    server->url = url_for_others(server);
    if (server->publisher == NULL)
        return true;
    server->events_url =
        fps_listen(server->config, server->publisher, server->config->events_listen, error);
    return server->events_url != NULL || fps_fail_within(error, "events: ");
}

fps_server *fps_server_start(const struct fps_server_config *config, GError **error)
{
    g_autoptr(fps_server) server = g_new0(fps_server, 1);
    server->config = config;
    server->urls = g_ptr_array_new();
    server->started_us = g_get_monotonic_time();
    server->platform = fps_platform_own();
    server->memory_bytes = fps_machine_memory_bytes();
    server->holdings = fps_holdings_new();
    fps_holdings_allow(server->holdings, server->memory_bytes / 4 * 3);
    if (!fps_state_open(server, error) || !make_parts(server, error) ||
        !listen_everywhere(server, error) ||
        (config->metrics != NULL && (server->monitor = fps_monitor_start(server, error)) == NULL))
        return NULL;
    if (config->join != NULL)
        server->annex = fps_annex_start(server);
    else if (!config->local)
        fps_admission_resume(server);
    fps_port_serve(fps_service_port(server->service));
    return g_steal_pointer(&server);
}

bool fps_server_tick(fps_server *server)
{
    bool moving = true;
    if (server->annex == NULL) {
        moving = fps_control_tick(server->control);
        fps_desk_tick(server->desk);
        fps_depot_tick(server->depot);
    }
    if (server->registrar != NULL)
        fps_registrar_tick(server->registrar);
    if (g_get_monotonic_time() - server->aged_us >= FPS_US_PER_SECOND) {
        server->aged_us = g_get_monotonic_time();
        fps_holdings_age(server->holdings);
    }
    if (server->monitor != NULL)
        fps_monitor_tick(server->monitor, moving);
    return moving;
}

const GError *fps_server_refusal(const fps_server *server)
{
    return server->annex != NULL ? fps_annex_refusal(server->annex) : NULL;
}

void fps_server_wind_down(fps_server *server)
{
    if (server->annex != NULL)
        fps_annex_wind_down(server->annex);
    else
        fps_control_wind_down(server->control);
    if (server->registrar != NULL)
        fps_registrar_wind_down(server->registrar);
}

bool fps_server_has_wound_down(const fps_server *server)
{
    return server->annex != NULL
               ? fps_annex_has_wound_down(server->annex)
               : fps_control_has_wound_down(server->control) &&
                     (server->registrar == NULL || fps_registrar_has_wound_down(server->registrar));
}

/* The flexpsctl that made the folder cannot remove it if it was killed. */
static void remove_socket_folder(const struct fps_server_config *config)
{
    g_autofree char *folder = g_path_get_dirname(fps_address_path(config->listen[0]));
    rmdir(folder);
}

void fps_server_stop(fps_server *server)
{
    g_clear_pointer(&server->annex, fps_annex_stop);
    if (server->service != NULL)
        fps_port_mute(fps_service_port(server->service));
    if (server->registrar != NULL)
        fps_registrar_halt(server->registrar);
    if (server->control != NULL)
        fps_control_halt(server->control);
    fps_lanes_finish(&server->lanes);
    g_clear_pointer(&server->monitor, fps_monitor_stop);
    g_clear_pointer(&server->registrar, fps_registrar_free);
    g_clear_pointer(&server->control, fps_control_free);
    g_clear_pointer(&server->desk, fps_desk_free);
    g_clear_pointer(&server->archivist, fps_archivist_free);
    g_clear_pointer(&server->depot, fps_depot_free);
    g_clear_pointer(&server->publisher, fps_port_free);
    g_clear_pointer(&server->service, fps_service_free);
    fps_holdings_free(server->holdings);
    if (server->config->local)
        remove_socket_folder(server->config);
    fps_state_close(server);
    g_ptr_array_unref(server->urls);
    g_free(server->url);
    g_free(server);
}
