/* The state of a stream's edge: its models and its recent rows.
 *
 * Three threads share it: the one that forecasts, the checkpointer and the trainer client. Neither
 * of the last two holds the lock for longer than it takes to copy rows. */
#pragma once

#include "apps/forecast/model.h"
#include "ctl/ctl.h"
#include "ctl/stream/tail.h"

typedef struct fps_edge {
    const fps_job *job;
    const struct fps_forecast_params *params;
    char *folder;
    int lock_fd;
    fps_ctl local_ctl;                  /* connected to the edge's own daemons */
    struct fps_options trainer_options; /* name the server that trains */
    struct fps_checkpointer *checkpointer;

    GMutex lock;
    GCond changed;
    /* Only the main thread changes `model.recent`, and only the trainer client `model.speed`. */
    fps_forecaster model;
    double last_history_row; /* the number of the last row that the batch model has seen, */
    double last_ready_row;   /* of the last that has its forecasts, */
    double last_learned_row; /* and of the last that the speed model has seen */
    struct fps_file_position position; /* in the followed file, after `last_ready_row` */
    bool is_stopping;
} fps_edge;

/* A copy of the last `count` rows that have their forecasts. Call with the lock held. */
GBytes *fps_edge_copy_rows(const fps_edge *edge, size_t count);
