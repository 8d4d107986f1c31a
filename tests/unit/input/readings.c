#include "tests/unit/input/readings.h"

#include "common/input/formats/ratings/ratings.h"

static struct outcome refusal(const GError *error)
{
    assert_error(error, FPS_INVALID, "");
    return (struct outcome){.error = test_format("%s", error->message)};
}

static struct outcome read_table(const struct reading *reading, const char *path)
{
    const char *input =
        test_format("'format': 'csv', 'path': '%s'%s%s", path, reading->input != NULL ? ", " : "",
                    reading->input != NULL ? reading->input : "");
    const char *more = "'units': 1";
    if (reading->test != NULL)
        more = test_format("%s, 'test': {'path': '%s'}", more, write_files("test", reading->test));
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = tabular_job(input, more, &error);
    if (run == NULL || !tabular_prepare(run, &error))
        return refusal(error);
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    const struct fps_plan *plan = &run->builder->plan;
    return (struct outcome){show_unit(app_runner_unit(run, 0), schema), show_decisions(plan),
                            .read = plan->records_read};
}

static struct outcome read_edges(const struct reading *reading, const char *path)
{
    struct read_result result =
        read_path(path, (struct read_options){reading->input,
                                              {reading->reader == WEIGHTED, reading->undirected}});
    return (struct outcome){result.arcs, result.decisions, result.error, result.read};
}

static const char *show_id(const fps_ratings *ratings, const struct fps_rating *rating,
                           enum fps_side side)
{
    size_t size_bytes = 0;
    const char *id = fps_ids_text(ratings->ids[side], rating->ids[side], &size_bytes);
    return test_format("%.*s", (int)size_bytes, id);
}

static const char *show_ratings(fps_ratings *ratings)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t block = 0; block < ratings->blocks.count; block++) {
        g_autofree struct fps_rating *records = fps_ratings_take(ratings, block, NULL);
        for (size_t i = 0; i < ratings->blocks.at[block].count; i++)
            g_string_append_printf(text, "%s%s>%s:%g", text->len > 0 ? " " : "",
                                   show_id(ratings, &records[i], FPS_USERS),
                                   show_id(ratings, &records[i], FPS_ITEMS), records[i].value);
    }
    return test_format("%s", text->str);
}

static struct outcome read_ratings(const struct reading *reading, const char *path)
{
    struct fps_input input = {0};
    ck_assert_pstr_eq(parse_input(path, reading->input, &input), NULL);
    struct fps_resources resources = {2, UINT64_MAX, test_path("spill")};
    struct fps_rating_options options = {reading->reader == RATINGS ? FPS_VALUES_REQUIRED
                                                                    : FPS_VALUES_OPTIONAL};
    g_autoptr(GError) error = NULL;
    fps_source *source = fps_source_open(&input, &resources, &error);
    assert_ok(source != NULL, error);
    g_auto(fps_ratings) ratings = {0};
    struct fps_plan plan = {0};
    struct outcome outcome = fps_ratings_read(source, &options, &ratings, &plan, &error)
                                 ? (struct outcome){show_ratings(&ratings), show_decisions(&plan),
                                                    .read = plan.records_read}
                                 : refusal(error);
    fps_plan_clear(&plan);
    fps_source_free(source);
    fps_settings_clear(fps_input_settings, &input);
    return outcome;
}

struct outcome reading_try(const struct reading *reading)
{
    const char *path = write_files("input", reading->text);
    if (reading->reader == TABLE)
        return read_table(reading, path);
    return reading->reader <= WEIGHTED ? read_edges(reading, path) : read_ratings(reading, path);
}

static void check_refused(const struct reading *reading, const char *part)
{
    struct outcome outcome = reading_try(reading);
    ck_assert_msg(outcome.error != NULL, "read as %.300s", outcome.records);
    assert_contains(outcome.error, part);
}

void reading_check(const struct reading *reading)
{
    struct reading plain = *reading;
    plain.input = NULL;
    if (reading->without != NULL)
        check_refused(&plain, reading->without);
    if (*reading->expected == '!') {
        check_refused(reading, reading->expected + 1);
        return;
    }
    struct outcome outcome = reading_try(reading);
    ck_assert_msg(outcome.error == NULL, "refused: %s", outcome.error);
    ck_assert_str_eq(outcome.records, reading->expected);
    if (reading->decided != NULL)
        assert_contains(outcome.decisions, reading->decided);
}

const char *repeat(const char *text, unsigned count)
{
    g_autoptr(GString) all = g_string_new(NULL);
    while (count-- > 0)
        g_string_append(all, text);
    return test_format("%s", all->str);
}
