#include "tests/support/data/gaussian_blobs.h"

#include <string.h>

const char *gaussian_blobs_write(const char *name, unsigned records, const char *classes)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned f = 0; f < GAUSSIAN_BLOBS_FEATURES; f++)
        g_string_append_printf(text, "f%u,", f);
    g_string_append(text, "label\n");
    struct fps_random noise = fps_random_stream(g_str_hash(name), 0, 0);
    for (unsigned r = 0; r < records; r++) {
        char class = classes[fps_random_below(&noise, strlen(classes))];
        struct fps_random centre = fps_random_stream(0, 0, (uint64_t) class);
        for (unsigned f = 0; f < GAUSSIAN_BLOBS_FEATURES; f++)
            g_string_append_printf(text, "%.5f,",
                                   1.5 * fps_random_normal(&centre) + fps_random_normal(&noise));
        g_string_append_printf(text, "%c\n", class);
    }
    return test_write(name, text->str);
}

const char *gaussian_blobs_job(const char *app, const char *members)
{
    return g_strdelimit((char *)test_format("{'app': '%s', %s}", app, members), "'", '"');
}

app_runner *gaussian_blobs_prepare(const char *app, const char *path, const char *members)
{
    g_autoptr(GError) error = NULL;
    app_runner *job = app_runner_new(
        gaussian_blobs_job(app,
                           test_format("'input': {'path': '%s'}, 'test': {'holdout_every': 5}%s%s",
                                       path, *members != '\0' ? ", " : "", members)),
        &error);
    assert_ok(job != NULL && app_runner_prepare(job, &error), error);
    return job;
}
