/* Fuzzes the reader that --format=NAME names. An input is a line of letters, which choose the
 * settings below and the options in records.h, and then the files of the source. */
#include "common/input/source/decompressor.h"
#include "tests/fuzz/compress.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/records.h"

enum {
    MAX_LETTERS = 8,
    MAX_INFLATED_BYTES = 8 << 10,
    /* The second reading takes several times as long as the first. */
    READ_AGAIN_ONE_IN = 32,
};

static const struct format {
    const char *name;
    fuzz_read_fn *read;
    const char *setting; /* of input.format, if not the name */
} formats[] = {
    {"edges", fuzz_read_graph, NULL},     {"mtx", fuzz_read_matrix, NULL},
    {"adjacency", fuzz_read_graph, NULL}, {"ratings", fuzz_read_ratings, NULL},
    {"text", fuzz_read_corpus, NULL},     {"csv", fuzz_read_corpus, NULL},
    {"uci", fuzz_read_corpus, NULL},      {"ldac", fuzz_read_corpus, NULL},
    {"libsvm", fuzz_read_labelled, NULL}, {"idx", fuzz_read_labelled, NULL},
    {"table", fuzz_read_labelled, "csv"}, {"documents", fuzz_read_labelled, "labelled-text"},
    {"series", fuzz_read_series, "csv"},
};

static const struct format *format;

static const struct choice {
    char letter;
    const char *key, *json;
} choices[] = {
    {'H', "header", "true"},
    {'h', "header", "false"},
    {'s', "on_error", "\"skip\""},
    {'m', "missing", "[\"NA\", 0]"},
    {'#', "comment", "[]"},
    {'/', "comment", "[\"//\", \"§\"]"},
    {'t', "separator", "\"tab\""},
    {'_', "separator", "\"space\""},
    {',', "separator", "\",\""},
    {';', "separator", "\";\""},
    {':', "separator", "\"::\""},
    {'.', "separator", "\"·\""},
    {'1', "columns", "{\"source\": 2, \"target\": 1}"},
    {'2', "columns", "{\"source\": \"a\", \"target\": \"b\"}"},
    {'3', "columns.weight", "4"},
    {'4', "columns", "{\"user\": 2, \"item\": 1}"},
    {'5', "columns", "{\"user\": \"a\", \"item\": \"b\"}"},
    {'6', "columns.rating", "\"c\""},
    {'7', "columns.text", "2"},
    {'8', "columns.text", "\"b\""},
    {'9', "columns.id", "\"a\""},
    {'0', "columns.id", "1"},
    {'a', "columns.label", "1"},
    {'b', "columns.label", "\"b\""},
    {'c', "columns.categorical", "[2]"},
    {'f', "columns.features", "[\"a\", 3]"},
    {'g', "columns.ignore", "[1]"},
    {'k', "classes", "[0, 1, \"NA\"]"},
    {'v', "categories", "{\"2\": [\"x\", 3], \"a\": []}"},
    {'x', "scale", "1e20"},
};

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autofree char *option = g_strconcat("--format=", formats[i].name, NULL);
        for (int a = 1; a < *argc; a++)
            if (strcmp((*argv)[a], option) == 0)
                format = &formats[i];
    }
    if (format == NULL)
        g_error("name a format, as in --format=edges");
    return 0;
}

static void parse_settings(const char *letters, struct fps_input *input)
{
    g_autoptr(json_t) section =
        json_pack("{ss}", "format", format->setting != NULL ? format->setting : format->name);
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        if (strchr(letters, choices[i].letter) != NULL)
            fps_settings_override(section, choices[i].key,
                                  json_loads(choices[i].json, JSON_DECODE_ANY, NULL), NULL);
    g_autoptr(GError) error = NULL;
    fps_settings_parse(fps_input_settings, section, &(struct fps_setting_origin){.key = ""}, input,
                       &error);
    g_assert_no_error(error);
}

static bool is_text(GBytes *file)
{
    size_t size_bytes = g_bytes_get_size(file);
    return size_bytes > 0 && g_utf8_validate_len(g_bytes_get_data(file, NULL), size_bytes, NULL);
}

