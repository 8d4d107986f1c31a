#include "apps/lda/terms.h"

#include "apps/lib/shuffle.h"

struct token_counts {
    const uint32_t *rows;
    uint64_t *lengths;
};

static void add_lengths(void *context, const void *records, size_t count,
                        G_GNUC_UNUSED unsigned thread)
{
    const struct token_counts *token_counts = context;
    const struct fps_term *terms = records;
    uint64_t length = 0;
    for (size_t i = 0; i < count; i++) {
        length += token_counts->rows[terms[i].word] != FPS_NO_ID ? terms[i].count : 0;
        if (i + 1 == count || terms[i + 1].document != terms[i].document) {
            __atomic_fetch_add(&token_counts->lengths[terms[i].document], length, __ATOMIC_RELAXED);
            length = 0;
        }
    }
}

uint64_t *fps_terms_count_tokens(const struct fps_term_ranges *ranges, GError **error)
{
    g_autofree uint64_t *lengths = g_new0(uint64_t, fps_ids_count(ranges->corpus->documents));
    if (!fps_scan_records(ranges->corpus->terms, sizeof(struct fps_term), ranges->resources,
                          add_lengths, &(struct token_counts){ranges->rows, lengths}, error))
        return NULL;
    return g_steal_pointer(&lengths);
}

struct router {
    const uint32_t *rows;
    const uint32_t *ranges; /* by document */
    fps_terms_fn *on_range;
    void *context;
};

static void route(void *context, void *records, size_t count, uint32_t *units)
{
    const struct router *router = context;
    struct fps_term *terms = records;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = router->rows[terms[i].word];
        terms[i].word = row != FPS_NO_ID ? row : 0;
        terms[i].count = row != FPS_NO_ID ? terms[i].count : 0;
        units[i] = router->ranges[terms[i].document];
    }
}

static bool build(void *context, size_t unit, const void *records, size_t count, GError **error)
{
    const struct router *router = context;
    return router->on_range(router->context, unit, records, count, error);
}

bool fps_terms_shuffle(const struct fps_term_ranges *ranges, const struct fps_partition *partition,
                       fps_terms_fn *on_range, void *context, GError **error)
{
    g_autofree uint32_t *range_of = g_new(uint32_t, partition->starts[partition->units]);
    for (uint32_t range = 0; range < partition->units; range++)
        for (uint32_t document = partition->starts[range]; document < partition->starts[range + 1];
             document++)
            range_of[document] = range;
    struct router router = {ranges->rows, range_of, on_range, context};
    struct fps_shuffle shuffle = {sizeof(struct fps_term), partition->units, &router, route, build};
    return fps_shuffle_records(ranges->corpus->terms, &shuffle, ranges->resources, error);
}
