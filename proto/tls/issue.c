/* Makes a certificate authority and the certificates that it signs, all with keys on the curve
 * P-256. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "proto/tls/tls_private.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_NAME_BYTES = 64
};

static const char *const roles[] = {"server", "worker", "user", "admin", NULL};

struct file {
    const char *name; /* NULL ends a list */
    const char *text;
    mode_t mode;
};

/* A file that is there already stays as it is, even if another process has just made it. */
static bool create_file(const char *path, const struct file *file, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode);
    if (fd < 0 && errno == EEXIST)
        return fps_fail(error, FPS_INVALID, "%s exists, and is never replaced; name a new folder",
                        path);
    if (fd < 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot write %s", path);
    size_t size_bytes = strlen(file->text);
    errno = ENOSPC; /* the cause of a short write */
    bool written = (write(fd, file->text, size_bytes) == (ssize_t)size_bytes && fsync(fd) == 0) ||
                   fps_fail_errno(error, FPS_FAILED, "cannot write %s", path);
    close(fd);
    if (!written)
        unlink(path);
    return written;
}

/* Creates all of the files, or none. */
static bool create_files(const char *folder, const struct file *files, GError **error)
{
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot make the folder %s", folder);
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(g_free);
    for (; files->name != NULL; files++) {
        g_autofree char *path = g_build_filename(folder, files->name, NULL);
        if (!create_file(path, files, error))
            break;
        g_ptr_array_add(made, g_steal_pointer(&path));
    }
    for (guint i = 0; files->name != NULL && i < made->len; i++)
        unlink(made->pdata[i]);
    return files->name == NULL;
}

static EVP_PKEY *generate_key(void)
{
    EVP_PKEY *key = fps_openssl.EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    fps_openssl_must(key != NULL);
    return key;
}

static void add_to_subject(X509 *certificate, const char *field, const char *value)
{
    fps_openssl_must(fps_openssl.X509_NAME_add_entry_by_txt(
        fps_openssl.X509_get_subject_name(certificate), field, MBSTRING_UTF8,
        (const unsigned char *)value, -1, -1, 0));
}

static X509 *new_certificate(const struct fps_tls_request *request, EVP_PKEY *key)
{
    X509 *made = fps_openssl.X509_new();
    uint64_t serial;
    randombytes_buf(&serial, sizeof serial);
    fps_openssl_must(
        made != NULL && fps_openssl.X509_set_version(made, X509_VERSION_3) &&
        fps_openssl.ASN1_INTEGER_set_uint64(fps_openssl.X509_get_serialNumber(made), serial | 1) &&
        fps_openssl.ASN1_TIME_set(fps_openssl.X509_getm_notBefore(made), request->from_unix) &&
        fps_openssl.ASN1_TIME_set(fps_openssl.X509_getm_notAfter(made), request->until_unix) &&
        fps_openssl.X509_set_pubkey(made, key));
    add_to_subject(made, "O", "flexps");
    return made;
}

/* `value` is in the syntax of x509v3_config(5). */
static void add_extension(X509 *certificate, X509 *issuer, int id, const char *value)
{
    X509V3_CTX context = {0};
    fps_openssl.X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = fps_openssl.X509V3_EXT_nconf_nid(NULL, &context, id, value);
    fps_openssl_must(extension != NULL && fps_openssl.X509_add_ext(certificate, extension, -1));
    fps_openssl.X509_EXTENSION_free(extension);
}

/* Every certificate gets a DNS name. Without one, a peer might take the subject's common name for
 * the DNS name. */
static void grant_role(X509 *certificate, X509 *issuer, const char *role)
{
    g_autofree char *dns_name = g_strconcat("DNS:", role, FPS_TLS_DOMAIN, NULL);
    add_extension(certificate, issuer, NID_subject_alt_name, dns_name);
    add_extension(certificate, issuer, NID_ext_key_usage,
                  g_str_equal(role, "server") ? "clientAuth,serverAuth" : "clientAuth");
    add_extension(certificate, issuer, NID_basic_constraints, "CA:FALSE");
    add_extension(certificate, issuer, NID_key_usage, "critical,digitalSignature");
}

static void sign(X509 *certificate, X509 *issuer, EVP_PKEY *issuer_key)
{
    fps_openssl_must(
        fps_openssl.X509_set_issuer_name(certificate, fps_openssl.X509_get_subject_name(issuer)));
    add_extension(certificate, issuer, NID_subject_key_identifier, "hash");
    if (certificate != issuer)
        add_extension(certificate, issuer, NID_authority_key_identifier, "keyid");
    fps_openssl_must(fps_openssl.X509_sign(certificate, issuer_key, fps_openssl.EVP_sha256()) > 0);
}

