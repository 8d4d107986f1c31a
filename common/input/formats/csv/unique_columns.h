/* Columns that are no features because their first cells all differ, as those of ids do. A table of
 * 3,000 shops that is sorted by date begins that way too, so the guess stands only if those cells
 * do not come again. */
#pragma once

#include "common/input/detect/head.h"
#include "common/input/formats/csv/column_set.h"

struct fps_unique_column {
    size_t column;    /* in the column set */
    size_t position;  /* in the current file */
    bool must_repeat; /* it has no id's name, so it is refused if the guess stands */
    struct fps_column_profile profile;
    GHashTable *hashes; /* of the head's cells */
    gssize matches;     /* cells that are among them; added to atomically */
};

typedef FPS_LIST(struct fps_unique_column) fps_unique_columns;

void fps_unique_columns_add(fps_unique_columns *unique, const fps_head *head, size_t column,
                            bool must_repeat);
void fps_unique_columns_clear(fps_unique_columns *unique);

/* Finds the columns in another file. */
void fps_unique_columns_bind(fps_unique_columns *unique, const fps_column_set *column_set,
                             const fps_head *head);

/* Looks at `count` records. Any thread may call this. */
void fps_unique_columns_watch(const fps_unique_columns *unique, const struct fps_record *records,
                              size_t count);

/* Makes a feature of each column whose cells came again, and then sets `has_changed`. Every error
 * is FPS_CONFLICT. */
bool fps_unique_columns_finish(const fps_unique_columns *unique, fps_column_set *column_set,
                               const struct fps_input *input, bool is_private, bool *has_changed,
                               GError **error);
