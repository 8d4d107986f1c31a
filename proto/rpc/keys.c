#include "proto/rpc/keys.h"

#include "proto/rpc/auth.h"

#include <string.h>

#define SECRET_PREFIX "flexps-secret-key-1:"

static bool parse_hex(const char *text, struct fps_digest *value)
{
    return strlen(text) == 2 * sizeof value->bytes &&
           sodium_hex2bin(value->bytes, sizeof value->bytes, text, strlen(text), NULL, NULL,
                          NULL) == 0;
}

static bool write_line(const char *path, const char *prefix, const struct fps_digest *value,
                       int mode, GError **error)
{
    struct fps_digest_text digits = fps_digest_text(value);
    g_autofree char *line = g_strconcat(prefix, digits.hex, "\n", NULL);
    return g_file_set_contents_full(
        path, line, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, mode, error);
}

bool fps_identity_create(const char *path, struct fps_identity *identity, GError **error)
{
    g_autofree char *public_path = g_strconcat(path, ".pub", NULL);
    const char *taken = g_file_test(path, G_FILE_TEST_EXISTS)          ? path
                        : g_file_test(public_path, G_FILE_TEST_EXISTS) ? public_path
                                                                       : NULL;
    if (taken != NULL)
        return fps_fail(error, FPS_INVALID, "%s exists, and a key is never replaced", taken);
    struct fps_digest seed = fps_auth_nonce();
    crypto_sign_seed_keypair(identity->key.bytes, identity->secret, seed.bytes);
    return write_line(path, SECRET_PREFIX, &seed, 0600, error) &&
           write_line(public_path, "", &identity->key, 0666, error);
}

bool fps_identity_load(const char *path, struct fps_identity *identity, GError **error)
{
    g_autofree char *text = NULL;
    struct fps_digest seed;
    if (!g_file_get_contents(path, &text, NULL, error))
        return fps_error_recode(error, FPS_INVALID);
    const char *start = strstr(g_strstrip(text), SECRET_PREFIX);
    if (start == NULL || !parse_hex(start + strlen(SECRET_PREFIX), &seed))
        return fps_fail(error, FPS_INVALID, "%s is not a secret key from flexpsctl members key",
                        path);
    crypto_sign_seed_keypair(identity->key.bytes, identity->secret, seed.bytes);
    sodium_memzero(text, strlen(text));
    sodium_memzero(&seed, sizeof seed);
    return true;
}

bool fps_public_key_parse(const char *text, struct fps_digest *key, GError **error)
{
    if (strstr(text, SECRET_PREFIX) != NULL)
        return fps_fail(error, FPS_INVALID, "that is a secret key; give the public one, in .pub");
    return (parse_hex(text, key) && crypto_core_ed25519_is_valid_point(key->bytes) == 1) ||
           fps_fail(error, FPS_INVALID, "expected a public key, which has 64 hex digits");
}

static struct fps_digest digest_of(struct fps_signed_text text)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, text.purpose, strlen(text.purpose) + 1);
    fps_hasher_add(&hasher, text.data, text.size_bytes);
    return fps_hasher_finish(&hasher);
}

struct fps_signature fps_sign(const struct fps_identity *identity, struct fps_signed_text text)
{
    struct fps_digest digest = digest_of(text);
    struct fps_signature signature;
    crypto_sign_detached(signature.bytes, NULL, digest.bytes, sizeof digest.bytes,
                         identity->secret);
    return signature;
}

bool fps_signature_verify(const struct fps_signature *signature, const struct fps_digest *key,
                          struct fps_signed_text text)
{
    struct fps_digest digest = digest_of(text);
    return crypto_sign_verify_detached(signature->bytes, digest.bytes, sizeof digest.bytes,
                                       key->bytes) == 0;
}
