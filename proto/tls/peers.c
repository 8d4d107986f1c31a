/* The verified peers of this process's open sessions, so that a changed folder can close the
 * sessions that it would refuse. Expiry is no reason to close one. */
#include "common/base/log.h"
#include "proto/tls/tls_private.h"

static GMutex lock;
static GQueue peers;

void fps_tls_peer_add(struct fps_tls_peer *peer, const fps_tls *tls, const SSL *ssl)
{
    const OPENSSL_STACK *chain = (OPENSSL_STACK *)fps_openssl.SSL_get0_verified_chain(ssl);
    peer->certificate = fps_openssl.OPENSSL_sk_value(chain, 0);
    peer->authority = fps_openssl.OPENSSL_sk_value(chain, fps_openssl.OPENSSL_sk_num(chain) - 1);
    g_assert(peer->certificate != NULL);
    peer->folder = tls->folder;
    peer->generation = tls->generation;
    peer->link.data = peer;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_queue_push_tail_link(&peers, &peer->link);
}

void fps_tls_peer_remove(struct fps_tls_peer *peer)
{
    if (peer->certificate == NULL)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_queue_unlink(&peers, &peer->link);
}

static bool has_authority(const fps_tls *tls, const X509 *authority)
{
    bool found = false;
    for (guint i = 0; !found && i < tls->authorities->len; i++)
        found = fps_openssl.EVP_PKEY_eq(fps_openssl.X509_get0_pubkey(tls->authorities->pdata[i]),
                                        fps_openssl.X509_get0_pubkey(authority)) == 1;
    fps_openssl.ERR_clear_error();
    return found;
}

/* Returns the line to log if the session was closed. */
static char *close_if_distrusted(struct fps_tls_peer *peer, const fps_tls *tls)
{
    long code = !has_authority(tls, peer->authority) ? X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
                : fps_tls_crls_contain(tls->crls, peer->certificate) ? X509_V_ERR_CERT_REVOKED
                                                                     : X509_V_OK;
    peer->generation = code == X509_V_OK ? tls->generation : UINT64_MAX;
    if (code == X509_V_OK)
        return NULL;
    peer->close(peer->self);
    g_autofree char *name = fps_tls_holder_name(peer->certificate);
    return g_strdup_printf("closed a connection with %s, whose certificate %s", name,
                           fps_tls_verify_error(code));
}

/* A handshake may begin before a change and end after it, so every call looks for such peers. */
void fps_tls_close_distrusted(const fps_tls *tls)
{
    g_autoptr(fps_openssl_use) use = fps_openssl_begin();
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_mutex_lock(&lock);
    for (const GList *link = peers.head; use != NULL && link != NULL; link = link->next) {
        struct fps_tls_peer *peer = link->data;
        bool is_due = peer->folder == tls->folder && peer->generation < tls->generation;
        char *line = is_due ? close_if_distrusted(peer, tls) : NULL;
        if (line != NULL)
            g_ptr_array_add(lines, line);
    }
    g_mutex_unlock(&lock);
    for (guint i = 0; i < lines->len; i++)
        fps_log("%s", (const char *)lines->pdata[i]);
}
