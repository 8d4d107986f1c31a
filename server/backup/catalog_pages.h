/* The catalog as a backup sees it: a file of pages, each with a digest. One thread at a time.
 *
 * A reader of SQLite keeps later commits in the write-ahead log. So once all earlier commits are in
 * the main file, that file is a snapshot for as long as the reader lasts, and writers go on. */
#pragma once

#include "proto/wire/backup.h"
#include "server/server.h"

typedef struct fps_catalog_pages fps_catalog_pages;
typedef struct fps_catalog_reader fps_catalog_reader;

fps_catalog_pages *fps_catalog_pages_new(fps_server *server);
void fps_catalog_pages_free(fps_catalog_pages *pages);

/* Takes a snapshot that has all writes posted to the catalog queue so far, and describes it in
 * `snapshot`. FPS_CONFLICT while the reader of an older snapshot lasts. Any other error says what
 * is wrong with the file. Not on the catalog queue. */
fps_catalog_reader *fps_catalog_pages_snapshot(fps_catalog_pages *pages,
                                               struct fps_backup_snapshot *snapshot,
                                               GError **error);

/* Answers backup.pages. FPS_INVALID for a bad request. The caller clears `reply`. */
bool fps_catalog_pages_read(fps_catalog_pages *pages, fps_catalog_reader *reader,
                            const struct fps_backup_pages *request, struct fps_backup_pages *reply,
                            GError **error);

void fps_catalog_reader_close(fps_catalog_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_catalog_reader, fps_catalog_reader_close)
