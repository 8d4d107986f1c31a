/* Matches the categories that a schema lacks as written to its other spellings of them. */
#pragma once

#include "apps/learn/tabular/schema/schema_private.h"

/* Splits a key of struct fps_labelled_record. False unless it names a category, which an empty cell
 * does not. */
bool fps_category_of_key(struct fps_field key, size_t *column, struct fps_field *name);

static inline bool fps_column_feature_is_category(struct fps_column_feature term)
{
    return term.category != NULL && *term.category != '\0';
}

/* Fills in what it can of `features`, which are by key, where they are FPS_NO_FEATURE. */
void fps_categories_match_keys(const fps_ids *keys, const fps_tabular_schema *schema,
                               uint32_t *features);

/* The same for `features` by feature of `from`. No two get the same feature of `to`. */
void fps_categories_match_schema(const fps_tabular_schema *from, const fps_tabular_schema *to,
                                 uint32_t *features);
