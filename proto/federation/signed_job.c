#include "proto/federation/signed_job.h"

#include "common/base/text.h"

#include <string.h>

enum {
    FORMAT = 1
};

static struct fps_signed_text text_of(const struct fps_signed_msg *seal)
{
    return (struct fps_signed_text){"flexps seal 1", seal,
                                    offsetof(struct fps_signed_msg, signature)};
}

void fps_signed_msg_sign(struct fps_signed_msg *seal, const fps_local_member *party)
{
    seal->signer = party->self;
    seal->signature = fps_sign(&party->identity, text_of(seal));
}

bool fps_signed_msg_verify(const struct fps_signed_msg *seal, const fps_members *members)
{
    enum fps_member_role role = seal->kind <= FPS_MSG_CANCEL       ? FPS_SUBMITTER
                                : seal->kind <= FPS_MSG_SITE_ERROR ? FPS_SITE
                                                                   : FPS_REPLICA;
    return seal->kind >= FPS_MSG_JOB && seal->kind <= FPS_MSG_PRECOMMIT &&
           fps_member_is(members, seal->signer, role) &&
           fps_signature_verify(&seal->signature, &members->all.at[seal->signer].key,
                                text_of(seal));
}

GBytes *fps_signed_job_create(const fps_local_member *party, struct fps_job_spec mandate)
{
    g_autofree char *members = fps_json_line(fps_members_json(&party->members, false));
    g_autofree char *now = fps_text_now();
    mandate.version = FORMAT;
    mandate.members = members;
    mandate.submitted = now;
    mandate.nonce = fps_auth_nonce();
    size_t size_bytes = fps_wire_encode(&fps_job_spec_schema, &mandate, NULL);
    struct fps_signed_msg *seal = g_malloc(sizeof *seal + size_bytes);
    fps_wire_encode(&fps_job_spec_schema, &mandate, seal + 1);
    *seal = (struct fps_signed_msg){FPS_MSG_JOB, .subject = fps_digest_of(seal + 1, size_bytes)};
    fps_signed_msg_sign(seal, party);
    return g_bytes_new_take(seal, sizeof *seal + size_bytes);
}

static bool check_sites(const fps_signed_job *charter, GError **error)
{
    const struct fps_job_spec *mandate = &charter->mandate;
    for (size_t i = 0; i < mandate->sites.count; i++)
        if (!fps_member_is(&charter->members, mandate->sites.at[i], FPS_SITE) ||
            (i > 0 && mandate->sites.at[i] <= mandate->sites.at[i - 1]))
            return fps_fail(error, FPS_INVALID, "it lists a site that is none");
    return (mandate->faulty < mandate->sites.count && 3 * mandate->faulty < mandate->sites.count &&
            mandate->keep >= 1 && mandate->keep <= FPS_MAX_KEPT_HEADS &&
            charter->members.counts[FPS_REPLICA] > 0) ||
           fps_fail(error, FPS_INVALID, "its numbers are out of range");
}

static bool read_charter(fps_signed_job *charter, GError **error)
{
    struct fps_signed_msg seal;
    size_t size_bytes = g_bytes_get_size(charter->bytes);
    if (size_bytes < sizeof seal || size_bytes > FPS_MAX_SIGNED_JOB_BYTES)
        return fps_fail(error, FPS_INVALID, "it has %zu bytes, and may have up to %d", size_bytes,
                        FPS_MAX_SIGNED_JOB_BYTES);
    memcpy(&seal, g_bytes_get_data(charter->bytes, NULL), sizeof seal);
    g_autoptr(GBytes) body =
        g_bytes_new_from_bytes(charter->bytes, sizeof seal, size_bytes - sizeof seal);
    if (!fps_wire_decode(&fps_job_spec_schema, body, NULL, &charter->mandate, error))
        return false;
    if (charter->mandate.version != FORMAT)
        return fps_fail(error, FPS_INVALID, "this flexps cannot read its format; upgrade it");
    g_autoptr(json_t) members = json_loads(charter->mandate.members, JSON_REJECT_DUPLICATES, NULL);
    if (!fps_members_parse(&charter->members, members, error))
        return false;
    struct fps_digest subject = fps_digest_of_bytes(body);
    charter->submitter = seal.signer;
    if (seal.kind != FPS_MSG_JOB || !fps_digest_equal(&seal.subject, &subject) ||
        !fps_signed_msg_verify(&seal, &charter->members))
        return fps_fail(error, FPS_INVALID, "no submitter has signed it");
    return check_sites(charter, error);
}

fps_signed_job *fps_signed_job_open(GBytes *bytes, GError **error)
{
    g_autoptr(fps_signed_job) charter = g_new(fps_signed_job, 1);
    *charter = (fps_signed_job){g_bytes_ref(bytes), .digest = fps_digest_of_bytes(bytes)};
    if (read_charter(charter, error))
        return g_steal_pointer(&charter);
    g_prefix_error(error, "the job's charter: ");
    return NULL;
}

void fps_signed_job_free(fps_signed_job *charter)
{
    fps_wire_clear(&fps_job_spec_schema, &charter->mandate);
    fps_members_clear(&charter->members);
    g_bytes_unref(charter->bytes);
    g_free(charter);
}

bool fps_signed_job_check_members(const fps_signed_job *charter, const fps_members *members,
                                  GError **error)
{
    return fps_members_equal(&charter->members, members) ||
           fps_fail(error, FPS_INVALID, "job %s was submitted under another membership",
                    fps_job_id(&charter->digest).hex);
}

static int ascending(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

bool fps_signed_job_has_site(const fps_signed_job *charter, uint64_t member)
{
    return bsearch(&member, charter->mandate.sites.at, charter->mandate.sites.count, sizeof member,
                   ascending) != NULL;
}

struct fps_job_id fps_job_id(const struct fps_digest *digest)
{
    struct fps_job_id id;
    sodium_bin2hex(id.hex, sizeof id.hex, digest->bytes, sizeof id.hex / 2);
    return id;
}
