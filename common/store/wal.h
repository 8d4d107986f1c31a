/* Write-ahead log: an append-only file of records. One thread at a time.
 *
 * It starts with a line that names its format. Each record is preceded by its size, that size
 * inverted and its digest, so that a torn write can be told from damage. */
#pragma once

#include "common/store/atomic_file.h"

typedef struct fps_wal fps_wal;

/* Opens a log for writing, creates it if need be, and drops a torn last record. With a NULL `path`
 * it is a temporary file that is removed on close. `header` is the first line, with its newline. */
fps_wal *fps_wal_open(const char *path, const char *header, enum fps_durability durability,
                      GError **error);

/* Opens a log for reading, while another process may be writing it. */
fps_wal *fps_wal_open_readonly(const char *path, const char *header, GError **error);

void fps_wal_close(fps_wal *wal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_wal, fps_wal_close)

size_t fps_wal_count(const fps_wal *wal);
GBytes *fps_wal_read(const fps_wal *wal, size_t index, GError **error);
bool fps_wal_append(fps_wal *wal, GBytes *record, GError **error);

/* Removes all records. It does not sync, so after a crash they may be back. */
bool fps_wal_truncate(fps_wal *wal, GError **error);
