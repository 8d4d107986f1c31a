/* The LDA app's hook `start`: adds the tables, and the names of numbered words. The names are read
 * here, on every run, because the result of `prepare` is reused as long as the corpus is the
 * same. */
#include "apps/lda/memory.h"
#include "apps/lda/model.h"
#include "common/base/text.h"
#include "common/input/formats/corpus/corpus.h"

#include <inttypes.h>

/* The line, from 0, that names a word. */
static uint64_t line_of(const fps_job *job, const fps_ids *numbers, uint32_t row)
{
    size_t size_bytes = 0;
    const char *text = fps_ids_text(numbers, row, &size_bytes);
    g_autofree char *number = g_strndup(text, size_bytes);
    return g_ascii_strtoull(number, NULL, 10) - fps_corpus_first_number(&job->input);
}

static bool name_words(const fps_job *job, const fps_source *vocabulary, fps_plan_builder *builder,
                       GError **error)
{
    const char *path = job->input.vocabulary_file;
    g_autoptr(fps_ids) numbers = fps_lda_load_ids(builder, FPS_WORD_IDS, error);
    g_autoptr(GPtrArray) lines = numbers != NULL ? fps_vocabulary_read(vocabulary, error) : NULL;
    if (lines == NULL)
        return false;
    uint32_t words = fps_ids_count(numbers);
    uint64_t needed = line_of(job, numbers, words - 1) + 1;
    if (lines->len < needed)
        return fps_fail(error, FPS_INVALID, "%s has %u word%s, but the corpus needs %" PRIu64, path,
                        lines->len, fps_plural(lines->len), needed);
    if (lines->len > needed)
        fps_plan_add_note(&builder->plan,
                          "the last %" PRIu64 " of the vocabulary's %u words unused",
                          lines->len - needed, lines->len);
    g_autoptr(fps_ids) names = fps_ids_new(words);
    for (uint32_t row = 0; row < words; row++) {
        const char *name = lines->pdata[line_of(job, numbers, row)];
        fps_ids_append(names, name, strlen(name));
    }
    g_autoptr(GBytes) blob = fps_ids_pack(names, NULL);
    return fps_plan_builder_add_artifact(builder, FPS_WORD_NAMES, blob, error);
}

static bool add_counts(const fps_job *job, fps_plan_builder *builder, const char *name,
                       const char *rows_key, uint64_t max_counts, GError **error)
{
    struct fps_table shape = {
        .type = FPS_COUNTS,
        .rows = (uint64_t)fps_plan_metadata(&builder->plan, rows_key),
        .width = ((const struct fps_lda_params *)job->params)->topics,
        .in_model = true,
        .max_counts = max_counts,
    };
    return fps_plan_builder_add_table(builder, name, shape, error);
}

bool fps_lda_start(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                   GError **error)
{
    const struct fps_lda_params *params = job->params;
    if (data->vocabulary != NULL && !name_words(job, data->vocabulary, builder, error))
        return fps_fail_within(error, "input.vocabulary_file: ");
    fps_plan_set_metadata(&builder->plan, FPS_META_TEXT_VERSION, FPS_TEXT_VERSION);
    struct fps_table totals = {.type = FPS_I32, .rows = 1, .width = params->topics};
    return add_counts(job, builder, "word_topic", FPS_META_WORDS,
                      fps_lda_max_word_counts(&builder->plan, params->topics), error) &&
           fps_plan_builder_add_table(builder, "topic_totals", totals, error) &&
           add_counts(job, builder, "doc_topic", FPS_META_DOCUMENTS,
                      (uint64_t)fps_plan_metadata(&builder->plan, FPS_META_TOKENS), error);
}
