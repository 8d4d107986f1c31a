/* Groups the terms of a corpus into ranges of whole documents, for training and for predicting. */
#pragma once

#include "apps/lib/partition.h"
#include "common/input/formats/corpus/corpus.h"

/* Receives the terms of one range, sorted by document and then by row. Runs on many threads at
 * once. */
typedef bool fps_terms_fn(void *context, size_t range, const struct fps_term *terms, size_t count,
                          GError **error);

struct fps_term_ranges {
    struct fps_corpus *corpus;
    /* By word: the row that replaces the word in its terms, or FPS_NO_ID to set their counts to
     * 0. */
    const uint32_t *rows;
    const struct fps_resources *resources;
};

/* For each document, how many of its tokens have a row. The caller frees the result. */
uint64_t *fps_terms_count_tokens(const struct fps_term_ranges *ranges, GError **error);

/* Calls `on_range` once for each range of `partition`, and empties the corpus of its terms. */
bool fps_terms_shuffle(const struct fps_term_ranges *ranges, const struct fps_partition *partition,
                       fps_terms_fn *on_range, void *context, GError **error);
