#include "apps/learn/tabular/unknown.h"

#include "apps/learn/tabular/absent_class.h"
#include "apps/learn/tabular/record_cursor.h"
#include "apps/learn/tabular/schema/categories.h"
#include "apps/learn/tabular/schema/infer_schema.h"
#include "apps/lib/test_fit.h"
#include "common/base/log.h"
#include "common/base/text.h"

#include <inttypes.h>

typedef struct tally {
    const fps_tabular_schema *schema;
    struct fps_test_fit labels, *columns;
    uint64_t *in_test, *in_training; /* records by class; the second may be NULL */
} tally;

static void clear_tally(tally *t)
{
    g_free(t->columns);
    g_free(t->in_test);
    g_free(t->in_training);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tally, clear_tally)

void fps_value_counts_clear(fps_value_counts *counts)
{
    g_free(counts->keys);
    g_free(counts->labels);
}

static tally start_tally(const fps_tabular_schema *schema, uint64_t training_records)
{
    tally t = {schema,
               {.training_records = training_records,
                .training_distinct = fps_tabular_class_count(schema)},
               g_new0(struct fps_test_fit, schema->column_set.columns.count + 1),
               .in_test = g_new0(uint64_t, fps_tabular_class_count(schema) + 1)};
    if (t.labels.training_distinct > 0)
        t.labels.training_example = fps_text_excerpt(fps_tabular_class_name(schema, 0));
    FPS_EACH (term, schema->terms) {
        struct fps_test_fit *fit = &t.columns[term->column];
        fit->training_records = training_records;
        if (fps_column_feature_is_category(*term) && fit->training_distinct++ == 0)
            fit->training_example = fps_text_excerpt(term->category);
    }
    return t;
}

static void add_value(struct fps_test_fit *fit, struct fps_field name, uint64_t count,
                      bool is_known)
{
    fit->values += count;
    if (!is_known && count > 0 && fit->unknown == 0)
        fit->unknown_example = fps_field_excerpt(name);
    fit->unknown += is_known ? 0 : count;
}

static void add_label(tally *t, struct fps_field name, uint64_t count, double class)
{
    add_value(&t->labels, name, count, class != FPS_NO_CLASS);
    if (class != FPS_NO_CLASS)
        t->in_test[(size_t) class] += count;
}

static struct fps_test_fit sum_columns(const tally *t)
{
    struct fps_test_fit sum = {0};
    for (size_t c = 0; c < t->schema->column_set.columns.count; c++) {
        const struct fps_test_fit *fit = &t->columns[c];
        if (t->schema->column_set.columns.at[c].type == FPS_COLUMN_TEXT)
            continue; /* any text has new words */
        if (sum.unknown == 0 && fit->unknown > 0) {
            g_autofree char *feature = g_strdup_printf(
                "%s=%s", t->schema->column_set.columns.at[c].name, fit->unknown_example.text);
            sum.unknown_example = fps_text_excerpt(feature);
        }
        sum.values += fit->values;
        sum.unknown += fit->unknown;
    }
    return sum;
}

/* New categories are common, so a column is refused only if it has no known one at all. */
static bool check_tally(const tally *t, GError **error)
{
    if (!fps_test_fit_check(&t->labels, "labels",
                            "if they are other classes, list those of both in input.classes",
                            error) ||
        !fps_absent_class_check(t->schema, t->in_training, t->in_test, &t->labels, error))
        return false;
    for (size_t c = 0; c < t->schema->column_set.columns.count; c++) {
        if (t->columns[c].unknown < t->columns[c].values)
            continue;
        g_autofree char *what =
            g_strdup_printf("values in the column \"%s\"",
                            fps_text_excerpt(t->schema->column_set.columns.at[c].name).text);
        if (!fps_test_fit_check(&t->columns[c], what,
                                "name the column only in input.columns.ignore", error))
            return false;
    }
    return true;
}

static void report_tally(const tally *t, struct fps_plan *plan)
{
    struct fps_test_fit categories = sum_columns(t);
    fps_test_fit_report(&t->labels, "labels", "they count as errors", plan);
    fps_test_fit_report(&categories, "categories", "they are ignored", plan);
}

static uint64_t count_unmatched_keys(const fps_tabular_input *input)
{
    uint64_t count = 0;
    for (uint32_t key = 0; key < fps_ids_count(input->records->keys); key++)
        count += input->mapping.features[key] == FPS_NO_FEATURE;
    return count;
}

static bool has_unknown_values(const fps_tabular_input *input, const fps_tabular_schema *schema)
{
    for (uint32_t label = 0; label < fps_ids_count(input->records->labels); label++)
        if (input->mapping.classes[label] == FPS_NO_CLASS)
            return true;
    return fps_schema_has_columns(schema) && count_unmatched_keys(input) > 0;
}

static void count_record(fps_value_counts *counts, const struct fps_labelled_record *record)
{
    for (size_t entry = 0; !fps_labelled_is_dense(record) && entry < record->count; entry++)
        counts->keys[record->keys[entry]]++;
    if (counts->labels != NULL)
        counts->labels[record->class]++;
}

/* Counts all records if `every` is 0, and otherwise the held-out ones. */
static bool count_records(fps_value_counts *counts, const fps_labelled_data *records,
                          uint64_t every, GError **error)
{
    counts->keys = g_new0(uint64_t, (size_t)fps_ids_count(records->keys) + 1);
    counts->labels = g_new0(uint64_t, fps_ids_count(records->labels));
    g_auto(fps_record_cursor) cursor = {records, every, .wants_held_out = every != 0};
    for (const struct fps_labelled_record *record;
         (record = fps_record_cursor_next(&cursor, error)) != NULL;)
        count_record(counts, record);
    return !cursor.has_failed;
}

