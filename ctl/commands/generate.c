/* flexpsctl generate, which writes synthetic data from a seed. */
#include "apps/forecast/generate.h"
#include "apps/lda/generate.h"
#include "apps/learn/tabular/generate.h"
#include "apps/mf/generate.h"
#include "apps/pagerank/generate.h"
#include "common/base/settings.h"
#include "common/base/text.h"
#include "ctl/commands/commands.h"
#include "ctl/options.h"
#include "ctl/ui/output_file.h"
#include "ctl/ui/print.h"

#define MANY 1e15 /* the generators know their own limits */

union generator_params {
    struct fps_graph_generator graph;
    struct fps_ratings_generator ratings;
    struct fps_corpus_generator corpus;
    struct fps_series_generator series;
    struct fps_labelled_generator table; /* the largest */
};

static const struct fps_setting graph_settings[] = {
    FPS_COUNT(struct fps_graph_generator, scale, 14, 0, MANY, NULL),
    FPS_COUNT(struct fps_graph_generator, degree, 16, 0, MANY, NULL),
    FPS_FLAG(struct fps_graph_generator, directed, false, NULL),
    FPS_COUNT(struct fps_graph_generator, seed, 1, 0, 0x1p53, NULL),
    {0},
};

static const struct fps_setting ratings_settings[] = {
    FPS_COUNT(struct fps_ratings_generator, users, 2000, 0, MANY, NULL),
    FPS_COUNT(struct fps_ratings_generator, items, 1000, 0, MANY, NULL),
    FPS_COUNT(struct fps_ratings_generator, ratings, 600000, 0, MANY, NULL),
    FPS_COUNT(struct fps_ratings_generator, rank, 8, 0, MANY, NULL),
    FPS_REAL(struct fps_ratings_generator, noise, 0.5, 0, MANY, NULL),
    FPS_COUNT(struct fps_ratings_generator, seed, 1, 0, 0x1p53, NULL),
    {0},
};

static const struct fps_setting corpus_settings[] = {
    FPS_COUNT(struct fps_corpus_generator, documents, 2000, 0, MANY, NULL),
    FPS_COUNT(struct fps_corpus_generator, words, 5000, 0, MANY, NULL),
    FPS_COUNT(struct fps_corpus_generator, topics, 10, 0, MANY, NULL),
    FPS_COUNT(struct fps_corpus_generator, length, 100, 0, MANY, NULL),
    FPS_COUNT(struct fps_corpus_generator, seed, 1, 0, 0x1p53, NULL),
    {0},
};

static bool parse_site_index(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                             G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                             GError **error)
{
    struct fps_site_index *site = field;
    g_auto(GStrv) parts = g_strsplit(json_is_string(value) ? json_string_value(value) : "", "/", 2);
    return (g_strv_length(parts) == 2 &&
            g_ascii_string_to_unsigned(parts[0], 10, 1, UINT64_MAX, &site->number, NULL) &&
            g_ascii_string_to_unsigned(parts[1], 10, 1, UINT64_MAX, &site->count, NULL)) ||
           fps_setting_expected("K/N, as in 1/3 for the first of three sites", value, error);
}

static const struct fps_setting_type fps_type_site_index = {.parse = parse_site_index};

static const struct fps_setting table_settings[] = {
    FPS_COUNT(struct fps_labelled_generator, records, 10000, 0, MANY, NULL),
    FPS_COUNT(struct fps_labelled_generator, features, 20, 0, MANY, NULL),
    FPS_COUNT(struct fps_labelled_generator, classes, 2, 0, MANY, NULL),
    FPS_SETTING(struct fps_labelled_generator, nonzeros, count, .min = 1, .max = MANY),
    FPS_REAL(struct fps_labelled_generator, noise, 0.25, 0, MANY, NULL),
    FPS_SETTING(struct fps_labelled_generator, site, site_index, .help = NULL),
    FPS_COUNT(struct fps_labelled_generator, seed, 1, 0, 0x1p53, NULL),
    {0},
};

static const struct fps_setting series_settings[] = {
    FPS_COUNT(struct fps_series_generator, records, 10000, 0, MANY, NULL),
    FPS_SETTING(struct fps_series_generator, drift, option, .default_json = "\"none\"",
                .choices = FPS_WORDS("none", "gradual", "abrupt")),
    FPS_REAL(struct fps_series_generator, noise, 0.25, 0, MANY, NULL),
    FPS_COUNT(struct fps_series_generator, seed, 1, 0, 0x1p53, NULL),
    {0},
};

