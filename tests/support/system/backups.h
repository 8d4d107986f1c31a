/* Backups in tests: starting a coordinator on one, and reading or changing its files. */
#pragma once

#include "tests/support/system/client.h"

/* Starts a coordinator with no workers on a copy of `folder`, which stays as it is. */
struct cluster backup_restore(const char *folder);

/* Runs SQL on the folder's catalog from this process, and returns the last value that it yields. */
const char *backup_sql(const char *folder, const char *sql);

/* The path of the first blob in the folder's store, or of a table's newest checkpoint, relative to
 * the folder. */
const char *backup_first_blob(const char *folder);
const char *backup_newest_checkpoint(const char *folder, const char *table);

/* Inverts a byte in the middle of a file. */
void backup_flip_byte(const char *folder, const char *path);

void backup_remove(const char *folder, const char *path);
bool backup_has(const char *folder, const char *path);

/* A float32 table of width 1 with enough rows that its later checkpoints are deltas. */
flexps_table *backup_create_table(const struct cluster *cluster, const char *name);

/* Adds 1 to row 0, and flushes. */
void backup_count_up(flexps_table *table);
float backup_count_of(const struct cluster *cluster, const char *table);
