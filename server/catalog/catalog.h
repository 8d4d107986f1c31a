/* The catalog: the SQLite database of jobs, their rounds and all events. One thread at a time may
 * use a handle, but several processes may share the file. */
#pragma once

#include "proto/wire/messages.h"

typedef struct fps_catalog fps_catalog;

/* Creates the catalog in `folder` if need be. Refuses one of a newer format. */
fps_catalog *fps_catalog_open(const char *folder, GError **error);
void fps_catalog_close(fps_catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_catalog, fps_catalog_close)

/* Sets `added` to false if the id is there already. A `resumable` job outlives its server. */
bool fps_catalog_add_job(fps_catalog *catalog, const struct fps_submission *submission,
                         const char *summary, bool resumable, bool *added, GError **error);

/* Replaces the submission of a job that has not ended. */
bool fps_catalog_resubmit(fps_catalog *catalog, const struct fps_submission *submission,
                          GError **error);

/* With a `result`, the job has ended, and this is on the disk when the call returns. */
bool fps_catalog_update_job(fps_catalog *catalog, const char *id, const char *summary,
                            const struct fps_result *result, GError **error);

/* Finds a job by id, name (the newest) or unique prefix of an id, in that order. */
bool fps_catalog_find_job(fps_catalog *catalog, const char *reference,
                          struct fps_job_record *record, bool *ended, GError **error);

/* Ids of resumable jobs that have not ended, oldest first. */
GStrv fps_catalog_unfinished_jobs(fps_catalog *catalog, GError **error);

/* Marks as failed the unfinished jobs that are not resumable. Their servers must be gone. */
bool fps_catalog_fail_abandoned(fps_catalog *catalog, GError **error);

/* `job` is NULL for an event of the cluster. */
bool fps_catalog_add_event(fps_catalog *catalog, const char *job, const char *json,
                           uint64_t *number, GError **error);
bool fps_catalog_add_rounds(fps_catalog *catalog, const char *job, const char *lines,
                            GError **error);

/* Deletes each batch of lines that does not start with a round from `first` to `last`. */
bool fps_catalog_keep_rounds(fps_catalog *catalog, const char *job, uint64_t first, uint64_t last,
                             GError **error);

/* The names of the workers that are to take no work. */
GStrv fps_catalog_drained(fps_catalog *catalog, GError **error);
bool fps_catalog_set_drained(fps_catalog *catalog, const struct fps_drain *drain, GError **error);

enum fps_listing {
    FPS_LIST_JOBS,
    FPS_LIST_EVENTS,
    FPS_LIST_ROUNDS,
};

/* Fills `page` with about a megabyte of JSON lines at most, oldest first. */
bool fps_catalog_page(fps_catalog *catalog, enum fps_listing listing,
                      const struct fps_page_query *query, struct fps_page *page, GError **error);

/* `record` has no summary. `ended` is a time, or NULL. */
typedef bool fps_job_visitor(void *self, const struct fps_job_record *record, const char *ended,
                             GError **error);

/* Visits the jobs that have not ended, and then the others, newest first. */
bool fps_catalog_each_job(fps_catalog *catalog, fps_job_visitor *visit, void *self, GError **error);

/* Also removes the job's rounds and events. */
bool fps_catalog_remove_job(fps_catalog *catalog, const char *id, GError **error);
bool fps_catalog_remove_cluster_events(fps_catalog *catalog, const char *before, GError **error);