static bool tally_records(tally *t, const fps_tabular_input *input, uint64_t every, GError **error)
{
    const fps_labelled_data *records = input->records;
    g_auto(fps_value_counts) counts = {0};
    if (!has_unknown_values(input, t->schema))
        return true;
    if (!count_records(&counts, records, every, error))
        return false;
    for (uint32_t label = 0; counts.labels != NULL && label < fps_ids_count(records->labels);
         label++)
        add_label(t, fps_ids_field(records->labels, label), counts.labels[label],
                  input->mapping.classes[label]);
    size_t column = 0;
    struct fps_field name;
    for (uint32_t key = 0; key < fps_ids_count(records->keys); key++)
        if (fps_category_of_key(fps_ids_field(records->keys, key), &column, &name))
            add_value(&t->columns[column], name, counts.keys[key],
                      input->mapping.features[key] != FPS_NO_FEATURE);
    return true;
}

/* It takes a pass over the records, so it is done only if the test has unknown labels. */
static bool tally_training(tally *t, const fps_tabular_input *training, GError **error)
{
    g_auto(fps_value_counts) counts = {0};
    if (t->labels.unknown == 0)
        return true;
    if (!count_records(&counts, training->records, 0, error))
        return false;
    t->in_training = g_new0(uint64_t, fps_tabular_class_count(t->schema));
    for (uint32_t label = 0; label < fps_ids_count(training->records->labels); label++)
        if (training->mapping.classes[label] != FPS_NO_CLASS)
            t->in_training[(size_t)training->mapping.classes[label]] += counts.labels[label];
    return true;
}

bool fps_unknown_check_test(const fps_tabular_input *test, uint64_t holdout_every,
                            const fps_tabular_input *training, struct fps_plan *plan,
                            GError **error)
{
    g_auto(tally) t = start_tally(training->inferred_schema, training->records->count);
    if (!tally_records(&t, test, holdout_every, error) ||
        (holdout_every == 0 && (!tally_training(&t, training, error) || !check_tally(&t, error))))
        return false;
    report_tally(&t, plan);
    uint64_t features = count_unmatched_keys(test);
    if (features > 0)
        fps_plan_add_note(plan, "%" PRIu64 " feature%s only in test records, and left out",
                          features, fps_plural(features));
    return true;
}

void fps_unknown_count_unit(fps_value_counts *counts, const fps_tabular_schema *own, GBytes *unit)
{
    if (counts->keys == NULL)
        *counts = (fps_value_counts){g_new0(uint64_t, own->features + 1),
                                     g_new0(uint64_t, fps_tabular_class_count(own))};
    struct fps_examples e = fps_examples_view(g_bytes_get_data(unit, NULL));
    size_t records = (size_t)e.records + e.held_out;
    for (size_t r = 0; counts->labels != NULL && r < records; r++)
        if (e.labels[r] != FPS_NO_CLASS)
            counts->labels[(size_t)e.labels[r]]++;
    size_t entries = e.starts != NULL ? e.starts[records] : records * e.columns;
    for (size_t i = 0; fps_schema_has_columns(own) && i < entries; i++) {
        uint32_t feature = e.features[e.starts != NULL ? e.indices[i] : i % e.columns];
        counts->keys[MIN(feature, own->features)] +=
            e.bytes != NULL ? e.bytes[i] != 0 : e.values == NULL || e.values[i] != 0;
    }
}

bool fps_unknown_check_counts(const fps_value_counts *counts, const fps_tabular_schema *own,
                              const fps_tabular_schema *schema, uint64_t training_records,
                              struct fps_plan *plan, GError **error)
{
    g_auto(tally) t = start_tally(schema, training_records);
    g_autofree uint32_t *features = fps_tabular_match_features(own, schema);
    g_autofree uint32_t *classes = fps_tabular_match_classes(own, schema);
    for (uint64_t k = 0; k < fps_tabular_class_count(own); k++)
        add_label(&t, fps_text_field(fps_tabular_class_name(own, k)), counts->labels[k],
                  classes[k] != FPS_NO_ID ? classes[k] : FPS_NO_CLASS);
    for (size_t f = 0; f < own->terms.count; f++) {
        struct fps_column_feature term = own->terms.at[f];
        size_t column =
            fps_column_set_find(&schema->column_set, own->column_set.columns.at[term.column].name);
        if (column != FPS_NO_COLUMN && fps_column_feature_is_category(term))
            add_value(&t.columns[column], fps_text_field(term.category), counts->keys[f],
                      features[f] != FPS_NO_FEATURE);
    }
    report_tally(&t, plan);
    return check_tally(&t, error);
}

bool fps_unknown_log(const fps_tabular_input *input, const fps_tabular_schema *schema,
                     GError **error)
{
    g_auto(tally) t = start_tally(schema, 0);
    if (!tally_records(&t, input, 0, error))
        return false;
    struct fps_test_fit sum = sum_columns(&t);
    if (sum.unknown > 0)
        fps_log("%" PRIu64 " of %" PRIu64
                " categories not in training, such as \"%s\"; they are ignored",
                sum.unknown, sum.values, sum.unknown_example.text);
    return true;
}
