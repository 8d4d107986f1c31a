#include "proto/rpc/authenticator.h"

struct auth_state {
    struct fps_digest challenge;
    const struct fps_user *user; /* of the current list, or NULL */
    bool is_by_uid, was_refused;
    bool is_member;
    size_t member;
};

struct fps_authenticator {
    const fps_local_member *local_member;
    GMutex lock;
    fps_users *users;
    GHashTable *states; /* by connection */
};

fps_authenticator *fps_authenticator_new(fps_users *users, const fps_local_member *local_member)
{
    fps_authenticator *authenticator = g_new0(fps_authenticator, 1);
    authenticator->local_member = local_member;
    authenticator->users = fps_users_ref(users);
    authenticator->states = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return authenticator;
}

void fps_authenticator_free(fps_authenticator *authenticator)
{
    g_hash_table_unref(authenticator->states);
    fps_users_unref(authenticator->users);
    g_free(authenticator);
}

fps_users *fps_authenticator_users(fps_authenticator *authenticator)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authenticator->lock);
    return fps_users_ref(authenticator->users);
}

/* The same user in another list, if the same proof holds there. */
static const struct fps_user *counterpart(const fps_users *users, const struct fps_user *user,
                                          bool is_by_uid)
{
    const struct fps_user *found =
        is_by_uid ? fps_users_find_uid(users, user->uid) : fps_users_find(users, user->name);
    return found != NULL && !found->is_revoked && strcmp(found->name, user->name) == 0 &&
                   found->role == user->role &&
                   (is_by_uid || fps_auth_matches(&found->token.key, &user->token.key))
               ? found
               : NULL;
}

GArray *fps_authenticator_set_users(fps_authenticator *authenticator, fps_users *users)
{
    GArray *refused = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authenticator->lock);
    g_autoptr(fps_users) former = authenticator->users;
    authenticator->users = fps_users_ref(users);
    GHashTableIter at;
    g_hash_table_iter_init(&at, authenticator->states);
    for (void *key, *value; g_hash_table_iter_next(&at, &key, &value);) {
        struct auth_state *state = value;
        uint32_t connection = GPOINTER_TO_UINT(key);
        if (state->user != NULL &&
            (state->user = counterpart(users, state->user, state->is_by_uid)) == NULL) {
            state->was_refused = true;
            g_array_append_val(refused, connection);
        }
    }
    return refused;
}

static struct auth_state *put_state(fps_authenticator *authenticator, uint32_t connection,
                                    struct auth_state state)
{
    struct auth_state *kept = g_memdup2(&state, sizeof state);
    g_hash_table_insert(authenticator->states, GUINT_TO_POINTER(connection), kept);
    return kept;
}

struct fps_handshake fps_authenticator_challenge(fps_authenticator *authenticator,
                                                 uint32_t connection)
{
    struct fps_handshake reply = {.nonce = fps_auth_nonce()};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authenticator->lock);
    put_state(authenticator, connection, (struct auth_state){.challenge = reply.nonce});
    return reply;
}

static bool check_key(const fps_local_member *local_member, struct auth_state *state,
                      const struct fps_handshake *answer, struct fps_handshake *reply)
{
    struct fps_auth_transcript transcript = {state->challenge, answer->nonce,
                                             local_member->identity.key};
    FPS_EACH (member, local_member->members.all) {
        if (fps_digest_equal(&member->key, &answer->key) &&
            fps_signature_verify(&answer->signature, &member->key,
                                 fps_auth_transcript_text(&transcript, FPS_CLIENT_PROVES))) {
            state->member = (size_t)(member - local_member->members.all.at);
            reply->signature = fps_sign(&local_member->identity,
                                        fps_auth_transcript_text(&transcript, FPS_SERVER_PROVES));
            return state->is_member = true;
        }
    }
    return false;
}

