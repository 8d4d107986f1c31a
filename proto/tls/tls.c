/* Configures TLS from a certificate folder, and verifies the certificate as a peer would, so that
 * mistakes show at start-up. */
#include "proto/tls/tls_private.h"

/* AES-128-GCM comes first because it is the fastest on a CPU with instructions for AES. */
#define SUITES_1_3 "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
#define SUITES_1_2 "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-ECDSA-CHACHA20-POLY1305"

enum {
    RECORDS_PER_KEY = 1 << 23, /* RFC 8446 allows AES-GCM 2^24.5 */
};

const char *fps_tls_verify_error(long code)
{
    switch (code) {
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
        return "is from another authority than " FPS_TLS_AUTHORITY;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_INVALID_PURPOSE:
        return "was not issued with --role server";
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return "has expired; issue a new one";
    case X509_V_ERR_CERT_REVOKED:
        return "is revoked";
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return "is not valid yet; check the clocks";
    default:
        return "is not one that flexpsctl tls issue makes";
    }
}

static void require_server_name(X509_VERIFY_PARAM *rules)
{
    fps_openssl.X509_VERIFY_PARAM_set_hostflags(rules, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT |
                                                           X509_CHECK_FLAG_NO_WILDCARDS);
    fps_openssl_must(fps_openssl.X509_VERIFY_PARAM_set1_host(rules, FPS_TLS_SERVER_NAME, 0));
}

static int verify_peer(X509_STORE_CTX *check, void *data)
{
    const fps_tls *tls = data;
    if (fps_openssl.X509_verify_cert(check) <= 0)
        return 0;
    if (!fps_tls_crls_contain(tls->crls, fps_openssl.X509_STORE_CTX_get0_cert(check)))
        return 1;
    fps_openssl.X509_STORE_CTX_set_error(check, X509_V_ERR_CERT_REVOKED);
    return 0;
}

/* Sessions are never resumed, so each connection proves a certificate that is valid now. */
static bool configure(SSL_CTX *context, enum fps_tls_side side)
{
    fps_openssl.SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_TICKET |
                                                 SSL_OP_NO_RENEGOTIATION);
    fps_openssl.SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    fps_openssl.SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    fps_openssl.SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                                   NULL);
    if (side == FPS_TLS_DIALS)
        require_server_name(fps_openssl.SSL_CTX_get0_param(context));
    return fps_openssl.SSL_CTX_set_num_tickets(context, 0) &&
           fps_openssl.SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
           fps_openssl.SSL_CTX_set_ciphersuites(context, SUITES_1_3) &&
           fps_openssl.SSL_CTX_set_cipher_list(context, SUITES_1_2);
}

static bool trust_authorities(fps_tls *tls, const fps_tls_files *files, GError **error)
{
    tls->authorities = fps_tls_parse_certificates(&files->authorities, error);
    if (tls->authorities == NULL)
        return false;
    X509_STORE *store = fps_openssl.SSL_CTX_get_cert_store(tls->context);
    for (guint i = 0; i < tls->authorities->len; i++)
        fps_openssl_must(fps_openssl.X509_STORE_add_cert(store, tls->authorities->pdata[i]));
    fps_openssl.SSL_CTX_set_cert_verify_callback(tls->context, verify_peer, tls);
    tls->crls = fps_tls_crls_load(&files->revoked, tls->authorities, error);
    return tls->crls != NULL;
}

