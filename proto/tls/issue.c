/* Makes a certificate authority and the certificates that it signs, all with keys on the curve
 * P-256. */
#include "common/base/text.h"
#include "proto/tls/tls_private.h"

#include <errno.h>
#include <fcntl.h>
#include <mbedtls/oid.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

enum {
    PEM_BYTES = 4096,
    SERIAL_BYTES = 16,
    MAX_NAME_BYTES = 64,
    DER_SEQUENCE = MBEDTLS_ASN1_CONSTRUCTED | MBEDTLS_ASN1_SEQUENCE,
    DER_DNS_NAME = MBEDTLS_ASN1_CONTEXT_SPECIFIC | MBEDTLS_X509_SAN_DNS_NAME,
};

static const char *const roles[] = {"server", "worker", "user", "admin", NULL};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mbedtls_x509write_cert, mbedtls_x509write_crt_free)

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

static void generate_key(mbedtls_pk_context *key)
{
    fps_tls_must(mbedtls_pk_setup(key, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY)));
    fps_tls_must(
        mbedtls_ecp_gen_key(MBEDTLS_ECP_DP_SECP256R1, mbedtls_pk_ec(*key), fps_tls_random, NULL));
}

static char *time_stamp(int64_t unix_seconds)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(unix_seconds);
    return g_date_time_format(moment, "%Y%m%d%H%M%S");
}

static int64_t unix_time(const mbedtls_x509_time *time)
{
    g_autoptr(GDateTime) moment =
        g_date_time_new_utc(time->year, time->mon, time->day, time->hour, time->min, time->sec);
    return moment != NULL ? g_date_time_to_unix(moment) : 0;
}

static void set_serial_and_dates(mbedtls_x509write_cert *builder,
                                 const struct fps_tls_request *request)
{
    mbedtls_mpi serial;
    mbedtls_mpi_init(&serial);
    fps_tls_must(mbedtls_mpi_fill_random(&serial, SERIAL_BYTES, fps_tls_random, NULL));
    fps_tls_must(mbedtls_x509write_crt_set_serial(builder, &serial));
    mbedtls_mpi_free(&serial);
    g_autofree char *from = time_stamp(request->from_unix);
    g_autofree char *until = time_stamp(request->until_unix);
    fps_tls_must(mbedtls_x509write_crt_set_validity(builder, from, until));
}

static void set_subject_and_issuer(mbedtls_x509write_cert *builder, const char *subject,
                                   mbedtls_pk_context *subject_key, const char *issuer,
                                   mbedtls_pk_context *issuer_key)
{
    mbedtls_x509write_crt_set_md_alg(builder, MBEDTLS_MD_SHA256);
    mbedtls_x509write_crt_set_subject_key(builder, subject_key);
    mbedtls_x509write_crt_set_issuer_key(builder, issuer_key);
    fps_tls_must(mbedtls_x509write_crt_set_subject_name(builder, subject));
    fps_tls_must(mbedtls_x509write_crt_set_issuer_name(builder, issuer));
    fps_tls_must(mbedtls_x509write_crt_set_subject_key_identifier(builder));
    fps_tls_must(mbedtls_x509write_crt_set_authority_key_identifier(builder));
}

/* An extension that is a DER sequence of strings with one tag, under 128 bytes in all. */
static void add_list(mbedtls_x509write_cert *builder, const char *oid, uint8_t tag,
                     const char *const *items)
{
    g_autoptr(GByteArray) der = g_byte_array_new();
    g_byte_array_append(der, (uint8_t[]){DER_SEQUENCE, 0}, 2);
    for (; *items != NULL; items++) {
        g_byte_array_append(der, (uint8_t[]){tag, (uint8_t)strlen(*items)}, 2);
        g_byte_array_append(der, (const uint8_t *)*items, (guint)strlen(*items));
    }
    der->data[1] = (uint8_t)(der->len - 2);
    fps_tls_must(
        mbedtls_x509write_crt_set_extension(builder, oid, strlen(oid), 0, der->data, der->len));
}

/* Every certificate gets a DNS name. Without one, a peer would take the subject's common name for
 * the DNS name. */
static void grant_role(mbedtls_x509write_cert *builder, const char *role)
{
    g_autofree char *dns_name = g_strconcat(role, FPS_TLS_DOMAIN, NULL);
    const char *serving = g_str_equal(role, "server") ? MBEDTLS_OID_SERVER_AUTH : NULL;
    add_list(builder, MBEDTLS_OID_SUBJECT_ALT_NAME, DER_DNS_NAME, (const char *[]){dns_name, NULL});
    add_list(builder, MBEDTLS_OID_EXTENDED_KEY_USAGE, MBEDTLS_ASN1_OID,
             (const char *[]){MBEDTLS_OID_CLIENT_AUTH, serving, NULL});
    fps_tls_must(mbedtls_x509write_crt_set_basic_constraints(builder, 0, -1));
    fps_tls_must(mbedtls_x509write_crt_set_key_usage(builder, MBEDTLS_X509_KU_DIGITAL_SIGNATURE));
}

