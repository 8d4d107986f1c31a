/* A TLS session, which runs OpenSSL between two buffers. nng can do TLS itself, but only if it was
 * built with mbedTLS. It also gives one error code for every refusal, and changes threads for each
 * record of 16 KiB. */
#include "proto/tls/tls_private.h"

#include <pthread.h>
#include <string.h>

enum {
    RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH,
    MAX_RECORD_OVERHEAD_BYTES = 32,
};

struct fps_tls_session {
    fps_tls *tls;
    SSL *ssl;
    /* In TLS 1.3 the dialler finishes before the listener has verified it. So it is OPEN only when
     * data arrives, and until then a failure is a refusal. */
    enum {
        HANDSHAKING,
        OPEN,
        FAILED
    } state;
    struct fps_tls_input *input; /* while decrypting */
    bool needs_input;            /* OpenSSL has asked for more than `input` had */
    int first_byte;              /* from the peer, or -1 */
    GByteArray *output;
    uint64_t records; /* sent with the current key */
    struct fps_tls_peer peer;
};

static void reserve_output(fps_tls_session *session, size_t size_bytes)
{
    if (session->output == NULL) {
        session->output = g_byte_array_sized_new((guint)size_bytes);
        return;
    }
    guint used_bytes = session->output->len;
    g_byte_array_set_size(session->output, used_bytes + (guint)size_bytes);
    g_byte_array_set_size(session->output, used_bytes);
}

static int write_output(BIO *bio, const char *data, size_t size_bytes, size_t *written_bytes)
{
    fps_tls_session *session = fps_openssl.BIO_get_data(bio);
    /* Refusals would pile up here if a peer kept asking to renegotiate and never read them. */
    if (session->state == OPEN && session->input != NULL)
        return 0;
    if (session->output == NULL)
        reserve_output(session, size_bytes);
    g_byte_array_append(session->output, (const uint8_t *)data, (guint)size_bytes);
    *written_bytes = size_bytes;
    return 1;
}

static int read_input(BIO *bio, char *out, size_t size_bytes, size_t *read_bytes)
{
    fps_tls_session *session = fps_openssl.BIO_get_data(bio);
    struct fps_tls_input *input = session->input;
    session->needs_input = input == NULL || input->size_bytes == 0;
    if (session->needs_input) {
        fps_openssl.BIO_set_retry_read(bio);
        return 0;
    }
    if (session->first_byte < 0)
        session->first_byte = input->at[0];
    *read_bytes = MIN(size_bytes, input->size_bytes);
    memcpy(out, input->at, *read_bytes);
    input->at += *read_bytes;
    input->size_bytes -= *read_bytes;
    return 1;
}

static long control(G_GNUC_UNUSED BIO *bio, int command, G_GNUC_UNUSED long number,
                    G_GNUC_UNUSED void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *buffers_method;

static void make_buffers_method(void)
{
    buffers_method = fps_openssl.BIO_meth_new(BIO_TYPE_SOURCE_SINK, "flexps");
    fps_openssl_must(buffers_method != NULL &&
                     fps_openssl.BIO_meth_set_write_ex(buffers_method, write_output) &&
                     fps_openssl.BIO_meth_set_read_ex(buffers_method, read_input) &&
                     fps_openssl.BIO_meth_set_ctrl(buffers_method, control));
}

static SSL *new_ssl(fps_tls_session *session)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_buffers_method);
    SSL *ssl = fps_openssl.SSL_new(session->tls->context);
    BIO *bio = fps_openssl.BIO_new(buffers_method);
    fps_openssl_must(ssl != NULL && bio != NULL);
    fps_openssl.BIO_set_data(bio, session);
    fps_openssl.BIO_set_init(bio, 1);
    fps_openssl.SSL_set_bio(ssl, bio, bio);
    if (session->tls->side == FPS_TLS_DIALS)
        fps_openssl.SSL_set_connect_state(ssl);
    else
        fps_openssl.SSL_set_accept_state(ssl);
    return ssl;
}

fps_tls_session *fps_tls_session_new(fps_tls *tls)
{
    fps_tls_session *session = g_new(fps_tls_session, 1);
    *session = (fps_tls_session){g_atomic_rc_box_acquire(tls), .first_byte = -1};
    g_autoptr(fps_openssl_use) use = fps_openssl_begin();
    if (use != NULL)
        session->ssl = new_ssl(session);
    return session;
}

void fps_tls_session_on_distrust(fps_tls_session *session, fps_tls_close_fn *close, void *self)
{
    session->peer = (struct fps_tls_peer){close, .self = self};
}

void fps_tls_session_free(fps_tls_session *session)
{
    fps_tls_peer_remove(&session->peer);
    g_autoptr(fps_openssl_use) use = fps_openssl_begin();
    if (use != NULL)
        fps_openssl.SSL_free(session->ssl);
    g_clear_pointer(&session->output, g_byte_array_unref);
    fps_tls_unref(session->tls);
    g_free(session);
}

