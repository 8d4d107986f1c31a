#include "apps/learn/tabular/schema/infer_schema.h"

#include "apps/learn/tabular/record_cursor.h"
#include "apps/lib/decimal.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <math.h>

/* Which keys and labels the training records have. */
struct presence {
    bool *keys, *labels;
};

static void mark_record(const struct fps_labelled_record *record, struct presence *present)
{
    for (size_t entry = 0; !fps_labelled_is_dense(record) && entry < record->count; entry++)
        present->keys[record->keys[entry]] = true;
    if (present->labels != NULL)
        present->labels[record->class] = true;
}

static bool mark(const fps_labelled_data *records, uint64_t every, struct presence *present,
                 GError **error)
{
    g_auto(fps_record_cursor) cursor = {records, every, .wants_held_out = false};
    for (const struct fps_labelled_record *record;
         (record = fps_record_cursor_next(&cursor, error)) != NULL;)
        mark_record(record, present);
    return !cursor.has_failed;
}

json_t *fps_schema_json_new(const struct fps_input *input)
{
    json_t *json = json_pack("{si}", "version", FPS_SCHEMA_VERSION);
    if (input->scale != 0 && input->scale != 1)
        json_object_set_new(json, "scale", json_real(input->scale));
    return json;
}

bool fps_schema_json_set_classes(json_t *schema, fps_classes *classes, GError **error)
{
    uint32_t count = fps_classes_count(classes), fractional = 0;
    json_t *names = json_array();
    json_object_set_new(schema, "classes", names);
    fps_classes_sort(classes);
    for (uint32_t i = 0; i < count; i++) {
        const char *name = fps_classes_name(classes, i);
        double value = 0;
        fractional += fps_field_real(fps_text_field(name), '.', &value) && value != floor(value);
        json_array_append_new(names, json_string(name));
    }
    return (count <= FPS_MAX_CLASSES && fractional <= FPS_MAX_FRACTIONAL_CLASSES) ||
           fps_fail(error, FPS_CONFLICT,
                    "the labels make %s%u classes; to predict a number, set params.loss to "
                    "\"squared\" and params.classify to false, or else check input.columns.label",
                    count > FPS_MAX_CLASSES ? "over " : "", MIN(count, FPS_MAX_CLASSES));
}

static bool add_classes(json_t *schema, const fps_ids *labels, const bool *present, char **declared,
                        GError **error)
{
    g_autoptr(fps_classes) classes = fps_classes_new();
    for (char **name = declared; name != NULL && *name != NULL; name++)
        fps_classes_add(classes, fps_text_field(*name));
    for (uint32_t i = 0; i < fps_ids_count(labels) && fps_classes_count(classes) <= FPS_MAX_CLASSES;
         i++)
        if (present[i] &&
            (declared == NULL || fps_classes_find(classes, fps_ids_field(labels, i)) == FPS_NO_ID))
            fps_classes_add(classes, fps_ids_field(labels, i));
    return fps_schema_json_set_classes(schema, classes, error);
}

static void flush_range(struct fps_index_ranges *ranges)
{
    if (!ranges->is_open)
        return;
    char digits[2 * FPS_NUMBER_BYTES + 2] = ",",
                                       *end = fps_format_count(digits + (ranges->text->len > 0),
                                                               ranges->first);
    if (ranges->last > ranges->first) {
        *end++ = '-';
        end = fps_format_count(end, ranges->last);
    }
    g_string_append_len(ranges->text, digits, end - digits);
}

void fps_index_ranges_add(struct fps_index_ranges *ranges, uint64_t first, uint64_t last)
{
    if (ranges->is_open && (first <= ranges->last || first - 1 == ranges->last)) {
        ranges->last = MAX(ranges->last, last);
        return;
    }
    flush_range(ranges);
    *ranges = (struct fps_index_ranges){ranges->text, first, last, true};
}

json_t *fps_index_ranges_finish(struct fps_index_ranges *ranges)
{
    flush_range(ranges);
    return json_stringn_nocheck(ranges->text->str, ranges->text->len);
}

static void add_indices(json_t *schema, const fps_labelled_data *records, const bool *present)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct fps_index_ranges ranges = {.text = text};
    if (records->width > 0) {
        json_object_set_new(schema, "width", json_integer((json_int_t)records->width));
        fps_index_ranges_add(&ranges, 1, records->width);
    }
    for (uint32_t i = 0; i < fps_ids_count(records->keys); i++) {
        struct fps_field key = fps_ids_field(records->keys, i);
        uint64_t index = 0;
        if (present[i] && fps_read_count(key.text, key.text + key.size, &index) != NULL)
            fps_index_ranges_add(&ranges, index, index);
    }
    json_object_set_new(schema, "indices", fps_index_ranges_finish(&ranges));
}

