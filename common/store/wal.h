/* A file of records that only grows at its end. One thread at a time.
 *
 * It starts with a line that names its format. Each record follows its size, that size inverted and
 * its digest, so that a write which a crash cut short can be told from damage. */
#pragma once

#include "common/store/atomic_file.h"

typedef struct fps_wal fps_wal;

/* For writing. It is created if need be, and loses a last record that was cut short. With a NULL
 * `path` it has no name, and goes when it is closed. `heading` is the first line, with its end. */
fps_wal *fps_wal_open(const char *path, const char *heading, enum fps_durability durability,
                      GError **error);

/* For reading, while another process may be writing. */
fps_wal *fps_wal_open_readonly(const char *path, const char *heading, GError **error);

void fps_wal_close(fps_wal *book);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_wal, fps_wal_close)

size_t fps_wal_count(const fps_wal *book);
GBytes *fps_wal_read(const fps_wal *book, size_t index, GError **error);
bool fps_wal_append(fps_wal *book, GBytes *record, GError **error);

/* After a crash, the records may be back. */
bool fps_wal_truncate(fps_wal *book, GError **error);
