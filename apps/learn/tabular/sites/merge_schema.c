#include "apps/learn/tabular/sites/merge_schema.h"

#include "apps/learn/tabular/schema/infer_schema.h"
#include "apps/learn/tabular/sites/merge_names.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *kind_of(const fps_tabular_schema *schema)
{
    if (fps_schema_has_columns(schema))
        return schema->column_set.has_header ? "a table with a header" : "a table without a header";
    return schema->width > 0 ? "IDX" : "LIBSVM";
}

static const char *label_of(const fps_tabular_schema *schema)
{
    size_t label = fps_column_set_first_with_use(&schema->column_set, FPS_USE_LABEL);
    return label != FPS_NO_COLUMN ? schema->column_set.columns.at[label].name : "";
}

static char *column_mismatch(const fps_column_set *own, const struct fps_column_info *wanted)
{
    size_t column = fps_column_set_find(own, wanted->name);
    enum fps_column_use use = column != FPS_NO_COLUMN ? own->columns.at[column].use : FPS_USE_NONE;
    if (!fps_column_use_is_feature(use))
        return g_strdup_printf("it has no column \"%s\"", fps_text_excerpt(wanted->name).text);
    const struct fps_column_info *info = &own->columns.at[column];
    if (use == FPS_USE_NUMBER && wanted->use == FPS_USE_NUMBER &&
        (info->type != wanted->type ||
         g_ascii_strcasecmp(info->notation.unit, wanted->notation.unit) != 0))
        return g_strdup_printf("its column \"%s\" has another unit than at other sites, or only "
                               "one of them has dates",
                               fps_text_excerpt(wanted->name).text);
    if ((use == FPS_USE_CATEGORY) == (wanted->use == FPS_USE_CATEGORY))
        return NULL;
    return g_strdup_printf(
        "its column \"%s\" holds %s; if all hold categories, name it in input.columns.categorical",
        fps_text_excerpt(wanted->name).text, use == FPS_USE_CATEGORY ? "categories" : "numbers");
}

static char *csv_mismatch(const fps_tabular_schema *own, const fps_tabular_schema *shared)
{
    if (!own->column_set.has_header &&
        own->column_set.columns.count != shared->column_set.columns.count)
        return g_strdup_printf("it has %zu columns, not %zu", own->column_set.columns.count,
                               shared->column_set.columns.count);
    if (fps_column_set_find(&own->column_set, label_of(shared)) !=
        fps_column_set_first_with_use(&own->column_set, FPS_USE_LABEL))
        return g_strdup_printf(
            "its label is the column \"%s\", not \"%s\"; set input.columns.label",
            fps_text_excerpt(label_of(own)).text, fps_text_excerpt(label_of(shared)).text);
    FPS_EACH (column, shared->column_set.columns) {
        char *mismatch = fps_column_use_is_feature(column->use)
                             ? column_mismatch(&own->column_set, column)
                             : NULL;
        if (mismatch != NULL)
            return mismatch;
    }
    return NULL;
}

char *fps_schema_mismatch(const fps_tabular_schema *own, const fps_tabular_schema *shared)
{
    if (strcmp(kind_of(own), kind_of(shared)) != 0)
        return g_strdup_printf("its data is %s, not %s", kind_of(own), kind_of(shared));
    if (own->width != shared->width)
        return g_strdup_printf("its records have %" PRIu64 " values, not %" PRIu64, own->width,
                               shared->width);
    if (own->scale != shared->scale ||
        (fps_tabular_class_count(own) == 0) != (fps_tabular_class_count(shared) == 0))
        return g_strdup("it read its data with other settings");
    return fps_schema_has_columns(own) ? csv_mismatch(own, shared) : NULL;
}

static bool matches(const fps_tabular_schema *own, const fps_tabular_schema *shared)
{
    g_autofree char *mismatch = fps_schema_mismatch(own, shared);
    return mismatch == NULL;
}

static bool matches_majority(fps_tabular_schema *const *schemas, size_t count, size_t index)
{
    size_t matching = 0;
    for (size_t i = 0; i < count; i++)
        matching += matches(schemas[i], schemas[index]);
    return 2 * matching > count;
}

