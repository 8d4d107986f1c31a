#include "server/server.h"

#include "apps/api/memory.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "proto/net/address.h"
#include "server/backup/backup_service.h"
#include "server/catalog/catalog_service.h"
#include "server/catalog/history_service.h"
#include "server/catalog/store_service.h"
#include "server/cluster/fencing.h"
#include "server/cluster/shard_server.h"
#include "server/coordinator.h"
#include "server/jobs/admission.h"
#include "server/monitor/event_counts.h"
#include "server/monitor/monitor.h"
#include "server/state_dir.h"
#include "server/table/clients/table_service.h"
#include "server/table/shard_registry.h"
#include "server/table/shard_service.h"
#include "server/users/blob_owners.h"
#include "server/users/user_registry.h"
#include "server/users/user_service.h"
#include "server/users/worker_access.h"
#include "server/verify/verify_service.h"

#include <unistd.h>

enum {
    DISK_THREADS = 4
};

/* A local server shares its state folder with others, and has no users but its own account. */
static void add_long_running_services(fps_server *server)
{
    server->user_registry = fps_user_registry_new(server);
    server->table_service = fps_table_service_new(server);
    server->backup_service = fps_backup_service_new(server);
    fps_user_service_route(server);
    fps_share_service_route(server);
}

static bool make_coordinator(fps_server *server, GError **error)
{
    g_auto(GStrv) drained = fps_catalog_drained(server->catalog, error);
    if (drained == NULL)
        return false;
    server->publisher = fps_socket_new(NULL);
    server->coordinator_queue = fps_work_queue_new(&server->queues, "coordinator", 1);
    server->blocking_queue = fps_work_queue_new(&server->queues, "blocking", 0);
    server->catalog_queue = fps_work_queue_new(&server->queues, "catalog", 1);
    server->disk_queue = fps_work_queue_new(&server->queues, "disk", DISK_THREADS);
    server->blob_owners = fps_blob_owners_new(server);
    server->worker_access = fps_worker_access_new();
    server->store_service = fps_store_service_new(server);
    server->catalog_service = fps_catalog_service_new(server);
    server->history_service = fps_history_service_new(server);
    server->verify_service = fps_verify_service_new(server);
    server->coordinator = fps_coordinator_new(server, drained);
    if (!server->config->local)
        add_long_running_services(server);
    fps_admission_route(server);
    fps_fencing_route(server);
    server->events_url =
        fps_listen(server->config, server->publisher, server->config->events_listen, error);
    return server->events_url != NULL || fps_fail_within(error, "events: ");
}

static bool make_services(fps_server *server, GError **error)
{
    server->tables_queue = fps_work_queue_new(&server->queues, "tables", fps_core_count());
    fps_shard_service_route(server);
    return server->config->join != NULL || make_coordinator(server, error);
}

const char *fps_listen(const struct fps_server_config *config, fps_socket *socket, const char *url,
                       GError **error)
{
    if (fps_address_path(url) != NULL) {
        g_autofree char *folder = g_path_get_dirname(fps_address_path(url));
        g_mkdir_with_parents(folder, 0755); /* if this fails, listening tells why */
    }
    return fps_socket_listen(socket, url, (int)g_ascii_strtoll(config->socket_mode, NULL, 8),
                             config->tls_dir, error);
}

/* Makes an ipc path absolute, since other processes may have another working directory. */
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
    g_autoptr(fps_users) users = fps_state_dir_users(server, error);
    if (users == NULL)
        return false;
    server->service = fps_service_new(users, NULL);
    for (char **url = server->config->listen; *url != NULL; url++) {
        const char *bound =
            fps_listen(server->config, fps_service_socket(server->service), *url, error);
        if (bound == NULL)
            return false;
        g_ptr_array_add(server->urls, (char *)bound);
    }
    server->url = url_for_others(server);
    server->name = g_strdup(server->config->name != NULL ? server->config->name : server->url);
    return true;
}

