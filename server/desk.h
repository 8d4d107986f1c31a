/* The desk keeps the catalog, and answers what users ask about jobs and events.
 * Every function here may be called from any thread, and takes effect in order. */
#pragma once

#include "common/json.h"
#include "server/server.h"

typedef struct fps_desk fps_desk;

fps_desk *fps_desk_new(fps_server *server);
void fps_desk_tick(fps_desk *desk);

/* Once the lanes have finished. */
void fps_desk_free(fps_desk *desk);

/* A job's summary so far. With a `result`, which is copied, the job has ended. Takes `summary`. */
void fps_desk_update(fps_desk *desk, const char *id, json_t *summary,
                     const struct fps_result *result);

/* Whether the end that it was last told of is on the disk. Desk lane only. */
bool fps_desk_has_recorded_end(const fps_desk *desk, const char *id);

/* The tables of jobs whose end the catalog could not take yet. Desk lane only. */
struct fps_blob_query fps_desk_unrecorded_models(const fps_desk *desk);

/* Appends lines to a job's rounds.jsonl, and takes them. */
void fps_desk_add_rounds(fps_desk *desk, const char *id, char *lines);

/* Removes the batches of lines that start before round number `first`, or after `last`. */
void fps_desk_keep_rounds(fps_desk *desk, const char *id, uint64_t first, uint64_t last);

/* Writes a worker.drain request down, and answers it. */
void fps_desk_record_drain(fps_desk *desk, fps_request *request);

/* Records, publishes and logs an event. `job` may be NULL, and so may `details`, which is taken. */
void fps_desk_event(fps_desk *desk, const char *job, const char *type, json_t *details,
                    const char *format, ...) G_GNUC_PRINTF(5, 6);
