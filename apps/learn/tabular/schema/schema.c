/* Lookups in a schema, and matching of features and classes between schemas. */
#include "apps/learn/tabular/schema/categories.h"
#include "apps/lib/decimal.h"

static void append_count(GString *text, uint64_t count)
{
    char digits[FPS_NUMBER_BYTES];
    g_string_append_len(text, digits, fps_format_count(digits, count) - digits);
}

static void append_category(GString *text, const char *category)
{
    if (category != NULL)
        g_string_append(g_string_append_c(text, '='), category);
}

void fps_column_feature_key(struct fps_column_feature term, GString *key)
{
    append_count(key, term.column);
    append_category(key, term.category);
}

uint64_t fps_tabular_feature_count(const fps_tabular_schema *schema)
{
    return schema->features;
}

/* The last range that starts at or before `wanted`, which is an index or a feature; or else the
 * first range. */
static const struct fps_index_range *find_range(const fps_tabular_schema *schema, uint64_t wanted,
                                                bool is_index)
{
    const struct fps_index_range *range = schema->ranges.at;
    for (size_t count = schema->ranges.count; count > 1; count -= count / 2)
        if ((is_index ? range[count / 2].first : range[count / 2].feature) <= wanted)
            range += count / 2;
    return range;
}

void fps_tabular_feature_name(const fps_tabular_schema *schema, uint64_t feature, GString *name)
{
    g_assert(feature < schema->features);
    if (fps_schema_has_columns(schema)) {
        struct fps_column_feature term = schema->terms.at[feature];
        g_string_append(name, schema->column_set.columns.at[term.column].name);
        append_category(name, term.category);
    } else {
        const struct fps_index_range *range = find_range(schema, feature, false);
        append_count(name, range->first + (feature - range->feature));
    }
}

uint64_t fps_tabular_class_count(const fps_tabular_schema *schema)
{
    return fps_classes_count(schema->classes);
}

const char *fps_tabular_class_name(const fps_tabular_schema *schema, uint64_t index)
{
    return fps_classes_name(schema->classes, (uint32_t)index);
}

static uint32_t find_index(const fps_tabular_schema *schema, struct fps_field digits)
{
    uint64_t index = 0;
    if (schema->ranges.count == 0 ||
        fps_read_count(digits.text, digits.text + digits.size, &index) != digits.text + digits.size)
        return FPS_NO_FEATURE;
    const struct fps_index_range *range = find_range(schema, index, true);
    return index >= range->first && index <= fps_index_range_last(range)
               ? (uint32_t)(range->feature + index - range->first)
               : FPS_NO_FEATURE;
}

uint32_t fps_schema_find_key(const fps_tabular_schema *schema, struct fps_field key)
{
    if (!fps_schema_has_columns(schema))
        return find_index(schema, key);
    g_autofree char *text = g_strndup(key.text, key.size);
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(schema->terms_by_key, text));
    return number > 0 ? number - 1 : FPS_NO_FEATURE;
}

static uint32_t match_feature(const fps_tabular_schema *from, uint64_t feature,
                              const fps_tabular_schema *to, GString *key)
{
    if (fps_schema_has_columns(from) && fps_schema_has_columns(to)) {
        struct fps_column_feature term = from->terms.at[feature];
        term.column =
            fps_column_set_find(&to->column_set, from->column_set.columns.at[term.column].name);
        fps_column_feature_key(term, key);
    } else {
        fps_tabular_feature_name(from, feature, key);
        if (fps_schema_has_columns(to)) {
            size_t column = fps_column_set_find(&to->column_set, key->str);
            fps_column_feature_key((struct fps_column_feature){column, NULL},
                                   g_string_truncate(key, 0));
        } else if (key->str[0] == '0' && key->len > 1) {
            return FPS_NO_FEATURE;
        }
    }
    return fps_schema_find_key(to, (struct fps_field){key->str, key->len});
}

uint32_t *fps_tabular_match_features(const fps_tabular_schema *from, const fps_tabular_schema *to)
{
    uint32_t *numbers = g_new(uint32_t, from->features);
    g_autoptr(GString) key = g_string_new(NULL);
    for (uint64_t feature = 0; feature < from->features; feature++)
        numbers[feature] = match_feature(from, feature, to, g_string_truncate(key, 0));
    fps_categories_match_schema(from, to, numbers);
    return numbers;
}

uint32_t *fps_tabular_match_classes(const fps_tabular_schema *from, const fps_tabular_schema *to)
{
    uint32_t count = fps_classes_count(from->classes);
    uint32_t *numbers = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        numbers[i] =
            fps_classes_find(to->classes, fps_text_field(fps_classes_name(from->classes, i)));
    return numbers;
}

bool fps_tabular_is_text(const fps_tabular_schema *schema)
{
    return schema->is_text;
}

bool fps_tabular_feature_is_missing_flag(const fps_tabular_schema *schema, uint64_t feature)
{
    const struct fps_column_feature *term =
        fps_schema_has_columns(schema) ? &schema->terms.at[feature] : NULL;
    return term != NULL && term->category != NULL &&
           schema->column_set.columns.at[term->column].use != FPS_USE_CATEGORY;
}

double fps_tabular_scale(const fps_tabular_schema *schema)
{
    return schema->scale;
}