fps_server *fps_server_start(const struct fps_server_config *config, GError **error)
{
    g_autoptr(fps_server) server = g_new0(fps_server, 1);
    server->config = config;
    server->lock_fd = server->presence_fd = -1;
    server->urls = g_ptr_array_new();
    server->started_us = g_get_monotonic_time();
    server->platform = fps_platform_local();
    server->limits = fps_memory_limits_local(config->memory);
    server->memory_bytes =
        MAX(server->limits.at->size_bytes, FPS_IDLE_SERVER_BYTES) - FPS_IDLE_SERVER_BYTES;
    server->event_counts = fps_event_counts_new();
    server->shards = fps_shard_registry_new(fps_core_count(), server->memory_bytes);
    if (!fps_fencing_check(server, error) || !fps_state_dir_open(server, error) ||
        !listen_everywhere(server, error) || !make_services(server, error) ||
        (config->metrics != NULL && (server->monitor = fps_monitor_start(server, error)) == NULL))
        return NULL;
    if (config->join != NULL)
        server->shard_server = fps_shard_server_start(server);
    else if (!config->local)
        fps_admission_resume(server);
    fps_socket_serve(fps_service_socket(server->service));
    return g_steal_pointer(&server);
}

bool fps_server_tick(fps_server *server)
{
    bool responsive = true;
    if (server->shard_server == NULL) {
        responsive = fps_coordinator_tick(server->coordinator);
        fps_catalog_service_tick(server->catalog_service);
        fps_store_service_tick(server->store_service);
        fps_verify_service_tick(server->verify_service);
    }
    if (server->user_registry != NULL)
        fps_user_registry_tick(server->user_registry);
    if (server->table_service != NULL)
        fps_table_service_tick(server->table_service);
    if (server->backup_service != NULL)
        fps_backup_service_tick(server->backup_service);
    if (g_get_monotonic_time() - server->shards_ticked_us >= FPS_US_PER_SECOND) {
        server->shards_ticked_us = g_get_monotonic_time();
        fps_shard_registry_tick(server->shards);
    }
    if (server->monitor != NULL)
        fps_monitor_tick(server->monitor, responsive);
    return responsive;
}

const GError *fps_server_refusal(const fps_server *server)
{
    return server->shard_server != NULL ? fps_shard_server_refusal(server->shard_server)
                                        : server->fenced;
}

void fps_server_begin_shutdown(fps_server *server)
{
    if (server->shard_server != NULL)
        fps_shard_server_begin_shutdown(server->shard_server);
    else
        fps_coordinator_begin_shutdown(server->coordinator);
    if (server->table_service != NULL)
        fps_table_service_begin_shutdown(server->table_service);
}

bool fps_server_can_stop(const fps_server *server)
{
    return server->shard_server != NULL ? fps_shard_server_can_stop(server->shard_server)
                                        : fps_coordinator_can_stop(server->coordinator) &&
                                              (server->table_service == NULL ||
                                               fps_table_service_can_stop(server->table_service));
}

/* If the flexpsctl that made the folder was killed, it cannot remove the folder itself. */
static void remove_socket_folder(const struct fps_server_config *config)
{
    g_autofree char *folder = g_path_get_dirname(fps_address_path(config->listen[0]));
    rmdir(folder);
}

bool fps_server_stop(fps_server *server)
{
    g_clear_pointer(&server->shard_server, fps_shard_server_stop);
    if (server->service != NULL)
        fps_socket_stop_serving(fps_service_socket(server->service));
    if (server->table_service != NULL)
        fps_table_service_halt(server->table_service);
    if (server->verify_service != NULL)
        fps_verify_service_halt(server->verify_service);
    if (server->coordinator != NULL)
        fps_coordinator_halt(server->coordinator);
    fps_work_queues_finish(&server->queues);
    g_clear_pointer(&server->monitor, fps_monitor_stop);
    g_clear_pointer(&server->verify_service, fps_verify_service_free);
    g_clear_pointer(&server->table_service, fps_table_service_free);
    g_clear_pointer(&server->backup_service, fps_backup_service_free);
    g_clear_pointer(&server->coordinator, fps_coordinator_free);
    g_clear_pointer(&server->catalog_service, fps_catalog_service_free);
    g_clear_pointer(&server->history_service, fps_history_service_free);
    g_clear_pointer(&server->store_service, fps_store_service_free);
    g_clear_pointer(&server->user_registry, fps_user_registry_free);
    g_clear_pointer(&server->blob_owners, fps_blob_owners_free);
    g_clear_pointer(&server->worker_access, fps_worker_access_free);
    g_clear_pointer(&server->publisher, fps_socket_free);
    g_clear_pointer(&server->service, fps_service_free);
    fps_event_counts_free(server->event_counts);
    fps_shard_registry_free(server->shards);
    if (server->config->local)
        remove_socket_folder(server->config);
    fps_state_dir_close(server);
    g_ptr_array_unref(server->urls);
    if (server->fenced != NULL)
        g_error_free(server->fenced);
    g_free(server->url);
    g_free(server->name);
    bool is_whole = !server->has_lost_data;
    g_free(server);
    return is_whole;
}
