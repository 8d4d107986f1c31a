/* Chains of checkpoint files in a copy. Of a file's contents, only the `parent` in its head is
 * read. */
#pragma once

#include "ctl/commands/backup/copy.h"

/* Unset for a base. */
struct fps_digest fps_chain_parent_of(const char *file);

/* Adds `name` and the names of the files that it builds on to the set `names`, which borrows them
 * from the listing. False if one is missing. */
bool fps_chain_follow(const fps_copy *copy, const fps_folder_listing *listing, const char *name,
                      GHashTable *names);

/* The name of the newest checkpoint that is not in the set `except`, or NULL. `except` may be NULL.
 */
const char *fps_chain_newest(const fps_folder_listing *listing, GHashTable *except);
