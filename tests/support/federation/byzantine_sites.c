#include "tests/support/federation/byzantine_sites.h"

#include <math.h>

#define INFLATION 1000

static void inflate_profile(in_process_federation *federation, size_t site)
{
    g_autoptr(json_t) profile = json_loadb(in_process_answer(federation, site),
                                           g_bytes_get_size(federation->answers[site]), 0, NULL);
    json_object_set_new(
        profile, "records",
        fps_json_count(INFLATION * (uint64_t)fps_json_number_at(profile, "records")));
    json_object_set_new(profile, "norm",
                        json_real(INFLATION * fps_json_number_at(profile, "norm")));
    char *text = json_dumps(profile, JSON_COMPACT);
    g_bytes_unref(federation->answers[site]);
    federation->answers[site] = g_bytes_new_take(text, strlen(text));
}

static float *cells_of(const in_process_federation *federation, size_t site)
{
    return (float *)((double *)in_process_answer(federation, site) + FPS_MAX_TOTALS);
}

static void forge_updates(const in_process_federation *federation,
                          const struct byzantine_sites *byzantine)
{
    float *cells[IN_PROCESS_MAX_SITES];
    g_assert(byzantine->count <= federation->sites);
    for (size_t s = 0; s < federation->sites; s++)
        cells[s] = cells_of(federation, s);
    double honest = (double)(federation->sites - byzantine->count);
    for (size_t i = 0;
         byzantine->attack != BYZANTINE_DATA_POISONING && i < federation->tree->latest->cells;
         i++) {
        double mean = 0, squares = 0;
        for (size_t s = byzantine->count; s < federation->sites; s++) {
            mean += cells[s][i] / honest;
            squares += (double)cells[s][i] * cells[s][i] / honest;
        }
        double deviation = sqrt(fmax(squares - mean * mean, 0));
        for (size_t s = 0; s < byzantine->count; s++)
            cells[s][i] =
                (float)(byzantine->attack == BYZANTINE_SIGN_FLIP
                            ? -byzantine->strength * cells[s][i]
                        : byzantine->attack == BYZANTINE_INNER_PRODUCT ? -byzantine->strength * mean
                        : byzantine->attack == BYZANTINE_LITTLE_IS_ENOUGH
                            ? mean - byzantine->strength * deviation
                            : NAN);
    }
}

static void forge_ballots(const in_process_federation *federation,
                          const struct byzantine_sites *byzantine)
{
    size_t nodes[FPS_MAX_CANDIDATES], count = fps_tree_candidates(federation->tree, nodes);
    struct fps_ballot forged = {federation->tree->nodes.at[*federation->tree->kept.at].id, {1e6}};
    for (size_t c = 1; c < count; c++) {
        double change = 0;
        for (size_t s = byzantine->count; s < federation->sites; s++) {
            const struct fps_ballot *ballot = in_process_answer(federation, s);
            change += ballot->losses[c] - ballot->losses[0];
        }
        forged.losses[c] = change < 0 && !byzantine->skips_vote ? 2e6 : 0;
    }
    if (byzantine->skips_vote)
        forged.rollback_to = (struct fps_digest){0};
    for (size_t s = 0; s < (byzantine->skips_vote ? federation->sites : byzantine->count); s++)
        memcpy(in_process_answer(federation, s), &forged, fps_ballot_bytes(count));
}

void byzantine_sites_tamper(in_process_federation *federation, const void *context)
{
    const struct byzantine_sites *byzantine = context;
    uint64_t phase = federation->tree->latest->next;
    for (size_t s = 0; s < federation->sites; s++)
        if (g_bytes_get_size(federation->answers[s]) == 0)
            return; /* training has already diverged */
    if (phase == FPS_PHASE_VOTE)
        forge_ballots(federation, byzantine);
    if (phase == FPS_PHASE_UPDATES && byzantine->count > 0)
        forge_updates(federation, byzantine);
    for (size_t s = 0; s < byzantine->count && phase != FPS_PHASE_VOTE; s++) {
        if (phase == FPS_PHASE_PROFILE)
            inflate_profile(federation, s);
        for (size_t i = 0; phase != FPS_PHASE_PROFILE && i < FPS_MAX_TOTALS; i++)
            ((double *)in_process_answer(federation, s))[i] *= INFLATION;
    }
}
