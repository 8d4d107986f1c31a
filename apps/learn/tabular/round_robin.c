/* One pass puts each row on the pile of its unit. A pile that outgrows its share of the memory goes
 * to disk, piece by piece, until its unit is built. */
#include "apps/learn/tabular/round_robin.h"

#include "apps/learn/tabular/infer_schema.h"
#include "common/base/parallel.h"
#include "common/base/sizes.h"

enum {
    USUAL_UNITS = 64,
    FEW_UNITS = 8,
    LIGHT_UNIT_ENTRIES = 1 << 16,
    MIN_UNIT_RECORDS = 32,
    MEMORY_SHARE = 4, /* the piles take this part of the memory */
    MIN_PIECE_BYTES = FPS_SIZE(16 << 10, 64),
};

struct pile {
    FPS_LIST(size_t) pieces; /* in the spool */
    GString *rest;
};

struct dealer {
    const struct fps_round_robin *deal;
    struct pile (*piles)[2]; /* by unit: to train on, and to test on */
    uint64_t dealt[2];
    size_t piece_bytes;
    fps_spool *spool;
};

size_t fps_round_robin_unit_count(uint64_t asked, uint64_t records, uint64_t entries, bool is_light)
{
    if (asked != 0)
        return MIN(asked, records);
    uint64_t needed = entries / FPS_UNIT_ENTRIES,
             usual = MIN(USUAL_UNITS, records / MIN_UNIT_RECORDS);
    if (is_light)
        usual = MIN(usual, MAX(entries / LIGHT_UNIT_ENTRIES, FEW_UNITS));
    return CLAMP(MIN(MAX(needed, usual), records), 1, FPS_MAX_UNITS - FPS_MAX_SITES);
}

/* Each turn round the table starts at another unit, or a pattern in the input could stay in one. */
static size_t unit_of(uint64_t index, size_t units)
{
    return (index + fps_mix64(index / units) % units) % units;
}

static bool place(struct dealer *dealer, const struct fps_labelled_record *row, bool held_out,
                  GError **error)
{
    struct pile *pile =
        &dealer->piles[unit_of(dealer->dealt[held_out]++, dealer->deal->units)][held_out];
    GString *rest =
        g_string_append_len(pile->rest, (const char *)row, (gssize)fps_labelled_bytes(row));
    if (rest->len < dealer->piece_bytes)
        return true;
    pile->rest = g_string_new(NULL);
    return fps_spool_add(dealer->spool, g_string_free_to_bytes(rest), fps_list_add(pile->pieces),
                         error);
}

static bool gather(struct dealer *dealer, const fps_labelled_data *rows, uint64_t holdout_every,
                   GError **error)
{
    for (size_t b = 0; rows != NULL && b < rows->blocks.count; b++) {
        g_autoptr(GBytes) block = fps_labelled_data_block(rows, b, error);
        if (block == NULL)
            return false;
        uint64_t index = rows->blocks.at[b].first;
        struct fps_labelled_span pile = fps_labelled_span_of(block);
        FPS_EACH_LABELLED (row, pile)
            if (!place(dealer, row, fps_is_held_out(index++, holdout_every), error))
                return false;
    }
    return true;
}

/* All rows of a pile, which is left without any. */
static GString *pick_up(fps_spool *spool, struct pile *pile, GError **error)
{
    g_autoptr(GString) rest = g_steal_pointer(&pile->rest);
    if (pile->pieces.count == 0)
        return g_steal_pointer(&rest);
    g_autoptr(GString) rows = g_string_new(NULL);
    FPS_EACH (index, pile->pieces) {
        g_autoptr(GBytes) chunk = fps_spool_take(spool, *index, error);
        if (chunk == NULL)
            return NULL;
        g_string_append_len(rows, g_bytes_get_data(chunk, NULL), (gssize)g_bytes_get_size(chunk));
    }
    return g_string_append_len(g_steal_pointer(&rows), rest->str, (gssize)rest->len);
}

static bool build(void *context, size_t unit, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct dealer *dealer = context;
    const struct fps_round_robin *deal = dealer->deal;
    g_autoptr(GString) training = pick_up(dealer->spool, &dealer->piles[unit][0], error);
    g_autoptr(GString) held_out =
        training != NULL ? pick_up(dealer->spool, &dealer->piles[unit][1], error) : NULL;
    if (held_out == NULL)
        return false;
    const struct fps_mapped_records *test = deal->test.rows != NULL ? &deal->test : &deal->input;
    g_autoptr(GBytes) blob = fps_unit_build(
        deal->schema, (struct fps_mapped_span){{training->str, training->len}, deal->input.mapping},
        (struct fps_mapped_span){{held_out->str, held_out->len}, test->mapping}, error);
    return blob != NULL && deal->take(deal->context, unit, blob, error);
}

static uint64_t bytes_of(const struct fps_mapped_records *hand)
{
    return hand->rows != NULL ? hand->rows->size_bytes : 0;
}

/* Nothing goes to disk if it all fits, or if a single unit needs all of it at once. */
static size_t piece_bytes(const struct fps_round_robin *deal)
{
    uint64_t room_bytes = deal->resources->memory_bytes / MEMORY_SHARE;
    if (deal->units == 1 || bytes_of(&deal->input) + bytes_of(&deal->test) <= room_bytes)
        return SIZE_MAX;
    return MAX(room_bytes / 2 / deal->units, MIN_PIECE_BYTES);
}

bool fps_round_robin(const struct fps_round_robin *deal, GError **error)
{
    g_autoptr(fps_spool) spool = fps_spool_new(0, deal->resources->spill_dir);
    struct dealer dealer = {deal, g_malloc0_n(deal->units, sizeof *dealer.piles),
                            .piece_bytes = piece_bytes(deal), .spool = spool};
    for (size_t i = 0; i < 2 * deal->units; i++)
        dealer.piles[i / 2][i % 2].rest = g_string_new(NULL);
    bool ok = gather(&dealer, deal->input.rows, deal->holdout_every, error) &&
              gather(&dealer, deal->test.rows, 1, error) &&
              fps_parallel_for(deal->units, deal->resources->threads, build, &dealer, error);
    for (size_t i = 0; i < 2 * deal->units; i++) {
        struct pile *pile = &dealer.piles[i / 2][i % 2];
        fps_list_clear(pile->pieces);
        if (pile->rest != NULL)
            g_string_free(pile->rest, TRUE);
    }
    g_free(dealer.piles);
    return ok;
}
