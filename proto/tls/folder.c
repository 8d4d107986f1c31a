/* Reads and parses the PEM files of authorities and certificate folders. */
#include "proto/tls/tls_private.h"

#include <errno.h>
#include <sodium.h>
#include <sys/stat.h>

bool fps_tls_file_read(const char *folder, const char *name, struct fps_tls_file *file,
                       GError **error)
{
    file->path = g_build_filename(folder, name, NULL);
    return g_file_get_contents(file->path, &file->text, &file->size_bytes, error) ||
           fps_error_recode(error, FPS_INVALID);
}

/* A link to nothing is a damaged file, not an absent one. */
bool fps_tls_file_read_revoked(const char *folder, struct fps_tls_file *file, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FPS_TLS_REVOKED, NULL);
    struct stat info;
    return (lstat(path, &info) != 0 && errno == ENOENT) ||
           fps_tls_file_read(folder, FPS_TLS_REVOKED, file, error);
}

void fps_tls_file_clear(struct fps_tls_file *file)
{
    if (file->text != NULL)
        sodium_memzero(file->text, file->size_bytes);
    g_free(file->text);
    g_free(file->path);
}

static BIO *open_text(const struct fps_tls_file *file)
{
    BIO *text = fps_openssl.BIO_new_mem_buf(file->text, (int)MIN(file->size_bytes, INT_MAX));
    fps_openssl_must(text != NULL);
    return text;
}

/* Without a password, OpenSSL would ask for one at the terminal. */
static char no_password[] = "";

/* Whether the last read failed only because no PEM block was left. */
static bool reached_end(void)
{
    bool at_end = ERR_GET_REASON(fps_openssl.ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    fps_openssl.ERR_clear_error();
    return at_end;
}

static void free_certificate(void *certificate)
{
    fps_openssl.X509_free(certificate);
}

GPtrArray *fps_tls_parse_certificates(const struct fps_tls_file *file, GError **error)
{
    g_autoptr(BIO) text = open_text(file);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(free_certificate);
    for (X509 *one; (one = fps_openssl.PEM_read_bio_X509(text, NULL, NULL, no_password)) != NULL;)
        g_ptr_array_add(all, one);
    if (reached_end() && all->len > 0)
        return g_steal_pointer(&all);
    fps_set_error(error, FPS_INVALID, "%s is not a certificate", file->path);
    return NULL;
}

static void free_crl(void *crl)
{
    fps_openssl.X509_CRL_free(crl);
}

GPtrArray *fps_tls_parse_crls(const struct fps_tls_file *file, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(free_crl);
    if (file->text == NULL)
        return g_steal_pointer(&all);
    g_autoptr(BIO) text = open_text(file);
    for (X509_CRL *one;
         (one = fps_openssl.PEM_read_bio_X509_CRL(text, NULL, NULL, no_password)) != NULL;)
        g_ptr_array_add(all, one);
    if (reached_end() && all->len > 0)
        return g_steal_pointer(&all);
    fps_set_error(error, FPS_INVALID, "%s is not a revocation list", file->path);
    return NULL;
}

EVP_PKEY *fps_tls_parse_key(const struct fps_tls_file *file, const GPtrArray *certificates,
                            X509 **owner, GError **error)
{
    g_autoptr(BIO) text = open_text(file);
    g_autoptr(EVP_PKEY) key = fps_openssl.PEM_read_bio_PrivateKey(text, NULL, NULL, no_password);
    bool is_ecdsa = key != NULL && fps_openssl.EVP_PKEY_is_a(key, "EC");
    *owner = NULL;
    for (guint i = 0; is_ecdsa && *owner == NULL && i < certificates->len; i++)
        if (fps_openssl.X509_check_private_key(certificates->pdata[i], key))
            *owner = certificates->pdata[i];
    fps_openssl.ERR_clear_error();
    if (*owner != NULL)
        return g_steal_pointer(&key);
    fps_set_error(error, FPS_INVALID, "%s is not %s", file->path,
                  is_ecdsa ? "the key of the certificate beside it" : "an ECDSA private key");
    return NULL;
}

int64_t fps_tls_end_unix(const X509 *certificate)
{
    struct tm end;
    return fps_openssl.ASN1_TIME_to_tm(fps_openssl.X509_get0_notAfter(certificate), &end)
               ? timegm(&end)
               : 0;
}

char *fps_tls_holder_name(const X509 *certificate)
{
    const X509_NAME *subject = fps_openssl.X509_get_subject_name(certificate);
    int index = fps_openssl.X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (index < 0)
        return g_strdup("an unnamed holder");
    const ASN1_STRING *value =
        fps_openssl.X509_NAME_ENTRY_get_data(fps_openssl.X509_NAME_get_entry(subject, index));
    g_autofree char *name = g_strndup((const char *)fps_openssl.ASN1_STRING_get0_data(value),
                                      (size_t)fps_openssl.ASN1_STRING_length(value));
    return g_strescape(name != NULL ? name : "", NULL);
}

const char *fps_tls_text_of(BIO *memory)
{
    char *text = NULL;
    fps_openssl_must(fps_openssl.BIO_write(memory, "", 1) == 1);
    fps_openssl.BIO_get_mem_data(memory, &text);
    return text;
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

/* The optional file comes first, so that a folder that vanishes meanwhile is not taken for one
 * without revocations. */
bool fps_tls_files_read(const char *folder, fps_tls_files *files, GError **error)
{
    return looks_issued(folder, error) &&
           fps_tls_file_read_revoked(folder, &files->revoked, error) &&
           fps_tls_file_read(folder, FPS_TLS_AUTHORITY, &files->authorities, error) &&
           fps_tls_file_read(folder, FPS_TLS_CERTIFICATE, &files->certificate, error) &&
           fps_tls_file_read(folder, FPS_TLS_KEY, &files->key, error);
}

void fps_tls_files_clear(fps_tls_files *files)
{
    fps_tls_file_clear(&files->authorities);
    fps_tls_file_clear(&files->certificate);
    fps_tls_file_clear(&files->key);
    fps_tls_file_clear(&files->revoked);
}
