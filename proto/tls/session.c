/* A TLS session, which runs mbedTLS between two buffers. nng can do TLS itself, but it gives one
 * error code for every refusal, and changes threads for each record of 16 KiB. */
#include "proto/tls/tls_private.h"

#include <mbedtls/error.h>
#include <string.h>

struct fps_tls_session {
    fps_tls *tls;
    mbedtls_ssl_context context;
    enum {
        HANDSHAKING,
        OPEN,
        FAILED
    } state;
    struct fps_tls_input *input; /* while decrypting */
    GByteArray *output;
};

static int write_output(void *self, const unsigned char *data, size_t size_bytes)
{
    fps_tls_session *session = self;
    /* Refusals would pile up here if a peer kept asking to renegotiate and never read them. */
    if (session->state == OPEN && session->input != NULL)
        return MBEDTLS_ERR_SSL_UNEXPECTED_MESSAGE;
    if (session->output == NULL)
        session->output = g_byte_array_new();
    g_byte_array_append(session->output, data, (guint)size_bytes);
    return (int)size_bytes;
}

static int read_input(void *self, unsigned char *out, size_t size_bytes)
{
    struct fps_tls_input *input = ((fps_tls_session *)self)->input;
    if (input == NULL || input->size_bytes == 0)
        return MBEDTLS_ERR_SSL_WANT_READ;
    size_bytes = MIN(size_bytes, input->size_bytes);
    memcpy(out, input->at, size_bytes);
    input->at += size_bytes;
    input->size_bytes -= size_bytes;
    return (int)size_bytes;
}

fps_tls_session *fps_tls_session_new(fps_tls *tls)
{
    fps_tls_session *session = g_new0(fps_tls_session, 1);
    session->tls = g_atomic_rc_box_acquire(tls);
    mbedtls_ssl_init(&session->context);
    fps_tls_must(mbedtls_ssl_setup(&session->context, &tls->config));
    if (tls->config.endpoint == MBEDTLS_SSL_IS_CLIENT)
        fps_tls_must(mbedtls_ssl_set_hostname(&session->context, FPS_TLS_SERVER_NAME));
    mbedtls_ssl_set_bio(&session->context, session, write_output, read_input, NULL);
    return session;
}

void fps_tls_session_free(fps_tls_session *session)
{
    mbedtls_ssl_free(&session->context);
    g_clear_pointer(&session->output, g_byte_array_unref);
    fps_tls_unref(session->tls);
    g_free(session);
}

static const char *meaning_of_alert(unsigned char alert)
{
    switch (alert) {
    case MBEDTLS_SSL_ALERT_MSG_UNKNOWN_CA:
        return "it refused our certificate as another authority's";
    case MBEDTLS_SSL_ALERT_MSG_CERT_EXPIRED:
        return "it refused our certificate as expired";
    default:
        return "it refused our certificate or our kind of TLS";
    }
}

static void explain_refusal(const mbedtls_ssl_context *context, int result, GError **error)
{
    char cause[128];
    mbedtls_strerror(result, cause, sizeof cause);
    uint32_t verify_flags = mbedtls_ssl_get_verify_result(context);
    if (verify_flags != 0 && verify_flags != UINT32_MAX)
        fps_set_error(error, FPS_DENIED, "its certificate %s", fps_tls_verify_error(verify_flags));
    else if (result == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE)
        fps_set_error(error, FPS_DENIED, "%s", meaning_of_alert(context->in_msg[1]));
    else if (result == MBEDTLS_ERR_SSL_INVALID_RECORD)
        fps_set_error(error, FPS_DENIED, "it does not speak TLS");
    else
        fps_set_error(error, FPS_DENIED, "the TLS handshake failed: %s", cause);
}

static int advance(fps_tls_session *session, uint8_t *out, size_t size_bytes)
{
    if (session->state == HANDSHAKING) {
        int result = mbedtls_ssl_handshake(&session->context);
        if (result != 0)
            return result;
        session->state = OPEN;
    }
    return mbedtls_ssl_read(&session->context, out, size_bytes);
}

ssize_t fps_tls_decrypt(fps_tls_session *session, struct fps_tls_input *input, uint8_t *out,
                        size_t size_bytes, GError **error)
{
    g_assert(session->state != FAILED);
    session->input = input;
    int result;
    /* mbedTLS also asks for more after a record that held nothing for us. */
    do
        result = advance(session, out, size_bytes);
    while ((result == 0 || result == MBEDTLS_ERR_SSL_WANT_READ) && input->size_bytes > 0);
    session->input = NULL;
    if (result >= 0 || result == MBEDTLS_ERR_SSL_WANT_READ)
        return MAX(result, 0);
    if (session->state == HANDSHAKING)
        explain_refusal(&session->context, result, error);
    else
        fps_set_error(error, FPS_UNREACHABLE, "the connection was lost");
    session->state = FAILED;
    return -1;
}

size_t fps_tls_encrypt(fps_tls_session *session, const uint8_t *data, size_t size_bytes)
{
    size_t taken = 0;
    while (session->state == OPEN && taken < size_bytes) {
        int result = mbedtls_ssl_write(&session->context, data + taken, size_bytes - taken);
        fps_tls_must(result);
        taken += (size_t)result;
    }
    return taken;
}

GByteArray *fps_tls_take_output(fps_tls_session *session)
{
    return g_steal_pointer(&session->output);
}
