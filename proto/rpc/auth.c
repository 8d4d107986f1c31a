#include "proto/rpc/auth.h"

#include "proto/net/address.h"
#include "proto/tls/tls.h"

#include <string.h>

bool fps_token_load(const char *path, struct fps_token *token, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return fps_error_recode(error, FPS_INVALID);
    size_t length = strlen(g_strstrip(text));
    token->key = fps_digest_of(text, length);
    sodium_memzero(text, length);
    return length > 0 || fps_fail(error, FPS_INVALID, "%s: the token file is empty", path);
}

bool fps_token_ensure(const char *path, struct fps_token *token, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        struct fps_digest secret = fps_auth_nonce();
        struct fps_digest_text text = fps_digest_text(&secret);
        text.hex[sizeof text.hex - 1] = '\n';
        if (!g_file_set_contents_full(path, text.hex, sizeof text.hex,
                                      G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                      0600, error))
            return false;
    }
    return fps_token_load(path, token, error);
}

bool fps_credentials_load(const char *token_file, const char *tls_dir,
                          struct fps_credentials *credentials, GError **error)
{
    credentials->has_token = token_file != NULL;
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
               "tcp needs a token; give --token-file a copy of one from the server's state folder");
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
    if (sodium_init() < 0)
        g_error("libsodium cannot start");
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
