/* A schema: the features and classes of labelled records, by name and in order. It is stored as
 * JSON with a version, in an artifact of the plan and in a model's folder. */
#pragma once

#include "apps/learn/tabular/unit.h"

#define FPS_SCHEMA_ARTIFACT "schema"

typedef struct fps_tabular_schema fps_tabular_schema;

/* Validates the JSON, which may be untrusted. */
fps_tabular_schema *fps_tabular_schema_parse(GBytes *json, GError **error);
void fps_tabular_schema_free(fps_tabular_schema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_tabular_schema, fps_tabular_schema_free)

uint64_t fps_tabular_feature_count(const fps_tabular_schema *schema);

/* Appends a name that no other feature has, such as "17", "age" or "colour=red". Thread-safe. */
void fps_tabular_feature_name(const fps_tabular_schema *schema, uint64_t feature, GString *name);

/* 0 if labels are numbers, and otherwise at least 2. Classes are sorted, as numbers if all are
 * such, so that of 0 and 1, or -1 and +1, the second is the positive one. */
uint64_t fps_tabular_class_count(const fps_tabular_schema *schema);
const char *fps_tabular_class_name(const fps_tabular_schema *schema, uint64_t index);

/* Maps each feature, or class, of `from` to its index in `to`, or to UINT32_MAX. The caller frees
 * the result. */
uint32_t *fps_tabular_match_features(const fps_tabular_schema *from, const fps_tabular_schema *to);
uint32_t *fps_tabular_match_classes(const fps_tabular_schema *from, const fps_tabular_schema *to);

double fps_tabular_scale(const fps_tabular_schema *schema); /* input.scale */

bool fps_tabular_is_text(const fps_tabular_schema *schema);

/* Whether a feature is the missing-value indicator of a numeric column. The column's value is the
 * feature before it. */
bool fps_tabular_feature_is_missing_flag(const fps_tabular_schema *schema, uint64_t feature);
