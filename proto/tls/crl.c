/* Checks revocation lists, and looks certificates up in them. OpenSSL's own check would not do: it
 * refuses every peer once a list is out of date or an authority has none, and refuses the lists of
 * authorities without the key usage cRLSign, which earlier releases made. */
#include "proto/tls/tls_private.h"

bool fps_tls_crl_is_from(const X509_CRL *crl, const X509 *authority)
{
    return fps_openssl.X509_NAME_cmp(fps_openssl.X509_CRL_get_issuer(crl),
                                     fps_openssl.X509_get_subject_name(authority)) == 0;
}

static bool has_bad_signature(X509_CRL *crl, const GPtrArray *authorities)
{
    bool is_named = false, is_signed = false;
    for (guint i = 0; !is_signed && i < authorities->len; i++) {
        if (!fps_tls_crl_is_from(crl, authorities->pdata[i]))
            continue;
        EVP_PKEY *key = fps_openssl.X509_get0_pubkey(authorities->pdata[i]);
        is_named = true;
        is_signed = key != NULL && fps_openssl.X509_CRL_verify(crl, key) > 0;
    }
    fps_openssl.ERR_clear_error();
    return is_named && !is_signed;
}

GPtrArray *fps_tls_crls_load(const struct fps_tls_file *file, const GPtrArray *authorities,
                             GError **error)
{
    g_autoptr(GPtrArray) crls = fps_tls_parse_crls(file, error);
    for (guint i = 0; crls != NULL && i < crls->len; i++) {
        if (has_bad_signature(crls->pdata[i], authorities)) {
            fps_set_error(error, FPS_INVALID, "%s is not signed by the authority that it names",
                          file->path);
            return NULL;
        }
        /* The first look-up would sort the entries, while other threads search them. */
        fps_openssl.OPENSSL_sk_sort(
            (OPENSSL_STACK *)fps_openssl.X509_CRL_get_REVOKED(crls->pdata[i]));
    }
    return g_steal_pointer(&crls);
}

bool fps_tls_crls_contain(const GPtrArray *crls, X509 *certificate)
{
    for (guint i = 0; i < crls->len; i++)
        if (fps_openssl.X509_CRL_get0_by_cert(crls->pdata[i], NULL, certificate) == 1)
            return true;
    return false;
}
