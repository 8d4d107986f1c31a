/* Reads an authority's folder, to issue or revoke a certificate. */
#include "proto/tls/tls_private.h"

void fps_tls_authority_clear(fps_tls_authority *authority)
{
    fps_tls_file_clear(&authority->file);
    fps_tls_file_clear(&authority->key_file);
    fps_tls_file_clear(&authority->revoked_file);
    g_clear_pointer(&authority->crls, g_ptr_array_unref);
    g_clear_pointer(&authority->certificates, g_ptr_array_unref);
    if (authority->key != NULL)
        fps_openssl.EVP_PKEY_free(authority->key);
}

static bool read_signer(const char *folder, fps_tls_authority *authority, GError **error)
{
    if (fps_tls_file_read(folder, FPS_TLS_AUTHORITY, &authority->file, error))
        authority->certificates = fps_tls_parse_certificates(&authority->file, error);
    if (authority->certificates != NULL &&
        fps_tls_file_read(folder, FPS_TLS_AUTHORITY_KEY, &authority->key_file, error))
        authority->key = fps_tls_parse_key(&authority->key_file, authority->certificates,
                                           &authority->certificate, error);
    return authority->key != NULL ||
           fps_fail_within(error, "%s is not an authority from flexpsctl tls init: ", folder);
}

bool fps_tls_authority_read(const char *folder, fps_tls_authority *authority, GError **error)
{
    if (!read_signer(folder, authority, error) ||
        !fps_tls_file_read_revoked(folder, &authority->revoked_file, error))
        return false;
    authority->crls = fps_tls_crls_load(&authority->revoked_file, authority->certificates, error);
    return authority->crls != NULL;
}
