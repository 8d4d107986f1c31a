/* OpenSSL 3, loaded when TLS is first used: linking it would add a millisecond to the start of
 * every process. Call it as fps_openssl.SSL_new(...). That also works for OpenSSL's macros that
 * expand to one call, such as SSL_CTX_set_mode. */
#pragma once

#include "common/base/error.h"

#define OPENSSL_API_COMPAT 30000
#define OPENSSL_NO_DEPRECATED
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

/* clang-format off */
#define FPS_OPENSSL_FUNCTIONS(F)                                                                   \
    F(ASN1_INTEGER_free) F(ASN1_INTEGER_new) F(ASN1_INTEGER_set_uint64) F(ASN1_STRING_get0_data)   \
    F(ASN1_STRING_length) F(ASN1_TIME_free) F(ASN1_TIME_set) F(ASN1_TIME_to_tm) F(BIO_ctrl)        \
    F(BIO_free) F(BIO_get_data) F(BIO_meth_new) F(BIO_meth_set_ctrl) F(BIO_meth_set_read_ex)       \
    F(BIO_meth_set_write_ex) F(BIO_new) F(BIO_new_mem_buf) F(BIO_s_mem) F(BIO_set_data)            \
    F(BIO_set_flags) F(BIO_set_init) F(BIO_write) F(ERR_clear_error) F(ERR_peek_error)             \
    F(ERR_peek_last_error) F(ERR_reason_error_string) F(EVP_PKEY_Q_keygen) F(EVP_PKEY_eq)          \
    F(EVP_PKEY_free) F(EVP_PKEY_is_a) F(EVP_sha256) F(OPENSSL_init_ssl) F(OPENSSL_sk_num)          \
    F(OPENSSL_sk_sort) F(OPENSSL_sk_value) F(PEM_read_bio_PrivateKey) F(PEM_read_bio_X509)         \
    F(PEM_read_bio_X509_CRL) F(PEM_write_bio_PrivateKey) F(PEM_write_bio_X509)                     \
    F(PEM_write_bio_X509_CRL) F(SSL_CTX_ctrl) F(SSL_CTX_free) F(SSL_CTX_get0_certificate)          \
    F(SSL_CTX_get0_param) F(SSL_CTX_get_cert_store) F(SSL_CTX_new)                                 \
    F(SSL_CTX_set_cert_verify_callback) F(SSL_CTX_set_cipher_list) F(SSL_CTX_set_ciphersuites)     \
    F(SSL_CTX_set_num_tickets) F(SSL_CTX_set_options) F(SSL_CTX_set_verify)                        \
    F(SSL_CTX_use_PrivateKey) F(SSL_CTX_use_certificate) F(SSL_do_handshake) F(SSL_free)           \
    F(SSL_get0_verified_chain) F(SSL_get_verify_result) F(SSL_is_init_finished) F(SSL_key_update)  \
    F(SSL_new) F(SSL_pending) F(SSL_read_ex) F(SSL_set_accept_state) F(SSL_set_bio)                \
    F(SSL_set_connect_state) F(SSL_version) F(SSL_write_ex) F(TLS_method) F(X509V3_EXT_nconf_nid)  \
    F(X509V3_set_ctx) F(X509_CRL_add0_revoked) F(X509_CRL_add1_ext_i2d) F(X509_CRL_add_ext)        \
    F(X509_CRL_free) F(X509_CRL_get0_by_cert) F(X509_CRL_get_REVOKED) F(X509_CRL_get_issuer)       \
    F(X509_CRL_new) F(X509_CRL_set1_lastUpdate) F(X509_CRL_set1_nextUpdate)                        \
    F(X509_CRL_set_issuer_name) F(X509_CRL_set_version) F(X509_CRL_sign) F(X509_CRL_sort)          \
    F(X509_CRL_verify) F(X509_EXTENSION_free) F(X509_NAME_ENTRY_get_data)                          \
    F(X509_NAME_add_entry_by_txt) F(X509_NAME_cmp) F(X509_NAME_get_entry)                          \
    F(X509_NAME_get_index_by_NID) F(X509_NAME_oneline) F(X509_REVOKED_dup) F(X509_REVOKED_new)     \
    F(X509_REVOKED_set_revocationDate) F(X509_REVOKED_set_serialNumber) F(X509_STORE_CTX_free)     \
    F(X509_STORE_CTX_get0_cert) F(X509_STORE_CTX_get0_chain) F(X509_STORE_CTX_get0_param)          \
    F(X509_STORE_CTX_get_error) F(X509_STORE_CTX_init) F(X509_STORE_CTX_new)                       \
    F(X509_STORE_CTX_set_error) F(X509_STORE_add_cert) F(X509_VERIFY_PARAM_set1_host)              \
    F(X509_VERIFY_PARAM_set_hostflags) F(X509_add_ext) F(X509_check_private_key) F(X509_cmp)       \
    F(X509_free) F(X509_get0_notAfter) F(X509_get0_pubkey) F(X509_get_serialNumber)                \
    F(X509_get_subject_name) F(X509_getm_notAfter) F(X509_getm_notBefore) F(X509_new)              \
    F(X509_set_issuer_name) F(X509_set_pubkey) F(X509_set_version) F(X509_sign) F(X509_verify)     \
    F(X509_verify_cert)
/* clang-format on */

#define FPS_OPENSSL_MEMBER(name) __typeof__(name) *(name);
extern struct fps_openssl {
    FPS_OPENSSL_FUNCTIONS(FPS_OPENSSL_MEMBER)
} fps_openssl;

/* Fills fps_openssl on the first call. Any thread may call. */
bool fps_openssl_load(GError **error);

/* A program that uses OpenSSL itself, as Python does, frees the library's state at exit while our
 * threads still run. So they call it only within a use, which the exit waits for:
 *
 *     g_autoptr(fps_openssl_use) use = fps_openssl_begin();
 *
 * This is NULL once the exit has begun. */
typedef struct fps_openssl_use fps_openssl_use;
fps_openssl_use *fps_openssl_begin(void);
void fps_openssl_end(fps_openssl_use *use);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_openssl_use, fps_openssl_end)

/* The reason for the last failure. Empties this thread's queue of errors, which the program around
 * libflexps would take for its own. */
const char *fps_openssl_take_error(void);

/* For calls that fail only when memory runs out or we misuse them. */
void fps_openssl_must(bool succeeded);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ASN1_INTEGER, fps_openssl.ASN1_INTEGER_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ASN1_TIME, fps_openssl.ASN1_TIME_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, fps_openssl.BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, fps_openssl.EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, fps_openssl.X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, fps_openssl.X509_EXTENSION_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_STORE_CTX, fps_openssl.X509_STORE_CTX_free)
