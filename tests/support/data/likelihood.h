/* The log-likelihood log p(w, z) of a topic model by the textbook formula, for tests and
 * benchmarks. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Dense counts, with a column for each topic. */
typedef struct count_matrix {
    size_t rows, topics;
    int32_t *cells;
} count_matrix;

/* From the text of word_topic.tsv or doc_topic.tsv. */
count_matrix count_matrix_parse(const char *text, size_t topics);
void count_matrix_clear(count_matrix *matrix);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(count_matrix, count_matrix_clear)

double likelihood_per_token(const count_matrix *words, const count_matrix *documents, double alpha,
                            double beta);