/* Also notes when the certificate expires, and the one of the authorities that signed it. */
static bool verify(fps_tls *tls, X509 *certificate, const char *folder, GError **error)
{
    g_autoptr(X509_STORE_CTX) check = fps_openssl.X509_STORE_CTX_new();
    X509_STORE *store = fps_openssl.SSL_CTX_get_cert_store(tls->context);
    fps_openssl_must(check != NULL &&
                     fps_openssl.X509_STORE_CTX_init(check, store, certificate, NULL));
    if (tls->side == FPS_TLS_LISTENS)
        require_server_name(fps_openssl.X509_STORE_CTX_get0_param(check));
    bool valid = fps_openssl.X509_verify_cert(check) > 0;
    fps_openssl.ERR_clear_error();
    if (!valid)
        return fps_fail(error, FPS_DENIED, "the certificate in %s %s", folder,
                        fps_tls_verify_error(fps_openssl.X509_STORE_CTX_get_error(check)));
    const OPENSSL_STACK *chain = (OPENSSL_STACK *)fps_openssl.X509_STORE_CTX_get0_chain(check);
    int64_t own_unix = fps_tls_end_unix(certificate);
    int64_t authority_unix = fps_tls_end_unix(
        fps_openssl.OPENSSL_sk_value(chain, fps_openssl.OPENSSL_sk_num(chain) - 1));
    tls->expiry =
        (struct fps_tls_expiry){MIN(own_unix, authority_unix), authority_unix <= own_unix};
    return true;
}

static bool use_certificate(fps_tls *tls, const char *folder, const fps_tls_files *files,
                            GError **error)
{
    g_autoptr(GPtrArray) certificates = fps_tls_parse_certificates(&files->certificate, error);
    if (certificates == NULL)
        return false;
    X509 *certificate;
    g_autoptr(EVP_PKEY) key = fps_tls_parse_key(&files->key, certificates, &certificate, error);
    if (key == NULL || !verify(tls, certificate, folder, error))
        return false;
    return (fps_openssl.SSL_CTX_use_certificate(tls->context, certificate) &&
            fps_openssl.SSL_CTX_use_PrivateKey(tls->context, key)) ||
           fps_fail(error, FPS_INVALID, "OpenSSL refuses the certificate in %s: %s", folder,
                    fps_openssl_take_error());
}

static bool set_up(fps_tls *tls, const char *folder, const fps_tls_files *files, GError **error)
{
    g_autoptr(fps_openssl_use) use = fps_openssl_begin();
    if (use == NULL)
        return fps_fail(error, FPS_CANCELLED, "the program is exiting");
    tls->context = fps_openssl.SSL_CTX_new(fps_openssl.TLS_method());
    if (tls->context == NULL || !configure(tls->context, tls->side))
        return fps_fail(error, FPS_FAILED, "cannot set up TLS: %s", fps_openssl_take_error());
    return trust_authorities(tls, files, error) && use_certificate(tls, folder, files, error);
}

fps_tls *fps_tls_new(const char *folder, const fps_tls_files *files, enum fps_tls_side side,
                     GError **error)
{
    static _Atomic uint64_t loads;
    g_autofree char *path = g_canonicalize_filename(folder, NULL);
    g_autoptr(fps_tls) tls = g_atomic_rc_box_new0(fps_tls);
    *tls = (fps_tls){.folder = g_intern_string(path),
                     .generation = ++loads,
                     .side = side,
                     .records_per_key = RECORDS_PER_KEY};
    return fps_openssl_load(error) && set_up(tls, folder, files, error) ? g_steal_pointer(&tls)
                                                                        : NULL;
}

static void clear(void *data)
{
    fps_tls *tls = data;
    g_autoptr(fps_openssl_use) use = fps_openssl_begin();
    if (use == NULL || tls->context == NULL)
        return;
    fps_openssl.SSL_CTX_free(tls->context);
    g_clear_pointer(&tls->authorities, g_ptr_array_unref);
    g_clear_pointer(&tls->crls, g_ptr_array_unref);
}

void fps_tls_unref(fps_tls *tls)
{
    g_atomic_rc_box_release_full(tls, clear);
}

struct fps_tls_expiry fps_tls_expiry(const fps_tls *tls)
{
    return tls->expiry;
}

bool fps_tls_is_revoked(const fps_tls *tls)
{
    g_autoptr(fps_openssl_use) use = fps_openssl_begin();
    return use != NULL &&
           fps_tls_crls_contain(tls->crls, fps_openssl.SSL_CTX_get0_certificate(tls->context));
}
