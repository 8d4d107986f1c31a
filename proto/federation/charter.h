/* A job's charter: what a submitter has signed, membership included. All that follows is bound to
 * its digest, which is the job's id. */
#pragma once

#include "proto/federation/members.h"
#include "proto/federation/messages.h"

typedef struct fps_charter {
    GBytes *bytes;
    struct fps_digest digest;
    struct fps_mandate mandate;
    fps_members members;
    size_t submitter;
} fps_charter;

/* Fills in the mandate's version, members, time and nonce. The result is for fps_charter_open. */
GBytes *fps_charter_draw_up(const fps_party *party, struct fps_mandate mandate);

/* Checks its signature against its own membership. Errors are FPS_INVALID. */
fps_charter *fps_charter_open(GBytes *bytes, GError **error);
void fps_charter_free(fps_charter *charter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_charter, fps_charter_free)

bool fps_charter_check_members(const fps_charter *charter, const fps_members *members,
                               GError **error);
bool fps_charter_has_site(const fps_charter *charter, uint64_t member);

/* How many sites' statements close an item. */
static inline size_t fps_charter_enough(const fps_charter *charter)
{
    return charter->mandate.sites.count - charter->mandate.faulty;
}

/* As the job's summary has it. */
struct fps_job_id {
    char hex[13];
};

struct fps_job_id fps_job_id(const struct fps_digest *digest);

/* Sets the signer and the signature. */
void fps_seal_sign(struct fps_seal *seal, const fps_party *party);

/* Whether its signer is a member in the role that its kind calls for, and has signed it. */
bool fps_seal_holds(const struct fps_seal *seal, const fps_members *members);
