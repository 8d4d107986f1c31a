#include "tests/support/data/ratings.h"

const char *ratings_generate(const char *name, uint64_t users, uint64_t items, uint64_t ratings)
{
    g_autoptr(GError) error = NULL;
    struct fps_ratings_generator generator = {users, items, ratings, 4, PLANTED_NOISE, 1};
    FILE *out = fopen(test_path(name), "we");
    uint64_t records = 0;
    assert_ok(fps_generate_ratings(&generator, out, &records, &error), error);
    ck_assert_uint_eq(records, ratings);
    fclose(out);
    return test_path(name);
}

const char *ratings_job(const char *path, const char *rest)
{
    g_autofree char *text =
        g_strdup_printf("{'app': 'mf', 'name': 'j', 'input': {'path': '%s'}%s%s}", path,
                        *rest != '\0' ? ", " : "", rest);
    return test_format("%s", g_strdelimit(text, "'", '"'));
}

app_runner *ratings_train(const char *path, const char *rest, const char *folder)
{
    g_autoptr(GError) error = NULL;
    app_runner *run = app_runner_new(ratings_job(path, rest), &error);
    assert_ok(run != NULL && app_runner_run(run, test_path(folder), &error), error);
    return run;
}

void ratings_refuse(const char *path, const char *rest, enum fps_status status, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(ratings_job(path, rest), &error);
    ck_assert(run == NULL || !app_runner_run(run, test_path("refused"), &error));
    assert_error(error, status, part);
}

const char *ratings_predict(const app_runner *run, const char *folder, const char *text,
                            uint64_t top, GError **error)
{
    struct fps_input input = {.path = (char *[]){(char *)test_write("asked", text), NULL}};
    g_autoptr(fps_source) source = fps_source_open(&input, &run->resources, error);
    FILE *out = fopen(test_path("answer"), "we");
    struct fps_predict_request query = {run->job, test_path(folder), source, top, .out = out};
    bool ok = run->job->app->predict(&query, error);
    fclose(out);
    return ok ? test_read(test_path("answer")) : NULL;
}

GStrv ratings_lines(const char *text)
{
    GPtrArray *lines = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    const char *last = text + strlen(text);
    for (const char *end; (end = memchr(text, '\n', (size_t)(last - text))) != NULL; text = end + 1)
        g_ptr_array_add(lines, g_strndup(text, (size_t)(end - text)));
    return (GStrv)g_ptr_array_free(lines, FALSE);
}

const char *ratings_tenth(const char *text, bool held_out)
{
    g_auto(GStrv) lines = ratings_lines(text);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (size_t i = 0; lines[i] != NULL; i++)
        if ((i % 10 == 9) == held_out)
            g_string_append_c(g_string_append(kept, lines[i]), '\n');
    return test_format("%s", kept->str);
}

const char *ratings_model(const char *folder)
{
    return test_format("%s%s", test_read(test_path(test_format("%s/users.tsv", folder))),
                       test_read(test_path(test_format("%s/items.tsv", folder))));
}
