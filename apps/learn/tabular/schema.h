/* A schema: the features and classes of labelled records, by name and in order. It is stored as
 * JSON with a version, in a plan's attachment and in a model's folder. */
#pragma once

#include "apps/learn/tabular/unit.h"

#define FPS_SCHEMA_ARTIFACT "schema"

typedef struct fps_tabular_schema fps_tabular_schema;

/* The bytes may come from anyone. */
fps_tabular_schema *fps_tabular_schema_parse(GBytes *json, GError **error);
void fps_tabular_schema_free(fps_tabular_schema *schema);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_tabular_schema, fps_tabular_schema_free)

uint64_t fps_tabular_feature_count(const fps_tabular_schema *schema);

/* Appends a name that no other feature has, such as "17", "age" or "colour=red". Any thread. */
void fps_tabular_feature_name(const fps_tabular_schema *schema, uint64_t feature, GString *name);

/* 0 if labels are numbers, and otherwise at least 2. Classes are sorted, as numbers if all are
 * such, so that of 0 and 1, or -1 and +1, the second is the positive one. */
uint64_t fps_tabular_class_count(const fps_tabular_schema *schema);
const char *fps_tabular_class_name(const fps_tabular_schema *schema, uint64_t index);

/* For each feature, or class, of `from`: its number in `to`, or UINT32_MAX. The caller frees it. */
uint32_t *fps_tabular_match_features(const fps_tabular_schema *from, const fps_tabular_schema *to);
uint32_t *fps_tabular_match_classes(const fps_tabular_schema *from, const fps_tabular_schema *to);

bool fps_tabular_is_text(const fps_tabular_schema *schema);

/* Whether a feature stands for the empty cells of a column whose numbers are the feature before it.
 */
bool fps_tabular_feature_is_missing_flag(const fps_tabular_schema *schema, uint64_t feature);
