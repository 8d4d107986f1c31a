/* The edge of a stream: its folder, its own daemons, and what it knows.
 *
 *     streams/NAME-KEY/batch/   the batch model, as an output folder
 *     streams/NAME-KEY/server/  its server's state, with the named tables `speed` and `recent`
 *
 * KEY stands for the settings that shape the models. Three threads share it: the one that
 * forecasts, the scribe, which saves to those tables, and the courier. Neither of the last two
 * holds the lock for longer than it takes to copy rows. */
#pragma once

#include "apps/forecast/model.h"
#include "ctl/ctl.h"
#include "ctl/stream/tail.h"

typedef struct fps_edge {
    const fps_job *job;
    const struct fps_forecast_params *params;
    char *folder;
    int lock_fd;
    fps_ctl home;               /* with the edge's daemons */
    struct fps_options trainer; /* name the server that trains: the cloud's, or the edge's own */
    struct fps_checkpointer *checkpointer;

    GMutex lock;
    GCond changed;
    fps_forecaster model; /* only the forecaster changes `recent`, and only the courier `speed` */
    double history;       /* the number of the last row that the batch model has seen, */
    double ready;         /* of the last that has its forecasts, */
    double learned;       /* and of the last that the speed model has seen */
    struct fps_file_position position; /* after the line of the last row that is ready */
    bool is_stopping;
} fps_edge;

/* Trains the batch model unless the folder has it, and takes up where the last stream left off. */
fps_edge *fps_edge_open(const fps_ctl *ctl, const fps_job *job, GError **error);

/* Saves what it knows, and stops its daemons. */
void fps_edge_close(fps_edge *edge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_edge, fps_edge_close)

/* With the lock held: a copy of the last so many rows that are ready. */
GBytes *fps_edge_copy_rows(const fps_edge *edge, size_t count);

/* scribe.c */

/* Loads what the tables have, and then saves to them each second. */
struct fps_checkpointer *fps_checkpointer_start(fps_edge *edge, GError **error);

/* The edge is stopping. */
void fps_checkpointer_finish(struct fps_checkpointer *checkpointer);
