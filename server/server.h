/* The server process: its services, and the work queues that keep slow work away from heartbeats.
 *
 *     coordinator  workers, shard servers, jobs and their runs     coordinator.c, cluster/, jobs/
 *     tables       pulls and pushes; a thread per core             table/shard_service.c
 *     blocking     commits, checkpoints, moves; a thread each      jobs/, table/, users/
 *     catalog      the catalog, and users' queries of it           catalog/catalog_service.c
 *     disk         the store, on several threads                   store_service.c, admission.c
 *     backup       snapshots for flexpsctl backup                  backup/
 *
 * Each module touches its own state on its own queue, and reaches the others by posting. A shard
 * server has only the queue tables, and cluster/shard_server.c. */
#pragma once

#include "common/os/platform.h"
#include "common/store/store.h"
#include "proto/rpc/service.h"
#include "server/catalog/catalog.h"
#include "server/options.h"

#include <stdatomic.h>

typedef struct fps_server {
    const struct fps_server_config *config;
    int lock_fd, presence_fd;
    uint64_t term;
    GError *_Atomic fenced;             /* why it must stop, once it has been shown a higher term */
    struct fps_credentials credentials; /* presented to other servers */
    fps_service *service;
    GPtrArray *urls; /* as bound */
    char *url;       /* as others dial it */
    char *name;
    int64_t started_us;
    struct fps_platform platform;
    struct fps_memory_limits limits;
    uint64_t memory_bytes; /* of its own limit, for runs */
    struct fps_monitor *monitor;
    struct fps_event_counts *event_counts;
    struct fps_shard_registry *shards;
    _Atomic uint64_t serving_us, served_bytes; /* of calls to the shards */

    struct fps_work_queues queues;
    fps_work_queue *coordinator_queue, *tables_queue, *blocking_queue, *catalog_queue, *disk_queue;

    struct fps_shard_server *shard_server; /* a shard server has this, and a coordinator the rest */
    fps_store *store;
    fps_catalog *catalog; /* used on the catalog queue only */
    fps_socket *publisher;
    const char *events_url;
    _Atomic uint64_t job_memory_bytes;                 /* available to one job, over all servers */
    _Atomic uint64_t stored_table_bytes;               /* of named tables that are not open */
    _Atomic uint64_t store_epoch;                      /* changes when blobs have been removed */
    _Atomic uint64_t disk_free_bytes, disk_size_bytes; /* of the state folder */
    struct fps_coordinator *coordinator;
    struct fps_server_registry *servers;
    struct fps_user_registry *user_registry; /* NULL if local */
    struct fps_blob_owners *blob_owners;
    struct fps_worker_access *worker_access;
    struct fps_catalog_service *catalog_service;
    struct fps_store_service *store_service;
    struct fps_history_service *history_service;
    struct fps_verify_service *verify_service;
    struct fps_table_service *table_service;   /* NULL if local, as the state folder is shared */
    struct fps_backup_service *backup_service; /* NULL if local */
    int64_t shards_ticked_us;
    atomic_bool has_lost_data; /* it stops without having saved a table */
} fps_server;

/* Opens the state folder, listens, and resumes unfinished jobs. `config` must outlive the
 * result. */
fps_server *fps_server_start(const struct fps_server_config *config, GError **error);

/* Call a few times a second: drives leases, long polls and progress. Waits for no queue, and
 * returns whether the coordinator queue has run the previous tick. */
bool fps_server_tick(fps_server *server);

/* Why the coordinator has refused this shard server, or has itself been fenced, or NULL. */
const GError *fps_server_refusal(const fps_server *server);

/* Has this server's shards moved, or else saved. Keep ticking until fps_server_can_stop or a
 * timeout. */
void fps_server_begin_shutdown(fps_server *server);
bool fps_server_can_stop(const fps_server *server);

/* False if a table has lost pushes. */
bool fps_server_stop(fps_server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_server, fps_server_stop)

/* As fps_socket_listen, with the config's mode and certificate. */
const char *fps_listen(const struct fps_server_config *config, fps_socket *socket, const char *url,
                       GError **error);
