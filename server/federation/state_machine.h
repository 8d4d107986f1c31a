/* What follows from the sites' statements. A decision is a function of the tree and of the
 * statements that it closes with, so a replica checks a proposal by drawing it up again. */
#pragma once

#include "apps/app.h"
#include "proto/federation/tree.h"

typedef struct fps_state_machine {
    fps_job *job;
    struct fps_plan plan; /* as the survey has settled it; loaded when it is first needed */
} fps_state_machine;

/* Refuses a charter whose job cannot run on its sites. */
fps_state_machine *fps_state_machine_new(const fps_signed_job *signed_job, GError **error);
void fps_state_machine_free(fps_state_machine *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_state_machine, fps_state_machine_free)

/* How many statements close the open item. */
size_t fps_state_machine_min_statements(const fps_state_machine *ledger, const fps_tree *tree);

/* `seals` have been accepted, and are in order. The blobs that the decision names go to `blobs`.
 * A job that fails gets a decision that says so. NULL only if a blob is not there yet. */
GBytes *fps_state_machine_build_block(fps_state_machine *ledger, const fps_tree *tree,
                                      const fps_signed_msgs *msgs, struct fps_blobs blobs);

/* The inside, shared with candidates.c */

struct fps_block_builder {
    fps_state_machine *state_machine;
    const fps_tree *tree;
    struct fps_blobs blobs;
    fps_block *block;
    GBytes **answers; /* by seal; NULL for a complaint */
};

/* Sums each site's first FPS_MAX_TOTALS doubles, bounded by the others'. An answer that does not
 * have `size_bytes`, or whose totals are not amounts, becomes NULL. Fails if too many are. */
bool fps_block_builder_sum(const struct fps_block_builder *block_builder, size_t size_bytes,
                           GError **error);

/* Adds a node for each of the job's rules that has enough updates, and makes a finite model. */
bool fps_block_builder_add_candidates(const struct fps_block_builder *block_builder,
                                      GError **error);

/* Why more sites than may be faulty have given nothing of use. Returns false. */
bool fps_block_builder_fail_too_many_faulty(const struct fps_block_builder *block_builder,
                                            const char *otherwise, GError **error);