size_t fps_schemas_elect(fps_tabular_schema *const *schemas, size_t count, bool has_faulty_sites)
{
    g_autofree bool *counted = g_new0(bool, count);
    size_t best = 0, max = 0;
    for (size_t i = 0; i < count; i++) {
        size_t votes = 0;
        for (size_t j = i; (j == i ? !counted[i] : votes > 0) && j < count; j++) {
            bool is_alike =
                !counted[j] && matches(schemas[j], schemas[i]) && matches(schemas[i], schemas[j]);
            counted[j] |= is_alike;
            votes += is_alike;
        }
        if (votes == 0 || (has_faulty_sites && !matches_majority(schemas, count, i)))
            continue;
        if (votes > max || (votes == max && schemas[i]->column_set.columns.count >
                                                schemas[best]->column_set.columns.count)) {
            max = votes;
            best = i;
        }
    }
    return best;
}

struct merging {
    fps_tabular_schema *const *schemas;
    size_t count;
    uint64_t faulty;
};

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* The ranges of one site do not overlap. So more than f sites have an index if, at that index, f+1
 * more ranges have begun than have ended. */
static json_t *merge_indices(const struct merging *all)
{
    FPS_LIST(uint64_t) firsts = {0}, lasts = {0};
    for (size_t i = 0; i < all->count; i++) {
        FPS_EACH (range, all->schemas[i]->ranges) {
            *fps_list_add(firsts) = range->first;
            *fps_list_add(lasts) = fps_index_range_last(range);
        }
    }
    if (firsts.count > 0) {
        qsort(firsts.at, firsts.count, sizeof *firsts.at, ascending);
        qsort(lasts.at, lasts.count, sizeof *lasts.at, ascending);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    struct fps_index_ranges ranges = {.text = text};
    for (size_t i = 0; i + all->faulty < firsts.count; i++)
        if (firsts.at[i + all->faulty] <= lasts.at[i])
            fps_index_ranges_add(&ranges, firsts.at[i + all->faulty], lasts.at[i]);
    fps_list_clear(firsts);
    fps_list_clear(lasts);
    return fps_index_ranges_finish(&ranges);
}

static json_t *merge_column(const struct fps_column_info *column, const struct merging *all)
{
    fps_tabular_schema *const *schemas = all->schemas;
    g_autoptr(GPtrArray) lists = g_ptr_array_new();
    enum fps_column_use use = column->use;
    bool has_missing = false;
    for (size_t i = 0; fps_column_use_is_feature(use) && i < all->count; i++) {
        size_t index = fps_column_set_find(&schemas[i]->column_set, column->name);
        const json_t *own = json_array_get(json_object_get(schemas[i]->json, "columns"), index);
        g_ptr_array_add(lists, json_object_get(own, "categories"));
        use = MIN(use,
                  /* blank only if blank at every site */
                  schemas[i]->column_set.columns.at[index].use);
        has_missing |= json_is_true(json_object_get(own, "gaps"));
    }
    g_autoptr(GPtrArray) categories = fps_merge_names(lists, all->faulty, NULL);
    return fps_schema_json_column(column, use, categories, has_missing);
}

static bool merge_classes(json_t *json, const struct merging *all, GError **error)
{
    g_autoptr(fps_classes) classes = fps_classes_new();
    g_autoptr(GPtrArray) lists = g_ptr_array_new();
    for (size_t i = 0; i < all->count; i++)
        g_ptr_array_add(lists, json_object_get(all->schemas[i]->json, "classes"));
    size_t mentioned = 0;
    g_autoptr(GPtrArray) names = fps_merge_names(lists, all->faulty, &mentioned);
    for (unsigned i = 0; i < names->len; i++)
        fps_classes_add(classes, fps_text_field(names->pdata[i]));
    if (fps_classes_count(classes) < MIN(mentioned, 2))
        return fps_fail(error, FPS_INVALID,
                        "too few classes are at more than aggregate.faulty sites; declare them in "
                        "input.classes");
    return fps_classes_count(classes) == 0 || fps_schema_json_set_classes(json, classes, error);
}

fps_tabular_schema *fps_schemas_merge(const fps_tabular_schema *elected,
                                      fps_tabular_schema *const *schemas, size_t count,
                                      const fps_job *job, GError **error)
{
    g_autoptr(json_t) json = fps_schema_json_new(&job->input);
    struct merging all = {schemas, count, job->aggregate.faulty.value};
    if (!merge_classes(json, &all, error))
        return NULL;
    if (elected->width > 0)
        json_object_set_new(json, "width", json_integer((json_int_t)elected->width));
    if (fps_schema_has_columns(elected)) {
        json_t *columns = json_array();
        FPS_EACH (column, elected->column_set.columns)
            json_array_append_new(columns, merge_column(column, &all));
        json_object_set_new(json, "header", json_boolean(elected->column_set.has_header));
        json_object_set_new(json, "columns", columns);
    } else {
        json_object_set_new(json, "indices", merge_indices(&all));
    }
    return fps_schema_new(json, error);
}
