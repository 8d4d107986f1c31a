#include "tests/support/data/tabular.h"

#include "apps/learn/tabular/encoding/shift.h"
#include "common/base/text.h"

const char *write_files(const char *folder, const char *text)
{
    g_auto(GStrv) files = g_strsplit(text, NEXT_FILE, -1);
    for (size_t i = 0; files[i] != NULL; i++)
        test_write(test_format("%s/%zu", folder, i + 1), files[i]);
    return test_path(folder);
}

app_runner *tabular_job(const char *input, const char *more, GError **error)
{
    g_autofree char *text = g_strdup_printf("{'app': 'linear', 'input': {%s}%s%s}", input,
                                            more != NULL ? ", " : "", more != NULL ? more : "");
    return app_runner_new(g_strdelimit(text, "'", '"'), error);
}

bool tabular_prepare(app_runner *run, GError **error)
{
    struct fps_data data = {0};
    bool ok = fps_job_open_data(run->job, run->resources, &data, error) &&
              run->job->app->prepare(run->job, &data, run->builder, error);
    fps_data_clear(&data);
    return ok;
}

fps_tabular_schema *tabular_schema(app_runner *run)
{
    g_autoptr(GError) error = NULL;
    GBytes *json = fps_plan_builder_artifact(run->builder, FPS_SCHEMA_ARTIFACT, &error);
    fps_tabular_schema *schema = json != NULL ? fps_tabular_schema_parse(json, &error) : NULL;
    assert_ok(schema != NULL, error);
    return schema;
}

/* One record in the file's terms. It lasts as long as `records`. */
static const struct fps_labelled_record *decode(const struct fps_examples *examples, size_t row,
                                                const fps_tabular_schema *schema, GString **records)
{
    struct fps_examples one = fps_examples_slice(examples, row, 1);
    one.records = 0;
    *records = fps_unit_decode(schema, &one);
    return (const void *)(*records)->str;
}

const char *show_features(const struct fps_examples *examples, size_t row,
                          const fps_tabular_schema *schema)
{
    g_autoptr(GString) records = NULL;
    const struct fps_labelled_record *record = decode(examples, row, schema, &records);
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    for (size_t entry = 0; entry < record->count; entry++) {
        uint32_t feature = record->keys[entry];
        double scale = fps_schema_is_indicator(schema, feature) ? 1 : schema->scale;
        GString *word = g_string_new(" ");
        fps_tabular_feature_name(schema, feature, word);
        g_string_append_printf(word, ":%g", scale * fps_labelled_value(record, entry));
        g_ptr_array_add(words, g_string_free(word, FALSE));
    }
    g_ptr_array_sort(words, fps_text_compare);
    g_ptr_array_add(words, NULL);
    g_autofree char *text = g_strjoinv("", (char **)words->pdata);
    return test_format("%s", text);
}

static const char *show_label(double label, const fps_tabular_schema *schema)
{
    if (fps_tabular_class_count(schema) == 0)
        return test_format("%g", label + schema->encoding.label_offset);
    return label == FPS_NO_CLASS ? "?" : fps_tabular_class_name(schema, (uint64_t)label);
}

const char *show_unit(GBytes *unit, const fps_tabular_schema *schema)
{
    g_autoptr(GError) error = NULL;
    const void *input = g_bytes_get_data(unit, NULL);
    assert_ok(fps_examples_check(input, g_bytes_get_size(unit), fps_tabular_feature_count(schema),
                                 fps_tabular_class_count(schema), &error),
              error);
    struct fps_examples examples = fps_examples_view(input);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t row = 0; row < examples.records + examples.held_out; row++)
        g_string_append_printf(
            text, "%s%s%s%s", row > 0 ? " | " : "", row >= examples.records ? "test " : "",
            show_label(examples.labels[row], schema), show_features(&examples, row, schema));
    return test_format("%s", text->str);
}

const char *show_notes(const app_runner *run)
{
    const char *text = "";
    FPS_EACH (note, run->builder->plan.notes)
        text = test_format("%s%s\n", text, note->text);
    return text;
}

void assert_records(const char *records, const GError *error, const char *expected)
{
    if (*expected == '!') {
        ck_assert_msg(error != NULL, "read as %.200s", records);
        assert_error(error, FPS_INVALID, expected + 1);
    } else {
        ck_assert_msg(error == NULL, "refused: %s", error != NULL ? error->message : "");
        ck_assert_str_eq(records, expected);
    }
}