/* With a NULL `authority`, the certificate is the authority's own. */
static bool sign_and_save(mbedtls_x509write_cert *builder, const struct fps_tls_request *request,
                          const char *authority, GError **error)
{
    char certificate[PEM_BYTES], key[PEM_BYTES];
    set_serial_and_dates(builder, request);
    fps_tls_must(mbedtls_x509write_crt_pem(builder, (unsigned char *)certificate,
                                           sizeof certificate, fps_tls_random, NULL));
    fps_tls_must(mbedtls_pk_write_key_pem(builder->subject_key, (unsigned char *)key, sizeof key));
    const struct file of_authority[] = {
        {FPS_TLS_AUTHORITY_KEY, key, 0600}, {FPS_TLS_AUTHORITY, certificate, 0644}, {0}};
    const struct file of_subject[] = {{FPS_TLS_KEY, key, 0600},
                                      {FPS_TLS_CERTIFICATE, certificate, 0644},
                                      {FPS_TLS_AUTHORITY, authority, 0644},
                                      {0}};
    bool saved =
        create_files(request->folder, authority == NULL ? of_authority : of_subject, error);
    sodium_memzero(key, sizeof key);
    return saved;
}

bool fps_tls_create_authority(const struct fps_tls_request *request, GError **error)
{
    g_auto(mbedtls_pk_context) key;
    g_auto(mbedtls_x509write_cert) builder;
    mbedtls_pk_init(&key);
    mbedtls_x509write_crt_init(&builder);
    generate_key(&key);
    /* Names differ, so that a ca.pem can hold two authorities while one replaces the other. */
    g_autofree char *name = g_strdup_printf("O=flexps,CN=authority %08x", g_random_int());
    set_subject_and_issuer(&builder, name, &key, name, &key);
    fps_tls_must(mbedtls_x509write_crt_set_basic_constraints(&builder, 1, 0));
    fps_tls_must(mbedtls_x509write_crt_set_key_usage(&builder, MBEDTLS_X509_KU_KEY_CERT_SIGN));
    return sign_and_save(&builder, request, NULL, error);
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

static bool read_authority(const char *folder, mbedtls_x509_crt *authority, mbedtls_pk_context *key,
                           char **text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FPS_TLS_AUTHORITY, NULL);
    if (!fps_tls_read_certificate(folder, FPS_TLS_AUTHORITY, authority, error) ||
        !fps_tls_read_key(folder, FPS_TLS_AUTHORITY_KEY, authority, key, error) ||
        !g_file_get_contents(path, text, NULL, error))
        return fps_fail_within(error, "%s is not an authority from flexpsctl tls init: ", folder);
    return !mbedtls_x509_time_is_past(&authority->valid_to) ||
           fps_fail(error, FPS_INVALID, "the authority in %s has expired; make a new one", folder);
}

bool fps_tls_issue(const char *authority_dir, struct fps_tls_request *request, GError **error)
{
    g_auto(mbedtls_x509_crt) authority;
    g_auto(mbedtls_pk_context) authority_key, key;
    g_auto(mbedtls_x509write_cert) builder;
    mbedtls_x509_crt_init(&authority);
    mbedtls_pk_init(&authority_key);
    mbedtls_pk_init(&key);
    mbedtls_x509write_crt_init(&builder);
    g_autofree char *authority_text = NULL;
    if (!check_request(request, error) ||
        !read_authority(authority_dir, &authority, &authority_key, &authority_text, error))
        return false;
    char issuer[256];
    if (mbedtls_x509_dn_gets(issuer, sizeof issuer, &authority.subject) < 0 ||
        !g_regex_match_simple("^O=flexps, CN=authority \\w+$", issuer, 0, 0))
        return fps_fail(error, FPS_INVALID, "%s is not an authority from flexpsctl tls init",
                        authority_dir);
    request->until_unix = MIN(request->until_unix, unix_time(&authority.valid_to));
    generate_key(&key);
    g_autofree char *subject =
        g_strdup_printf("O=flexps,OU=%s,CN=%s", request->role, request->name);
    set_subject_and_issuer(&builder, subject, &key, issuer, &authority_key);
    grant_role(&builder, request->role);
    return sign_and_save(&builder, request, authority_text, error);
}
