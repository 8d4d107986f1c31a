/* Units are made in waves, each of which passes over all rows and keeps its own. */
#include "apps/tabular/deal.h"

#include "apps/tabular/census.h"
#include "common/parallel.h"

enum {
    USUAL_UNITS = 64,

    LEAST_UNIT_RECORDS = 32,
    MEMORY_SHARE = 4, /* a wave's rows take this part of the memory */
};

struct piles {
    GString *training, *held_out;
};

struct wave {
    const struct fps_deal *deal;
    size_t first, count; /* of its units */
    struct piles *piles;
    uint64_t dealt[2]; /* to train on, and to test on */
};

size_t fps_deal_units(uint64_t asked, uint64_t records, uint64_t entries)
{
    if (asked != 0)
        return MIN(asked, records);
    uint64_t needed = entries / FPS_UNIT_ENTRIES,
             usual = MIN(USUAL_UNITS, records / LEAST_UNIT_RECORDS);
    return CLAMP(MIN(MAX(needed, usual), records), 1, FPS_MOST_UNITS - FPS_MOST_SITES);
}

/* Each turn round the table starts at another unit, or a pattern in the input could stay in one. */
static size_t unit_of(uint64_t index, size_t units)
{
    return (index + fps_mix64(index / units) % units) % units;
}

static void place(struct wave *wave, const struct fps_row *row, bool held_out)
{
    size_t unit = unit_of(wave->dealt[held_out]++, wave->deal->units) - wave->first;
    if (unit < wave->count)
        g_string_append_len(held_out ? wave->piles[unit].held_out : wave->piles[unit].training,
                            (const char *)row, (gssize)fps_row_bytes(row));
}

static bool gather(struct wave *wave, const fps_rows *rows, uint64_t holdout_every, GError **error)
{
    for (size_t b = 0; rows != NULL && b < rows->blocks.count; b++) {
        g_autoptr(GBytes) block = fps_rows_block(rows, b, error);
        if (block == NULL)
            return false;
        uint64_t index = rows->blocks.at[b].first;
        struct fps_pile pile = fps_pile_of(block);
        FPS_EACH_ROW (row, pile)
            place(wave, row, fps_is_held_out(index++, holdout_every));
    }
    return true;
}

static bool build(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct wave *wave = context;
    const struct fps_deal *deal = wave->deal;
    const struct piles *piles = &wave->piles[index];
    struct fps_share training = {{piles->training->str, piles->training->len}, deal->input.mapping};
    struct fps_share held_out = {{piles->held_out->str, piles->held_out->len},
                                 deal->test.rows != NULL ? deal->test.mapping
                                                         : deal->input.mapping};
    g_autoptr(GBytes) blob = fps_unit_build(deal->schema, training, held_out, error);
    return blob != NULL && deal->take(deal->context, wave->first + index, blob, error);
}

static uint64_t bytes_of(const struct fps_hand *hand)
{
    return hand->rows != NULL ? hand->rows->size_bytes : 0;
}

static bool make_wave(const struct fps_deal *deal, size_t first, size_t count, GError **error)
{
    g_autofree struct piles *piles = g_new(struct piles, count);
    struct wave wave = {deal, first, count, .piles = piles};
    for (size_t i = 0; i < count; i++)
        piles[i] = (struct piles){g_string_sized_new(bytes_of(&deal->input) / deal->units),
                                  g_string_sized_new(bytes_of(&deal->test) / deal->units)};
    bool ok = gather(&wave, deal->input.rows, deal->holdout_every, error) &&
              gather(&wave, deal->test.rows, 1, error) &&
              fps_parallel_for(count, deal->resources->threads, build, &wave, error);
    for (size_t i = 0; i < count; i++) {
        g_string_free(piles[i].training, TRUE);
        g_string_free(piles[i].held_out, TRUE);
    }
    return ok;
}

bool fps_deal(const struct fps_deal *deal, GError **error)
{
    uint64_t unit_bytes = (bytes_of(&deal->input) + bytes_of(&deal->test)) / deal->units + 1;
    size_t step =
        MAX(deal->resources->memory_bytes / MEMORY_SHARE / unit_bytes, deal->resources->threads);
    for (size_t first = 0; first < deal->units; first += step)
        if (!make_wave(deal, first, MIN(step, deal->units - first), error))
            return false;
    return true;
}
