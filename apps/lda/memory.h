/* The memory of an LDA job. Its tables are sparse, so their sizes depend on how often words occur.
 */
#pragma once

#include "apps/app.h"
#include "apps/lda/terms.h"

/* Adds hidden metadata on how many tokens the words have, which holds for any number of topics. */
bool fps_lda_note_word_counts(const struct fps_term_ranges *ranges, struct fps_plan *plan,
                              GError **error);

/* How many pairs of a word and a topic can have a count at once. */
uint64_t fps_lda_max_word_counts(const struct fps_plan *plan, uint64_t topics);

/* For struct fps_app. */
struct fps_memory_needs fps_lda_memory(const fps_job *job, const struct fps_plan *plan,
                                       unsigned threads);
