#include "common/base/digest.h"

#include <string.h>

void fps_sodium_start(void)
{
    if (sodium_init() < 0)
        g_error("libsodium cannot start");
}

void fps_hasher_start(struct fps_hasher *hasher)
{
    fps_sodium_start();
    crypto_generichash_init(&hasher->state, NULL, 0, FPS_DIGEST_BYTES);
}

void fps_hasher_add(struct fps_hasher *hasher, const void *data, size_t size_bytes)
{
    if (size_bytes > 0)
        crypto_generichash_update(&hasher->state, data, size_bytes);
}

struct fps_digest fps_hasher_finish(struct fps_hasher *hasher)
{
    struct fps_digest digest;
    crypto_generichash_final(&hasher->state, digest.bytes, sizeof digest.bytes);
    return digest;
}

struct fps_digest fps_digest_of(const void *data, size_t size_bytes)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, data, size_bytes);
    return fps_hasher_finish(&hasher);
}

struct fps_digest fps_digest_of_bytes(GBytes *bytes)
{
    return fps_digest_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

struct fps_digest_text fps_digest_text(const struct fps_digest *digest)
{
    struct fps_digest_text text;
    sodium_bin2hex(text.hex, sizeof text.hex, digest->bytes, sizeof digest->bytes);
    return text;
}

bool fps_digest_parse(const char *text, struct fps_digest *digest)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return digits == 2 * sizeof digest->bytes && text[digits] == '\0' &&
           sodium_hex2bin(digest->bytes, sizeof digest->bytes, text, digits, NULL, NULL, NULL) == 0;
}

bool fps_digest_equal(const struct fps_digest *a, const struct fps_digest *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

guint fps_digest_key_hash(const void *digest)
{
    guint hash = 0;
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

gboolean fps_digest_key_equal(const void *a, const void *b)
{
    return fps_digest_equal(a, b);
}

bool fps_digest_is_set(const struct fps_digest *digest)
{
    return !sodium_is_zero(digest->bytes, sizeof digest->bytes);
}