/* With a NULL `issuer`, the certificate is an authority's own. */
static bool save(const char *folder, X509 *certificate, EVP_PKEY *key,
                 const fps_tls_authority *issuer, GError **error)
{
    g_autoptr(BIO) public = fps_openssl.BIO_new(fps_openssl.BIO_s_mem());
    g_autoptr(BIO) secret = fps_openssl.BIO_new(fps_openssl.BIO_s_mem());
    fps_openssl_must(public != NULL && secret != NULL &&
                     fps_openssl.PEM_write_bio_X509(public, certificate) &&
                     fps_openssl.PEM_write_bio_PrivateKey(secret, key, NULL, NULL, 0, NULL, NULL));
    const char *certificate_text = fps_tls_text_of(public), *key_text = fps_tls_text_of(secret);
    const struct file of_authority[] = {
        {FPS_TLS_AUTHORITY_KEY, key_text, 0600}, {FPS_TLS_AUTHORITY, certificate_text, 0644}, {0}};
    if (issuer == NULL)
        return create_files(folder, of_authority, error);
    const char *revoked = issuer->revoked_file.text;
    const struct file of_subject[] = {{FPS_TLS_KEY, key_text, 0600},
                                      {FPS_TLS_CERTIFICATE, certificate_text, 0644},
                                      {FPS_TLS_AUTHORITY, issuer->file.text, 0644},
                                      {revoked != NULL ? FPS_TLS_REVOKED : NULL, revoked, 0644},
                                      {0}};
    return create_files(folder, of_subject, error);
}

bool fps_tls_create_authority(const struct fps_tls_request *request, GError **error)
{
    if (!fps_openssl_load(error))
        return false;
    g_autoptr(EVP_PKEY) key = generate_key();
    g_autoptr(X509) certificate = new_certificate(request, key);
    /* Names differ, so that a ca.pem can hold two authorities while one replaces the other. */
    g_autofree char *name = g_strdup_printf("authority %08x", g_random_int());
    add_to_subject(certificate, "CN", name);
    add_extension(certificate, certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    add_extension(certificate, certificate, NID_key_usage, "critical,keyCertSign,cRLSign");
    sign(certificate, certificate, key);
    return save(request->folder, certificate, key, NULL, error);
}

static bool check_request(const struct fps_tls_request *request, GError **error)
{
    if (!g_strv_contains(roles, request->role)) {
        g_autofree char *advice = fps_text_suggest(request->role, roles);
        return fps_fail(error, FPS_INVALID, "unknown role \"%s\"; %s", request->role, advice);
    }
    size_t length = strspn(request->name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_@");
    return (length > 0 && length <= MAX_NAME_BYTES && request->name[length] == '\0') ||
           fps_fail(error, FPS_INVALID,
                    "\"%s\" is not a name of 1 to %d letters, digits and the signs . - _ @",
                    request->name, MAX_NAME_BYTES);
}

static bool check_authority(const char *folder, const X509 *certificate, GError **error)
{
    char name[256] = "";
    fps_openssl.X509_NAME_oneline(fps_openssl.X509_get_subject_name(certificate), name,
                                  sizeof name);
    if (!g_regex_match_simple("^/O=flexps/CN=authority \\w+$", name, 0, 0))
        return fps_fail(error, FPS_INVALID, "%s is not an authority from flexpsctl tls init",
                        folder);
    return fps_tls_end_unix(certificate) > fps_now_unix() ||
           fps_fail(error, FPS_INVALID, "the authority in %s has expired; make a new one", folder);
}

bool fps_tls_issue(const char *authority_dir, struct fps_tls_request *request, GError **error)
{
    g_auto(fps_tls_authority) authority = {0};
    if (!check_request(request, error) || !fps_openssl_load(error) ||
        !fps_tls_authority_read(authority_dir, &authority, error) ||
        !check_authority(authority_dir, authority.certificate, error))
        return false;
    request->until_unix = MIN(request->until_unix, fps_tls_end_unix(authority.certificate));
    g_autoptr(EVP_PKEY) key = generate_key();
    g_autoptr(X509) certificate = new_certificate(request, key);
    add_to_subject(certificate, "OU", request->role);
    add_to_subject(certificate, "CN", request->name);
    grant_role(certificate, authority.certificate, request->role);
    sign(certificate, authority.certificate, authority.key);
    return save(request->folder, certificate, key, &authority, error);
}
