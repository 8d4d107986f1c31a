/* What the files of the LDA app share: its params, tables, metadata keys, artifacts and file
 * names. */
#pragma once

#include "apps/app.h"
#include "common/input/ids/ids.h"
#include "common/input/values/words.h"

enum {
    FPS_MAX_TOPICS = 10000
};

struct fps_lda_params {
    uint64_t topics;
    double alpha, beta;
    uint64_t exchanges;     /* 0 leaves it to fps_lda_exchanges */
    json_t *stop_words;     /* "english", "none", a list, or NULL for the format's default */
    uint64_t min_documents; /* 0 for the format's default */
    double max_share;
};

extern const struct fps_setting fps_lda_settings[];

enum fps_lda_table {
    FPS_WORD_TOPICS,  /* sparse: a row for each word */
    FPS_TOPIC_TOTALS, /* one row */
    FPS_DOC_TOPICS,   /* sparse: a row for each document, written by the last round */
    FPS_LDA_TABLES,
};

#define FPS_META_TOKENS "tokens"
#define FPS_META_WORDS "words"
#define FPS_META_DOCUMENTS "documents"

/* Artifacts, each a packed fps_ids in the order of a table's rows. */
#define FPS_DOCUMENT_IDS "documents"
#define FPS_WORD_IDS "words"   /* as the input has them, which may be as numbers */
#define FPS_WORD_NAMES "names" /* from input.vocabulary_file, if that is set */

#define FPS_WORD_TOPIC_FILE "word_topic.tsv"
#define FPS_WORD_NUMBERS_FILE "word_numbers.tsv"
#define FPS_WORD_NUMBERS_HEADER "id\tnumber"

/* How many rounds one sweep takes. */
uint64_t fps_lda_exchanges(const struct fps_lda_params *params, const struct fps_plan *plan);

/* "id", and a column name for each topic. The caller frees it. */
char *fps_lda_header(uint64_t topics);

/* One of the artifacts above, for the caller to free. */
fps_ids *fps_lda_load_ids(fps_plan_builder *builder, const char *name, GError **error);

/* The file model.json, which says how the model's text was split into words. A folder of format 1
 * has none. */
bool fps_lda_description_write(const char *folder, enum fps_text_version version, GError **error);
bool fps_lda_description_read(const char *folder, enum fps_text_version *version, GError **error);

/* Hooks of struct fps_app. */
bool fps_lda_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                     GError **error);
bool fps_lda_start(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                   GError **error);
bool fps_lda_write(const struct fps_model *model, const char *folder, GString *headline,
                   GError **error);
bool fps_lda_predict(const struct fps_predict_request *request, GError **error);
