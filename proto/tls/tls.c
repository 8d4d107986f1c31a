/* Loads a certificate folder and verifies it as a peer would, so that mistakes show at start-up. */
#include "proto/tls/tls_private.h"

#include <mbedtls/error.h>
#include <sodium.h>

void fps_tls_must(int result)
{
    if (result >= 0)
        return;
    char cause[128];
    mbedtls_strerror(result, cause, sizeof cause);
    g_error("mbedTLS: %s", cause);
}

int fps_tls_random(G_GNUC_UNUSED void *unused, unsigned char *out, size_t size_bytes)
{
    if (sodium_init() < 0)
        g_error("libsodium cannot start");
    randombytes_buf(out, size_bytes);
    return 0;
}

/* The size includes the terminating NUL, by which mbedTLS recognizes PEM. */
static unsigned char *read_pem(const char *path, size_t *size_bytes, GError **error)
{
    char *text = NULL;
    if (!g_file_get_contents(path, &text, size_bytes, error))
        fps_error_recode(error, FPS_INVALID);
    ++*size_bytes;
    return (unsigned char *)text;
}

bool fps_tls_read_certificate(const char *folder, const char *name, mbedtls_x509_crt *certificate,
                              GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    size_t size_bytes = 0;
    g_autofree unsigned char *text = read_pem(path, &size_bytes, error);
    return text != NULL && (mbedtls_x509_crt_parse(certificate, text, size_bytes) == 0 ||
                            fps_fail(error, FPS_INVALID, "%s is not a certificate", path));
}

bool fps_tls_read_key(const char *folder, const char *name, const mbedtls_x509_crt *certificate,
                      mbedtls_pk_context *key, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    size_t size_bytes = 0;
    g_autofree unsigned char *text = read_pem(path, &size_bytes, error);
    if (text == NULL)
        return false;
    int result = mbedtls_pk_parse_key(key, text, size_bytes, NULL, 0);
    sodium_memzero(text, size_bytes);
    if (result != 0 || !mbedtls_pk_can_do(key, MBEDTLS_PK_ECDSA))
        return fps_fail(error, FPS_INVALID, "%s is not an ECDSA private key", path);
    return mbedtls_pk_check_pair(&certificate->pk, key) == 0 ||
           fps_fail(error, FPS_INVALID, "%s is not the key of the certificate beside it", path);
}

const char *fps_tls_verify_error(uint32_t verify_flags)
{
    if (verify_flags & MBEDTLS_X509_BADCERT_NOT_TRUSTED)
        return "is from another authority than " FPS_TLS_AUTHORITY;
    if (verify_flags & (MBEDTLS_X509_BADCERT_CN_MISMATCH | MBEDTLS_X509_BADCERT_EXT_KEY_USAGE))
        return "was not issued with --role server";
    if (verify_flags & MBEDTLS_X509_BADCERT_EXPIRED)
        return "has expired; issue a new one";
    if (verify_flags & MBEDTLS_X509_BADCERT_FUTURE)
        return "is not valid yet; check the clocks";
    return "is not one that flexpsctl tls issue makes";
}

static bool verify(fps_tls *tls, const char *folder, enum fps_tls_side side, GError **error)
{
    uint32_t verify_flags = 0;
    return mbedtls_x509_crt_verify(&tls->certificate, &tls->authority, NULL,
                                   side == FPS_TLS_LISTENS ? FPS_TLS_SERVER_NAME : NULL,
                                   &verify_flags, NULL, NULL) == 0 ||
           fps_fail(error, FPS_DENIED, "the certificate in %s %s", folder,
                    fps_tls_verify_error(verify_flags));
}

