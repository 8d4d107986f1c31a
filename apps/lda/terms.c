#include "apps/lda/terms.h"

#include "apps/lib/shuffle.h"

struct measuring {
    const uint32_t *rows;
    uint64_t *lengths;
};

static void add_lengths(void *context, const void *records, size_t count,
                        G_GNUC_UNUSED unsigned thread)
{
    const struct measuring *measuring = context;
    const struct fps_term *terms = records;
    uint64_t length = 0;
    for (size_t i = 0; i < count; i++) {
        length += measuring->rows[terms[i].word] != FPS_NO_ID ? terms[i].count : 0;
        if (i + 1 == count || terms[i + 1].document != terms[i].document) {
            __atomic_fetch_add(&measuring->lengths[terms[i].document], length, __ATOMIC_RELAXED);
            length = 0;
        }
    }
}

uint64_t *fps_terms_count_tokens(const struct fps_term_ranges *runs, GError **error)
{
    g_autofree uint64_t *lengths = g_new0(uint64_t, fps_ids_count(runs->corpus->documents));
    if (!fps_scan_records(runs->corpus->terms, sizeof(struct fps_term), runs->resources,
                          add_lengths, &(struct measuring){runs->rows, lengths}, error))
        return NULL;
    return g_steal_pointer(&lengths);
}

struct dealing {
    const uint32_t *rows;
    const uint32_t *runs; /* by document */
    fps_terms_fn *take;
    void *context;
};

static void route(void *context, void *records, size_t count, uint32_t *units)
{
    const struct dealing *dealing = context;
    struct fps_term *terms = records;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = dealing->rows[terms[i].word];
        terms[i].word = row != FPS_NO_ID ? row : 0;
        terms[i].count = row != FPS_NO_ID ? terms[i].count : 0;
        units[i] = dealing->runs[terms[i].document];
    }
}

static bool build(void *context, size_t unit, const void *records, size_t count, GError **error)
{
    const struct dealing *dealing = context;
    return dealing->take(dealing->context, unit, records, count, error);
}

bool fps_terms_shuffle(const struct fps_term_ranges *runs, const struct fps_partition *cut,
                       fps_terms_fn *take, void *context, GError **error)
{
    g_autofree uint32_t *run_of = g_new(uint32_t, cut->starts[cut->units]);
    for (uint32_t run = 0; run < cut->units; run++)
        for (uint32_t document = cut->starts[run]; document < cut->starts[run + 1]; document++)
            run_of[document] = run;
    struct dealing dealing = {runs->rows, run_of, take, context};
    struct fps_shuffle grouping = {sizeof(struct fps_term), cut->units, &dealing, route, build};
    return fps_shuffle_records(runs->corpus->terms, &grouping, runs->resources, error);
}
