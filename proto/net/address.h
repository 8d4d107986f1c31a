/* URLs: ipc://PATH, tcp://HOST:PORT and tls+tcp://HOST:PORT. Errors are FPS_INVALID. */
#pragma once

#include "common/base/error.h"

bool fps_address_check(const char *url, GError **error);

/* The path of an ipc URL, or NULL for any other. */
const char *fps_address_path(const char *url);

/* The rest take URLs that passed the check. */

bool fps_address_is_tls(const char *url);

/* Whether it is tcp without TLS. */
bool fps_address_is_plaintext(const char *url);

/* The URL of the bare connection: the end of `url`, after any "tls+". */
const char *fps_address_without_tls(const char *url);

/* Whether only this host can reach it. */
bool fps_address_is_local(const char *url);

/* Whether it is ipc, on loopback or encrypted, so that no other host can listen in. */
bool fps_address_is_private(const char *url);

/* Whether it stands for every address of this host, and so is of no use to another. */
bool fps_address_is_wildcard(const char *url);

/* 0 for ipc. */
int fps_address_port(const char *url);

/* A copy with another port; an ipc URL is copied as it is. */
char *fps_address_with_port(const char *url, int port);

/* A copy with the host of `other`. Neither is ipc. */
char *fps_address_with_host_of(const char *url, const char *other);

/* Where events go by default: the next port, or PATH.events. */
char *fps_address_for_events(const char *url);

/* The URL at which this host reaches its own listener, which may be on a wildcard. */
char *fps_address_from_inside(const char *url);
