/* A generator of synthetic corpora: seeded, made-up words with power-law frequencies, in documents
 * of power-law lengths that each mix a few true topics. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <stdio.h>

struct fps_corpus_generator {
    uint64_t documents;
    uint64_t words;  /* at least one for each topic; the rarest may not appear */
    uint64_t topics; /* word i belongs to topic i mod topics, and its first syllables spell that */
    uint64_t length; /* the mean, in words */
    uint64_t seed;
};

/* Writes one document on each line, flushes, and counts them in `records`. Uses every core; the
 * bytes depend on `spec` alone. A spec that is out of range is FPS_INVALID, and nothing is
 * written. */
bool fps_generate_corpus(const struct fps_corpus_generator *spec, FILE *out, uint64_t *records,
                         GError **error);
