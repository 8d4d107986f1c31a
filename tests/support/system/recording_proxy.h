/* A TCP proxy on loopback that records every byte which passes through it. */
#pragma once

#include <glib.h>

typedef struct recording_proxy recording_proxy;

/* `url` is a tcp address on 127.0.0.1. */
recording_proxy *recording_proxy_open(const char *url);

/* A proxy that records nothing. One read in `one_in`, in either direction, is discarded and its
 * connection closed. recording_proxy_drops counts those reads. */
recording_proxy *recording_proxy_open_flaky(const char *url, unsigned one_in);
unsigned recording_proxy_drops(const recording_proxy *proxy);

/* The address that clients connect to in place of the server's. */
const char *recording_proxy_url(const recording_proxy *proxy);

/* Frees the proxy; call it once its clients have gone. Returns the traffic of both directions, with
 * each direction of each connection contiguous. `sent_bytes` gets how much of it the clients
 * sent. */
GBytes *recording_proxy_close(recording_proxy *proxy, size_t *sent_bytes);
