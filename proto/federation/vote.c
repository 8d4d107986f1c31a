/* Counts the sites' vote for the next head, and keeps requests for a rollback.
 *
 * A candidate's score is the median, over the ballots, of its loss less the head's. Of n−f ballots
 * at most f are false, and n ≥ 3f+1, so that median lies between two honest figures. Taking
 * differences first keeps a site with hard data from counting for more than one with easy data. */
#include "common/robust/aggregate.h"
#include "proto/federation/tree.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define ROLLBACK_FILE "return"

size_t fps_tree_candidates(const fps_tree *tree, size_t nodes[FPS_MAX_CANDIDATES])
{
    size_t count = 0;
    nodes[count++] = tree->head;
    for (size_t index = tree->fresh; index < tree->nodes.count; index++)
        nodes[count++] = index;
    return count;
}

/* A malformed ballot is ignored. A loss that is NaN counts as the worst possible. */
static size_t read_ballots(const fps_block *block, size_t candidates, struct fps_ballot *ballots)
{
    size_t count = 0;
    for (size_t i = 0; i < block->msgs.count; i++) {
        GBytes *data = block->subjects.at[i].data;
        if (block->msgs.at[i].kind != FPS_MSG_ANSWER ||
            g_bytes_get_size(data) != fps_ballot_bytes(candidates))
            continue;
        struct fps_ballot *ballot = &ballots[count++];
        memcpy(ballot, g_bytes_get_data(data, NULL), g_bytes_get_size(data));
        for (size_t c = 0; c < candidates; c++)
            ballot->losses[c] = fmax(fmin(ballot->losses[c], FLT_MAX), 0);
    }
    return count;
}

bool fps_tree_can_roll_back_to(const fps_tree *tree, size_t index)
{
    bool is_kept = false;
    FPS_EACH (kept, tree->kept)
        is_kept |= *kept == index;
    size_t ancestor = is_kept ? tree->nodes.at[tree->head].parent : FPS_NO_NODE;
    while (ancestor != FPS_NO_NODE && ancestor > index)
        ancestor = tree->nodes.at[ancestor].parent;
    return is_kept && ancestor == index;
}

/* More than half of all sites must name the node, so faulty sites cannot force a rollback. */
static size_t find_rollback(const fps_tree *tree, const struct fps_ballot *ballots, size_t count)
{
    FPS_EACH (index, tree->kept) {
        size_t votes = 0;
        for (size_t i = 0; i < count; i++)
            votes += fps_digest_equal(&ballots[i].rollback_to, &tree->nodes.at[*index].id);
        if (2 * votes > tree->signed_job->spec.sites.count &&
            fps_tree_can_roll_back_to(tree, *index))
            return *index;
    }
    return FPS_NO_NODE;
}

struct fps_vote fps_tree_count_vote(const fps_tree *tree, const fps_block *block)
{
    size_t nodes[FPS_MAX_CANDIDATES], candidates = fps_tree_candidates(tree, nodes), best = 0;
    g_autofree struct fps_ballot *ballots = g_new0(struct fps_ballot, block->msgs.count + 1);
    g_autofree double *column = g_new(double, block->msgs.count + 1);
    struct fps_vote vote = {tree->head, read_ballots(block, candidates, ballots), .loss = NAN};
    for (size_t c = 1; vote.ballots > 0 && c < candidates; c++) {
        for (size_t i = 0; i < vote.ballots; i++)
            column[i] = ballots[i].losses[c] - ballots[i].losses[0];
        vote.changes[c] = fps_robust_median(column, vote.ballots);
        best = vote.changes[c] < vote.changes[best] ? c : best;
    }
    size_t rollback = find_rollback(tree, ballots, vote.ballots);
    vote.rolled_back = rollback != FPS_NO_NODE;
    vote.winner = vote.rolled_back ? rollback : nodes[best];
    for (size_t i = 0; i < vote.ballots; i++)
        column[i] = ballots[i].losses[best];
    if (vote.ballots > 0 && !vote.rolled_back)
        vote.loss = fps_robust_median(column, vote.ballots);
    return vote;
}

/* The file has the count of rounds at the time, and the node's id. */
bool fps_tree_request_rollback(const fps_tree *tree, size_t index, GError **error)
{
    g_autofree char *path = g_build_filename(tree->folder, ROLLBACK_FILE, NULL);
    struct fps_digest_text id = fps_digest_text(&tree->nodes.at[index].id);
    g_autofree char *line = g_strdup_printf("%zu %s\n", tree->rounds.count, id.hex);
    return g_file_set_contents(path, line, -1, error);
}

struct fps_digest fps_tree_requested_rollback(const fps_tree *tree)
{
    g_autofree char *path = g_build_filename(tree->folder, ROLLBACK_FILE, NULL);
    g_autofree char *line = NULL;
    char *rest = NULL;
    struct fps_digest id = {0};
    if (!g_file_get_contents(path, &line, NULL, NULL))
        return id;
    uint64_t since = g_ascii_strtoull(line, &rest, 10);
    sodium_hex2bin(id.bytes, sizeof id.bytes, rest, strlen(rest), " \n", NULL, NULL);
    for (uint64_t r = since; r < tree->rounds.count; r++)
        if (tree->rounds.at[r].rolled_back &&
            fps_digest_equal(&tree->nodes.at[tree->rounds.at[r].head].id, &id))
            return (struct fps_digest){0};
    return id;
}
