/* Which files of a state folder belong in a backup, and how each kind is checked. Paths are
 * relative to the state folder, which is "" itself. */
#pragma once

#include "common/base/digest.h"

#define FPS_BACKUP_CATALOG "catalog.db"
#define FPS_BACKUP_BLOBS "store/blobs"
#define FPS_BACKUP_REFS "store/links"

/* In a table's folder. The file changes whenever the table has lost rows to damage, and a backup
 * then keeps its earlier checkpoints in the folder. */
#define FPS_BACKUP_LOSSES "losses"
#define FPS_BACKUP_KEPT "kept"

/* Only a backup has this folder: a server that starts on the copy removes it. */
#define FPS_BACKUP_STATE "backup-state"
#define FPS_BACKUP_RECORD FPS_BACKUP_STATE "/record.json"
/* This file is there until the first pass has ended. */
#define FPS_BACKUP_UNFINISHED FPS_BACKUP_STATE "/unfinished"

enum {
    FPS_BACKUP_MAX_SMALL_BYTES = 8 << 20 /* above the limits of the file `users` */
};

enum fps_backup_kind {
    FPS_BACKUP_LEFT_OUT, /* locks, temporary files, damaged ones, and names that are not safe */
    FPS_BACKUP_SMALL,    /* may change; it is compared and sent whole, with the folder's listing */
    FPS_BACKUP_BLOB,     /* this and the next never change, and their names end in their digests */
    FPS_BACKUP_CHECKPOINT,
};

enum fps_backup_kind fps_backup_kind_of(const char *folder, const char *name);

/* The digest in the name of a blob or a checkpoint. */
struct fps_digest fps_backup_digest_in(const char *name);

/* Whether a backup includes this folder. No such path leads out of the state folder. */
bool fps_backup_includes_folder(const char *path);

/* Whether `path` is that of a blob or a checkpoint in such a folder. */
bool fps_backup_is_immutable(const char *path);

static inline char *fps_backup_path(const char *folder, const char *name)
{
    return g_strconcat(folder, *folder != '\0' ? "/" : "", name, NULL);
}
