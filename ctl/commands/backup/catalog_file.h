/* The catalog of a copy, and the digests of its groups of pages. Those are saved, so that a backup
 * need not read a catalog that has not been touched since. */
#pragma once

#include "ctl/commands/backup/copy.h"

#define FPS_COPY_CATALOG_LOG FPS_BACKUP_CATALOG "-wal"

struct fps_catalog_digests {
    uint64_t page_bytes; /* 0 if there is no catalog that pages could be written into */
    FPS_LIST(struct fps_digest) groups;
    uint64_t stamp[3]; /* the file's size, time and inode */
};

typedef struct fps_catalog_file {
    const fps_copy *copy;
    int fd;
    struct fps_catalog_digests digests;
    bool is_as_saved; /* false if its contents are not what the last backup left */
} fps_catalog_file;

/* Applies the log of a backup that was killed, and finds the digests. It reads the whole file if it
 * has been touched, or to `verify` it. */
fps_catalog_file *fps_catalog_file_open(const fps_copy *copy, bool verify, GError **error);
void fps_catalog_file_close(fps_catalog_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_catalog_file, fps_catalog_file_close)

/* Fills the FPS_BACKUP_GROUP_PAGES `digests`, and returns how many pages it could read. The others'
 * are unset. */
size_t fps_catalog_file_hash_group(const fps_catalog_file *file, uint64_t group,
                                   struct fps_digest *digests);

/* Call before a whole new catalog is renamed into place. */
bool fps_catalog_file_forget(fps_catalog_file *file, GError **error);

/* Call after that, or after a log has been: applies the log, and saves the snapshot's digests. */
bool fps_catalog_file_adopt(fps_catalog_file *file, const struct fps_backup_snapshot *snapshot,
                            GError **error);

static inline bool fps_is_page_size(uint64_t size_bytes)
{
    return size_bytes >= 512 && size_bytes <= 65536 && (size_bytes & (size_bytes - 1)) == 0;
}
