/* What each connection of an RPC service has proved: a user's token, a uid, or the key of a
 * federation's member. Any thread. */
#pragma once

#include "proto/federation/members.h"
#include "proto/net/transport.h"
#include "proto/rpc/users.h"

#define FPS_REPLICA_ADVICE "it is a replica of a federation, so it needs --members and --key"

typedef struct fps_authenticator fps_authenticator;

/* Who has made a call. */
struct fps_principal {
    enum fps_role role;
    fps_users *users;            /* as of the call; a reference */
    const struct fps_user *user; /* one of those; NULL for a member, or if nothing is proved */
    size_t member;
    bool is_unknown_uid; /* it calls over ipc without a token, and no user has its uid */
    bool was_refused;    /* by a change of users, since it was admitted */
};

/* `local_member` is NULL unless the service is a replica, which admits members only. */
fps_authenticator *fps_authenticator_new(fps_users *users, const fps_local_member *local_member);
void fps_authenticator_free(fps_authenticator *authenticator);

/* The caller unrefs the result. */
fps_users *fps_authenticator_users(fps_authenticator *authenticator);

/* Returns the ids of the connections whose proof no longer holds, as uint32_t. Those have proved
 * nothing from now on. */
GArray *fps_authenticator_set_users(fps_authenticator *authenticator, fps_users *users);

/* auth.hello and auth.prove. After the first, a connection has proved nothing. */
struct fps_handshake fps_authenticator_challenge(fps_authenticator *authenticator,
                                                 uint32_t connection);
bool fps_authenticator_check(fps_authenticator *authenticator, uint32_t connection,
                             const struct fps_handshake *answer, struct fps_handshake *reply,
                             GError **error);

struct fps_principal fps_authenticator_identify(fps_authenticator *authenticator,
                                                struct fps_peer peer);
void fps_authenticator_forget(fps_authenticator *authenticator, uint32_t connection);
