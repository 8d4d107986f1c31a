/* Changed pages of the catalog, as one commit in SQLite's write-ahead log format. Once such a file
 * is beside the catalog, the change has happened: if we do not live to apply it, SQLite does. */
#pragma once

#include "ctl/commands/backup/batch.h"

struct fps_page_log {
    uint32_t page_bytes;
    uint32_t checksum[2];
};

/* Begins the log as the batch's current file. */
bool fps_page_log_begin(struct fps_page_log *log, fps_file_batch *batch, uint32_t page_bytes,
                        GError **error);

/* `number` counts from 0. `pages` is 0, but for the last page it is the catalog's new size. */
bool fps_page_log_add(struct fps_page_log *log, fps_file_batch *batch, uint64_t number,
                      const void *page, uint64_t pages, GError **error);

/* Writes the pages of the log at `path` into the catalog's file `fd`, and syncs that. Sets
 * `applied` unless there is no log that we wrote. */
bool fps_page_log_apply(const char *path, int fd, bool *applied, GError **error);
