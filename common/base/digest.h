/* BLAKE2b-256 digests, which name blobs and models. */
#pragma once

#include <glib.h>
#include <sodium.h>
#include <stdbool.h>
#include <stdint.h>

#define FPS_DIGEST_BYTES 32

struct fps_digest {
    uint8_t bytes[FPS_DIGEST_BYTES];
};

struct fps_digest_text {
    char hex[2 * FPS_DIGEST_BYTES + 1];
};

/* Needs 64-byte alignment, which the stack gives and malloc does not. */
struct fps_hasher {
    crypto_generichash_state state;
};

/* Call before using libsodium. The first call picks the fastest code for this CPU; later ones only
 * take a lock. */
void fps_sodium_start(void);

void fps_hasher_start(struct fps_hasher *hasher);
void fps_hasher_add(struct fps_hasher *hasher, const void *data, size_t size_bytes);
struct fps_digest fps_hasher_finish(struct fps_hasher *hasher);

struct fps_digest fps_digest_of(const void *data, size_t size_bytes);
struct fps_digest fps_digest_of_bytes(GBytes *bytes);
struct fps_digest_text fps_digest_text(const struct fps_digest *digest);

/* False unless `text` is as fps_digest_text writes it. */
bool fps_digest_parse(const char *text, struct fps_digest *digest);
bool fps_digest_equal(const struct fps_digest *a, const struct fps_digest *b);

/* For a GHashTable whose keys are digests. The hash has no salt, so it does not suit keys that an
 * untrusted sender chooses. */
guint fps_digest_key_hash(const void *digest);
gboolean fps_digest_key_equal(const void *a, const void *b);

/* All zeros stands for "no blob". */
bool fps_digest_is_set(const struct fps_digest *digest);
