#include "proto/wire/encrypted.h"

#include <string.h>

/* clang-format off */
FPS_WIRE_SCHEMA(fps_encrypted,
    FPS_FIELD("nonce", fps_encrypted, nonce, PLAIN),
    FPS_FIELD("data", fps_encrypted, data, BYTES));
/* clang-format on */

static struct fps_digest derive_key(const struct fps_digest *token_key)
{
    static const char purpose[] = "flexps secret 1";
    struct fps_digest key;
    crypto_auth_hmacsha256(key.bytes, (const uint8_t *)purpose, strlen(purpose), token_key->bytes);
    return key;
}

struct fps_encrypted fps_encrypt(const struct fps_wire_schema *schema, const void *message,
                                 struct fps_digest token_key)
{
    struct fps_encrypted encrypted = {.data = fps_wire_to_bytes(schema, message)};
    if (!fps_digest_is_set(&token_key))
        return encrypted;
    g_autoptr(GBytes) plain = encrypted.data;
    size_t size_bytes = g_bytes_get_size(plain);
    uint8_t *box = g_malloc(size_bytes + crypto_secretbox_MACBYTES);
    struct fps_digest key = derive_key(&token_key);
    randombytes_buf(encrypted.nonce.bytes, crypto_secretbox_NONCEBYTES);
    crypto_secretbox_easy(box, g_bytes_get_data(plain, NULL), size_bytes, encrypted.nonce.bytes,
                          key.bytes);
    encrypted.data = g_bytes_new_take(box, size_bytes + crypto_secretbox_MACBYTES);
    return encrypted;
}

bool fps_decrypt(const struct fps_encrypted *encrypted, struct fps_digest token_key,
                 const struct fps_wire_schema *schema, void *message, GError **error)
{
    if (!fps_digest_is_set(&token_key))
        return fps_wire_decode(schema, encrypted->data, NULL, message, error);
    size_t box_bytes = g_bytes_get_size(encrypted->data);
    size_t size_bytes = box_bytes - MIN(box_bytes, crypto_secretbox_MACBYTES);
    uint8_t *text = g_malloc(size_bytes);
    g_autoptr(GBytes) plain = g_bytes_new_take(text, size_bytes);
    struct fps_digest key = derive_key(&token_key);
    if (size_bytes == 0 ||
        crypto_secretbox_open_easy(text, g_bytes_get_data(encrypted->data, NULL), box_bytes,
                                   encrypted->nonce.bytes, key.bytes) != 0)
        return fps_fail(error, FPS_DENIED, "a message was encrypted under another token");
    return fps_wire_decode(schema, plain, NULL, message, error);
}
