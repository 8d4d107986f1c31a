/* What a copy must have. Each pass records that, so that promote can check it with no coordinator.
 */
#pragma once

#include "ctl/commands/backup/pass.h"

/* Records the files of the copy's `tree` but for the pass's `removals`, and saves the record. */
bool fps_inventory_save(fps_pass *pass, GError **error);

/* Adds a text to `faults` for each recorded file that is missing, for each broken chain of
 * checkpoints, and for a damaged catalog. */
bool fps_inventory_check(const fps_copy *copy, GPtrArray *faults, GError **error);
