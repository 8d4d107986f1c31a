/* Damaged checkpoint files: finding them, and loading what is left of them. */
#pragma once

#include "server/table/control/checkpoint_store.h"

/* The newest head that is intact. FPS_NOT_FOUND if the folder has no checkpoint. */
bool fps_checkpoint_store_peek(const char *folder, fps_checkpoint_head *head, GError **error);

/* Opens the shards on the servers, and fills them with the newest values that can be read, from
 * the last intact base and every file after it. Appends to `losses` which rows of which file could
 * not be read, if any. The files stay as they are. */
bool fps_checkpoint_store_salvage(const char *folder, fps_table_client *client, GString *losses,
                                  GError **error);

/* Renames the files that do not match their names. Call once a new base has replaced them. */
void fps_checkpoint_store_set_aside(const char *folder);

/* The path of each checkpoint file. */
GPtrArray *fps_checkpoint_store_paths(const char *folder);

/* The path of a delta in the newest checkpoint whose parent is missing, or NULL. It reads only
 * heads. The caller frees it. */
char *fps_checkpoint_store_find_gap(const char *folder);
