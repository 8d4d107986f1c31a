/* Internals of the TLS module: the loaded configuration, and helpers around mbedTLS. */
#pragma once

#include "proto/tls/tls.h"

#include <mbedtls/ssl.h>

struct fps_tls {
    mbedtls_x509_crt authority, certificate;
    mbedtls_pk_context key;
    mbedtls_ssl_config config;
};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mbedtls_x509_crt, mbedtls_x509_crt_free)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mbedtls_pk_context, mbedtls_pk_free)

/* For calls that fail only when memory runs out or we misuse them. */
void fps_tls_must(int result);

/* The system's random bytes, in the shape that mbedTLS asks for. */
int fps_tls_random(void *unused, unsigned char *out, size_t size_bytes);

/* Each fills an initialized object from a PEM file. A key must be that of `certificate`. */
bool fps_tls_read_certificate(const char *folder, const char *name, mbedtls_x509_crt *certificate,
                              GError **error);
bool fps_tls_read_key(const char *folder, const char *name, const mbedtls_x509_crt *certificate,
                      mbedtls_pk_context *key, GError **error);

/* What is wrong with a certificate, as the rest of a sentence about it. */
const char *fps_tls_verify_error(uint32_t verify_flags);
