/* Authentication: tokens, and the challenge-response that proves one without sending it. */
#pragma once

#include "proto/rpc/methods.h"

/* The key that a token's text stands for. */
struct fps_token {
    struct fps_digest key;
};

/* Blanks around the text do not count. Errors are FPS_INVALID. */
bool fps_token_load(const char *path, struct fps_token *token, GError **error);

/* The text of a token that flexps makes, with a line end. */
char *fps_token_text(const struct fps_token_secret *secret);
struct fps_token fps_token_of(const struct fps_token_secret *secret);

/* Replaces the file durably, with mode 0600. */
bool fps_token_write(const char *path, const struct fps_token_secret *secret, GError **error);

/* Whether the file is empty, or holds a token that flexps has made. */
bool fps_token_file_is_replaceable(const char *path);

/* As fps_token_load, after writing a random token with mode 0600 if there is none. */
bool fps_token_ensure(const char *path, struct fps_token *token, GError **error);

/* What a client authenticates with. It may be copied freely. */
struct fps_credentials {
    bool has_token;
    struct fps_token token;
    /* Both last as long as the process, or are NULL. The first is read anew when its token is
     * refused, and the second for each connection. */
    const char *token_file, *tls_dir;
    bool awaits_new_token; /* as a daemon does for a while, once its token has been replaced */
    /* In place of a token: a federation member's key pair, which must outlive the credentials, and
     * the replica's public key. */
    const struct fps_identity *identity;
    struct fps_digest server_key;
};

/* Either path may be NULL. Errors are FPS_INVALID, or FPS_DENIED for a certificate that a server
 * would refuse. */
bool fps_credentials_load(const char *token_file, const char *tls_dir,
                          struct fps_credentials *credentials, GError **error);

/* Reads the token again. Returns whether the file holds another now. */
bool fps_credentials_reload(struct fps_credentials *credentials);

/* Fails with FPS_DENIED, and says which option to give, if the credentials lack what `urls` call
 * for; and with FPS_INVALID if they hold a certificate that plain tcp would leave unused. */
bool fps_credentials_check(const struct fps_credentials *credentials, const char *urls,
                           GError **error);

enum fps_prover {
    FPS_CLIENT_PROVES,
    FPS_SERVER_PROVES,
};

struct fps_digest fps_auth_proof(const struct fps_token *token, enum fps_prover prover,
                                 const struct fps_digest *server_nonce,
                                 const struct fps_digest *client_nonce);

/* What both ends of a member's connection sign. With the server's key in it, a replica cannot pass
 * a member's signature on to another. */
struct fps_auth_transcript {
    struct fps_digest server_nonce, client_nonce, server_key;
};

struct fps_signed_text fps_auth_transcript_text(const struct fps_auth_transcript *transcript,
                                                enum fps_prover prover);

/* Compares in constant time. */
bool fps_auth_matches(const struct fps_digest *a, const struct fps_digest *b);

struct fps_digest fps_auth_nonce(void);

/* A random number other than 0. */
uint64_t fps_unique_number(void);
