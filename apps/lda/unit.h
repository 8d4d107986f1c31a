/* The format of an LDA unit, which is consecutive documents. Its blob is a header, the end of each
 * document, and the word of each token, all in 32 bits. Its state is the topic of each token, in 16
 * bits. */
#pragma once

#include "common/input/formats/corpus/corpus.h"

enum {
    FPS_MAX_UNIT_TOKENS = 1 << 28
};

struct fps_lda_head {
    uint32_t first_document, documents, tokens;
};

struct fps_lda_unit {
    struct fps_lda_head head;
    const uint32_t *ends;  /* by document */
    const uint32_t *words; /* by token */
};

static inline uint32_t fps_lda_document_start(const struct fps_lda_unit *unit, uint32_t document)
{
    return document > 0 ? unit->ends[document - 1] : 0;
}

/* `terms` are ordered by document, and their counts add up to head.tokens. */
GBytes *fps_lda_unit_pack(struct fps_lda_head head, const struct fps_term *terms, size_t count);

/* Refuses a blob that is malformed, or that names a document or word past these counts. */
bool fps_lda_unit_check(const void *blob, size_t size_bytes, uint64_t documents, uint64_t words,
                        GError **error);

/* A view of a blob that has been checked. */
struct fps_lda_unit fps_lda_unit_view(const void *blob);

/* A copy of the topics in `state` for the caller to free, or NULL if that is missing or cannot be
 * this unit's. */
uint16_t *fps_lda_state_copy(const struct fps_lda_unit *unit, GBytes *state, uint64_t topics,
                             GError **error);
