#include "apps/tabular/merge.h"

#include "apps/tabular/census.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *kind_of(const fps_tabular_schema *schema)
{
    if (fps_schema_is_table(schema))
        return schema->sheet.has_header ? "a table with a header" : "a table without a header";
    return schema->width > 0 ? "IDX" : "LIBSVM";
}

static const char *label_of(const fps_tabular_schema *schema)
{
    size_t label = fps_sheet_column_of(&schema->sheet, FPS_USE_LABEL);
    return label != FPS_NO_COLUMN ? schema->sheet.columns.at[label].name : "";
}

static char *column_misfit(const fps_sheet *own, const struct fps_sheet_column *wanted)
{
    size_t column = fps_sheet_find(own, wanted->name);
    enum fps_use use = column != FPS_NO_COLUMN ? own->columns.at[column].use : FPS_USE_NONE;
    if (!fps_use_is_feature(use))
        return g_strdup_printf("it has no column \"%s\"", fps_text_show(wanted->name).text);
    if ((use == FPS_USE_CATEGORY) == (wanted->use == FPS_USE_CATEGORY))
        return NULL;
    return g_strdup_printf(
        "its column \"%s\" holds %s; if all hold categories, name it in input.columns.categorical",
        fps_text_show(wanted->name).text, use == FPS_USE_CATEGORY ? "categories" : "numbers");
}

static char *table_misfit(const fps_tabular_schema *own, const fps_tabular_schema *shared)
{
    if (!own->sheet.has_header && own->sheet.columns.count != shared->sheet.columns.count)
        return g_strdup_printf("it has %zu columns, not %zu", own->sheet.columns.count,
                               shared->sheet.columns.count);
    if (fps_sheet_find(&own->sheet, label_of(shared)) !=
        fps_sheet_column_of(&own->sheet, FPS_USE_LABEL))
        return g_strdup_printf(
            "its label is the column \"%s\", not \"%s\"; set input.columns.label",
            fps_text_show(label_of(own)).text, fps_text_show(label_of(shared)).text);
    FPS_EACH (column, shared->sheet.columns) {
        char *misfit = fps_use_is_feature(column->use) ? column_misfit(&own->sheet, column) : NULL;
        if (misfit != NULL)
            return misfit;
    }
    return NULL;
}

char *fps_schema_misfit(const fps_tabular_schema *own, const fps_tabular_schema *shared)
{
    if (strcmp(kind_of(own), kind_of(shared)) != 0)
        return g_strdup_printf("its data is %s, not %s", kind_of(own), kind_of(shared));
    if (own->width != shared->width)
        return g_strdup_printf("its records have %" PRIu64 " values, not %" PRIu64, own->width,
                               shared->width);
    if (own->scale != shared->scale ||
        (fps_tabular_class_count(own) == 0) != (fps_tabular_class_count(shared) == 0))
        return g_strdup("it read its data with other settings");
    return fps_schema_is_table(own) ? table_misfit(own, shared) : NULL;
}

static bool fits(const fps_tabular_schema *own, const fps_tabular_schema *shared)
{
    g_autofree char *misfit = fps_schema_misfit(own, shared);
    return misfit == NULL;
}

size_t fps_schemas_elect(fps_tabular_schema *const *schemas, size_t count)
{
    g_autofree bool *counted = g_new0(bool, count);
    size_t best = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        size_t votes = 0;
        for (size_t j = i; (j == i ? !counted[i] : votes > 0) && j < count; j++) {
            bool is_alike =
                !counted[j] && fits(schemas[j], schemas[i]) && fits(schemas[i], schemas[j]);
            counted[j] |= is_alike;
            votes += is_alike;
        }
        if (votes > most || (votes == most && schemas[i]->sheet.columns.count >
                                                  schemas[best]->sheet.columns.count)) {
            most = votes;
            best = i;
        }
    }
    return best;
}

static int by_first(const void *left, const void *right)
{
    const struct fps_index_run *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static json_t *merge_indices(fps_tabular_schema *const *schemas, size_t count)
{
    FPS_LIST(struct fps_index_run) all = {0};
    for (size_t i = 0; i < count; i++)
        FPS_EACH (run, schemas[i]->runs)
            *fps_list_add(all) = *run;
    if (all.count > 0)
        qsort(all.at, all.count, sizeof *all.at, by_first);
    g_autoptr(GString) text = g_string_new(NULL);
    struct fps_runs runs = {.text = text};
    FPS_EACH (run, all)
        fps_runs_add(&runs, run->first, run->last);
    fps_list_clear(all);
    return fps_runs_finish(&runs);
}

static json_t *merge_column(const struct fps_sheet_column *column,
                            fps_tabular_schema *const *schemas, size_t count)
{
    g_autoptr(GPtrArray) categories = g_ptr_array_new();
    enum fps_use use = column->use;
    bool gaps = false;
    for (size_t i = 0; fps_use_is_feature(use) && i < count; i++) {
        size_t index = fps_sheet_find(&schemas[i]->sheet, column->name);
        const json_t *own = json_array_get(json_object_get(schemas[i]->json, "columns"), index);
        const json_t *names = json_object_get(own, "categories");
        use = MIN(use, schemas[i]->sheet.columns.at[index].use); /* numbers, unless blank at all */
        gaps |= json_is_true(json_object_get(own, "gaps"));
        for (size_t k = 0; k < json_array_size(names); k++)
            g_ptr_array_add(categories, (char *)json_string_value(json_array_get(names, k)));
    }
    return fps_census_column(column->name, use, categories, gaps);
}

static bool merge_classes(json_t *json, fps_tabular_schema *const *schemas, size_t count,
                          GError **error)
{
    g_autoptr(fps_classes) classes = fps_classes_new();
    for (size_t i = 0; i < count; i++)
        for (uint64_t k = 0; k < fps_tabular_class_count(schemas[i]); k++)
            fps_classes_add(classes, fps_text_field(fps_tabular_class_name(schemas[i], k)));
    return fps_classes_count(classes) == 0 || fps_census_set_classes(json, classes, error);
}

fps_tabular_schema *fps_schemas_merge(const fps_tabular_schema *leader,
                                      fps_tabular_schema *const *schemas, size_t count,
                                      const struct fps_input *input, GError **error)
{
    g_autoptr(json_t) json = fps_census_start(input);
    if (!merge_classes(json, schemas, count, error))
        return NULL;
    if (leader->width > 0)
        json_object_set_new(json, "width", json_integer((json_int_t)leader->width));
    if (fps_schema_is_table(leader)) {
        json_t *columns = json_array();
        FPS_EACH (column, leader->sheet.columns)
            json_array_append_new(columns, merge_column(column, schemas, count));
        json_object_set_new(json, "header", json_boolean(leader->sheet.has_header));
        json_object_set_new(json, "columns", columns);
    } else {
        json_object_set_new(json, "indices", merge_indices(schemas, count));
    }
    return fps_schema_new(json, error);
}
