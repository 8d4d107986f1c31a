/* Parses and validates a schema's JSON, which is untrusted, and serializes it. */
#include "apps/learn/tabular/schema/schema_private.h"
#include "common/base/text.h"

const char *const fps_column_use_names[] = {"ignored",  "id",    "label", "number",
                                            "category", "blank", NULL};

static bool fail_member(const char *member, GError **error)
{
    return fps_fail(error, FPS_INVALID, "the schema's \"%s\" is damaged", member);
}

static bool fail_too_many(GError **error)
{
    return fps_fail(error, FPS_INVALID, "there can be at most %" G_GUINT64_FORMAT " features",
                    FPS_MAX_FEATURES);
}

static bool is_name(const json_t *name)
{
    return json_string_length(name) > 0 && json_string_length(name) <= FPS_MAX_ID_BYTES;
}

static bool read_classes(fps_tabular_schema *schema, const json_t *names, GError **error)
{
    if (names != NULL && (json_array_size(names) == 0 || json_array_size(names) > FPS_MAX_CLASSES))
        return fail_member("classes", error);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        if (!is_name(name) ||
            !fps_classes_add(schema->classes, fps_text_field(json_string_value(name))))
            return fail_member("classes", error);
    }
    return true;
}

static bool read_ranges(fps_tabular_schema *schema, const json_t *indices, GError **error)
{
    if (!json_is_string(indices))
        return fail_member("indices", error);
    const char *at = json_string_value(indices), *end = at + json_string_length(indices);
    while (at < end) {
        uint64_t first = 0;
        size_t count = schema->ranges.count;
        at = count == 0 || *at++ == ',' ? fps_read_count(at, end, &first) : NULL;
        uint64_t last = first;
        if (at != NULL && *at == '-')
            at = fps_read_count(at + 1, end, &last);
        if (at == NULL || last < first ||
            (count > 0 && first <= fps_index_range_last(&schema->ranges.at[count - 1])))
            return fail_member("indices", error);
        if (last - first >= FPS_MAX_FEATURES - schema->features)
            return fail_too_many(error);
        *fps_list_add(schema->ranges) = (struct fps_index_range){
            first, (uint32_t)(last - first + 1), (uint32_t)schema->features};
        schema->features += last - first + 1;
    }
    return schema->width == 0 ||
           (schema->ranges.count == 1 && schema->ranges.at->first == 1 &&
            schema->features == schema->width) ||
           fail_member("width", error);
}

static bool add_term(fps_tabular_schema *schema, const char *category, GError **error)
{
    if (schema->features == FPS_MAX_FEATURES)
        return fail_too_many(error);
    struct fps_column_feature term = {schema->column_set.columns.count - 1, category};
    GString *key = g_string_new(NULL);
    fps_column_feature_key(term, key);
    *fps_list_add(schema->terms) = term;
    return g_hash_table_insert(schema->terms_by_key, g_string_free(key, FALSE),
                               GSIZE_TO_POINTER(++schema->features)) ||
           fail_member("categories", error);
}

static bool read_column(fps_tabular_schema *schema, const json_t *column, GError **error)
{
    const json_t *name = json_object_get(column, "name");
    const json_t *categories = json_object_get(column, "categories");
    bool has_missing = json_is_true(json_object_get(column, "gaps"));
    enum fps_column_use use = FPS_USE_NONE;
    while (use < FPS_USES &&
           strcmp(fps_column_use_names[use], fps_json_text_at(column, "use")) != 0)
        use++;
    if (use == FPS_USES || !is_name(name) || (has_missing && !fps_column_use_is_feature(use)) ||
        json_is_array(categories) != (use == FPS_USE_CATEGORY))
        return fail_member("columns", error);
    if (!fps_column_set_add(&schema->column_set, json_string_value(name), use, error))
        return fps_error_recode(error, FPS_INVALID);
    if (!fps_column_info_load(&schema->column_set.columns.at[schema->column_set.columns.count - 1],
                              column))
        return fail_member("columns", error);
    if ((fps_column_use_is_feature(use) && use != FPS_USE_CATEGORY &&
         !add_term(schema, NULL, error)) ||
        (has_missing && !add_term(schema, "", error)))
        return false;
    for (size_t i = 0; i < json_array_size(categories); i++) {
        const json_t *category = json_array_get(categories, i);
        if (!is_name(category))
            return fail_member("categories", error);
        if (!add_term(schema, json_string_value(category), error))
            return false;
    }
    return true;
}

/* A column "a=b" beside a categorical column "a" could give two features the same name. In sorted
 * order, a string that is a prefix of another is a prefix of the next one. */