json_t *fps_schema_json_column(const struct fps_column_info *info, enum fps_column_use use,
                               GPtrArray *categories, bool has_missing)
{
    json_t *column = json_pack("{ss ss}", "name", info->name, "use", fps_column_use_names[use]);
    fps_column_info_dump(info, column);
    if (use == FPS_USE_CATEGORY) {
        json_t *names = json_array();
        g_ptr_array_sort(categories, fps_text_compare);
        for (unsigned i = 0; i < categories->len; i++)
            if (i == 0 || strcmp(categories->pdata[i], categories->pdata[i - 1]) != 0)
                json_array_append_new(names, json_string(categories->pdata[i]));
        json_object_set_new(column, "categories", names);
    }
    if (has_missing)
        json_object_set_new(column, "gaps", json_true());
    return column;
}

struct column_values {
    GPtrArray *categories;
    bool has_missing, has_numbers;
};

static void add_category(struct column_values *found, struct fps_field category)
{
    found->has_missing |= category.size == 0;
    if (category.size > 0)
        g_ptr_array_add(found->categories, g_strndup(category.text, category.size));
}

static void find_categories(const fps_labelled_data *records, const bool *present, json_t *declared,
                            struct column_values *found)
{
    for (uint32_t i = 0; i < fps_ids_count(records->keys); i++) {
        struct fps_field key = fps_ids_field(records->keys, i);
        uint64_t column = 0;
        const char *end = key.text + key.size, *separator = fps_read_count(key.text, end, &column);
        found[column].has_numbers |= separator == end;
        if (present[i] && separator < end)
            add_category(&found[column],
                         (struct fps_field){separator + 1, (size_t)(end - separator - 1)});
    }
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (declared, name, values) {
        for (size_t i = 0; i < json_array_size(values); i++)
            add_category(
                &found[fps_column_set_resolve(&records->column_set, name)],
                fps_category_name(fps_text_field(json_string_value(json_array_get(values, i)))));
    }
}

static void add_columns(json_t *schema, const fps_labelled_data *records, const bool *present,
                        json_t *declared)
{
    size_t count = records->column_set.columns.count;
    g_autofree struct column_values *found = g_new0(struct column_values, count);
    for (size_t c = 0; c < count; c++)
        found[c].categories = g_ptr_array_new_with_free_func(g_free);
    find_categories(records, present, declared, found);
    json_t *columns = json_array();
    for (size_t c = 0; c < count; c++) {
        const struct fps_column_info *column = &records->column_set.columns.at[c];
        json_array_append_new(columns,
                              fps_schema_json_column(
                                  column, found[c].has_numbers ? FPS_USE_NUMBER : column->use,
                                  found[c].categories,
                                  found[c].has_missing || (records->expects_missing &&
                                                           fps_column_use_is_feature(column->use) &&
                                                           column->use != FPS_USE_CATEGORY)));
        g_ptr_array_unref(found[c].categories);
    }
    json_object_set_new(schema, "header", json_boolean(records->column_set.has_header));
    json_object_set_new(schema, "columns", columns);
}

fps_tabular_schema *fps_infer_schema(const fps_labelled_data *records,
                                     const struct fps_input *input, uint64_t holdout_every,
                                     GError **error)
{
    size_t key_count = fps_ids_count(records->keys), label_count = fps_ids_count(records->labels);
    g_autofree bool *flags = g_new(bool, key_count + label_count + 1);
    struct presence present = {flags, label_count > 0 ? flags + key_count : NULL};
    memset(flags, holdout_every == 0, key_count + label_count);
    g_autoptr(json_t) json = fps_schema_json_new(input);
    if ((holdout_every != 0 && !mark(records, holdout_every, &present, error)) ||
        (label_count > 0 &&
         !add_classes(json, records->labels, present.labels, input->classes, error)))
        return NULL;
    if (records->is_text)
        json_object_set_new(json, "text", json_true());
    else if (records->column_set.columns.count > 0)
        add_columns(json, records, present.keys, input->categories);
    else
        add_indices(json, records, present.keys);
    return fps_schema_new(json, error);
}
