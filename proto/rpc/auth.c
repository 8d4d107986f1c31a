#include "proto/rpc/auth.h"

#include "proto/net/address.h"
#include "proto/tls/tls.h"

#include <string.h>

#define TOKEN_PREFIX "fps1_"

enum {
    PREFIX_BYTES = sizeof TOKEN_PREFIX - 1,
    SECRET_DIGITS = 64,
    CHECKSUM_DIGITS = 8,
};

/* A token that a server makes is a prefix, a secret, and a checksum of the secret. */
static char *token_text(const char *secret)
{
    struct fps_digest digest = fps_digest_of(secret, SECRET_DIGITS);
    struct fps_digest_text checksum = fps_digest_text(&digest);
    return g_strdup_printf(TOKEN_PREFIX "%.*s%.*s", SECRET_DIGITS, secret, CHECKSUM_DIGITS,
                           checksum.hex);
}

/* Any other text is a token too, so a damaged one has either the prefix or the checksum. */
static bool is_damaged(const char *text, size_t length)
{
    if (length < PREFIX_BYTES + SECRET_DIGITS)
        return false;
    char *intact = token_text(text + PREFIX_BYTES);
    bool damaged = g_str_has_prefix(text, TOKEN_PREFIX) !=
                   (strcmp(text + PREFIX_BYTES, intact + PREFIX_BYTES) == 0);
    sodium_memzero(intact, strlen(intact));
    g_free(intact);
    return damaged;
}

bool fps_token_load(const char *path, struct fps_token *token, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return fps_error_recode(error, FPS_INVALID);
    size_t length = strlen(g_strstrip(text));
    token->key = fps_digest_of(text, length);
    bool damaged = is_damaged(text, length);
    sodium_memzero(text, length);
    if (damaged)
        return fps_fail(error, FPS_INVALID,
                        "%s is damaged; replace it with another copy of the token", path);
    return length > 0 || fps_fail(error, FPS_INVALID, "%s: the token file is empty", path);
}

char *fps_token_text(const struct fps_token_secret *secret)
{
    struct fps_digest_text digits = fps_digest_text(&secret->random);
    g_autofree char *text = token_text(digits.hex);
    return g_strconcat(text, "\n", NULL);
}

struct fps_token fps_token_of(const struct fps_token_secret *secret)
{
    g_autofree char *line = fps_token_text(secret);
    return (struct fps_token){fps_digest_of(line, strlen(line) - 1)};
}

bool fps_token_write(const char *path, const struct fps_token_secret *secret, GError **error)
{
    g_autofree char *line = fps_token_text(secret);
    return g_file_set_contents_full(
        path, line, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600, error);
}

bool fps_token_file_is_replaceable(const char *path)
{
    g_autofree char *text = NULL;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
           g_file_get_contents(path, &text, NULL, NULL) &&
           (*text == '\0' || g_str_has_prefix(text, TOKEN_PREFIX));
}

bool fps_token_ensure(const char *path, struct fps_token *token, GError **error)
{
    return (g_file_test(path, G_FILE_TEST_EXISTS) ||
            fps_token_write(path, &(struct fps_token_secret){fps_auth_nonce()}, error)) &&
           fps_token_load(path, token, error);
}

/* A pipe could be read only once. */
static const char *reloadable_path(const char *token_file)
{
    if (token_file == NULL || !g_file_test(token_file, G_FILE_TEST_IS_REGULAR))
        return NULL;
    g_autofree char *path = g_canonicalize_filename(token_file, NULL);
    return g_intern_string(path);
}

bool fps_credentials_reload(struct fps_credentials *credentials)
{
    g_autoptr(GError) ignored = NULL;
    struct fps_token token;
    if (credentials->token_file == NULL ||
        !fps_token_load(credentials->token_file, &token, &ignored) ||
        fps_auth_matches(&token.key, &credentials->token.key))
        return false;
    credentials->token = token;
    return true;
}

bool fps_credentials_load(const char *token_file, const char *tls_dir,
                          struct fps_credentials *credentials, GError **error)
{
    credentials->has_token = token_file != NULL;
    credentials->token_file = reloadable_path(token_file);
    credentials->tls_dir = g_intern_string(tls_dir);
    if (tls_dir != NULL && !fps_tls_check(tls_dir, FPS_TLS_DIALS, error))
        return false;
    return token_file == NULL || fps_token_load(token_file, &credentials->token, error);
}

static bool check_for(const struct fps_credentials *credentials, const char *url, GError **error)
{
    if (fps_address_is_tls(url) && credentials->tls_dir == NULL)
        return fps_fail(
            error, FPS_DENIED,
            "tls+tcp needs a certificate; give --tls-dir a folder from flexpsctl tls issue");
    if (fps_address_is_plaintext(url) && credentials->tls_dir != NULL)
        return fps_fail(error, FPS_INVALID,
                        "%s is not encrypted, though a TLS folder is given; write tls+%s, or drop "
                        "--tls-dir and FLEXPS_TLS_DIR",
                        url, url);
    return fps_address_path(url) != NULL || credentials->has_token ||
           credentials->identity != NULL ||
           fps_fail(
               error, FPS_DENIED,
               "tcp needs a token; give --token-file one from flexpsctl users add, or from the "
               "server's state folder");
}

bool fps_credentials_check(const struct fps_credentials *credentials, const char *urls,
                           GError **error)
{
    g_auto(GStrv) all = fps_addresses_split(urls);
    for (char **url = all; *url != NULL; url++)
        if (!check_for(credentials, *url, error))
            return false;
    return true;
}

struct fps_digest fps_auth_proof(const struct fps_token *token, enum fps_prover prover,
                                 const struct fps_digest *server_nonce,
                                 const struct fps_digest *client_nonce)
{
    /* Naming the prover keeps one side's proof from being reflected as the other's. */
    uint8_t message[1 + 2 * FPS_DIGEST_BYTES] = {prover == FPS_CLIENT_PROVES ? 'c' : 's'};
    memcpy(message + 1, server_nonce->bytes, FPS_DIGEST_BYTES);
    memcpy(message + 1 + FPS_DIGEST_BYTES, client_nonce->bytes, FPS_DIGEST_BYTES);
    struct fps_digest proof;
    crypto_auth_hmacsha256(proof.bytes, message, sizeof message, token->key.bytes);
    return proof;
}

struct fps_signed_text fps_auth_transcript_text(const struct fps_auth_transcript *transcript,
                                                enum fps_prover prover)
{
    return (struct fps_signed_text){prover == FPS_CLIENT_PROVES ? "flexps client 1"
                                                                : "flexps server 1",
                                    transcript, sizeof *transcript};
}

bool fps_auth_matches(const struct fps_digest *a, const struct fps_digest *b)
{
    return crypto_verify_32(a->bytes, b->bytes) == 0;
}

struct fps_digest fps_auth_nonce(void)
{
    struct fps_digest nonce;
    fps_sodium_start();
    randombytes_buf(nonce.bytes, sizeof nonce.bytes);
    return nonce;
}

uint64_t fps_unique_number(void)
{
    struct fps_digest nonce = fps_auth_nonce();
    uint64_t number;
    memcpy(&number, nonce.bytes, sizeof number);
    return number >> 11 | 1; /* 53 bits survive any JSON or msgpack library */
}
