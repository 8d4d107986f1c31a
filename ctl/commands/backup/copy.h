/* The folder that holds a backup: its lock, and its record of what it is a copy of.
 *
 * Beside the files of a state folder, it has these in backup-state/:
 *
 *     record.json      see below
 *     blobs            the digests of the blobs that the copy must have
 *     catalog.digests  those of the catalog's groups of pages
 *     unfinished       there until the first pass has ended
 *     promoting        locked while promote waits for a backup to stop
 *     partial/         files that are being written
 *
 * The record has its `version`, the `cluster`'s id, the `time` of the last pass in seconds since
 * 1970, the time of the backup from which the coordinator was `restored`, whether the copy was
 * `promoted`, the names that backup has written at the `top`, the paths of the other `files` that
 * the copy must have, and the paths that were `damaged` on the coordinator. */
#pragma once

#include "common/base/json.h"
#include "proto/backup/listing.h"

#define FPS_COPY_BLOBS FPS_BACKUP_STATE "/blobs"
#define FPS_COPY_PARTIAL FPS_BACKUP_STATE "/partial"

typedef struct fps_copy {
    const char *dir;
    int lock_fd, promoting_fd;
    json_t *record;
} fps_copy;

/* Creates and locks the folder. FPS_INVALID unless it is empty or a backup that may go on. */
fps_copy *fps_copy_open_for_backup(const char *dir, GError **error);

/* Has a backup that runs on the folder stop, and locks the folder. */
fps_copy *fps_copy_open_for_promotion(const char *dir, GError **error);

void fps_copy_close(fps_copy *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_copy, fps_copy_close)

/* Whether promote is waiting for the folder. Any thread. */
bool fps_copy_is_wanted(const fps_copy *copy);

static inline char *fps_copy_path(const fps_copy *copy, const char *path)
{
    return g_build_filename(copy->dir, path, NULL);
}

/* Both write atomically, and sync. */
bool fps_copy_write(const fps_copy *copy, const char *path, const void *data, size_t size_bytes,
                    GError **error);
bool fps_copy_save_record(const fps_copy *copy, GError **error);

/* A file that is already gone is no failure. */
bool fps_copy_unlink(const fps_copy *copy, const char *path, GError **error);

/* Whether the record's array `key` has this text. */
bool fps_copy_records(const fps_copy *copy, const char *key, const char *text);
