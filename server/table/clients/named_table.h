/* The coordinator's side of one named table: its checkpoint, its run and its group.
 *
 * Calls block, so they belong on the blocking queue. A table's `life` is taken before the service's
 * lock, and a run's locks never while that is held. */
#pragma once

#include "server/table/clients/group.h"
#include "server/table/clients/table_names.h"
#include "server/table/control/checkpoint_store.h"
#include "server/table/control/table_run.h"

#define FPS_DROPPED_PREFIX ".dropped-" /* of a folder that is being removed */

struct fps_table_service {
    fps_server *server;
    GMutex lock;
    GHashTable *tables; /* by key */
    atomic_bool stopping;
    int64_t checked_us;
};

/* A name has one of these for as long as it has a table, or a call that concerns it. */
typedef struct fps_named_table {
    struct fps_table_service *service;
    char *key, *folder;
    fps_table_name name;
    char *reference; /* as the administrator would give it, for messages */

    GMutex life; /* held to create, open, save or drop the table */
    struct fps_checkpoint_chain chain;
    char *unsaved_losses;
    _Atomic int64_t save_began_us; /* of the last that succeeded */

    /* Under the service's lock. The next four change under both. */
    struct fps_table_record record;
    GError *damage; /* why that could not be read */
    fps_table_run *run;
    bool save_fails;
    unsigned users;
    struct fps_group group;
    GCond changed;
    bool is_committing, is_tended, is_counted;
    uint64_t quota_bytes, counted_rows; /* both as of the last count; the first is 0 for no quota */
    int64_t quota_due_us;
    char *losses; /* of a damaged checkpoint, until a caller has been told */
    int64_t save_due_us, retry_us;
    atomic_bool has_rolled_back; /* since the coordinator started, and an event says so */
} fps_named_table;

/* named_table.c */

/* Reads what the folder holds, which may be nothing. */
fps_named_table *fps_named_table_new(struct fps_table_service *service, const char *key);
void fps_named_table_free(fps_named_table *table); /* once it has no run */

static inline bool fps_named_table_exists(const fps_named_table *table)
{
    return table->record.id != 0 || table->damage != NULL;
}

/* Fails unless the table has this id, or any if that is 0, and takes clients in this run, or in any
 * if that is 0. The caller holds either lock. */
bool fps_named_table_check(const fps_named_table *table, uint64_t id, uint64_t run, GError **error);

bool fps_named_table_flush(fps_named_table *table, const struct fps_table_query *query,
                           int64_t asked_us, GError **error);
bool fps_named_table_drop(fps_named_table *table, uint64_t id, const char *by, GError **error);

/* Whether it has work for the background: a checkpoint, a higher limit, or closing its run. The
 * caller of the first holds the service's lock. */
bool fps_named_table_needs_tending(const fps_named_table *table);
void fps_named_table_tend(fps_named_table *table);

/* The servers' memory for so many rows. */
uint64_t fps_spec_rows_bytes(const struct flexps_spec *spec, uint64_t rows);

/* What its rows will take once it is opened, or 0 if it is open. The caller holds the service's
 * lock. */
uint64_t fps_named_table_stored_bytes(const fps_named_table *table);

/* Its entry in fps_table_service_json. The caller holds the service's lock. */
json_t *fps_named_table_json(const fps_named_table *table);

/* Records an event: "table NAME ...". */
void fps_named_table_announce(const fps_named_table *table, const char *type, const char *format,
                              ...) G_GNUC_PRINTF(3, 4);
void fps_named_table_announce_rollback(fps_named_table *table, const char *why);

/* The last version of a run that is in the checkpoint; 0 for none. */
uint64_t fps_table_record_saved_version(const struct fps_table_record *record, uint64_t run);

/* The caller of these two holds `life`. The first takes `run`, which may be NULL. */
void fps_named_table_replace_run(fps_named_table *table, fps_table_run *run);
bool fps_named_table_close_if_over(fps_named_table *table, GError **error);

/* table_open.c */

bool fps_named_table_open(fps_named_table *table, const struct fps_table_query *query,
                          struct fps_table_description *description, GError **error);
bool fps_named_table_snapshot(fps_named_table *table, const struct fps_table_query *query,
                              struct fps_table_description *description, GError **error);

/* Gives the running table another limit or interval. The caller holds `life`. */
bool fps_named_table_amend(fps_named_table *table, struct flexps_spec spec, bool has_default_limit,
                           GError **error);

/* table_quota.c */

/* To how many bytes its owner's quota lets a table of so many rows grow, or 0 for no limit. The
 * caller holds `life`. */
uint64_t fps_named_table_quota(const fps_named_table *table, const struct flexps_spec *spec,
                               uint64_t rows);

/* The caller of the first holds the service's lock. */
bool fps_named_table_needs_quota(const fps_named_table *table, const fps_users *users);
void fps_named_table_update_quota(fps_named_table *table);

/* table_checkpoints.c. The caller holds `life`, except for the first. */

/* Sets the new table's record, or its damage. */
void fps_named_table_read_record(fps_named_table *table);

/* Opens a new run's shards, and fills them with all that can be read of the checkpoint. `record`
 * gives the id and the spec. */
bool fps_named_table_restore(fps_named_table *table, fps_table_run *run,
                             struct fps_table_record record, GError **error);

enum fps_saving {
    FPS_SAVE_CHANGES, /* if there are any */
    FPS_SAVE_OR_COMPACT,
    FPS_SAVE_ALWAYS,
};

bool fps_named_table_save(fps_named_table *table, fps_table_run *run,
                          struct fps_table_record record, enum fps_saving saving, GError **error);

/* Saves the sealed run, and makes sure that the checkpoint can be read back. */
bool fps_named_table_save_last(fps_named_table *table, GError **error);
