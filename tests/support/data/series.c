#include "tests/support/data/series.h"

const char **series_lines(const char *text)
{
    static GPtrArray *kept;
    GPtrArray *lines = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    char *copy = (char *)test_format("%s", text);
    for (char *last = copy + strlen(copy), *end;
         (end = memchr(copy, '\n', (size_t)(last - copy))) != NULL; copy = end + 1) {
        *end = '\0';
        g_ptr_array_add(lines, copy);
    }
    kept = kept != NULL ? kept : g_ptr_array_new();
    g_ptr_array_add(kept, lines);
    return (const char **)lines->pdata;
}

const char **series_generate(uint64_t records, enum fps_drift drift)
{
    g_autoptr(GError) error = NULL;
    FILE *out = fopen(test_path("series.csv"), "we");
    assert_ok(fps_generate_series(&(struct fps_series_generator){records, drift, 0.25, 1}, out,
                                  &records, &error),
              error);
    fclose(out);
    return series_lines(test_read(test_path("series.csv")));
}

size_t series_count(const char *const *lines)
{
    return g_strv_length((char **)lines);
}

const char *series_join(const char *const *lines, size_t first, size_t end)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = first; i < end; i++)
        g_string_append_c(g_string_append(text, lines[i]), '\n');
    return test_format("%s", text->str);
}

void series_split(const char *const *lines, size_t history)
{
    test_write("history.csv", series_join(lines, 0, 1 + history));
    test_write("test.csv", test_format("%s\n%s", lines[0],
                                       series_join(lines, 1 + history, series_count(lines))));
}

const char *series_job(const char *input, const char *rest)
{
    g_autofree char *text =
        g_strdup_printf("{'app': 'forecast', 'name': 'j', 'input': {'path': '%s'%s}%s}",
                        test_path("history.csv"), input, rest);
    return test_format("%s", g_strdelimit(text, "'", '"'));
}

app_runner *series_backtest(const char *input, const char *rest, GError **error)
{
    rest = test_format(", 'test': {'path': '%s'}%s", test_path("test.csv"), rest);
    g_autoptr(app_runner) run = app_runner_new(series_job(input, rest), error);
    return run != NULL && app_runner_run(run, test_path("out"), error) ? g_steal_pointer(&run)
                                                                       : NULL;
}

const char *series_field(const char *line, size_t index)
{
    g_auto(GStrv) fields = g_strsplit(line, "\t", -1);
    ck_assert_uint_lt(index, g_strv_length(fields));
    return test_format("%s", fields[index]);
}

double series_number(const char *line, size_t index)
{
    return g_ascii_strtod(series_field(line, index), NULL);
}