static bool check_names_differ(const fps_tabular_schema *schema, GError **error)
{
    g_autoptr(GPtrArray) stems = g_ptr_array_new_with_free_func(g_free);
    FPS_EACH (column, schema->column_set.columns)
        if (fps_column_use_is_feature(column->use))
            g_ptr_array_add(stems, g_strconcat(column->name, "=", NULL));
    g_ptr_array_sort(stems, fps_text_compare);
    for (unsigned i = 1; i < stems->len; i++) {
        char *stem = stems->pdata[i - 1];
        if (g_str_has_prefix(stems->pdata[i], stem))
            return fps_fail(error, FPS_INVALID,
                            "a column's name starts with \"%s\", as do the features of another "
                            "column; rename one",
                            fps_text_excerpt(stem).text);
    }
    return true;
}

static bool read_columns(fps_tabular_schema *schema, const json_t *columns, GError **error)
{
    size_t counts[FPS_USES] = {0};
    schema->column_set.has_header = json_is_true(json_object_get(schema->json, "header"));
    schema->terms_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        if (!read_column(schema, json_array_get(columns, i), error))
            return false;
        counts[schema->column_set.columns.at[i].use]++;
    }
    if (counts[FPS_USE_LABEL] > 1 || counts[FPS_USE_ID] > 1 || schema->width != 0)
        return fail_member("columns", error);
    return check_names_differ(schema, error);
}

static bool read_members(fps_tabular_schema *schema, GError **error)
{
    const json_t *json = schema->json;
    json_int_t version = json_integer_value(json_object_get(json, "version"));
    if (version > FPS_SCHEMA_VERSION)
        return fps_fail(error, FPS_UNSUPPORTED,
                        "the schema has version %lld, which needs a newer flexps", version);
    if (version < 1)
        return fail_member("version", error);
    const json_t *scale = json_object_get(json, "scale");
    schema->scale = scale != NULL ? json_number_value(scale) : 1;
    if (schema->scale < FPS_MIN_SCALE || schema->scale > FPS_MAX_SCALE)
        return fail_member("scale", error);
    schema->width = (uint64_t)json_integer_value(json_object_get(json, "width"));
    if ((schema->is_text = json_is_true(json_object_get(json, "text"))))
        return read_classes(schema, json_object_get(json, "classes"), error);
    const json_t *columns = json_object_get(json, "columns");
    return read_classes(schema, json_object_get(json, "classes"), error) &&
           (columns != NULL ? read_columns(schema, columns, error)
                            : read_ranges(schema, json_object_get(json, "indices"), error));
}

fps_tabular_schema *fps_schema_new(json_t *json, GError **error)
{
    g_autoptr(fps_tabular_schema) schema = g_new0(fps_tabular_schema, 1);
    schema->json = json_incref(json);
    schema->classes = fps_classes_new();
    return read_members(schema, error) && fps_schema_read_encoding(schema, error)
               ? g_steal_pointer(&schema)
               : NULL;
}

bool fps_schema_check_trainable(const fps_tabular_schema *schema, GError **error)
{
    if (fps_classes_count(schema->classes) == 1)
        return fps_fail(error, FPS_INVALID,
                        "every training record has the class \"%s\", so there is nothing to tell "
                        "apart; check which column is the label, or declare input.classes",
                        fps_text_excerpt(fps_classes_name(schema->classes, 0)).text);
    return schema->features > 0 || schema->is_text ||
           fps_fail(error, FPS_INVALID, "no training record has a feature");
}

fps_tabular_schema *fps_tabular_schema_parse(GBytes *json, GError **error)
{
    size_t size_bytes = 0;
    const char *text = g_bytes_get_data(json, &size_bytes);
    g_autoptr(json_t) root = json_loadb(text, size_bytes, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(root)) {
        fps_set_error(error, FPS_INVALID, "the schema is not a JSON object");
        return NULL;
    }
    g_autoptr(fps_tabular_schema) schema = fps_schema_new(root, error);
    return schema != NULL && fps_schema_check_trainable(schema, error) ? g_steal_pointer(&schema)
                                                                       : NULL;
}

static int append_text(const char *text, size_t size_bytes, void *to)
{
    g_string_append_len(to, text, (gssize)size_bytes);
    return 0;
}

/* The indices can take gigabytes, of which json_dumps would hold two more copies. */
GBytes *fps_schema_bytes(const fps_tabular_schema *schema)
{
    GString *text = g_string_new(NULL);
    json_dump_callback(schema->json, append_text, text, JSON_INDENT(2));
    return g_string_free_to_bytes(g_string_append_c(text, '\n'));
}

void fps_tabular_schema_free(fps_tabular_schema *schema)
{
    json_decref(schema->json);
    fps_classes_free(schema->classes);
    fps_list_clear(schema->ranges);
    fps_column_set_clear(&schema->column_set);
    fps_list_clear(schema->terms);
    fps_list_clear(schema->encoding.codes);
    g_clear_pointer(&schema->terms_by_key, g_hash_table_unref);
    g_free(schema);
}
