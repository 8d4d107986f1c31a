/* Sends secrets to tasks over a channel that others can read but not change, such as srun's.
 *
 * Each task makes a key pair for this one use, and prints the public key. All tasks then get the
 * same text: a line for each, with a random key in a sealed box that only that task can open, and a
 * last line with the secrets under that random key. */
#pragma once

#include "common/base/error.h"

#include <sodium.h>
#include <stdio.h>

struct fps_sealing_key {
    uint8_t bytes[crypto_box_PUBLICKEYBYTES];
};

struct fps_sealing_pair {
    struct fps_sealing_key public_key;
    uint8_t secret_key[crypto_box_SECRETKEYBYTES];
};

/* Makes a key pair, and returns the line, without a newline, that announces its public key. */
char *fps_sealing_pair_make(struct fps_sealing_pair *pair);

/* False if `line` announces no key. */
bool fps_sealing_key_parse(const char *line, struct fps_sealing_key *key);

/* The text that gives `secrets` to the holders of these keys. */
char *fps_seal(const char *secrets, const struct fps_sealing_key *keys, size_t count,
               GError **error);

/* Reads such a text up to its last line, and returns the secrets. Wipes `pair` in any case. */
char *fps_unseal(FILE *text, struct fps_sealing_pair *pair, GError **error);
