/* The names and files in a folder of checkpoints, for checkpoint_store.c and checkpoint_damage.c.
 */
#pragma once

#include "server/table/control/checkpoint_store.h"

char *fps_checkpoint_name(uint64_t round, struct fps_digest digest);
uint64_t fps_checkpoint_round(const char *name);

/* Whether the name is that of a file with this digest. */
bool fps_checkpoint_is_named(const char *name, const struct fps_digest *digest);

/* The names of the checkpoints, newest first. */
GPtrArray *fps_checkpoint_names(const char *folder);

GBytes *fps_checkpoint_map(const char *path, GError **error);

/* Reads the file through. A read error fails, since the file may be intact. `digest` may be NULL.
 */
bool fps_checkpoint_verify(const char *folder, const char *name, bool *is_intact,
                           struct fps_digest *digest, GError **error);
void fps_checkpoint_set_aside(const char *folder, const char *name);
