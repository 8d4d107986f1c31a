/* The lines, with each value in base64:
 *
 *     flexps-key PUBLIC_KEY           from a task
 *     flexps-key PUBLIC_KEY BOX       to the tasks, for each of them
 *     flexps-secrets CIPHERTEXT       to the tasks, last */
#include "ctl/launch/sealing.h"

#include "common/base/digest.h"

#include <stdlib.h>
#include <string.h>

#define KEY_PREFIX "flexps-key "
#define SECRETS_PREFIX "flexps-secrets "

enum {
    KEY_BYTES = crypto_secretbox_KEYBYTES,
    BOX_BYTES = KEY_BYTES + crypto_box_SEALBYTES,
};

/* Each random key encrypts one message, so the nonce need not vary. */
static const uint8_t nonce[crypto_secretbox_NONCEBYTES] = {0};

static void append_base64(GString *text, const char *prefix, const uint8_t *data, size_t size_bytes)
{
    g_autofree char *encoded = g_base64_encode(data, size_bytes);
    g_string_append_printf(text, "%s%s", prefix, encoded);
}

static char *key_line(const struct fps_sealing_key *key)
{
    GString *line = g_string_new(NULL);
    append_base64(line, KEY_PREFIX, key->bytes, sizeof key->bytes);
    return g_string_free(line, FALSE);
}

/* Whether `text` encodes exactly `size_bytes`. */
static bool decode(const char *text, uint8_t *data, size_t size_bytes)
{
    size_t got = 0;
    return sodium_base642bin(data, size_bytes, text, strlen(text), " \r\n", &got, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           got == size_bytes;
}

char *fps_sealing_pair_make(struct fps_sealing_pair *pair)
{
    fps_sodium_start();
    crypto_box_keypair(pair->public_key.bytes, pair->secret_key);
    return key_line(&pair->public_key);
}

bool fps_sealing_key_parse(const char *line, struct fps_sealing_key *key)
{
    const char *start = strstr(line, KEY_PREFIX);
    return start != NULL && decode(start + strlen(KEY_PREFIX), key->bytes, sizeof key->bytes);
}

static bool append_box(GString *text, const uint8_t *key, const struct fps_sealing_key *recipient)
{
    uint8_t box[BOX_BYTES];
    if (crypto_box_seal(box, key, KEY_BYTES, recipient->bytes) != 0)
        return false;
    append_base64(text, KEY_PREFIX, recipient->bytes, sizeof recipient->bytes);
    append_base64(text, " ", box, sizeof box);
    g_string_append_c(text, '\n');
    return true;
}

static void append_secrets(GString *text, const uint8_t *key, const char *secrets)
{
    size_t size_bytes = strlen(secrets) + crypto_secretbox_MACBYTES;
    g_autofree uint8_t *ciphertext = g_malloc(size_bytes);
    crypto_secretbox_easy(ciphertext, (const uint8_t *)secrets, strlen(secrets), nonce, key);
    append_base64(text, SECRETS_PREFIX, ciphertext, size_bytes);
    g_string_append_c(text, '\n');
}

char *fps_seal(const char *secrets, const struct fps_sealing_key *keys, size_t count,
               GError **error)
{
    fps_sodium_start();
    uint8_t key[KEY_BYTES];
    crypto_secretbox_keygen(key);
    GString *text = g_string_new(NULL);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = append_box(text, key, &keys[i]) ||
             fps_fail(error, FPS_FAILED, "a task announced a public key that is not valid");
    append_secrets(text, key, secrets);
    sodium_memzero(key, sizeof key);
    return g_string_free(text, !ok);
}

static char *open_secrets(const char *encoded, const uint8_t *key)
{
    size_t size_bytes = 0;
    g_autofree uint8_t *ciphertext = g_base64_decode(encoded, &size_bytes);
    g_autofree char *secrets = g_malloc0(size_bytes + 1);
    return crypto_secretbox_open_easy((uint8_t *)secrets, ciphertext, size_bytes, nonce, key) == 0
               ? g_steal_pointer(&secrets)
               : NULL;
}

static bool open_box(const char *encoded, const struct fps_sealing_pair *pair, uint8_t *key)
{
    uint8_t box[BOX_BYTES];
    return decode(encoded, box, sizeof box) &&
           crypto_box_seal_open(key, box, sizeof box, pair->public_key.bytes, pair->secret_key) ==
               0;
}

char *fps_unseal(FILE *text, struct fps_sealing_pair *pair, GError **error)
{
    g_autofree char *own = key_line(&pair->public_key);
    g_autofree char *line = NULL;
    uint8_t key[KEY_BYTES];
    bool has_key = false, is_last = false;
    for (size_t capacity = 0; !is_last && getline(&line, &capacity, text) > 0;) {
        is_last = g_str_has_prefix(line, SECRETS_PREFIX);
        if (g_str_has_prefix(line, own))
            has_key = open_box(line + strlen(own), pair, key);
    }
    char *secrets = is_last && has_key ? open_secrets(line + strlen(SECRETS_PREFIX), key) : NULL;
    sodium_memzero(key, sizeof key);
    sodium_memzero(pair, sizeof *pair);
    if (secrets == NULL)
        fps_set_error(error, FPS_INVALID, "%s",
                      !is_last   ? "its input ended before its secrets came"
                      : !has_key ? "its secrets were not sealed to its key"
                                 : "its secrets were changed on the way");
    return secrets;
}
