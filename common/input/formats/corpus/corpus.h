/* Documents as bags of words, from the formats `text`, `csv`, `uci` and `ldac`. */
#pragma once

#include "common/base/sizes.h"
#include "common/input/ids/ids.h"
#include "common/input/source/spool.h"
#include "common/input/values/words.h"

enum {
    FPS_MAX_WORDS = FPS_SIZE(1 << 26, 1 << 10)
};

/* How often a document has a word. As a sort key, it is its document and then its word. */
struct fps_term {
    uint32_t word, document, count;
};

struct fps_corpus {
    fps_ids *words; /* in canonical order; of numbered words, every number up to the last */
    /* In the input's order. One without an id has its number from 1, in which skipped records and
     * the blank lines of `text` count too. */
    fps_ids *documents;
    fps_spool *terms; /* blocks of fps_term, in no set order */
};

/* Whether the input's format gives words as numbers, and if so the first of them. */
bool fps_corpus_is_numbered(const struct fps_input *input);
uint32_t fps_corpus_first_number(const struct fps_input *input);

/* Reads all of `source` in its input's format, though not the vocabulary file. Sets the record
 * counts of `plan`, and adds a note for each thing that it detected. Clear the corpus either
 * way. */
bool fps_corpus_read(fps_source *source, struct fps_corpus *corpus, struct fps_plan *plan,
                     GError **error);

/* The same for documents to predict: text is split as the model's `version` asks, and in the format
 * `text` a blank line is a document too. */
bool fps_corpus_read_to_predict(fps_source *source, enum fps_text_version version,
                                struct fps_corpus *corpus, struct fps_plan *plan, GError **error);

void fps_corpus_clear(struct fps_corpus *corpus);

/* The lines of a file that are not blank, as strings without the spaces around them. */
GPtrArray *fps_vocabulary_read(const fps_source *source, GError **error);
