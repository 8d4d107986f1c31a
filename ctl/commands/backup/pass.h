/* One pass of a backup, which brings a copy up to a snapshot of the coordinator's state folder.
 *
 * The copy must be usable after each step, so their order is fixed:
 *
 *     1. tokens and other small files, then blobs, then refs     fetch.c
 *     2. the catalog, in one commit                              catalog_update.c
 *     3. checkpoints, oldest first                               fetch.c
 *     4. the record of what the copy must have                   inventory.c
 *     5. removals: checkpoints, newest first; refs; blobs        removals.c */
#pragma once

#include "ctl/commands/backup/batch.h"
#include "ctl/commands/backup/catalog_file.h"
#include "proto/rpc/client.h"

/* What lasts from one pass to the next. */
typedef struct fps_backup {
    fps_copy *copy;
    fps_client *client;
    GHashTable *tree;   /* the copy's listings */
    GHashTable *damage; /* struct fps_damage by path: what the last pass could not copy */
    bool has_saved_blobs;
    uint64_t copied_files, copied_bytes, catalog_bytes, removed_files; /* in all passes */
} fps_backup;

struct fps_damage {
    char *why;
    int64_t found_us;
    bool is_current, was_reported;
};

void fps_backup_init(fps_backup *backup, fps_copy *copy, fps_client *client);
void fps_backup_clear(fps_backup *backup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_backup, fps_backup_clear)

/* Damage is no failure. FPS_STALE if files were removed under it: the next pass then `is_retry`,
 * and makes prune wait. FPS_INVALID if this coordinator must not be copied into this folder. */
bool fps_backup_run_pass(fps_backup *backup, bool is_retry, GError **error);

/* The rest is for the steps of a pass. */

/* A folder in which the copy differs from the snapshot. */
struct fps_difference {
    char *path;
    FPS_LIST(struct fps_backup_file) wanted; /* by name */
    GHashTable *surplus;                     /* the names that only the copy has */
};

typedef struct fps_pass {
    fps_backup *backup;
    bool is_retry;
    struct fps_backup_snapshot snapshot;
    FPS_LIST(struct fps_difference) differences;
    bool has_catalog;    /* the snapshot's catalog is whole */
    bool must_repeat;    /* a file was removed before it could be read */
    GPtrArray *removals; /* paths of files and folders, in order */
} fps_pass;

static inline bool fps_pass_call(const fps_pass *pass, enum fps_method method, const void *request,
                                 void *reply, GError **error)
{
    return fps_client_call(pass->backup->client, method, request, reply, FPS_BULK_MS, error);
}

void fps_pass_add_damage(fps_pass *pass, const char *path, const char *why);

/* Whether the file was found damaged so lately that it is left alone. It then counts again. */
bool fps_pass_skips(fps_pass *pass, const char *path);

/* compare.c: fills `differences`. */
bool fps_pass_compare(fps_pass *pass, GError **error);
void fps_difference_clear(struct fps_difference *difference);

/* fetch.c */
bool fps_pass_write_small_files(fps_pass *pass, bool after_blobs, GError **error);
bool fps_pass_fetch(fps_pass *pass, enum fps_backup_kind kind, GError **error);

/* catalog_update.c: the first writes the changed pages aside, and the second commits them. */
typedef struct fps_catalog_update fps_catalog_update;
fps_catalog_update *fps_catalog_update_fetch(fps_pass *pass, fps_catalog_file *file,
                                             GError **error);
bool fps_catalog_update_commit(fps_catalog_update *update, GError **error);
void fps_catalog_update_free(fps_catalog_update *update);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_catalog_update, fps_catalog_update_free)

/* removals.c: keeps the copy's checkpoints of a table that has just lost rows to damage. */
bool fps_pass_keep_checkpoints(fps_pass *pass, const char *folder, GError **error);

/* The first fills `removals`, from a `tree` that has the new files. */
bool fps_pass_plan_removals(fps_pass *pass, GError **error);
bool fps_pass_remove(fps_pass *pass, GError **error);
