#include "proto/federation/charter.h"

#include "common/text.h"

#include <string.h>

enum {
    FORMAT = 1
};

static struct fps_signed_text text_of(const struct fps_seal *seal)
{
    return (struct fps_signed_text){"flexps seal 1", seal, offsetof(struct fps_seal, signature)};
}

void fps_seal_sign(struct fps_seal *seal, const fps_party *party)
{
    seal->signer = party->self;
    seal->signature = fps_sign(&party->identity, text_of(seal));
}

bool fps_seal_holds(const struct fps_seal *seal, const fps_members *members)
{
    enum fps_member_role role = seal->kind <= FPS_SEAL_CANCEL      ? FPS_SUBMITTER
                                : seal->kind <= FPS_SEAL_COMPLAINT ? FPS_SITE
                                                                   : FPS_REPLICA;
    return seal->kind >= FPS_SEAL_CHARTER && seal->kind <= FPS_SEAL_PRECOMMIT &&
           fps_member_is(members, seal->signer, role) &&
           fps_signature_holds(&seal->signature, &members->all.at[seal->signer].key, text_of(seal));
}

GBytes *fps_charter_draw_up(const fps_party *party, struct fps_mandate mandate)
{
    g_autofree char *members = fps_json_line(fps_members_json(&party->members, false));
    g_autofree char *now = fps_text_now();
    mandate.version = FORMAT;
    mandate.members = members;
    mandate.submitted = now;
    mandate.nonce = fps_auth_nonce();
    size_t size_bytes = fps_wire_encode(&fps_mandate_schema, &mandate, NULL);
    struct fps_seal *seal = g_malloc(sizeof *seal + size_bytes);
    fps_wire_encode(&fps_mandate_schema, &mandate, seal + 1);
    *seal = (struct fps_seal){FPS_SEAL_CHARTER, .subject = fps_digest_of(seal + 1, size_bytes)};
    fps_seal_sign(seal, party);
    return g_bytes_new_take(seal, sizeof *seal + size_bytes);
}

static bool check_sites(const fps_charter *charter, GError **error)
{
    const struct fps_mandate *mandate = &charter->mandate;
    for (size_t i = 0; i < mandate->sites.count; i++)
        if (!fps_member_is(&charter->members, mandate->sites.at[i], FPS_SITE) ||
            (i > 0 && mandate->sites.at[i] <= mandate->sites.at[i - 1]))
            return fps_fail(error, FPS_INVALID, "it lists a site that is none");
    return (mandate->faulty < mandate->sites.count && 3 * mandate->faulty < mandate->sites.count &&
            mandate->keep >= 1 && mandate->keep <= FPS_MOST_KEPT &&
            charter->members.counts[FPS_REPLICA] > 0) ||
           fps_fail(error, FPS_INVALID, "its numbers are out of range");
}

static bool read_charter(fps_charter *charter, GError **error)
{
    struct fps_seal seal;
    size_t size_bytes = g_bytes_get_size(charter->bytes);
    if (size_bytes < sizeof seal || size_bytes > FPS_MOST_CHARTER_BYTES)
        return fps_fail(error, FPS_INVALID, "it has %zu bytes, and may have up to %d", size_bytes,
                        FPS_MOST_CHARTER_BYTES);
    memcpy(&seal, g_bytes_get_data(charter->bytes, NULL), sizeof seal);
    g_autoptr(GBytes) body =
        g_bytes_new_from_bytes(charter->bytes, sizeof seal, size_bytes - sizeof seal);
    if (!fps_wire_decode(&fps_mandate_schema, body, NULL, &charter->mandate, error))
        return false;
    if (charter->mandate.version != FORMAT)
        return fps_fail(error, FPS_INVALID, "this flexps cannot read its format; upgrade it");
    g_autoptr(json_t) members = json_loads(charter->mandate.members, JSON_REJECT_DUPLICATES, NULL);
    if (!fps_members_parse(&charter->members, members, error))
        return false;
    struct fps_digest subject = fps_digest_of_bytes(body);
    charter->submitter = seal.signer;
    if (seal.kind != FPS_SEAL_CHARTER || !fps_digest_equal(&seal.subject, &subject) ||
        !fps_seal_holds(&seal, &charter->members))
        return fps_fail(error, FPS_INVALID, "no submitter has signed it");
    return check_sites(charter, error);
}

fps_charter *fps_charter_open(GBytes *bytes, GError **error)
{
    g_autoptr(fps_charter) charter = g_new(fps_charter, 1);
    *charter = (fps_charter){g_bytes_ref(bytes), .digest = fps_digest_of_bytes(bytes)};
    if (read_charter(charter, error))
        return g_steal_pointer(&charter);
    g_prefix_error(error, "the job's charter: ");
    return NULL;
}

void fps_charter_free(fps_charter *charter)
{
    fps_wire_clear(&fps_mandate_schema, &charter->mandate);
    fps_members_clear(&charter->members);
    g_bytes_unref(charter->bytes);
    g_free(charter);
}

bool fps_charter_check_members(const fps_charter *charter, const fps_members *members,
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

bool fps_charter_has_site(const fps_charter *charter, uint64_t member)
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
