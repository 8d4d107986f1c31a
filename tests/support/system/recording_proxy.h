/* A relay on loopback that keeps every byte which passes through it. */
#pragma once

#include <glib.h>

typedef struct tap tap;

/* `url` is a tcp address on 127.0.0.1. */
tap *tap_open(const char *url);

/* One that keeps nothing, and at one read in `odds`, either way, drops it and its connection. */
tap *tap_open_flaky(const char *url, unsigned odds);
unsigned tap_cuts(const tap *relay);

/* Where to connect in place of that. */
const char *tap_url(const tap *relay);

/* Frees the tap once its clients have gone. Returns all that passed, both ways, with each
 * direction of each connection in one piece. `sent_bytes` gets how much of it the clients sent. */
GBytes *tap_close(tap *relay, size_t *sent_bytes);
