/* The catalog service: writes the catalog, and serves users' queries about jobs and events. Every
 * function here may be called from any thread, and takes effect in order. */
#pragma once

#include "common/base/json.h"
#include "server/server.h"

typedef struct fps_catalog_service fps_catalog_service;

fps_catalog_service *fps_catalog_service_new(fps_server *server);
void fps_catalog_service_tick(fps_catalog_service *service);

/* Call after the work queues have finished. */
void fps_catalog_service_free(fps_catalog_service *service);

/* Records a job's latest summary. With a `result`, which is copied, the job has ended. Takes
 * `summary`. */
void fps_catalog_service_update(fps_catalog_service *service, const char *id, json_t *summary,
                                const struct fps_result *result);

/* Whether the job's end, once given to the service, is on the disk. Catalog queue only. */
bool fps_catalog_service_has_recorded_end(const fps_catalog_service *service, const char *id);

/* The model tables of jobs whose end could not be written yet. Catalog queue only. */
struct fps_blob_query fps_catalog_service_unrecorded_models(const fps_catalog_service *service);

/* Appends lines to a job's rounds.jsonl. Takes `lines`. */
void fps_catalog_service_add_rounds(fps_catalog_service *service, const char *id, char *lines);

/* Removes the batches of lines that start before round number `first`, or after `last`. */
void fps_catalog_service_keep_rounds(fps_catalog_service *service, const char *id, uint64_t first,
                                     uint64_t last);

/* Records a worker.drain request in the catalog, and answers it. */
void fps_catalog_service_record_drain(fps_catalog_service *service, fps_request *request);

/* Records, publishes and logs an event. `job` may be NULL, and so may `details`, which is taken. */
void fps_catalog_service_event(fps_catalog_service *service, const char *job, const char *type,
                               json_t *details, const char *format, ...) G_GNUC_PRINTF(5, 6);
