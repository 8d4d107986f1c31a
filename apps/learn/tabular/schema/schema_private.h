/* The internals of a schema. A schema is always built from its JSON, which has these members:
 *
 *     version   2; in version 1, a missing value stood for 0
 *     scale     the factor applied to every value but indicators; absent if 1
 *     classes   their names; absent if labels are numbers
 *     indices   LIBSVM and IDX: the features, as ascending ranges such as "1-11,13,20-29"
 *     width     IDX: the number of values in a record
 *     text      true if records are documents, which have no features of their own
 *     header    CSV: whether the file names its columns
 *     columns   CSV: name, use, and optionally categories and gaps (true if missing values
 *               have an indicator feature); type ("date" or "text"), unit, decimal and dates say
 *               how its cells are read
 *     numbers   by the name of a numeric feature, its encoding: mean, offset, exponent and pivot
 *     label_offset  the rest of the encoding */
#pragma once

#include "apps/learn/tabular/encoding/encoding.h"
#include "common/input/formats/csv/column_set.h"
#include "common/input/ids/classes.h"

#define FPS_SCHEMA_VERSION 2

/* Consecutive indices. Hashed indices take one of these each, so it is kept small. */
struct fps_index_range {
    uint64_t first;
    uint32_t count;
    uint32_t feature; /* of `first` */
};

static inline uint64_t fps_index_range_last(const struct fps_index_range *range)
{
    return range->first + (range->count - 1);
}

/* A feature that comes from a CSV column. */
struct fps_column_feature {
    size_t column;
    const char *category; /* NULL for the column's numeric value; "" for missing values */
};

struct fps_tabular_schema {
    json_t *json;
    uint64_t features;
    double scale;
    fps_classes *classes; /* none if labels are numbers */

    FPS_LIST(struct fps_index_range) ranges;
    uint64_t width;
    bool is_text;

    fps_column_set column_set;
    FPS_LIST(struct fps_column_feature) terms;
    GHashTable *terms_by_key;

    struct fps_input_encoding encoding;
};

extern const char *const fps_column_use_names[FPS_USES + 1];

static inline bool fps_schema_has_columns(const fps_tabular_schema *schema)
{
    return schema->column_set.columns.count > 0;
}

/* Whether a feature stands for a category, a word or a missing value, rather than for a number. */
static inline bool fps_schema_is_indicator(const fps_tabular_schema *schema, uint64_t feature)
{
    return fps_schema_has_columns(schema) && schema->terms.at[feature].category != NULL;
}

/* What a feature's value is multiplied by, once its offset is subtracted. */
float fps_schema_factor(const fps_tabular_schema *schema, uint32_t feature);

/* Whether the schema says what stands for a missing value of a numeric feature. */
bool fps_schema_fills_gaps(const fps_tabular_schema *schema, uint32_t feature);

/* Keeps a reference to `json`. Unlike fps_tabular_schema_parse, it accepts a single class and no
 * features, as a site or a test file may have. */
fps_tabular_schema *fps_schema_new(json_t *json, GError **error);

/* Refuses a schema on which no model can be trained. */
bool fps_schema_check_trainable(const fps_tabular_schema *schema, GError **error);

GBytes *fps_schema_bytes(const fps_tabular_schema *schema);

/* The feature for a key of struct fps_labelled_record, or FPS_NO_FEATURE. */
uint32_t fps_schema_find_key(const fps_tabular_schema *schema, struct fps_field key);

/* Appends the key of a term. */
void fps_column_feature_key(struct fps_column_feature term, GString *key);
