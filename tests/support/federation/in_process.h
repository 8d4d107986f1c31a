/* A federation in one process: the product's model tree, state machine and local trainers, with
 * real keys, but no network and no consensus. It does not need Check, and ends the program at the
 * first error. */
#pragma once

#include "server/federation/state_machine.h"
#include "worker/federation/local_trainer.h"

enum {
    IN_PROCESS_REPLICAS = 4,
    IN_PROCESS_MAX_SITES = 16,
};

typedef struct in_process_federation {
    fps_members members; /* r0 to r3, then the sites, then one submitter */
    struct fps_identity identities[IN_PROCESS_REPLICAS + IN_PROCESS_MAX_SITES + 1];
    size_t sites;
    fps_tree *tree;
    fps_state_machine *state_machine;
    GHashTable *blobs;
    struct fps_plan plan;
    atomic_bool never_stopping;
    char **paths;
    /* By site: */
    GBytes *profiles[IN_PROCESS_MAX_SITES], *units[IN_PROCESS_MAX_SITES]; /* read once */
    fps_local_trainer *trainers[IN_PROCESS_MAX_SITES];
    GBytes *answers[IN_PROCESS_MAX_SITES]; /* for the current phase; NULL for none */
} in_process_federation;

/* There is a site for each of `paths`, which end with NULL. */
in_process_federation *in_process_new(const char *const *paths);
void in_process_free(in_process_federation *federation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(in_process_federation, in_process_free)

/* Starts a job, with its tree in `folder` unless that is NULL. The sites load their data only once,
 * so a later job must read the data in the same way. */
void in_process_start(in_process_federation *federation, const char *job_text, const char *folder);

/* The federation as `member` sees it, with that member's signing key. */
fps_local_member in_process_member(const in_process_federation *federation, size_t member);

/* Sets every site's honest answer. */
void in_process_compute_answers(in_process_federation *federation);

/* A site's answer, to be changed in place. */
void *in_process_answer(const in_process_federation *federation, size_t site);

/* Builds the block that follows from the answers. */
GBytes *in_process_build_block(in_process_federation *federation);

/* Encodes `block` as a committed block, with the precommits of the first `signers` replicas. */
GBytes *in_process_sign_block(const in_process_federation *federation, GBytes *block,
                              size_t signers);

/* Builds the next block, has a quorum sign it, and appends it to the tree. */
void in_process_commit(in_process_federation *federation);

/* Changes the sites' answers before each block. */
typedef void in_process_tamper_fn(in_process_federation *federation, const void *context);

/* Runs to the end of the job. `tamper` may be NULL. */
void in_process_run(in_process_federation *federation, in_process_tamper_fn *tamper,
                    const void *context);

/* The accuracy of the head model on the held-out records of these sites. */
double in_process_accuracy(in_process_federation *federation, size_t first_site, size_t end_site);