/* A few bytes of zstd can stand for megabytes, and the fuzzer would spend all its time on them. */
static bool inflates_far(GBytes *content)
{
    if (is_text(content))
        return false;
    const char *paths[] = {fuzz_file(0, content), NULL};
    struct fps_input input = {.path = (char **)paths};
    struct fps_resources resources = {0};
    g_autoptr(fps_source) source = fps_source_open(&input, &resources, NULL);
    g_autoptr(fps_decompressor) decompressor =
        fps_decompressor_open(fps_source_file_at(source, 0), NULL);
    static char text[MAX_INFLATED_BYTES];
    size_t got_bytes = 0;
    return decompressor != NULL &&
           fps_decompressor_read(decompressor, text, sizeof text, &got_bytes, NULL) &&
           got_bytes == sizeof text;
}

struct result {
    GError *error;
    uint64_t sum, read, skipped;
};

static struct result read_files(struct fps_input input, const char *letters, const GPtrArray *files,
                                struct fps_resources resources)
{
    const char *paths[FUZZ_MAX_FILES + 1] = {0};
    for (guint i = 0; i < files->len; i++)
        paths[i] = fuzz_file(i, files->pdata[i]);
    input.path = (char **)paths;
    struct result result = {0};
    struct fps_plan plan = {0};
    g_autoptr(fps_source) source = fps_source_open(&input, &resources, &result.error);
    bool ok = source != NULL && format->read(source, letters, &plan, &result.sum, &result.error);
    if (fuzz_check_result(ok, result.error)) {
        result.read = plan.records_read;
        result.skipped = plan.records_skipped;
        g_assert(result.read > 0);
        g_assert(result.skipped == 0 || strchr(letters, 's') != NULL);
    } else {
        g_assert_cmpint(fps_error_status(result.error), ==, FPS_INVALID);
        g_assert(g_utf8_validate(result.error->message, -1, NULL));
    }
    fps_plan_clear(&plan);
    return result;
}

static const char *error_message(const struct result *result)
{
    return result->error != NULL ? result->error->message : NULL;
}

/* Neither compression, threads nor spilling may change the records or the error. */
static void read_again(struct fps_input input, const char *letters, const GPtrArray *files,
                       const struct result *first)
{
    g_autoptr(GPtrArray) packed = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < files->len; i++) {
        GBytes *file = files->pdata[i];
        g_ptr_array_add(packed, is_text(file) ? fuzz_compress(file, "gzip") : g_bytes_ref(file));
    }
    bool spills = format->read != fuzz_read_series;
    struct result second =
        read_files(input, letters, packed,
                   (struct fps_resources){2, spills ? 256 : UINT64_MAX, g_get_tmp_dir()});
    g_assert_cmpstr(error_message(first), ==, error_message(&second));
    g_assert_cmpuint(first->read, ==, second.read);
    g_assert_cmpuint(first->skipped, ==, second.skipped);
    g_assert_cmpuint(first->sum, ==, second.sum);
    g_clear_error(&second.error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GBytes) rest = g_bytes_new_static(data, size_bytes);
    bool again = g_bytes_hash(rest) % READ_AGAIN_ONE_IN == 0;
    g_autoptr(GBytes) line = fuzz_take(&rest, "\n");
    if (rest == NULL || g_bytes_get_size(line) > MAX_LETTERS)
        return 0;
    g_autofree char *letters = g_strndup((const char *)data, g_bytes_get_size(line));
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    while (rest != NULL && files->len < FUZZ_MAX_FILES)
        g_ptr_array_add(files, fuzz_take(&rest, FUZZ_DIVIDER));
    for (guint i = 0; i < files->len; i++)
        if (inflates_far(files->pdata[i]))
            return 0;

    struct fps_input input = {0};
    parse_settings(letters, &input);
    struct result first =
        read_files(input, letters, files, (struct fps_resources){1, UINT64_MAX, g_get_tmp_dir()});
    if (again)
        read_again(input, letters, files, &first);
    g_clear_error(&first.error);
    fps_settings_clear(fps_input_settings, &input);
    return 0;
}
