/* A cluster's users, and what they have shared with each other. A list that has been given to the
 * RPC service never changes, so any thread may read it; a change is made in a copy. */
#pragma once

#include "proto/rpc/auth.h"

/* The users of admin.token, user.token and worker.token. */
#define FPS_ADMIN "admin"
#define FPS_DEFAULT_USER "user"
#define FPS_DEFAULT_WORKER "worker"

enum {
    FPS_MAX_USERS = 4096,
    FPS_MAX_SHARES = 16384,
    FPS_MAX_SHARES_OF_OWNER = 4096,
};

/* Stored, so the numbers never change. */
enum fps_user_origin {
    FPS_ADDED_USER = 0,
    FPS_TOKEN_FILE_USER = 1, /* its token is NAME.token in the state folder */
    FPS_ACCOUNT_USER = 2,    /* root, the server's account or the workers'; it is not stored */
};

struct fps_user {
    char *name;
    uint64_t role;          /* enum fps_role */
    uint64_t origin;        /* enum fps_user_origin */
    struct fps_token token; /* its key is unset without one */
    bool has_uid;
    uint64_t uid;
    char *account; /* the name that the uid had when it was given, or empty */
    bool is_revoked;
    double weight;
    uint64_t max_jobs, max_bytes; /* 0 for no limit */

    struct fps_token_secret unsaved_secret; /* not sent or stored: it is to go to NAME.token */
};

/* A job, named by its id, or a named table. */
struct fps_object {
    bool is_job;
    char *owner, *name;
};

/* Each level includes those before it. */
enum fps_access {
    FPS_NO_ACCESS,
    FPS_MAY_READ,
    FPS_MAY_WRITE,
    FPS_OWNS, /* or administers */
};

struct fps_share {
    struct fps_object object;
    char *user;
    bool may_write;
};

typedef struct fps_users {
    uint64_t revision;                 /* grows with each change */
    FPS_LIST(struct fps_user) all;     /* those that were added come last */
    FPS_LIST(struct fps_share) shares; /* sorted by object, then by user */
} fps_users;

extern const struct fps_wire_schema fps_users_schema;

/* The names of the roles that a user may have, and then NULL. */
extern const char *const fps_role_names[];
const char *fps_role_name(uint64_t role);

/* FPS_ROLE_NONE for any other name. */
enum fps_role fps_role_parse(const char *name);

/* Reference-counted. */
fps_users *fps_users_new(void);
fps_users *fps_users_copy(const fps_users *users);
fps_users *fps_users_ref(fps_users *users);
void fps_users_unref(fps_users *users);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_users, fps_users_unref)

/* The result has the weight 1, and is valid until the next user is added. */
struct fps_user *fps_users_add(fps_users *users, const char *name, enum fps_role role,
                               enum fps_user_origin origin);

/* These find revoked users too. NULL if there is none. */
struct fps_user *fps_users_find(const fps_users *users, const char *name);
struct fps_user *fps_users_find_uid(const fps_users *users, uint64_t uid);

/* The name under which a user owns things. That is its own, except that root and the server's
 * account count as FPS_ADMIN. */
const char *fps_user_as_owner(const struct fps_user *user);
const char *fps_users_as_owner(const fps_users *users, const char *name);

enum fps_access fps_users_access(const fps_users *users, const struct fps_user *user,
                                 struct fps_object object);

/* Adds or changes a share, or with FPS_NO_ACCESS removes it. */
void fps_users_share(fps_users *users, struct fps_object object, const char *user,
                     enum fps_access access);

/* Removes all shares of the object. */
void fps_users_unshare(fps_users *users, struct fps_object object);

/* The object's shares, which are consecutive. */
const struct fps_share *fps_users_shares_of(const fps_users *users, struct fps_object object,
                                            size_t *count);

/* Fails with FPS_DENIED, and says what to ask the owner for, if `has` is less than `needs`. */
bool fps_check_access(enum fps_access has, enum fps_access needs, struct fps_object object,
                      GError **error);