static void configure(fps_tls *tls, enum fps_tls_side side)
{
    /* In mbedTLS the first is the faster, even where the CPU has instructions for AES. */
    static const int suites[] = {MBEDTLS_TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
                                 MBEDTLS_TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, 0};
    static const mbedtls_ecp_group_id curves[] = {MBEDTLS_ECP_DP_SECP256R1, MBEDTLS_ECP_DP_NONE};
    mbedtls_ssl_config *config = &tls->config;
    fps_tls_must(mbedtls_ssl_config_defaults(
        config, side == FPS_TLS_LISTENS ? MBEDTLS_SSL_IS_SERVER : MBEDTLS_SSL_IS_CLIENT,
        MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT));
    mbedtls_ssl_conf_min_version(config, MBEDTLS_SSL_MAJOR_VERSION_3, MBEDTLS_SSL_MINOR_VERSION_3);
    mbedtls_ssl_conf_ciphersuites(config, suites);
    mbedtls_ssl_conf_curves(config, curves);
    mbedtls_ssl_conf_rng(config, fps_tls_random, NULL);
    mbedtls_ssl_conf_authmode(config, MBEDTLS_SSL_VERIFY_REQUIRED);
    mbedtls_ssl_conf_ca_chain(config, &tls->authority, NULL);
    fps_tls_must(mbedtls_ssl_conf_own_cert(config, &tls->certificate, &tls->key));
}

static bool looks_issued(const char *folder, GError **error)
{
    g_autofree char *authority_key = g_build_filename(folder, FPS_TLS_AUTHORITY_KEY, NULL);
    g_autofree char *certificate = g_build_filename(folder, FPS_TLS_CERTIFICATE, NULL);
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return fps_fail(error, FPS_INVALID, "%s is not a folder; flexpsctl tls issue makes one",
                        folder);
    return g_file_test(certificate, G_FILE_TEST_EXISTS) ||
           !g_file_test(authority_key, G_FILE_TEST_EXISTS) ||
           fps_fail(error, FPS_INVALID,
                    "%s is an authority; give a folder that flexpsctl tls issue made from it",
                    folder);
}

fps_tls *fps_tls_load(const char *folder, enum fps_tls_side side, GError **error)
{
    g_autoptr(fps_tls) tls = g_atomic_rc_box_new0(fps_tls);
    mbedtls_x509_crt_init(&tls->authority);
    mbedtls_x509_crt_init(&tls->certificate);
    mbedtls_pk_init(&tls->key);
    mbedtls_ssl_config_init(&tls->config);
    if (!looks_issued(folder, error) ||
        !fps_tls_read_certificate(folder, FPS_TLS_AUTHORITY, &tls->authority, error) ||
        !fps_tls_read_certificate(folder, FPS_TLS_CERTIFICATE, &tls->certificate, error) ||
        !fps_tls_read_key(folder, FPS_TLS_KEY, &tls->certificate, &tls->key, error) ||
        !verify(tls, folder, side, error))
        return NULL;
    configure(tls, side);
    return g_steal_pointer(&tls);
}

static void clear(void *data)
{
    fps_tls *tls = data;
    mbedtls_ssl_config_free(&tls->config);
    mbedtls_pk_free(&tls->key);
    mbedtls_x509_crt_free(&tls->certificate);
    mbedtls_x509_crt_free(&tls->authority);
}

void fps_tls_unref(fps_tls *tls)
{
    g_atomic_rc_box_release_full(tls, clear);
}

bool fps_tls_check(const char *folder, enum fps_tls_side side, GError **error)
{
    g_autoptr(fps_tls) tls = fps_tls_load(folder, side, error);
    return tls != NULL;
}

static GDateTime *time_of(const mbedtls_x509_time *time)
{
    return g_date_time_new_utc(time->year, time->mon, time->day, time->hour, time->min, time->sec);
}

GDateTime *fps_tls_expiry(const fps_tls *tls)
{
    g_autoptr(GDateTime) own = time_of(&tls->certificate.valid_to);
    g_autoptr(GDateTime) authority = time_of(&tls->authority.valid_to);
    return g_date_time_ref(g_date_time_compare(own, authority) < 0 ? own : authority);
}
