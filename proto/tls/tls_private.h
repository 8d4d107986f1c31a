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

/* Reads FPS_TLS_REVOKED. The text stays NULL if there is none. */
bool fps_tls_file_read_revoked(const char *folder, struct fps_tls_file *file, GError **error);

/* Wipes the text, which may be a key. */
void fps_tls_file_clear(struct fps_tls_file *file);

/* Every X509 in the file, and at least one. */
GPtrArray *fps_tls_parse_certificates(const struct fps_tls_file *file, GError **error);

/* Every X509_CRL in the file: none if it is absent, and otherwise at least one. */
GPtrArray *fps_tls_parse_crls(const struct fps_tls_file *file, GError **error);

/* The key must be that of one of `certificates`, which is stored in `owner`. */
EVP_PKEY *fps_tls_parse_key(const struct fps_tls_file *file, const GPtrArray *certificates,
                            X509 **owner, GError **error);

int64_t fps_tls_end_unix(const X509 *certificate);

/* The common name of the subject, fit to be printed. */
char *fps_tls_holder_name(const X509 *certificate);

/* What was written to a memory BIO. The text belongs to `memory`, which wipes it when freed. */
const char *fps_tls_text_of(BIO *memory);

/* The contents of an issued certificate's folder. */
typedef struct {
    struct fps_tls_file authorities, certificate, key, revoked;
} fps_tls_files;

bool fps_tls_files_read(const char *folder, fps_tls_files *files, GError **error);
void fps_tls_files_clear(fps_tls_files *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_tls_files, fps_tls_files_clear)

/* crl.c: revocation lists */

/* Parses the file, and checks the signature of each list that names one of `authorities`. Other
 * lists are kept but match no trusted certificate, as when an authority has been replaced. */
GPtrArray *fps_tls_crls_load(const struct fps_tls_file *file, const GPtrArray *authorities,
                             GError **error);
bool fps_tls_crls_contain(const GPtrArray *crls, X509 *certificate);
bool fps_tls_crl_is_from(const X509_CRL *crl, const X509 *authority);

/* authority.c: the contents of an authority's folder */

typedef struct {
    struct fps_tls_file file, key_file, revoked_file;
    GPtrArray *certificates, *crls;
    X509 *certificate; /* the one that the key belongs to */
    EVP_PKEY *key;
} fps_tls_authority;

bool fps_tls_authority_read(const char *folder, fps_tls_authority *authority, GError **error);
void fps_tls_authority_clear(fps_tls_authority *authority);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_tls_authority, fps_tls_authority_clear)

/* tls.c: the configuration */

struct fps_tls {
    SSL_CTX *context;
    const char *folder;  /* absolute and interned */
    uint64_t generation; /* greater for each later load */
    GPtrArray *authorities, *crls;
    enum fps_tls_side side;
    struct fps_tls_expiry expiry;
    uint64_t records_per_key; /* after which a session changes the key that it sends with */
};

fps_tls *fps_tls_new(const char *folder, const fps_tls_files *files, enum fps_tls_side side,
                     GError **error);

/* What an X509_V_ERR code says about a certificate, as the rest of a sentence. */
const char *fps_tls_verify_error(long code);

/* peers.c: the peers of open sessions */

struct fps_tls_peer {
    fps_tls_close_fn *close;
    void *self;
    const char *folder;
    uint64_t generation;           /* of the last fps_tls that trusted it */
    X509 *certificate, *authority; /* the session's; NULL until it is added */
    GList link;
};

/* Call once `ssl` has verified the peer against `tls`. */
void fps_tls_peer_add(struct fps_tls_peer *peer, const fps_tls *tls, const SSL *ssl);
void fps_tls_peer_remove(struct fps_tls_peer *peer);

/* Closes the sessions from earlier loads of the same folder whose peers `tls` does not trust. */
void fps_tls_close_distrusted(const fps_tls *tls);
