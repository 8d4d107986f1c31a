/* A message within a message, for secrets. It is encrypted under the token that the connection has
 * proved, so that plain tcp does not show it. */
#pragma once

#include "common/base/digest.h"
#include "proto/wire/wire.h"

struct fps_encrypted {
    struct fps_digest nonce;
    GBytes *data;
};

extern const struct fps_wire_schema fps_encrypted_schema;

/* Over ipc `token_key` is all zeros, and the message is only encoded. The caller unrefs `data`. */
struct fps_encrypted fps_encrypt(const struct fps_wire_schema *schema, const void *message,
                                 struct fps_digest token_key);

/* Fills the zeroed `message`. FPS_DENIED if it was encrypted under another token. */
bool fps_decrypt(const struct fps_encrypted *encrypted, struct fps_digest token_key,
                 const struct fps_wire_schema *schema, void *message, GError **error);
