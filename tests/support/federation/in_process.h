/* A federation in one process: the product's tree, ledger and sites' labour, with real keys, but no
 * network and no agreement. It needs no Check, and ends the program at the first error. */
#pragma once

#include "server/federation/state_machine.h"
#include "worker/federation/local_trainer.h"

enum {
    ASSEMBLY_REPLICAS = 4,
    ASSEMBLY_MAX_SITES = 16,
};

typedef struct assembly {
    fps_members members; /* r0 to r3, then the sites, then one submitter */
    struct fps_identity identities[ASSEMBLY_REPLICAS + ASSEMBLY_MAX_SITES + 1];
    size_t sites;
    fps_tree *tree;
    fps_state_machine *ledger;
    GHashTable *blobs;
    struct fps_plan plan;
    atomic_bool never;
    char **paths;
    /* By site: */
    GBytes *surveys[ASSEMBLY_MAX_SITES], *units[ASSEMBLY_MAX_SITES]; /* read once */
    fps_local_trainer *labours[ASSEMBLY_MAX_SITES];
    GBytes *answers[ASSEMBLY_MAX_SITES]; /* to the open item; NULL for none */
} assembly;

/* There is a site for each of `paths`, which end with NULL. */
assembly *assembly_new(const char *const *paths);
void assembly_free(assembly *all);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(assembly, assembly_free)

/* Starts a job, with its tree in `folder` unless that is NULL. A later one must read the data in
 * the same way. */
void assembly_start(assembly *all, const char *job_text, const char *folder);

/* A view of a member, whose key signs. */
fps_local_member assembly_party(const assembly *all, size_t member);

/* Sets every site's honest answer. */
void assembly_ask(assembly *all);

/* A site's answer, to be changed in place. */
void *assembly_answer(const assembly *all, size_t site);

/* The decision that follows from the answers. */
GBytes *assembly_draw_up(assembly *all);

/* With the precommits of the first so many replicas. */
GBytes *assembly_rule(const assembly *all, GBytes *block, size_t signers);

/* Both, and grows the tree. */
void assembly_decide(assembly *all);

/* Changes the answers before each decision. */
typedef void assembly_lie(assembly *all, const void *context);

/* To the end of the job. `lie` may be NULL. */
void assembly_run(assembly *all, assembly_lie *lie, const void *context);

/* The share of their held-out records that the head gets right at these sites. */
double assembly_accuracy(assembly *all, size_t first_site, size_t end_site);
