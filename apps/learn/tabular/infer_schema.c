#include "apps/learn/tabular/infer_schema.h"

#include "apps/lib/decimal.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_FRACTIONAL_CLASSES = 20
};

/* Which keys and labels the training records have. */
struct presence {
    bool *keys, *labels;
};

static void mark_row(const struct fps_labelled_record *row, struct presence *present)
{
    for (size_t entry = 0; !fps_labelled_is_dense(row) && entry < row->count; entry++)
        present->keys[row->keys[entry]] = true;
    if (present->labels != NULL)
        present->labels[row->class] = true;
}

static bool mark(const fps_labelled_data *rows, uint64_t every, struct presence *present,
                 GError **error)
{
    for (size_t b = 0; b < rows->blocks.count; b++) {
        g_autoptr(GBytes) block = fps_labelled_data_block(rows, b, error);
        if (block == NULL)
            return false;
        uint64_t index = rows->blocks.at[b].first;
        struct fps_labelled_span pile = fps_labelled_span_of(block);
        FPS_EACH_LABELLED (row, pile)
            if (!fps_is_held_out(index++, every))
                mark_row(row, present);
    }
    return true;
}

static struct fps_field id_at(const fps_ids *ids, uint32_t number)
{
    struct fps_field id = {0};
    id.text = fps_ids_text(ids, number, &id.size);
    return id;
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
    return (count <= FPS_MAX_CLASSES && fractional <= MAX_FRACTIONAL_CLASSES) ||
           fps_fail(error, FPS_CONFLICT,
                    "the labels make %s%u classes; to predict a number, set params.loss to "
                    "\"squared\", or else check input.columns.label",
                    count > FPS_MAX_CLASSES ? "over " : "", MIN(count, FPS_MAX_CLASSES));
}

static bool add_classes(json_t *schema, const fps_ids *labels, const bool *present, char **declared,
                        GError **error)
{
    g_autoptr(fps_classes) classes = fps_classes_new();
    for (; declared != NULL && *declared != NULL; declared++)
        fps_classes_add(classes, fps_text_field(*declared));
    for (uint32_t i = 0; i < fps_ids_count(labels) && fps_classes_count(classes) <= FPS_MAX_CLASSES;
         i++)
        if (present[i])
            fps_classes_add(classes, id_at(labels, i));
    return fps_schema_json_set_classes(schema, classes, error);
}

static void close_run(struct fps_index_ranges *runs)
{
    if (!runs->is_open)
        return;
    char digits[2 * FPS_NUMBER_BYTES + 2] = ",", *end = fps_format_count(
                                                     digits + (runs->text->len > 0), runs->first);
    if (runs->last > runs->first) {
        *end++ = '-';
        end = fps_format_count(end, runs->last);
    }
    g_string_append_len(runs->text, digits, end - digits);
}

void fps_index_ranges_add(struct fps_index_ranges *runs, uint64_t first, uint64_t last)
{
    if (runs->is_open && (first <= runs->last || first - 1 == runs->last)) {
        runs->last = MAX(runs->last, last);
        return;
    }
    close_run(runs);
    *runs = (struct fps_index_ranges){runs->text, first, last, true};
}

json_t *fps_index_ranges_finish(struct fps_index_ranges *runs)
{
    close_run(runs);
    return json_stringn_nocheck(runs->text->str, runs->text->len);
}

static void add_indices(json_t *schema, const fps_labelled_data *rows, const bool *present)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct fps_index_ranges runs = {.text = text};
    if (rows->width > 0) {
        json_object_set_new(schema, "width", json_integer((json_int_t)rows->width));
        fps_index_ranges_add(&runs, 1, rows->width);
    }
    for (uint32_t i = 0; i < fps_ids_count(rows->keys); i++) {
        struct fps_field key = id_at(rows->keys, i);
        uint64_t index = 0;
        if (present[i] && fps_read_count(key.text, key.text + key.size, &index) != NULL)
            fps_index_ranges_add(&runs, index, index);
    }
    json_object_set_new(schema, "indices", fps_index_ranges_finish(&runs));
}

