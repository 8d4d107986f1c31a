/* What follows from the sites' statements. A decision is a function of the tree and of the
 * statements that it closes with, so a replica checks a proposal by drawing it up again. */
#pragma once

#include "apps/app.h"
#include "proto/federation/tree.h"

typedef struct fps_ledger {
    fps_job *job;
    struct fps_plan plan; /* as the survey has settled it; loaded when it is first needed */
} fps_ledger;

/* Refuses a charter whose job cannot run on its sites. */
fps_ledger *fps_ledger_new(const fps_charter *charter, GError **error);
void fps_ledger_free(fps_ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_ledger, fps_ledger_free)

/* How many statements close the open item. */
size_t fps_ledger_needs(const fps_ledger *ledger, const fps_tree *tree);

/* `seals` have been accepted, and are in order. The blobs that the decision names go to `blobs`.
 * A job that fails gets a decision that says so. NULL only if a blob is not there yet. */
GBytes *fps_ledger_draw_up(fps_ledger *ledger, const fps_tree *tree, const fps_seals *seals,
                           struct fps_blobs blobs);

/* The inside, shared with candidates.c */

struct fps_drafting {
    fps_ledger *ledger;
    const fps_tree *tree;
    struct fps_blobs blobs;
    fps_decision *decision;
    GBytes **answers; /* by seal; NULL for a complaint */
};

/* Sums each site's first FPS_MOST_TOTALS doubles, bounded by the others'. An answer that does not
 * have `size_bytes`, or whose totals are not amounts, becomes NULL. Fails if too many are. */
bool fps_drafting_sum(const struct fps_drafting *drafting, size_t size_bytes, GError **error);

/* Adds a node for each of the job's rules that has enough updates, and makes a finite model. */
bool fps_drafting_add_candidates(const struct fps_drafting *drafting, GError **error);

/* Why more sites than may be faulty have given nothing of use. Returns false. */
bool fps_drafting_overrun(const struct fps_drafting *drafting, const char *otherwise,
                          GError **error);