static bool write_series(const union generator_params *params, FILE *out, uint64_t *records,
                         GError **error)
{
    return fps_generate_series(&params->series, out, records, error);
}

static bool write_graph(const union generator_params *params, FILE *out, uint64_t *records,
                        GError **error)
{
    return fps_generate_graph(&params->graph, out, records, error);
}

static bool write_ratings(const union generator_params *params, FILE *out, uint64_t *records,
                          GError **error)
{
    return fps_generate_ratings(&params->ratings, out, records, error);
}

static bool write_corpus(const union generator_params *params, FILE *out, uint64_t *records,
                         GError **error)
{
    return fps_generate_corpus(&params->corpus, out, records, error);
}

static bool write_table(const union generator_params *params, FILE *out, uint64_t *records,
                        GError **error)
{
    return fps_generate_labelled(&params->table, out, records, error);
}

static const struct generator {
    const char *kind;
    const struct fps_setting *settings; /* each is an option of the same name */
    bool (*write)(const union generator_params *params, FILE *out, uint64_t *records,
                  GError **error);
} generators[] = {
    {"graph", graph_settings, write_graph},    {"ratings", ratings_settings, write_ratings},
    {"corpus", corpus_settings, write_corpus}, {"table", table_settings, write_table},
    {"series", series_settings, write_series},
};

static const struct generator *find_generator(const char *kind, GError **error)
{
    const char *kinds[G_N_ELEMENTS(generators) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(generators); i++) {
        if (strcmp(generators[i].kind, kind) == 0)
            return &generators[i];
        kinds[i] = generators[i].kind;
    }
    g_autofree char *advice = fps_text_suggest(kind, kinds);
    fps_set_error(error, FPS_INVALID, "generate: unknown kind \"%s\"; %s", kind, advice);
    return NULL;
}

static bool read_params(const fps_ctl *ctl, const struct generator *generator,
                        union generator_params *params, GError **error)
{
    g_autoptr(json_t) given = fps_options_given(ctl, FPS_GENERATOR_OPTIONS);
    g_autoptr(json_t) inapplicable = json_copy(given);
    for (const struct fps_setting *setting = generator->settings; setting->name != NULL; setting++)
        json_object_del(inapplicable, setting->name);
    if (json_object_size(inapplicable) > 0)
        return fps_fail(error, FPS_INVALID, "--%s does not apply to generate %s",
                        json_object_iter_key(json_object_iter(inapplicable)), generator->kind);
    return fps_settings_parse(generator->settings, given, &(struct fps_setting_origin){.key = ""},
                              params, error) ||
           fps_fail_within(error, "--");
}

struct write_context {
    const struct generator *generator;
    const union generator_params *params;
    uint64_t *records;
};

static bool write_data(void *context, FILE *out, GError **error)
{
    const struct write_context *args = context;
    return args->generator->write(args->params, out, args->records, error);
}

static bool generate_file(const char *path, struct write_context args, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fps_fail(error, FPS_INVALID,
                        "%s is not a regular file; leave out --output to write to stdout", path);
    return fps_output_file_write(path, write_data, &args, error);
}

bool fps_command_generate(fps_ctl *ctl, GError **error)
{
    const struct generator *generator = find_generator(ctl->arguments[0], error);
    const char *path = ctl->options.output;
    uint64_t records = 0;
    union generator_params params = {.table = {0}};
    if (generator == NULL || !read_params(ctl, generator, &params, error))
        return false;
    if (path == NULL || strcmp(path, "-") == 0)
        return ctl->options.json ? fps_fail(error, FPS_INVALID,
                                            "with --json, the data needs a file; give --output")
                                 : generator->write(&params, stdout, &records, error);
    if (!generate_file(path, (struct write_context){generator, &params, &records}, error))
        return false;
    if (ctl->options.json)
        fps_print_json(
            json_pack("{so so}", "path", fps_json_text(path), "records", fps_json_count(records)));
    else
        fps_print_line("wrote %" G_GUINT64_FORMAT " record%s to %s", records, fps_plural(records),
                       path);
    return true;
}
