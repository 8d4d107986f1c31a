#include "apps/learn/tabular/schema/categories.h"

#include "common/input/ids/spellings.h"

typedef struct matcher {
    const fps_tabular_schema *schema;
    fps_spellings **columns; /* NULL until the first search, and for a column without categories */
} matcher;

static void clear_matcher(matcher *m)
{
    for (size_t c = 0; m->columns != NULL && c < m->schema->column_set.columns.count; c++)
        g_clear_pointer(&m->columns[c], fps_spellings_free);
    g_free(m->columns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(matcher, clear_matcher)

static void index_categories(matcher *m)
{
    m->columns = g_new0(fps_spellings *, m->schema->column_set.columns.count);
    for (uint32_t feature = 0; feature < m->schema->terms.count; feature++) {
        struct fps_column_feature term = m->schema->terms.at[feature];
        if (!fps_column_feature_is_category(term))
            continue;
        if (m->columns[term.column] == NULL)
            m->columns[term.column] = fps_spellings_new();
        fps_spellings_add(m->columns[term.column], fps_text_field(term.category), feature);
    }
}

static uint32_t find_feature(matcher *m, size_t column, struct fps_field name)
{
    G_STATIC_ASSERT(FPS_NO_ID == FPS_NO_FEATURE);
    if (column >= m->schema->column_set.columns.count)
        return FPS_NO_FEATURE;
    if (m->columns == NULL)
        index_categories(m);
    return m->columns[column] != NULL ? fps_spellings_find(m->columns[column], name)
                                      : FPS_NO_FEATURE;
}

bool fps_category_of_key(struct fps_field key, size_t *column, struct fps_field *name)
{
    uint64_t number = 0;
    const char *end = key.text + key.size, *sign = fps_read_count(key.text, end, &number);
    if (sign == NULL || end - sign < 2 || *sign != '=')
        return false;
    *column = number;
    *name = (struct fps_field){sign + 1, (size_t)(end - sign - 1)};
    return true;
}

void fps_categories_match_keys(const fps_ids *keys, const fps_tabular_schema *schema,
                               uint32_t *features)
{
    g_auto(matcher) m = {schema, NULL};
    size_t column = 0;
    struct fps_field name;
    for (uint32_t key = 0; key < fps_ids_count(keys); key++)
        if (features[key] == FPS_NO_FEATURE &&
            fps_category_of_key(fps_ids_field(keys, key), &column, &name))
            features[key] = find_feature(&m, column, name);
}

void fps_categories_match_schema(const fps_tabular_schema *from, const fps_tabular_schema *to,
                                 uint32_t *features)
{
    if (!fps_schema_has_columns(from) || !fps_schema_has_columns(to))
        return;
    g_auto(matcher) m = {to, NULL};
    g_autofree bool *is_taken = g_new0(bool, to->features + 1);
    for (size_t f = 0; f < from->terms.count; f++)
        is_taken[MIN(features[f], to->features)] = true;
    for (size_t f = 0; f < from->terms.count; f++) {
        struct fps_column_feature term = from->terms.at[f];
        if (features[f] != FPS_NO_FEATURE || !fps_column_feature_is_category(term))
            continue;
        size_t column =
            fps_column_set_find(&to->column_set, from->column_set.columns.at[term.column].name);
        uint32_t found = find_feature(&m, column, fps_text_field(term.category));
        if (found != FPS_NO_FEATURE && !is_taken[found]) {
            features[f] = found;
            is_taken[found] = true;
        }
    }
}
