#include "tests/unit/learn/trained.h"

#include <stdlib.h>

void trained_clear(trained *model)
{
    app_runner_free(model->run);
}

trained trained_new(const char *app, const char *path, const char *members)
{
    static unsigned count;
    g_autoptr(GError) error = NULL;
    trained model = {
        app_runner_new(
            gaussian_blobs_job(app, test_format("'input': {'path': '%s'}, %s", path, members)),
            &error),
        test_path(test_format("out%u", ++count))};
    assert_ok(model.run != NULL && app_runner_run(model.run, model.folder, &error), error);
    return model;
}

static const char *print_predictions(const trained *model, const char *path, bool probabilities)
{
    g_autoptr(GError) error = NULL;
    struct fps_input input = model->run->job->input;
    input.path = (char *[]){(char *)path, NULL};
    g_autoptr(fps_source) source = fps_source_open(&input, &model->run->resources, &error);
    struct fps_predict_request request = {model->run->job, model->folder, source,
                                          .probabilities = probabilities,
                                          .out = fopen(test_path("predictions"), "we")};
    assert_ok(source != NULL && request.out != NULL && request.job->app->predict(&request, &error),
              error);
    ck_assert_int_eq(fclose(request.out), 0);
    return test_read(test_path("predictions"));
}

void trained_predict(const trained *model, const char *path, bool probabilities, double *values,
                     size_t count)
{
    g_auto(GStrv) lines = g_strsplit(print_predictions(model, path, probabilities), "\n", -1);
    ck_assert_uint_eq(g_strv_length(lines), count + 1);
    for (size_t i = 0; i < count; i++)
        values[i] = g_ascii_strtod(strrchr(lines[i], '\t') + 1, NULL);
}

double trained_number(const trained *model, const char *file, const char *name)
{
    const char *start = test_format("\n%s\t", name);
    const char *line = strstr(test_read(test_format("%s/%s", model->folder, file)), start);
    return line != NULL ? g_ascii_strtod(line + strlen(start), NULL) : 0;
}
