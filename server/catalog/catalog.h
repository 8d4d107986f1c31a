/* The catalog: the SQLite database of jobs, their rounds and all events. One thread at a time may
 * use a handle, but several processes and hosts may share the file. Each row has a checksum, which
 * is checked wherever the row is used. */
#pragma once

#include "proto/wire/messages.h"

typedef struct fps_catalog fps_catalog;

/* Creates the catalog in a new `folder`, or migrates an older one. Refuses one of a newer format,
 * and one that is missing, unreadable or incomplete in a folder that has been used. */
fps_catalog *fps_catalog_open(const char *folder, GError **error);
void fps_catalog_close(fps_catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_catalog, fps_catalog_close)

/* Says whether several hosts may open the catalog at once, which makes it slower. Handles that are
 * opened later obey this. Only a process that has the folder to itself may turn it off. */
bool fps_catalog_set_shared(const char *folder, bool shared, GError **error);

/* Sets `added` to false if the id is there already. A `resumable` job outlives its server. */
bool fps_catalog_add_job(fps_catalog *catalog, const struct fps_submission *submission,
                         const char *summary, bool resumable, bool *added, GError **error);

/* Replaces the submission of a job that has not ended. */
bool fps_catalog_resubmit(fps_catalog *catalog, const struct fps_submission *submission,
                          GError **error);

/* With a `result`, the job has ended, and this is on the disk when the call returns. */
bool fps_catalog_update_job(fps_catalog *catalog, const char *id, const char *summary,
                            const struct fps_result *result, GError **error);

/* Records that a user has the job's result, so that prune may remove it. */
bool fps_catalog_set_fetched(fps_catalog *catalog, const char *id, GError **error);

/* Durably makes a failed job unfinished and resumable again. FPS_CONFLICT for any other job, and
 * for one whose records have been removed. Hold the store's lock shared, to keep prune out. */
bool fps_catalog_reopen_job(fps_catalog *catalog, const char *id, GError **error);

/* Whether the store has the units of a job. Stored, so the numbers never change. */
enum fps_job_records {
    FPS_RECORDS_KEPT = 0,
    FPS_RECORDS_TEMPORARY = 1, /* under keep_input: false, until the job has no use for them */
    FPS_RECORDS_REMOVED = 2,
};

typedef struct fps_catalog_job {
    int64_t number;
    struct fps_job_record record;
    char *state;
    char *ended_at; /* NULL if it has not ended */
    enum fps_job_records records;
    bool is_resumable, is_fetched;
    bool is_damaged;   /* only the submission's id is set, and that may be wrong */
    bool is_set_aside; /* it was damaged, and a repair has left only its id and name */
} fps_catalog_job;

void fps_catalog_job_clear(fps_catalog_job *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_catalog_job, fps_catalog_job_clear)

static inline bool fps_catalog_job_has_failed(const fps_catalog_job *job)
{
    return job->ended_at != NULL && strcmp(job->state, "failed") == 0;
}

enum fps_job_key {
    FPS_JOB_ID,
    FPS_JOB_NAME,
    FPS_JOB_ID_PREFIX, /* FPS_INVALID if several ids have it */
};

typedef bool fps_job_test_fn(void *self, const fps_catalog_job *job);

/* Fills the zeroed `job` with the newest that has the key and passes `test`, which may be NULL. It
 * fails at a damaged row, which could be the one. */
bool fps_catalog_find_job(fps_catalog *catalog, enum fps_job_key key, const char *text,
                          fps_job_test_fn *test, void *self, fps_catalog_job *job, GError **error);

/* The same for an id. */
bool fps_catalog_get_job(fps_catalog *catalog, const char *id, fps_catalog_job *job,
                         GError **error);

typedef struct fps_catalog_jobs {
    FPS_LIST(fps_catalog_job) list; /* oldest first; without summaries, settings and replay logs */
    bool may_lack_some;             /* a page of the table or of an index is damaged */
} fps_catalog_jobs;

void fps_catalog_jobs_clear(fps_catalog_jobs *jobs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_catalog_jobs, fps_catalog_jobs_clear)

enum fps_job_selection {
    FPS_ALL_JOBS,
    FPS_UNFINISHED_JOBS, /* this and the next give all jobs if a page is damaged */
    FPS_JOBS_WITH_TEMPORARY_RECORDS,
};

/* The jobs as of one moment, damaged ones included. */
bool fps_catalog_list_jobs(fps_catalog *catalog, enum fps_job_selection selection,
                           fps_catalog_jobs *jobs, GError **error);

/* Fails, and names the damage, unless the list is complete and all its jobs are intact. */
bool fps_catalog_check_jobs(const fps_catalog *catalog, const fps_catalog_jobs *jobs,
                            GError **error);

bool fps_catalog_set_records_removed(fps_catalog *catalog, const fps_catalog_job *job,
                                     GError **error);

/* Ids of intact, resumable jobs that have not ended, oldest first. */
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

/* Fills `page` with about a megabyte of JSON lines at most, oldest first. A damaged row gives a
 * line that says so. */
bool fps_catalog_page(fps_catalog *catalog, enum fps_listing listing,
                      const struct fps_page_query *query, struct fps_page *page, GError **error);

/* About how much of the file a job takes, with its rounds and events. */
bool fps_catalog_job_bytes(fps_catalog *catalog, const char *id, uint64_t *size_bytes,
                           GError **error);

struct fps_event_split {
    int64_t last_old; /* the number of the newest event that is to go, or 0 */
    uint64_t kept_bytes;
};

/* Finds the cluster's newest events that fit in `max_bytes`, and are not older than `before`. */
bool fps_catalog_split_cluster_events(fps_catalog *catalog, const char *before, uint64_t max_bytes,
                                      struct fps_event_split *split, GError **error);

/* Also removes the job's rounds and events. */
bool fps_catalog_remove_job(fps_catalog *catalog, const fps_catalog_job *job, GError **error);
bool fps_catalog_remove_cluster_events(fps_catalog *catalog, int64_t last, GError **error);

/* Gives the space of removed rows back now. If another handle is busy, that happens later. */
void fps_catalog_shrink(fps_catalog *catalog);
uint64_t fps_catalog_size(fps_catalog *catalog);

/* Runs SQLite's integrity check, checks every row, and calls `report` for each problem. To `repair`
 * them, it copies the catalog into the folder damaged/, and rebuilds it from the intact rows; a
 * damaged job is set aside. Other handles may be in use, and their writes wait for a repair. Fails
 * only if the check or the repair could not be done. */
bool fps_catalog_verify(fps_catalog *catalog, bool repair,
                        void (*report)(void *self, const char *what, bool repaired), void *self,
                        GError **error);
