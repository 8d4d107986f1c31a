/* Network addresses, written as URLs: ipc://PATH, tcp://HOST:PORT and tls+tcp://HOST:PORT. Errors
 * are FPS_INVALID. */
#pragma once

#include "common/base/error.h"

bool fps_address_check(const char *url, GError **error);

/* A coordinator and its standbys are given as URLs separated by commas. */
GStrv fps_addresses_split(const char *urls);
bool fps_addresses_check(const char *urls, GError **error);

/* The path of an ipc URL, or NULL for any other. */
const char *fps_address_path(const char *url);

/* The functions below take URLs that have passed fps_address_check. */

bool fps_address_is_tls(const char *url);

/* Whether the URL is tcp without TLS. */
bool fps_address_is_plaintext(const char *url);

/* The URL of the bare connection: the end of `url`, after any "tls+". */
const char *fps_address_without_tls(const char *url);

/* Whether only this host can reach the address. */
bool fps_address_is_local(const char *url);

/* Whether the URL is ipc, on loopback or encrypted, so that no other host can eavesdrop. */
bool fps_address_is_private(const char *url);

/* Whether the host is a wildcard such as 0.0.0.0, which another host cannot dial. */
bool fps_address_is_wildcard(const char *url);

/* Without the brackets of an IPv6 address. Not for ipc. */
char *fps_address_host(const char *url);

/* 0 for ipc. */
int fps_address_port(const char *url);

/* A copy with another port; an ipc URL is copied as it is. */
char *fps_address_with_port(const char *url, int port);

/* A copy with the host of `other`. Neither is ipc. */
char *fps_address_with_host_of(const char *url, const char *other);

/* The default address for publishing events: the next port, or PATH.events. */
char *fps_address_for_events(const char *url);

/* The URL at which this host reaches its own listener, which may be on a wildcard. */
char *fps_address_from_inside(const char *url);
