#include "apps/lda/unit.h"

static size_t blob_bytes(struct fps_lda_head head)
{
    return sizeof head + ((size_t)head.documents + head.tokens) * sizeof(uint32_t);
}

GBytes *fps_lda_unit_pack(struct fps_lda_head head, const struct fps_term *terms, size_t count)
{
    struct fps_lda_head *blob = g_malloc(blob_bytes(head));
    *blob = head;
    uint32_t *ends = (void *)(blob + 1);
    uint32_t *words = ends + head.documents;
    uint32_t token = 0;
    size_t i = 0;
    for (uint32_t document = 0; document < head.documents; document++) {
        for (; i < count && terms[i].document == head.first_document + document; i++)
            for (uint32_t copy = 0; copy < terms[i].count; copy++)
                words[token++] = terms[i].word;
        ends[document] = token;
    }
    g_assert(token == head.tokens);
    return g_bytes_new_take(blob, blob_bytes(head));
}

struct fps_lda_unit fps_lda_unit_view(const void *blob)
{
    const struct fps_lda_head *head = blob;
    const uint32_t *ends = (const void *)(head + 1);
    return (struct fps_lda_unit){*head, ends, ends + head->documents};
}

static bool is_valid(const void *blob, size_t size_bytes, uint64_t documents, uint64_t words)
{
    if (size_bytes < sizeof(struct fps_lda_head) ||
        size_bytes != blob_bytes(*(const struct fps_lda_head *)blob))
        return false;
    struct fps_lda_unit unit = fps_lda_unit_view(blob);
    bool valid = (uint64_t)unit.head.first_document + unit.head.documents <= documents &&
                 unit.head.tokens <= FPS_MAX_UNIT_TOKENS &&
                 fps_lda_document_start(&unit, unit.head.documents) == unit.head.tokens;
    for (uint32_t document = 0; document < unit.head.documents; document++)
        valid &= fps_lda_document_start(&unit, document) <= unit.ends[document];
    for (uint32_t token = 0; token < unit.head.tokens; token++)
        valid &= unit.words[token] < words;
    return valid;
}

bool fps_lda_unit_check(const void *blob, size_t size_bytes, uint64_t documents, uint64_t words,
                        GError **error)
{
    return is_valid(blob, size_bytes, documents, words) ||
           fps_fail(error, FPS_INVALID, "the unit is not one of this LDA job");
}

/* This runs over all of a unit's tokens in every round, so it compares eight at a time. */
static bool are_below(const uint16_t *values, size_t count, uint16_t bound)
{
    typedef uint16_t eight __attribute__((vector_size(16)));
    eight over = {0}, some;
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        memcpy(&some, values + i, sizeof some);
        over |= (eight)(some >= bound);
    }
    for (; i < count; i++)
        over[0] |= values[i] >= bound;
    for (i = 1; i < 8; i++)
        over[0] |= over[i];
    return over[0] == 0;
}

uint16_t *fps_lda_state_copy(const struct fps_lda_unit *unit, GBytes *state, uint64_t topics,
                             GError **error)
{
    size_t size_bytes = unit->head.tokens * sizeof(uint16_t);
    g_autofree uint16_t *copy = g_malloc(size_bytes + 1);
    bool fits = (state != NULL ? g_bytes_get_size(state) : 0) == size_bytes;
    if (fits && size_bytes > 0)
        memcpy(copy, g_bytes_get_data(state, NULL), size_bytes);
    if (fits && are_below(copy, unit->head.tokens, (uint16_t)topics))
        return g_steal_pointer(&copy);
    fps_set_error(error, FPS_INVALID, "the unit's state is not a topic for each of its tokens");
    return NULL;
}
