/* The replicated state machine: builds the next block from the sites' statements. A block is a
 * function of the tree and of its statements, so a replica validates a proposal by rebuilding
 * it. */
#pragma once

#include "apps/app.h"
#include "proto/federation/tree.h"

typedef struct fps_state_machine {
    fps_job *job;
    struct fps_plan plan; /* the full plan, from the profile phase; loaded when first needed */
} fps_state_machine;

/* Refuses a signed job that cannot run on its sites. */
fps_state_machine *fps_state_machine_new(const fps_signed_job *signed_job, GError **error);
void fps_state_machine_free(fps_state_machine *state_machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_state_machine, fps_state_machine_free)

/* How many statements it takes to close the open phase. */
size_t fps_state_machine_min_statements(const fps_state_machine *state_machine,
                                        const fps_tree *tree);

/* `msgs` have been accepted, and are in order. The blobs that the block names go to `blobs`. A job
 * that fails gets a block that says so. NULL only if a blob has not arrived yet. */
GBytes *fps_state_machine_build_block(fps_state_machine *state_machine, const fps_tree *tree,
                                      const fps_signed_msgs *msgs, struct fps_blobs blobs);

/* Private, shared with candidates.c */

struct fps_block_builder {
    fps_state_machine *state_machine;
    const fps_tree *tree;
    struct fps_blobs blobs;
    fps_block *block;
    GBytes **answers; /* by message; NULL for a site error */
};

/* Sums each site's first FPS_MAX_TOTALS doubles, clamped by the others'. An answer that does not
 * have `size_bytes`, or has a negative or huge total, becomes NULL. Fails if too many do. */
bool fps_block_builder_sum(const struct fps_block_builder *block_builder, size_t size_bytes,
                           GError **error);

/* Adds a node for each of the job's rules that has enough updates, and makes a finite model. */
bool fps_block_builder_add_candidates(const struct fps_block_builder *block_builder,
                                      GError **error);

/* Sets `error` to say that more sites have failed than may be faulty. Returns false. */
bool fps_block_builder_fail_too_many_faulty(const struct fps_block_builder *block_builder,
                                            const char *otherwise, GError **error);
