/* The server's shell. Lanes keep slow work away from heartbeats:
 *
 *     control  workers, shard servers, the job queue and each job's run    control.c, job.c
 *     tables   pulls and pushes                                            tables.c
 *     rows     the same of named tables, on a thread for each core         tables.c
 *     errand   commits, checkpoints and restores, each on its own thread   team.c, named/
 *     desk     the catalog, and what users ask of it                       desk.c
 *     disk     the store, on several threads                               depot.c, admission.c
 *
 * Each part touches its own state on its own lane, and reaches the others by posting.
 * A shard server has only the lanes tables and rows, and annex.c. */
#pragma once

#include "common/os/platform.h"
#include "common/store/store.h"
#include "proto/rpc/service.h"
#include "server/catalog/catalog.h"
#include "server/options.h"

typedef struct fps_server {
    const struct fps_server_config *config;
    int lock_fd, presence_fd;
    struct fps_tokens tokens;
    struct fps_credentials credentials; /* that it shows to other servers */
    fps_service *service;
    GPtrArray *urls; /* as bound */
    char *url;       /* as others dial it */
    int64_t started_us;
    struct fps_platform platform;
    uint64_t memory_bytes;
    struct fps_monitor *monitor;
    struct fps_event_counts *event_counts;
    struct fps_shard_registry *shards;

    struct fps_work_queues queues;
    fps_work_queue *coordinator_queue, *tables_queue, *rows_queue, *blocking_queue, *catalog_queue,
        *disk_queue;

    struct fps_shard_server *shard_server; /* a shard server has this, and a coordinator the rest */
    fps_store *store;
    fps_catalog *catalog; /* the desk lane's */
    fps_socket *publisher;
    const char *events_url;
    _Atomic uint64_t job_memory_bytes; /* that all servers together have for one job */
    _Atomic uint64_t disk_free_bytes, disk_size_bytes; /* of the state folder */
    struct fps_coordinator *coordinator;
    struct fps_catalog_service *catalog_service;
    struct fps_store_service *store_service;
    struct fps_history_service *history_service;
    struct fps_table_service
        *table_service; /* not in a local server, which shares its state folder */
    int64_t aged_us;
} fps_server;

/* Opens the state folder, listens, and resumes unfinished jobs. `config` must outlive the server.
 */
fps_server *fps_server_start(const struct fps_server_config *config, GError **error);

/* Call a few times a second: it drives leases, long polls and progress. It waits for no lane, and
 * returns whether the control lane has taken a turn since the last call. */
bool fps_server_tick(fps_server *server);

/* Why its coordinator will not have a shard server, or NULL. */
const GError *fps_server_refusal(const fps_server *server);

/* Has the jobs that use it take checkpoints. Go on ticking until they have, or for a while. */
void fps_server_begin_shutdown(fps_server *server);
bool fps_server_can_stop(const fps_server *server);

void fps_server_stop(fps_server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_server, fps_server_stop)

/* As fps_socket_listen, with the config's mode and certificate. */
const char *fps_listen(const struct fps_server_config *config, fps_socket *port, const char *url,
                       GError **error);
