/* Ed25519 keys and signatures, by which the members of a federation authenticate each other. A
 * public key has the size of a digest, and is kept in one. */
#pragma once

#include "common/base/digest.h"
#include "common/base/error.h"

struct fps_signature {
    uint8_t bytes[crypto_sign_BYTES];
};

struct fps_identity {
    struct fps_digest key;
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
};

/* Writes a new secret key to `path` with mode 0600, and its public key to PATH.pub. It replaces
 * neither. */
bool fps_identity_create(const char *path, struct fps_identity *identity, GError **error);

/* Errors are FPS_INVALID. */
bool fps_identity_load(const char *path, struct fps_identity *identity, GError **error);

/* From 64 hex digits. */
bool fps_public_key_parse(const char *text, struct fps_digest *key, GError **error);

/* `purpose` keeps a signature for one use from serving another. */
struct fps_signed_text {
    const char *purpose;
    const void *data;
    size_t size_bytes;
};

struct fps_signature fps_sign(const struct fps_identity *identity, struct fps_signed_text text);
bool fps_signature_verify(const struct fps_signature *signature, const struct fps_digest *key,
                          struct fps_signed_text text);
