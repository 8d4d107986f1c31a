/* The membership of a federation: its replicas, sites and submitters, each with a public key. */
#pragma once

#include "common/base/json.h"
#include "common/base/list.h"
#include "proto/rpc/auth.h"

enum {
    FPS_MAX_REPLICAS = 31,
    FPS_MAX_SUBMITTERS = 1000,
};

enum fps_member_role {
    FPS_REPLICA,
    FPS_SITE,
    FPS_SUBMITTER,
    FPS_MEMBER_ROLES,
};

/* Ends with NULL. */
extern const char *const fps_member_role_names[FPS_MEMBER_ROLES + 1];

struct fps_member {
    char *name;
    enum fps_member_role role;
    struct fps_digest key;
    char *url; /* of a replica; NULL in a signed job, so that a replica may move */
};

/* By role and then by name, so the replicas come first. A member is known by its index. */
typedef struct fps_members {
    FPS_LIST(struct fps_member) all;
    size_t counts[FPS_MEMBER_ROLES];
} fps_members;

void fps_members_clear(fps_members *members);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_members, fps_members_clear)

/* Copies `member`. Errors, here and below, are FPS_INVALID. */
bool fps_members_add(fps_members *members, struct fps_member member, GError **error);
bool fps_members_remove(fps_members *members, const char *name, GError **error);

bool fps_members_parse(fps_members *members, json_t *json, GError **error);
bool fps_members_load(fps_members *members, const char *path, GError **error);
json_t *fps_members_json(const fps_members *members, bool with_urls);

/* The same names, roles and keys. */
bool fps_members_equal(const fps_members *a, const fps_members *b);

/* NULL if there is none. */
const struct fps_member *fps_members_find(const fps_members *members, const char *name);

static inline bool fps_member_is(const fps_members *members, uint64_t index,
                                 enum fps_member_role role)
{
    return index < members->all.count && members->all.at[index].role == role;
}

/* How many of `replicas` may be faulty. */
static inline size_t fps_replicas_faulty(size_t replicas)
{
    return (replicas - 1) / 3;
}

/* The quorum size: any two quorums share an honest replica. Of 3f+1 replicas, it is 2f+1. */
static inline size_t fps_replicas_quorum(size_t replicas)
{
    return (replicas + fps_replicas_faulty(replicas)) / 2 + 1;
}

/* This process, as one of the members. */
typedef struct fps_local_member {
    fps_members members;
    struct fps_identity identity;
    size_t self;
    const char *tls_dir; /* or NULL */
} fps_local_member;

struct fps_local_member_files {
    const char *members, *key, *tls_dir;
};

/* Fails unless the key is that of a member in `role`; FPS_MEMBER_ROLES stands for any. */
fps_local_member *fps_local_member_load(struct fps_local_member_files files,
                                        enum fps_member_role role, GError **error);
void fps_local_member_free(fps_local_member *local_member);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_local_member, fps_local_member_free)

static inline size_t fps_local_member_replicas(const fps_local_member *local_member)
{
    return local_member->members.counts[FPS_REPLICA];
}

/* Credentials for dialling `replica`. They point into `local_member`. */
struct fps_credentials fps_local_member_credentials(const fps_local_member *local_member,
                                                    size_t replica);
