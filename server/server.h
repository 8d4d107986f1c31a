/* The server's shell. Four lanes keep slow work away from heartbeats:
 *
 *     control  workers, the job queue and each job's run        roster.c, control.c, job.c
 *     tables   pulls, pushes and commits                        tables.c
 *     desk     the catalog, and what users ask of it            desk.c
 *     disk     the store; the only lane with several threads    depot.c, admission.c
 *
 * Each part touches its own state on its own lane, and reaches the others by posting. */
#pragma once

#include "common/store.h"
#include "proto/service.h"
#include "server/catalog.h"
#include "server/options.h"

typedef struct fps_server {
    const struct fps_server_config *config;
    int lock_fd, presence_fd;
    fps_store *store;
    fps_catalog *catalog; /* the desk lane's */
    fps_service *service;
    fps_port *publisher;
    GPtrArray *urls; /* as bound */
    const char *events_url;
    int64_t started_us;

    struct fps_lanes lanes;
    fps_lane *control_lane, *tables_lane, *desk_lane, *disk_lane;

    struct fps_control *control;
    struct fps_tables *tables;
    struct fps_desk *desk;
    struct fps_depot *depot;
} fps_server;

/* Opens the state folder, listens, and resumes unfinished jobs. `config` must outlive the server.
 */
fps_server *fps_server_start(const struct fps_server_config *config, GError **error);

/* Call a few times a second: it drives leases, long polls and progress. Never blocks. */
void fps_server_tick(fps_server *server);

void fps_server_stop(fps_server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_server, fps_server_stop)
