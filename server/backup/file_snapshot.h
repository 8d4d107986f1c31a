/* The files of one backup pass: listings of the state folder, and descriptors that keep the new
 * checkpoint files readable after the coordinator has removed them. One thread at a time. */
#pragma once

#include "proto/backup/listing.h"

typedef struct fps_file_snapshot {
    const char *state_dir;
    GHashTable *tree;
    GHashTable *descriptors; /* by path */
} fps_file_snapshot;

fps_file_snapshot *fps_file_snapshot_new(const char *state_dir);
void fps_file_snapshot_free(fps_file_snapshot *snapshot);

/* Lists the folders of jobs and tables, each with whole chains of checkpoints, and opens the files
 * that are newer than the copy's. `earlier` is the tree of the pass before. */
bool fps_file_snapshot_add_checkpoints(fps_file_snapshot *snapshot, GHashTable *earlier,
                                       const struct fps_backup_begin *request, GError **error);

/* Lists the rest, with the blobs last, since a blob is written before whatever names it. */
bool fps_file_snapshot_add_store(fps_file_snapshot *snapshot, GHashTable *earlier, GError **error);

/* Answers backup.list. `files` borrows its items; the caller frees the two lists' storage. */
bool fps_file_snapshot_list(const fps_file_snapshot *snapshot,
                            const struct fps_backup_list *request, struct fps_backup_files *files,
                            GError **error);

/* Answers backup.read. The caller clears `reply`. */
bool fps_file_snapshot_read(const fps_file_snapshot *snapshot,
                            const struct fps_backup_pieces *request,
                            struct fps_backup_pieces *reply, GError **error);
