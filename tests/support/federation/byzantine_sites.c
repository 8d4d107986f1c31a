#include "tests/support/federation/byzantine_sites.h"

#include <math.h>

#define BOAST 1000

static void inflate_survey(assembly *all, size_t site)
{
    g_autoptr(json_t) profile =
        json_loadb(assembly_answer(all, site), g_bytes_get_size(all->answers[site]), 0, NULL);
    json_object_set_new(profile, "records",
                        fps_json_count(BOAST * (uint64_t)fps_json_number_at(profile, "records")));
    json_object_set_new(profile, "norm", json_real(BOAST * fps_json_number_at(profile, "norm")));
    char *text = json_dumps(profile, JSON_COMPACT);
    g_bytes_unref(all->answers[site]);
    all->answers[site] = g_bytes_new_take(text, strlen(text));
}

static float *cells_of(const assembly *all, size_t site)
{
    return (float *)((double *)assembly_answer(all, site) + FPS_MAX_TOTALS);
}

static void forge_updates(const assembly *all, const struct collusion *plot)
{
    float *cells[ASSEMBLY_MAX_SITES];
    g_assert(plot->liars <= all->sites);
    for (size_t s = 0; s < all->sites; s++)
        cells[s] = cells_of(all, s);
    double honest = (double)(all->sites - plot->liars);
    for (size_t i = 0; plot->misdeed != FALSE_DATA && i < all->tree->latest->cells; i++) {
        double mean = 0, squares = 0;
        for (size_t s = plot->liars; s < all->sites; s++) {
            mean += cells[s][i] / honest;
            squares += (double)cells[s][i] * cells[s][i] / honest;
        }
        double spread = sqrt(fmax(squares - mean * mean, 0));
        for (size_t s = 0; s < plot->liars; s++)
            cells[s][i] = (float)(plot->misdeed == SIGN_FLIP  ? -plot->strength * cells[s][i]
                                  : plot->misdeed == AGAINST  ? -plot->strength * mean
                                  : plot->misdeed == A_LITTLE ? mean - plot->strength * spread
                                                              : NAN);
    }
}

static void forge_ballots(const assembly *all, const struct collusion *plot)
{
    size_t nodes[FPS_MAX_CANDIDATES], count = fps_tree_candidates(all->tree, nodes);
    struct fps_ballot forged = {all->tree->nodes.at[*all->tree->kept.at].id, {1e6}};
    for (size_t c = 1; c < count; c++) {
        double change = 0;
        for (size_t s = plot->liars; s < all->sites; s++) {
            const struct fps_ballot *ballot = assembly_answer(all, s);
            change += ballot->losses[c] - ballot->losses[0];
        }
        forged.losses[c] = change < 0 && !plot->skips_vote ? 2e6 : 0;
    }
    if (plot->skips_vote)
        forged.rollback_to = (struct fps_digest){0};
    for (size_t s = 0; s < (plot->skips_vote ? all->sites : plot->liars); s++)
        memcpy(assembly_answer(all, s), &forged, fps_ballot_bytes(count));
}

void collude(assembly *all, const void *context)
{
    const struct collusion *plot = context;
    uint64_t agenda = all->tree->latest->next;
    for (size_t s = 0; s < all->sites; s++)
        if (g_bytes_get_size(all->answers[s]) == 0)
            return; /* the damage is done */
    if (agenda == FPS_PHASE_VOTE)
        forge_ballots(all, plot);
    if (agenda == FPS_PHASE_UPDATES && plot->liars > 0)
        forge_updates(all, plot);
    for (size_t s = 0; s < plot->liars && agenda != FPS_PHASE_VOTE; s++) {
        if (agenda == FPS_PHASE_PROFILE)
            inflate_survey(all, s);
        for (size_t i = 0; agenda != FPS_PHASE_PROFILE && i < FPS_MAX_TOTALS; i++)
            ((double *)assembly_answer(all, s))[i] *= BOAST;
    }
}