json_t *fps_schema_json_column(const char *name, enum fps_column_use use, GPtrArray *categories,
                               bool gaps)
{
    json_t *column = json_pack("{ss ss}", "name", name, "use", fps_column_use_names[use]);
    if (use == FPS_USE_CATEGORY) {
        json_t *names = json_array();
        g_ptr_array_sort(categories, fps_text_order);
        for (unsigned i = 0; i < categories->len; i++)
            if (i == 0 || strcmp(categories->pdata[i], categories->pdata[i - 1]) != 0)
                json_array_append_new(names, json_string(categories->pdata[i]));
        json_object_set_new(column, "categories", names);
    }
    if (gaps)
        json_object_set_new(column, "gaps", json_true());
    return column;
}

struct findings {
    GPtrArray *categories;
    bool gaps, has_numbers;
};

static void add_finding(struct findings *found, struct fps_field category)
{
    found->gaps |= category.size == 0;
    if (category.size > 0)
        g_ptr_array_add(found->categories, g_strndup(category.text, category.size));
}

static void find_categories(const fps_labelled_data *rows, const bool *present, json_t *declared,
                            struct findings *found)
{
    for (uint32_t i = 0; i < fps_ids_count(rows->keys); i++) {
        struct fps_field key = id_at(rows->keys, i);
        uint64_t column = 0;
        const char *end = key.text + key.size, *mark = fps_read_count(key.text, end, &column);
        found[column].has_numbers |= mark == end;
        if (present[i] && mark < end)
            add_finding(&found[column], (struct fps_field){mark + 1, (size_t)(end - mark - 1)});
    }
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (declared, name, values) {
        for (size_t i = 0; i < json_array_size(values); i++)
            add_finding(
                &found[fps_column_set_resolve(&rows->column_set, name)],
                fps_category_name(fps_text_field(json_string_value(json_array_get(values, i)))));
    }
}

static void add_columns(json_t *schema, const fps_labelled_data *rows, const bool *present,
                        json_t *declared)
{
    size_t count = rows->column_set.columns.count;
    g_autofree struct findings *found = g_new0(struct findings, count);
    for (size_t c = 0; c < count; c++)
        found[c].categories = g_ptr_array_new_with_free_func(g_free);
    find_categories(rows, present, declared, found);
    json_t *columns = json_array();
    for (size_t c = 0; c < count; c++) {
        const struct fps_column_info *column = &rows->column_set.columns.at[c];
        json_array_append_new(
            columns,
            fps_schema_json_column(
                column->name, found[c].has_numbers ? FPS_USE_NUMBER : column->use,
                found[c].categories,
                found[c].gaps || (rows->expects_gaps && fps_column_use_is_feature(column->use) &&
                                  column->use != FPS_USE_CATEGORY)));
        g_ptr_array_unref(found[c].categories);
    }
    json_object_set_new(schema, "header", json_boolean(rows->column_set.has_header));
    json_object_set_new(schema, "columns", columns);
}

fps_tabular_schema *fps_infer_schema(const fps_labelled_data *rows, const struct fps_input *input,
                                     uint64_t holdout_every, GError **error)
{
    size_t key_count = fps_ids_count(rows->keys), label_count = fps_ids_count(rows->labels);
    g_autofree bool *flags = g_new(bool, key_count + label_count + 1);
    struct presence present = {flags, label_count > 0 ? flags + key_count : NULL};
    memset(flags, holdout_every == 0, key_count + label_count);
    g_autoptr(json_t) json = fps_schema_json_new(input);
    if ((holdout_every != 0 && !mark(rows, holdout_every, &present, error)) ||
        (label_count > 0 &&
         !add_classes(json, rows->labels, present.labels, input->classes, error)))
        return NULL;
    if (rows->is_text)
        json_object_set_new(json, "text", json_true());
    else if (rows->column_set.columns.count > 0)
        add_columns(json, rows, present.keys, input->categories);
    else
        add_indices(json, rows, present.keys);
    return fps_schema_new(json, error);
}
