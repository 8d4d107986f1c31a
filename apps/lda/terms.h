/* Hands out the terms of a corpus in runs of whole documents, for training and for predicting. */
#pragma once

#include "apps/lib/partition.h"
#include "common/input/formats/corpus/corpus.h"

/* Receives the terms of one run, by document and then by row. Many threads at once. */
typedef bool fps_terms_fn(void *context, size_t run, const struct fps_term *terms, size_t count,
                          GError **error);

struct fps_term_ranges {
    struct fps_corpus *corpus;
    const uint32_t *rows; /* by word: what its terms get in its place, or FPS_NO_ID to count 0 */
    const struct fps_resources *resources;
};

/* The tokens of each document that have a row, for the caller to free. */
uint64_t *fps_terms_count_tokens(const struct fps_term_ranges *runs, GError **error);

/* Calls `take` once for each run of `cut`, and empties the corpus of its terms. */
bool fps_terms_shuffle(const struct fps_term_ranges *runs, const struct fps_partition *cut,
                       fps_terms_fn *take, void *context, GError **error);