/* A proof does not say whose it is, so each token is tried. */
static bool check_token(const fps_users *users, struct auth_state *state,
                        const struct fps_handshake *answer, struct fps_handshake *reply)
{
    FPS_EACH (user, users->all) {
        if (!fps_digest_is_set(&user->token.key) || user->is_revoked)
            continue;
        struct fps_digest expected =
            fps_auth_proof(&user->token, FPS_CLIENT_PROVES, &state->challenge, &answer->nonce);
        if (fps_auth_matches(&answer->proof, &expected)) {
            state->user = user;
            reply->proof =
                fps_auth_proof(&user->token, FPS_SERVER_PROVES, &state->challenge, &answer->nonce);
            return true;
        }
    }
    return false;
}

static const char *why_refused(const fps_authenticator *authenticator,
                               const struct fps_handshake *answer)
{
    bool has_key = fps_digest_is_set(&answer->key);
    if (authenticator->local_member == NULL)
        return has_key ? "it is no replica of a federation"
                       : "the token is not one of this server's, or has been revoked or replaced";
    return has_key
               ? "its membership file does not list the key, or gives it another key than ours does"
               : FPS_REPLICA_ADVICE;
}

/* There is one guess for each challenge. False if the connection has asked for none. */
static bool take_challenge(fps_authenticator *authenticator, uint32_t connection,
                           struct fps_digest *challenge)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authenticator->lock);
    struct auth_state *state =
        g_hash_table_lookup(authenticator->states, GUINT_TO_POINTER(connection));
    if (state == NULL || !fps_digest_is_set(&state->challenge))
        return false;
    *challenge = state->challenge;
    state->challenge = (struct fps_digest){0};
    return true;
}

/* The users may have changed while the proof was checked without the lock. */
static bool admit(fps_authenticator *authenticator, uint32_t connection, struct auth_state proved)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authenticator->lock);
    struct auth_state admitted = {.is_member = proved.is_member, .member = proved.member};
    if (proved.user != NULL)
        admitted.user = counterpart(authenticator->users, proved.user, false);
    put_state(authenticator, connection, admitted);
    return admitted.user != NULL || admitted.is_member;
}

bool fps_authenticator_check(fps_authenticator *authenticator, uint32_t connection,
                             const struct fps_handshake *answer, struct fps_handshake *reply,
                             GError **error)
{
    g_autoptr(fps_users) users = fps_authenticator_users(authenticator);
    struct auth_state state = {0};
    return (take_challenge(authenticator, connection, &state.challenge) &&
            (authenticator->local_member != NULL
                 ? check_key(authenticator->local_member, &state, answer, reply)
                 : check_token(users, &state, answer, reply)) &&
            admit(authenticator, connection, state)) ||
           fps_fail(error, FPS_DENIED, "%s", why_refused(authenticator, answer));
}

struct fps_principal fps_authenticator_identify(fps_authenticator *authenticator,
                                                struct fps_peer peer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authenticator->lock);
    struct fps_principal principal = {.users = fps_users_ref(authenticator->users)};
    const struct auth_state *state =
        g_hash_table_lookup(authenticator->states, GUINT_TO_POINTER(peer.connection));
    if (state == NULL && peer.uid >= 0 && authenticator->local_member == NULL) {
        const struct fps_user *user = fps_users_find_uid(principal.users, (uint64_t)peer.uid);
        principal.is_unknown_uid = user == NULL;
        if (user != NULL && !user->is_revoked)
            state = put_state(authenticator, peer.connection,
                              (struct auth_state){.user = user, .is_by_uid = true});
    }
    if (state == NULL)
        return principal;
    principal.user = state->user;
    principal.member = state->member;
    principal.was_refused = state->was_refused;
    principal.role = state->user != NULL ? (enum fps_role)state->user->role
                     : state->is_member  ? FPS_ROLE_MEMBER
                                         : FPS_ROLE_NONE;
    return principal;
}

void fps_authenticator_forget(fps_authenticator *authenticator, uint32_t connection)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&authenticator->lock);
    g_hash_table_remove(authenticator->states, GUINT_TO_POINTER(connection));
}
