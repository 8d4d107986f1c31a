/* Adds a certificate to its authority's revocation list, an X.509 CRL as in RFC 5280. */
#include "common/base/clock.h"
#include "proto/tls/tls_private.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define NEVER_UNIX INT64_C(253402300799) /* the end of 9999, which RFC 5280 uses for "no date" */

static ASN1_TIME *new_time(int64_t at_unix)
{
    ASN1_TIME *made = fps_openssl.ASN1_TIME_set(NULL, at_unix);
    fps_openssl_must(made != NULL);
    return made;
}

static X509_CRL *new_crl(const X509 *issuer, const ASN1_TIME *now)
{
    X509_CRL *crl = fps_openssl.X509_CRL_new();
    g_autoptr(ASN1_TIME) never = new_time(NEVER_UNIX);
    fps_openssl_must(
        crl != NULL && fps_openssl.X509_CRL_set_version(crl, X509_CRL_VERSION_2) &&
        fps_openssl.X509_CRL_set_issuer_name(crl, fps_openssl.X509_get_subject_name(issuer)) &&
        fps_openssl.X509_CRL_set1_lastUpdate(crl, now) &&
        fps_openssl.X509_CRL_set1_nextUpdate(crl, never));
    return crl;
}

static void add_entry(X509_CRL *crl, X509 *certificate, ASN1_TIME *now)
{
    X509_REVOKED *entry = fps_openssl.X509_REVOKED_new();
    fps_openssl_must(entry != NULL &&
                     fps_openssl.X509_REVOKED_set_serialNumber(
                         entry, fps_openssl.X509_get_serialNumber(certificate)) &&
                     fps_openssl.X509_REVOKED_set_revocationDate(entry, now) &&
                     fps_openssl.X509_CRL_add0_revoked(crl, entry));
}

static void copy_entries(X509_CRL *to, X509_CRL *from)
{
    const OPENSSL_STACK *entries = (OPENSSL_STACK *)fps_openssl.X509_CRL_get_REVOKED(from);
    for (int i = 0; i < fps_openssl.OPENSSL_sk_num(entries); i++) {
        X509_REVOKED *copy = fps_openssl.X509_REVOKED_dup(fps_openssl.OPENSSL_sk_value(entries, i));
        fps_openssl_must(copy != NULL && fps_openssl.X509_CRL_add0_revoked(to, copy));
    }
}

/* A list only grows, so its length serves as its number. */
static void sign(X509_CRL *crl, const fps_tls_authority *authority)
{
    int length = fps_openssl.OPENSSL_sk_num((OPENSSL_STACK *)fps_openssl.X509_CRL_get_REVOKED(crl));
    g_autoptr(ASN1_INTEGER) number = fps_openssl.ASN1_INTEGER_new();
    X509V3_CTX context = {0};
    fps_openssl.X509V3_set_ctx(&context, authority->certificate, NULL, NULL, crl, 0);
    g_autoptr(X509_EXTENSION) key_id = fps_openssl.X509V3_EXT_nconf_nid(
        NULL, &context, NID_authority_key_identifier, "keyid,issuer");
    fps_openssl_must(number != NULL && key_id != NULL &&
                     fps_openssl.X509_CRL_add_ext(crl, key_id, -1) &&
                     fps_openssl.ASN1_INTEGER_set_uint64(number, (uint64_t)length) &&
                     fps_openssl.X509_CRL_add1_ext_i2d(crl, NID_crl_number, number, 0, 0) > 0 &&
                     fps_openssl.X509_CRL_sort(crl) &&
                     fps_openssl.X509_CRL_sign(crl, authority->key, fps_openssl.EVP_sha256()) > 0);
}

/* The lists of other authorities stay as they are. */
static void add_to_own_list(fps_tls_authority *authority, X509 *certificate)
{
    g_autoptr(ASN1_TIME) now = new_time(fps_now_unix());
    X509_CRL *crl = new_crl(authority->certificate, now);
    for (guint i = authority->crls->len; i-- > 0;) {
        if (fps_tls_crl_is_from(authority->crls->pdata[i], authority->certificate)) {
            copy_entries(crl, authority->crls->pdata[i]);
            g_ptr_array_remove_index(authority->crls, i);
        }
    }
    add_entry(crl, certificate, now);
    sign(crl, authority);
    g_ptr_array_add(authority->crls, crl);
}

static bool save(const char *folder, const GPtrArray *crls, GError **error)
{
    g_autoptr(BIO) text = fps_openssl.BIO_new(fps_openssl.BIO_s_mem());
    fps_openssl_must(text != NULL);
    for (guint i = 0; i < crls->len; i++)
        fps_openssl_must(fps_openssl.PEM_write_bio_X509_CRL(text, crls->pdata[i]));
    g_autofree char *path = g_build_filename(folder, FPS_TLS_REVOKED, NULL);
    return g_file_set_contents_full(path, fps_tls_text_of(text), -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0644, error) ||
           fps_error_recode(error, FPS_FAILED);
}

static X509 *read_certificate(const char *path, GError **error)
{
    bool is_folder = g_file_test(path, G_FILE_TEST_IS_DIR);
    struct fps_tls_file file = {0};
    g_autoptr(GPtrArray) all =
        fps_tls_file_read(path, is_folder ? FPS_TLS_CERTIFICATE : NULL, &file, error)
            ? fps_tls_parse_certificates(&file, error)
            : NULL;
    fps_tls_file_clear(&file);
    if (all != NULL && all->len > 1)
        fps_set_error(error, FPS_INVALID, "%s holds several certificates; give one", path);
    return all != NULL && all->len == 1 ? g_ptr_array_steal_index(all, 0) : NULL;
}

static bool is_issued_by(X509 *certificate, const X509 *issuer)
{
    bool issued = fps_openssl.X509_cmp(certificate, issuer) != 0 &&
                  fps_openssl.X509_verify(certificate, fps_openssl.X509_get0_pubkey(issuer)) > 0;
    fps_openssl.ERR_clear_error();
    return issued;
}

static bool update_list(const char *folder, X509 *certificate, const char *path, GError **error)
{
    g_auto(fps_tls_authority) authority = {0};
    if (!fps_tls_authority_read(folder, &authority, error))
        return false;
    if (!is_issued_by(certificate, authority.certificate))
        return fps_fail(error, FPS_INVALID, "%s was not issued by the authority in %s", path,
                        folder);
    if (fps_tls_crls_contain(authority.crls, certificate))
        return true;
    add_to_own_list(&authority, certificate);
    return save(folder, authority.crls, error);
}

/* Of two revocations at once, neither may be lost. */
static bool update_locked(const char *folder, X509 *certificate, const char *path, GError **error)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fps_fail_errno(error, FPS_INVALID, "cannot open the authority's folder %s", folder);
    bool done = flock(fd, LOCK_EX) == 0
                    ? update_list(folder, certificate, path, error)
                    : fps_fail_errno(error, FPS_FAILED, "cannot lock %s", folder);
    close(fd);
    return done;
}

char *fps_tls_revoke(const char *authority_dir, const char *path, GError **error)
{
    g_autoptr(X509) certificate = fps_openssl_load(error) ? read_certificate(path, error) : NULL;
    bool revoked = certificate != NULL && update_locked(authority_dir, certificate, path, error);
    return revoked ? fps_tls_holder_name(certificate) : NULL;
}
