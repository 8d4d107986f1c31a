/* A signed job: the job spec that a submitter has signed, membership included. Every later message
 * and block is bound to its digest, which is the job's id. */
#pragma once

#include "proto/federation/members.h"
#include "proto/federation/messages.h"

typedef struct fps_signed_job {
    GBytes *bytes;
    struct fps_digest digest;
    struct fps_job_spec spec;
    fps_members members;
    size_t submitter;
} fps_signed_job;

/* Fills in the spec's version, members, time and nonce, and signs it. The result is for
 * fps_signed_job_open. */
GBytes *fps_signed_job_create(const fps_local_member *local_member, struct fps_job_spec spec);

/* Decodes it, and checks the signature against the membership that it carries. Errors are
 * FPS_INVALID. */
fps_signed_job *fps_signed_job_open(GBytes *bytes, GError **error);
void fps_signed_job_free(fps_signed_job *signed_job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_signed_job, fps_signed_job_free)

bool fps_signed_job_check_members(const fps_signed_job *signed_job, const fps_members *members,
                                  GError **error);
bool fps_signed_job_has_site(const fps_signed_job *signed_job, uint64_t member);

/* How many sites' statements close a phase. */
static inline size_t fps_signed_job_min_statements(const fps_signed_job *signed_job)
{
    return signed_job->spec.sites.count - signed_job->spec.faulty;
}

/* The short form of a job's id, as in its summary. */
struct fps_job_id {
    char hex[13];
};

struct fps_job_id fps_job_id(const struct fps_digest *digest);

/* Sets the signer and the signature. */
void fps_signed_msg_sign(struct fps_signed_msg *msg, const fps_local_member *local_member);

/* Whether its signer is a member in the role that its kind calls for, and has signed it. */
bool fps_signed_msg_verify(const struct fps_signed_msg *msg, const fps_members *members);
