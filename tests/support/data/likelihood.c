#include "tests/support/data/likelihood.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

count_matrix count_matrix_parse(const char *text, size_t topics)
{
    GArray *cells = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (const char *at = text + strcspn(text, "\n"); *at != '\0'; at++) {
        if (*at != '\t')
            continue;
        int32_t count = (int32_t)strtol(at + 1, NULL, 10);
        g_array_append_val(cells, count);
    }
    size_t rows = cells->len / topics;
    return (count_matrix){rows, topics, (void *)g_array_free(cells, FALSE)};
}

void count_matrix_clear(count_matrix *matrix)
{
    g_clear_pointer(&matrix->cells, g_free);
}

/* The log of the Dirichlet-multinomial probability of one sequence with these counts. */
static double log_probability(const int32_t *counts, size_t size, size_t stride, double prior,
                              double *tokens)
{
    double sum = 0, total = 0;
    for (size_t i = 0; i < size; i++) {
        sum += lgamma(counts[i * stride] + prior) - lgamma(prior);
        total += counts[i * stride];
    }
    *tokens += total;
    return sum + lgamma((double)size * prior) - lgamma((double)size * prior + total);
}

double likelihood_per_token(const count_matrix *words, const count_matrix *documents, double alpha,
                            double beta)
{
    size_t topics = words->topics;
    double sum = 0, by_topic = 0, by_document = 0;
    for (size_t k = 0; k < topics; k++)
        sum += log_probability(words->cells + k, words->rows, topics, beta, &by_topic);
    for (size_t d = 0; d < documents->rows; d++)
        sum += log_probability(documents->cells + d * topics, topics, 1, alpha, &by_document);
    return by_topic == by_document ? sum / by_topic : NAN;
}
