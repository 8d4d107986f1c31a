/* New files of a copy. They are written aside, synced together, and then renamed in order, so that
 * each appears whole and many small ones cost one sync. */
#pragma once

#include "ctl/commands/backup/copy.h"

typedef struct fps_file_batch {
    const fps_copy *copy;
    const char *name;       /* tells it from others that are open at the same time; may be NULL */
    FPS_LIST(char *) paths; /* that the kept files will get */
    uint64_t kept_bytes;
    char *current; /* where the file that is being written is, or NULL */
    int fd;
    uint64_t size_bytes; /* of that file */
} fps_file_batch;

/* Begins a file if none is being written. */
bool fps_file_batch_append(fps_file_batch *batch, GBytes *data, GError **error);

/* Each ends the file. The first may publish the batch. */
bool fps_file_batch_keep(fps_file_batch *batch, const char *path, GError **error);
void fps_file_batch_discard(fps_file_batch *batch);

/* No file may be being written. */
bool fps_file_batch_publish(fps_file_batch *batch, GError **error);

bool fps_share_folder(const char *first, const char *second);

/* Drops what has not been published. */
void fps_file_batch_clear(fps_file_batch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_file_batch, fps_file_batch_clear)
