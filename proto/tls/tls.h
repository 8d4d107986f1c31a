/* Mutual TLS between processes whose certificates come from one certificate authority. No sockets
 * are involved here: a session turns bytes into records and back. All of OpenSSL is behind this
 * header. */
#pragma once

#include "common/base/error.h"
#include "proto/tls/expiry.h"

#include <stdint.h>
#include <sys/types.h>

/* An authority's folder has the first two files, and an issued certificate's folder the last
 * three. FPS_TLS_AUTHORITY may hold several authorities, which are all trusted. Either folder may
 * also have FPS_TLS_REVOKED, with the revocation lists of any of them. */
#define FPS_TLS_AUTHORITY_KEY "ca-key.pem"
#define FPS_TLS_AUTHORITY "ca.pem"
#define FPS_TLS_CERTIFICATE "cert.pem"
#define FPS_TLS_KEY "key.pem"
#define FPS_TLS_REVOKED "crl.pem"

/* A certificate is for the DNS name ROLE.flexps.invalid. Whatever host a client dials, it expects
 * FPS_TLS_SERVER_NAME. */
#define FPS_TLS_DOMAIN ".flexps.invalid"
#define FPS_TLS_SERVER_NAME "server" FPS_TLS_DOMAIN

/* Making certificates. No file but FPS_TLS_REVOKED is ever replaced. Bad requests are FPS_INVALID.
 */

struct fps_tls_request {
    const char *folder; /* where to write; made if missing */
    const char *name;   /* of the subject; this and `role` are unused for an authority */
    const char *role;   /* server, worker, user or admin */
    int64_t from_unix;  /* the period of validity */
    int64_t until_unix;
};

bool fps_tls_create_authority(const struct fps_tls_request *request, GError **error);

/* Signs with the authority whose key is in the folder. Lowers `until_unix` if that expires
 * sooner. */
bool fps_tls_issue(const char *authority_dir, struct fps_tls_request *request, GError **error);

/* Adds a certificate to the FPS_TLS_REVOKED of the authority that issued it, unless it is there
 * already. `path` is an issued folder or a certificate's file. Returns the holder's name. */
char *fps_tls_revoke(const char *authority_dir, const char *path, GError **error);

/* Using certificates */

enum fps_tls_side {
    FPS_TLS_DIALS,
    FPS_TLS_LISTENS,
};

/* A loaded certificate folder. Sessions on any threads may share it. */
typedef struct fps_tls fps_tls;

/* Fails with FPS_INVALID if the files are missing or broken, and with FPS_DENIED if a peer
 * would refuse the certificate. */
fps_tls *fps_tls_load(const char *folder, enum fps_tls_side side, GError **error);
void fps_tls_unref(fps_tls *tls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_tls, fps_tls_unref)

/* Whether fps_tls_load would succeed. */
bool fps_tls_check(const char *folder, enum fps_tls_side side, GError **error);

/* For each dialled connection: the folder as it is now. While its files are unusable, as in the
 * middle of a copy, this logs the problem once and gives what this process last loaded from it. So
 * for FPS_TLS_LISTENS it cannot fail once fps_tls_load has succeeded. It also logs a warning, once
 * a day, if the expiry is near. */
fps_tls *fps_tls_latest(const char *folder, enum fps_tls_side side, GError **error);

/* For each accepted connection: what this process last loaded from the folder for FPS_TLS_LISTENS,
 * or NULL. It reads no file, so it takes an fps_tls_watch to follow changes. */
fps_tls *fps_tls_for_listener(const char *folder);

struct fps_tls_expiry fps_tls_expiry(const fps_tls *tls);

/* Whether the folder's own certificate is in its FPS_TLS_REVOKED. Such a folder still loads, so
 * that the rest of the list takes effect. */
bool fps_tls_is_revoked(const fps_tls *tls);

/* Turns those warnings off, for a program that reports on certificates itself. */
void fps_tls_mute_warnings(void);

/* The fps_tls_expiry_json of the certificate that this process listens with, or JSON's null if
 * `folder` is NULL. It reads no file. */
json_t *fps_tls_listener_json(const char *folder);

/* Calls fps_tls_latest now and then every second, and closes the folder's connections whose peer it
 * no longer trusts. NULL if `folder` is. */
typedef struct fps_tls_watch fps_tls_watch;
fps_tls_watch *fps_tls_watch_start(const char *folder, enum fps_tls_side side);
void fps_tls_watch_stop(fps_tls_watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_tls_watch, fps_tls_watch_stop)

/* One connection's encryption, for one thread at a time. */
typedef struct fps_tls_session fps_tls_session;

fps_tls_session *fps_tls_session_new(fps_tls *tls);
void fps_tls_session_free(fps_tls_session *session);

/* An fps_tls_watch calls `close` from its thread, at most once, if the peer's certificate is
 * revoked or its authority is dropped. `close` must neither block nor free a session. It is not
 * called after fps_tls_session_free. Set it before the handshake. */
typedef void fps_tls_close_fn(void *self);
void fps_tls_session_on_distrust(fps_tls_session *session, fps_tls_close_fn *close, void *self);

/* Bytes that have arrived and are not yet used. */
struct fps_tls_input {
    const uint8_t *at;
    size_t size_bytes;
};

/* Continues the handshake, then decrypts up to `size_bytes`. Returns how many, or 0 once `input` is
 * used up, or -1: with FPS_DENIED for a failed handshake, and FPS_UNREACHABLE later. After -1, only
 * fps_tls_take_output may be called. */
ssize_t fps_tls_decrypt(fps_tls_session *session, struct fps_tls_input *input, uint8_t *out,
                        size_t size_bytes, GError **error);

/* Returns how many bytes were consumed: none until the handshake has succeeded, and then all. The
 * listener must send first, since only its data tells the dialler of that success. */
size_t fps_tls_encrypt(fps_tls_session *session, const uint8_t *data, size_t size_bytes);

/* The records that encrypting or decrypting has left to be sent, or NULL. */
GByteArray *fps_tls_take_output(fps_tls_session *session);
