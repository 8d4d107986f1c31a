/* Maps the keys and labels of parsed records to a schema. */
#include "apps/learn/tabular/build.h"
#include "apps/learn/tabular/schema/categories.h"

static void set_gap(fps_mapping *mapping, size_t keys, size_t key, uint32_t feature)
{
    if (mapping->gaps == NULL)
        mapping->gaps = memset(g_new(uint32_t, keys), 0xff, keys * sizeof *mapping->gaps);
    mapping->gaps[key] = feature;
}

/* The key "3=" marks a missing value of the feature "3", which only a numeric column has. */
static bool find_gaps(fps_mapping *mapping, const fps_ids *keys, const fps_tabular_schema *schema,
                      GError **error)
{
    for (uint32_t key = 0; key < fps_ids_count(keys); key++) {
        struct fps_field name = fps_ids_field(keys, key);
        uint32_t feature =
            name.size > 1 && memchr(name.text, '=', name.size) == name.text + name.size - 1
                ? fps_schema_find_key(schema, (struct fps_field){name.text, name.size - 1})
                : FPS_NO_FEATURE;
        if (feature == FPS_NO_FEATURE)
            continue;
        if (!fps_schema_fills_gaps(schema, feature))
            return fps_fail(
                error, FPS_INVALID,
                "the column \"%s\" has an empty cell, and the model is from a flexps that kept no "
                "mean to stand for one; fill the cell, or train the model again",
                fps_text_excerpt(
                    schema->column_set.columns.at[schema->terms.at[feature].column].name)
                    .text);
        set_gap(mapping, fps_ids_count(keys), key, feature);
    }
    return true;
}

bool fps_mapping_init(fps_mapping *mapping, const fps_labelled_data *records,
                      const fps_tabular_schema *schema, GError **error)
{
    uint32_t keys = fps_ids_count(records->keys), labels = fps_ids_count(records->labels);
    uint64_t width = schema->width > 0 || records->width == 0 ? schema->width : schema->features;
    if (records->width > 0 &&
        (records->width != width || schema->ranges.count != 1 || schema->ranges.at->first != 1))
        return fps_fail(error, FPS_INVALID,
                        "the records have %" G_GUINT64_FORMAT
                        " values each, which are not the model's %" G_GUINT64_FORMAT " features",
                        records->width, schema->features);
    *mapping = (fps_mapping){g_new(uint32_t, keys), .classes = g_new(double, labels)};
    struct fps_field id = {0};
    for (uint32_t key = 0; key < keys; key++) {
        id.text = fps_ids_text(records->keys, key, &id.size);
        mapping->features[key] = fps_schema_find_key(schema, id);
    }
    fps_categories_match_keys(records->keys, schema, mapping->features);
    for (uint32_t label = 0; label < labels; label++) {
        id.text = fps_ids_text(records->labels, label, &id.size);
        uint32_t class = fps_classes_find(schema->classes, id);
        mapping->classes[label] = class != FPS_NO_ID ? class : FPS_NO_CLASS;
    }
    return !fps_schema_has_columns(schema) || find_gaps(mapping, records->keys, schema, error);
}

fps_mapping fps_mapping_between(const fps_tabular_schema *from, const fps_tabular_schema *to)
{
    uint64_t count = fps_tabular_class_count(from);
    g_autofree uint32_t *classes = fps_tabular_match_classes(from, to);
    fps_mapping mapping = {fps_tabular_match_features(from, to),
                           .classes = count > 0 ? g_new(double, count + 1) : NULL};
    for (uint64_t k = 0; count > 0 && k <= count; k++)
        mapping.classes[k] = k < count && classes[k] != FPS_NO_ID ? classes[k] : FPS_NO_CLASS;
    for (uint64_t feature = 1; feature < from->features; feature++)
        if (fps_tabular_feature_is_missing_flag(from, feature))
            set_gap(&mapping, from->features, feature, mapping.features[feature - 1]);
    return mapping;
}

static void redirect_features(uint32_t *features, size_t count, const uint32_t *next)
{
    for (size_t key = 0; features != NULL && key < count; key++)
        if (features[key] != FPS_NO_FEATURE)
            features[key] = next[features[key]];
}

void fps_mapping_redirect(fps_mapping *mapping, const fps_labelled_data *records,
                          const fps_mapping *between)
{
    redirect_features(mapping->features, fps_ids_count(records->keys), between->features);
    redirect_features(mapping->gaps, fps_ids_count(records->keys), between->features);
    for (uint32_t label = 0; label < fps_ids_count(records->labels); label++)
        if (mapping->classes[label] != FPS_NO_CLASS)
            mapping->classes[label] = between->classes[(size_t)mapping->classes[label]];
}

void fps_mapping_clear(fps_mapping *mapping)
{
    g_free(mapping->features);
    g_free(mapping->classes);
    g_free(mapping->gaps);
}
