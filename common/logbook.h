/* A file of records that only grows at its end. One thread at a time.
 *
 * It starts with a line that names its format. Each record follows its size, that size inverted and
 * its digest, so that a write which a crash cut short can be told from damage. */
#pragma once

#include "common/landing.h"

typedef struct fps_logbook fps_logbook;

/* For writing. It is created if need be, and loses a last record that was cut short. With a NULL
 * `path` it has no name, and goes when it is closed. `heading` is the first line, with its end. */
fps_logbook *fps_logbook_open(const char *path, const char *heading, enum fps_durability durability,
                              GError **error);

/* For reading, while another process may be writing. */
fps_logbook *fps_logbook_view(const char *path, const char *heading, GError **error);

void fps_logbook_close(fps_logbook *book);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_logbook, fps_logbook_close)

size_t fps_logbook_count(const fps_logbook *book);
GBytes *fps_logbook_read(const fps_logbook *book, size_t index, GError **error);
bool fps_logbook_append(fps_logbook *book, GBytes *record, GError **error);

/* After a crash, the records may be back. */
bool fps_logbook_empty(fps_logbook *book, GError **error);
