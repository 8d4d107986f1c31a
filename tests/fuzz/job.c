/* Fuzzes the job file. An input is its text, as the server gets it; or else a file, FUZZ_DIVIDER,
 * and a KEY=VALUE on each line, as flexpsctl gets them. */
#include "apps/api/job.h"
#include "tests/fuzz/fuzz.h"

static char *as_text(GBytes *bytes)
{
    size_t size_bytes = 0;
    const char *data = g_bytes_get_data(bytes, &size_bytes);
    return g_strndup(size_bytes > 0 ? data : "", size_bytes);
}

static fps_job *read_job(GBytes *file, GBytes *arguments, GError **error)
{
    g_autofree char *text = as_text(arguments != NULL ? arguments : file);
    if (arguments == NULL)
        return fps_job_parse(text, error);
    g_auto(GStrv) overrides = g_strsplit(text, "\n", -1);
    return fps_job_load(fuzz_file(0, file), (const char *const *)overrides, error);
}

/* The daemons get the resolved text, and must see in it the job that the client saw. */
static void check_resolved(const fps_job *job)
{
    g_autofree char *resolved = fps_job_resolved(job);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_job) reread = fps_job_parse(resolved, &error);
    g_assert_no_error(error);
    g_autofree char *again = fps_job_resolved(reread);
    g_autoptr(json_t) first = json_loads(resolved, 0, NULL);
    g_autoptr(json_t) second = json_loads(again, 0, NULL);
    if (!json_equal(first, second))
        g_error("%s was read as %s", resolved, again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GBytes) arguments = g_bytes_new_static(data, size_bytes);
    g_autoptr(GBytes) file = fuzz_take(&arguments, FUZZ_DIVIDER);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_job) job = read_job(file, arguments, &error);
    if (fuzz_check_result(job != NULL, error))
        check_resolved(job);
    else
        g_assert_cmpint(fps_error_status(error), ==, FPS_INVALID);
    return 0;
}
