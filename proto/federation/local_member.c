/* This process, as a member of a federation. */
#include "proto/federation/members.h"
#include "proto/tls/tls.h"

static bool find_self(fps_local_member *local_member, struct fps_local_member_files files,
                      enum fps_member_role role, GError **error)
{
    const fps_members *members = &local_member->members;
    while (local_member->self < members->all.count &&
           !fps_digest_equal(&members->all.at[local_member->self].key, &local_member->identity.key))
        local_member->self++;
    if (local_member->self == members->all.count)
        return fps_fail(error, FPS_DENIED, "%s lists no member with the key %s", files.members,
                        files.key);
    const struct fps_member *self = &members->all.at[local_member->self];
    return role == FPS_MEMBER_ROLES || self->role == role ||
           fps_fail(error, FPS_DENIED, "%s is the key of the %s %s, and this needs a %s's",
                    files.key, fps_member_role_names[self->role], self->name,
                    fps_member_role_names[role]);
}

static bool check_replicas(const fps_local_member *local_member, const char *path, GError **error)
{
    if (fps_local_member_replicas(local_member) == 0)
        return fps_fail(error, FPS_INVALID, "%s lists no replica", path);
    for (size_t r = 0; r < fps_local_member_replicas(local_member); r++) {
        const struct fps_member *replica = &local_member->members.all.at[r];
        struct fps_credentials credentials = fps_local_member_credentials(local_member, r);
        if (replica->url == NULL)
            return fps_fail(error, FPS_INVALID, "%s: the replica %s has no url", path,
                            replica->name);
        if (!fps_credentials_check(&credentials, replica->url, error))
            return false;
    }
    return local_member->tls_dir == NULL ||
           fps_tls_check(local_member->tls_dir, FPS_TLS_DIALS, error);
}

fps_local_member *fps_local_member_load(struct fps_local_member_files files,
                                        enum fps_member_role role, GError **error)
{
    if (files.members == NULL || files.key == NULL) {
        fps_set_error(error, FPS_INVALID, "--members and --key go together");
        return NULL;
    }
    g_autoptr(fps_local_member) local_member = g_new0(fps_local_member, 1);
    local_member->tls_dir = g_intern_string(files.tls_dir);
    return fps_members_load(&local_member->members, files.members, error) &&
                   fps_identity_load(files.key, &local_member->identity, error) &&
                   find_self(local_member, files, role, error) &&
                   check_replicas(local_member, files.members, error)
               ? g_steal_pointer(&local_member)
               : NULL;
}

void fps_local_member_free(fps_local_member *local_member)
{
    fps_members_clear(&local_member->members);
    sodium_memzero(&local_member->identity, sizeof local_member->identity);
    g_free(local_member);
}

struct fps_credentials fps_local_member_credentials(const fps_local_member *local_member,
                                                    size_t replica)
{
    return (struct fps_credentials){.tls_dir = local_member->tls_dir,
                                    .identity = &local_member->identity,
                                    .server_key = local_member->members.all.at[replica].key};
}
