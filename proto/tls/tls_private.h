/* Internals of the TLS module: the files of a folder, and the configuration made from them. */
#pragma once

#include "proto/tls/openssl.h"
#include "proto/tls/tls.h"

/* folder.c: PEM files. Errors are FPS_INVALID. */

struct fps_tls_file {
    char *path;
    char *text;
    size_t size_bytes;
};

bool fps_tls_file_read(const char *folder, const char *name, struct fps_tls_file *file,
                       GError **error);

/* Wipes the text, which may be a key. */
void fps_tls_file_clear(struct fps_tls_file *file);

/* Every X509 in the file, and at least one. */
GPtrArray *fps_tls_parse_certificates(const struct fps_tls_file *file, GError **error);

/* The key must be that of one of `certificates`, which is stored in `owner`. */
EVP_PKEY *fps_tls_parse_key(const struct fps_tls_file *file, const GPtrArray *certificates,
                            X509 **owner, GError **error);

int64_t fps_tls_end_unix(const X509 *certificate);

/* The contents of an issued certificate's folder. */
typedef struct {
    struct fps_tls_file authorities, certificate, key;
} fps_tls_files;

bool fps_tls_files_read(const char *folder, fps_tls_files *files, GError **error);
void fps_tls_files_clear(fps_tls_files *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_tls_files, fps_tls_files_clear)

/* tls.c: the configuration */

struct fps_tls {
    SSL_CTX *context;
    enum fps_tls_side side;
    struct fps_tls_expiry expiry;
    uint64_t records_per_key; /* after which a session changes the key that it sends with */
};

fps_tls *fps_tls_new(const char *folder, const fps_tls_files *files, enum fps_tls_side side,
                     GError **error);

/* What an X509_V_ERR code says about a certificate, as the rest of a sentence. */
const char *fps_tls_verify_error(long code);
