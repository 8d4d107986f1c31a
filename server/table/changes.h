/* The change log of one shard, which tells pulls, checkpoints and moves what has changed since a
 * version. It costs what is changed, and has at most a quarter as many entries as the shard has
 * rows. Past that it forgets its oldest versions, and those who ask for them get the whole shard.
 */
#pragma once

#include "server/table/rows.h"

struct fps_change {
    uint32_t row, version;
};

struct fps_removal {
    uint64_t key, version;
};

/* Starts as zeros. */
struct fps_changes {
    uint64_t horizon; /* it has every change of the versions after this one */
    uint64_t latest;
    FPS_LIST(struct fps_change) rows; /* these two are in the order of their versions */
    FPS_LIST(struct fps_removal) removals;
    FPS_LIST(uint64_t) seen; /* a bit for each row; zeros between calls */
};

void fps_changes_clear(struct fps_changes *changes);

/* Versions never fall. `rows` is how many the shard has. */
void fps_changes_add(struct fps_changes *changes, uint64_t version, struct fps_selection changed,
                     size_t rows);
void fps_changes_add_removal(struct fps_changes *changes, uint64_t version, uint64_t key,
                             size_t rows);

/* Notes a change that is to no row. False if all rows count as changed in this version anyway. */
bool fps_changes_begin(struct fps_changes *changes, uint64_t version);
void fps_changes_add_all(struct fps_changes *changes, uint64_t version);

/* The rows that may have changed from the version `since` on, which is after the horizon. Each
 * comes once. The caller frees the result. */
uint32_t *fps_changes_rows(struct fps_changes *changes, uint64_t since, size_t rows, size_t *count);
