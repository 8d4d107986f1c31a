#include "apps/lda/model.h"

#include <inttypes.h>

#define DESCRIPTION_FILE "model.json"

enum {
    VERSION = 2,
    USUAL_EXCHANGES = 4,
    CHEAP_EXCHANGES = 8,
    CHEAP_TOKENS_PER_CELL = 16,
};

static bool parse_stop_words(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                             G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                             GError **error)
{
    static const char *const lists[] = {"english", "none", NULL};
    bool ok = json_is_array(value) ||
              (json_is_string(value) && g_strv_contains(lists, json_string_value(value)));
    for (size_t i = 0; i < json_array_size(value); i++)
        ok = ok && json_is_string(json_array_get(value, i));
    *(json_t **)field = json_deep_copy(value);
    return ok || fps_setting_expected("\"english\", \"none\" or a list of words", value, error);
}

static json_t *dump_stop_words(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    return json_deep_copy(*(json_t *const *)field);
}

static void clear_stop_words(G_GNUC_UNUSED const struct fps_setting *setting, void *field)
{
    g_clear_pointer((json_t **)field, json_decref);
}

static const struct fps_setting_type fps_type_stop_words = {
    parse_stop_words,
    dump_stop_words,
    clear_stop_words,
    "{\"anyOf\": [{\"enum\": [\"english\", \"none\"]},"
    " {\"type\": \"array\", \"items\": {\"type\": \"string\"}}]}",
};

const struct fps_setting fps_lda_settings[] = {
    FPS_COUNT(struct fps_lda_params, topics, 20, 1, FPS_MAX_TOPICS, "how many topics to find"),
    FPS_REAL(struct fps_lda_params, alpha, 0.1, 1e-6, 1000,
             "the prior count of each topic in a document"),
    FPS_REAL(struct fps_lda_params, beta, 0.01, 1e-6, 1000,
             "the prior count of each word in a topic"),
    FPS_COUNT(struct fps_lda_params, exchanges, 0, 0, 1024,
              "rounds in a sweep, after each of which units share counts; 0 suits the corpus"),
    FPS_SETTING(struct fps_lda_params, stop_words, stop_words,
                .help = "words to leave out of text: english (the default), none, or a list"),
    FPS_COUNT(struct fps_lda_params, min_documents, 0, 0, 1e9,
              "leave out words that are in fewer documents; 0 means 2 for text, and no limit for "
              "uci and ldac"),
    FPS_REAL(struct fps_lda_params, max_share, 1, 0, 1,
             "leave out words that are in a larger share of the documents"),
    {0},
};

/* Fresher counts mix better, but each exchange moves the whole table of words. */
uint64_t fps_lda_exchanges(const struct fps_lda_params *params, const struct fps_plan *plan)
{
    if (params->exchanges != 0)
        return params->exchanges;
    if (plan->units.count == 1)
        return 1;
    double cells = (double)fps_table_cells(&plan->tables.at[FPS_WORD_TOPICS]);
    bool cheap = fps_plan_metadata(plan, FPS_META_TOKENS) >= CHEAP_TOKENS_PER_CELL * cells;
    return cheap ? CHEAP_EXCHANGES : USUAL_EXCHANGES;
}

char *fps_lda_header(uint64_t topics)
{
    GString *header = g_string_new("id");
    for (uint64_t topic = 1; topic <= topics; topic++)
        g_string_append_printf(header, "\ttopic%" PRIu64, topic);
    return g_string_free(header, FALSE);
}

fps_ids *fps_lda_load_ids(fps_plan_builder *builder, const char *name, GError **error)
{
    GBytes *blob = fps_plan_builder_artifact(builder, name, error);
    return blob != NULL ? fps_ids_unpack(blob, error) : NULL;
}

bool fps_lda_description_write(const char *folder, enum fps_text_version version, GError **error)
{
    g_autofree char *path = g_build_filename(folder, DESCRIPTION_FILE, NULL);
    g_autoptr(json_t) description =
        json_pack("{si ss si}", "version", VERSION, "app", "lda", FPS_META_TEXT_VERSION, version);
    return json_dump_file(description, path, JSON_INDENT(2)) == 0 ||
           fps_fail_errno(error, FPS_FAILED, "%s", path);
}

bool fps_lda_description_read(const char *folder, enum fps_text_version *version, GError **error)
{
    g_autofree char *path = g_build_filename(folder, DESCRIPTION_FILE, NULL);
    g_autoptr(json_t) description =
        g_file_test(path, G_FILE_TEST_EXISTS) ? fps_settings_load(path, error) : json_object();
    if (description == NULL)
        return false;
    *version = fps_text_version_of(fps_json_number_at(description, FPS_META_TEXT_VERSION));
    if (fps_json_number_at(description, "version") > VERSION)
        return fps_fail(error, FPS_UNSUPPORTED, "%s was written by a newer flexps", path);
    return true;
}