static const char *meaning_of_alert(int alert)
{
    switch (alert) {
    case SSL_AD_UNKNOWN_CA:
        return "it refused our certificate as another authority's";
    case SSL_AD_CERTIFICATE_EXPIRED:
        return "it refused our certificate as expired";
    case SSL_AD_CERTIFICATE_REVOKED:
        return "it refused our certificate as revoked";
    default:
        return "it refused our certificate or our kind of TLS";
    }
}

static void explain_refusal(const fps_tls_session *session, GError **error)
{
    unsigned long code = fps_openssl.ERR_peek_error();
    int alert = ERR_GET_REASON(code) - SSL_AD_REASON_OFFSET;
    long verified = fps_openssl.SSL_get_verify_result(session->ssl);
    if (verified != X509_V_OK)
        fps_set_error(error, FPS_DENIED, "its certificate %s", fps_tls_verify_error(verified));
    else if (ERR_GET_LIB(code) == ERR_LIB_SSL && alert >= 0 && alert <= UINT8_MAX)
        fps_set_error(error, FPS_DENIED, "%s", meaning_of_alert(alert));
    else if (session->first_byte >= 0 && session->first_byte != SSL3_RT_HANDSHAKE)
        fps_set_error(error, FPS_DENIED, "it does not speak TLS");
    else
        fps_set_error(error, FPS_DENIED, "the TLS handshake failed: %s", fps_openssl_take_error());
}

static bool has_input(const fps_tls_session *session)
{
    return session->input->size_bytes > 0 || fps_openssl.SSL_pending(session->ssl) > 0;
}

static bool read_some(fps_tls_session *session, uint8_t *out, size_t size_bytes, size_t *read_bytes)
{
    session->needs_input = false;
    if (session->state == HANDSHAKING) {
        fps_openssl.ERR_clear_error(); /* explain_refusal reads the first one */
        if (fps_openssl.SSL_do_handshake(session->ssl) != 1)
            return session->needs_input;
        if (session->peer.close != NULL && session->peer.certificate == NULL)
            fps_tls_peer_add(&session->peer, session->tls, session->ssl);
        if (session->tls->side == FPS_TLS_LISTENS)
            session->state = OPEN;
    }
    for (size_t part = 0; *read_bytes < size_bytes && has_input(session); *read_bytes += part) {
        if (!fps_openssl.SSL_read_ex(session->ssl, out + *read_bytes, size_bytes - *read_bytes,
                                     &part))
            return session->needs_input;
        session->state = OPEN;
    }
    return true;
}

ssize_t fps_tls_decrypt(fps_tls_session *session, struct fps_tls_input *input, uint8_t *out,
                        size_t size_bytes, GError **error)
{
    g_autoptr(fps_openssl_use) use = session->state != FAILED ? fps_openssl_begin() : NULL;
    size_t read_bytes = 0;
    session->input = input;
    bool ok = use != NULL && read_some(session, out, size_bytes, &read_bytes);
    session->input = NULL;
    if (ok)
        return (ssize_t)read_bytes;
    if (use != NULL && session->state == HANDSHAKING)
        explain_refusal(session, error);
    else
        fps_set_error(error, FPS_UNREACHABLE, "the connection was lost");
    if (use != NULL)
        fps_openssl.ERR_clear_error();
    session->state = FAILED;
    return -1;
}

/* OpenSSL never changes a key by itself, and TLS 1.2 cannot. */
static void count_records(fps_tls_session *session, size_t records)
{
    session->records += records;
    if (session->records >= session->tls->records_per_key &&
        fps_openssl.SSL_version(session->ssl) >= TLS1_3_VERSION &&
        fps_openssl.SSL_is_init_finished(session->ssl) &&
        fps_openssl.SSL_key_update(session->ssl, SSL_KEY_UPDATE_NOT_REQUESTED))
        session->records = 0;
}

size_t fps_tls_encrypt(fps_tls_session *session, const uint8_t *data, size_t size_bytes)
{
    g_autoptr(fps_openssl_use) use = session->state == OPEN ? fps_openssl_begin() : NULL;
    if (use == NULL)
        return 0;
    size_t records = (size_bytes + RECORD_BYTES - 1) / RECORD_BYTES, taken_bytes = 0;
    reserve_output(session, size_bytes + records * MAX_RECORD_OVERHEAD_BYTES);
    count_records(session, records);
    if (fps_openssl.SSL_write_ex(session->ssl, data, size_bytes, &taken_bytes))
        return taken_bytes;
    fps_openssl.ERR_clear_error();
    session->state = FAILED;
    return 0;
}

GByteArray *fps_tls_take_output(fps_tls_session *session)
{
    if (session->output == NULL || session->output->len == 0)
        return NULL;
    return g_steal_pointer(&session->output);
}
