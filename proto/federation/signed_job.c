#include "proto/federation/signed_job.h"

#include "common/base/text.h"

#include <string.h>

enum {
    FORMAT = 1
};

static struct fps_signed_text text_of(const struct fps_signed_msg *msg)
{
    return (struct fps_signed_text){"flexps seal 1", msg,
                                    offsetof(struct fps_signed_msg, signature)};
}

void fps_signed_msg_sign(struct fps_signed_msg *msg, const fps_local_member *local_member)
{
    msg->signer = local_member->self;
    msg->signature = fps_sign(&local_member->identity, text_of(msg));
}

bool fps_signed_msg_verify(const struct fps_signed_msg *msg, const fps_members *members)
{
    enum fps_member_role role = msg->kind <= FPS_MSG_CANCEL       ? FPS_SUBMITTER
                                : msg->kind <= FPS_MSG_SITE_ERROR ? FPS_SITE
                                                                  : FPS_REPLICA;
    return msg->kind >= FPS_MSG_JOB && msg->kind <= FPS_MSG_PRECOMMIT &&
           fps_member_is(members, msg->signer, role) &&
           fps_signature_verify(&msg->signature, &members->all.at[msg->signer].key, text_of(msg));
}

GBytes *fps_signed_job_create(const fps_local_member *local_member, struct fps_job_spec spec)
{
    g_autofree char *members = fps_json_line(fps_members_json(&local_member->members, false));
    g_autofree char *now = fps_text_now();
    spec.version = FORMAT;
    spec.members = members;
    spec.submitted = now;
    spec.nonce = fps_auth_nonce();
    size_t size_bytes = fps_wire_encode(&fps_job_spec_schema, &spec, NULL);
    struct fps_signed_msg *msg = g_malloc(sizeof *msg + size_bytes);
    fps_wire_encode(&fps_job_spec_schema, &spec, msg + 1);
    *msg = (struct fps_signed_msg){FPS_MSG_JOB, .subject = fps_digest_of(msg + 1, size_bytes)};
    fps_signed_msg_sign(msg, local_member);
    return g_bytes_new_take(msg, sizeof *msg + size_bytes);
}

static bool check_sites(const fps_signed_job *signed_job, GError **error)
{
    const struct fps_job_spec *spec = &signed_job->spec;
    for (size_t i = 0; i < spec->sites.count; i++)
        if (!fps_member_is(&signed_job->members, spec->sites.at[i], FPS_SITE) ||
            (i > 0 && spec->sites.at[i] <= spec->sites.at[i - 1]))
            return fps_fail(error, FPS_INVALID,
                            "its sites are not distinct sites of the federation");
    return (spec->faulty < spec->sites.count && 3 * spec->faulty < spec->sites.count &&
            spec->keep >= 1 && spec->keep <= FPS_MAX_KEPT_HEADS &&
            signed_job->members.counts[FPS_REPLICA] > 0) ||
           fps_fail(error, FPS_INVALID, "its numbers are out of range");
}

static bool read_signed_job(fps_signed_job *signed_job, GError **error)
{
    struct fps_signed_msg msg;
    size_t size_bytes = g_bytes_get_size(signed_job->bytes);
    if (size_bytes < sizeof msg || size_bytes > FPS_MAX_SIGNED_JOB_BYTES)
        return fps_fail(error, FPS_INVALID, "it has %zu bytes, and may have up to %d", size_bytes,
                        FPS_MAX_SIGNED_JOB_BYTES);
    memcpy(&msg, g_bytes_get_data(signed_job->bytes, NULL), sizeof msg);
    g_autoptr(GBytes) body =
        g_bytes_new_from_bytes(signed_job->bytes, sizeof msg, size_bytes - sizeof msg);
    if (!fps_wire_decode(&fps_job_spec_schema, body, NULL, &signed_job->spec, error))
        return false;
    if (signed_job->spec.version != FORMAT)
        return fps_fail(error, FPS_INVALID, "this flexps cannot read its format; upgrade it");
    g_autoptr(json_t) members = json_loads(signed_job->spec.members, JSON_REJECT_DUPLICATES, NULL);
    if (!fps_members_parse(&signed_job->members, members, error))
        return false;
    struct fps_digest subject = fps_digest_of_bytes(body);
    signed_job->submitter = msg.signer;
    if (msg.kind != FPS_MSG_JOB || !fps_digest_equal(&msg.subject, &subject) ||
        !fps_signed_msg_verify(&msg, &signed_job->members))
        return fps_fail(error, FPS_INVALID, "no submitter has signed it");
    return check_sites(signed_job, error);
}

fps_signed_job *fps_signed_job_open(GBytes *bytes, GError **error)
{
    g_autoptr(fps_signed_job) signed_job = g_new(fps_signed_job, 1);
    *signed_job = (fps_signed_job){g_bytes_ref(bytes), .digest = fps_digest_of_bytes(bytes)};
    if (read_signed_job(signed_job, error))
        return g_steal_pointer(&signed_job);
    g_prefix_error(error, "the signed job: ");
    return NULL;
}

void fps_signed_job_free(fps_signed_job *signed_job)
{
    fps_wire_clear(&fps_job_spec_schema, &signed_job->spec);
    fps_members_clear(&signed_job->members);
    g_bytes_unref(signed_job->bytes);
    g_free(signed_job);
}

bool fps_signed_job_check_members(const fps_signed_job *signed_job, const fps_members *members,
                                  GError **error)
{
    return fps_members_equal(&signed_job->members, members) ||
           fps_fail(error, FPS_INVALID, "job %s was submitted under another membership",
                    fps_job_id(&signed_job->digest).hex);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

bool fps_signed_job_has_site(const fps_signed_job *signed_job, uint64_t member)
{
    return bsearch(&member, signed_job->spec.sites.at, signed_job->spec.sites.count, sizeof member,
                   ascending) != NULL;
}

struct fps_job_id fps_job_id(const struct fps_digest *digest)
{
    struct fps_job_id id;
    sodium_bin2hex(id.hex, sizeof id.hex, digest->bytes, sizeof id.hex / 2);
    return id;
}
