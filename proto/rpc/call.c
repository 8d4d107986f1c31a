#include "proto/rpc/call.h"

#include "proto/net/address.h"

void fps_pending_call_send(struct fps_pending_call *call, const void *request)
{
    const struct fps_method_info *info = &fps_methods[call->method];
    struct fps_request_header header = {FPS_PROTOCOL_VERSION, (char *)info->name,
                                        (uint64_t)call->deadline_ms};
    fps_frame *frame =
        fps_frame_new(&fps_request_header_schema, &header, info->request, request, &call->error);
    if (frame != NULL)
        call->reply = fps_channel_send(call->channel, frame);
}

bool fps_pending_call_receive(struct fps_pending_call *call, void *reply, GError **error)
{
    if (call->error != NULL) {
        g_propagate_error(error, g_steal_pointer(&call->error));
        return false;
    }
    g_autoptr(GBytes) message =
        fps_channel_await(call->channel, call->reply, call->deadline_ms, error);
    struct fps_reply_header header = {0};
    size_t offset = 0;
    if (message == NULL ||
        !fps_wire_decode(&fps_reply_header_schema, message, &offset, &header, error))
        return false;
    g_autofree char *error_text = header.message;
    if (header.status != FPS_OK)
        return fps_fail(
            error, header.status <= FPS_LAST_STATUS ? (enum fps_status)header.status : FPS_FAILED,
            "%s", error_text);
    g_autoptr(GBytes) body =
        g_bytes_new_from_bytes(message, offset, g_bytes_get_size(message) - offset);
    return fps_wire_decode(fps_methods[call->method].reply, body, NULL, reply, error);
}

bool fps_channel_call(fps_channel *channel, enum fps_method method, const void *request,
                      void *reply, int deadline_ms, GError **error)
{
    struct fps_pending_call call = {
        .method = method, .deadline_ms = deadline_ms, .channel = channel};
    fps_pending_call_send(&call, request);
    return fps_pending_call_receive(&call, reply, error);
}

static bool prove_key(const struct fps_credentials *credentials, fps_channel *channel,
                      const struct fps_digest *challenge, GError **error)
{
    struct fps_auth_transcript transcript = {*challenge, fps_auth_nonce(), credentials->server_key};
    struct fps_handshake ours = {
        transcript.client_nonce, .key = credentials->identity->key,
        .signature = fps_sign(credentials->identity,
                              fps_auth_transcript_text(&transcript, FPS_CLIENT_PROVES))};
    struct fps_handshake theirs = {0};
    return fps_channel_call(channel, FPS_AUTH_PROVE, &ours, &theirs, FPS_QUICK_MS, error) &&
           (fps_signature_verify(&theirs.signature, &credentials->server_key,
                                 fps_auth_transcript_text(&transcript, FPS_SERVER_PROVES)) ||
            fps_fail(error, FPS_DENIED, "the server could not prove that it is the replica"));
}

bool fps_channel_authenticate(fps_channel *channel, const char *url,
                              const struct fps_credentials *credentials, GError **error)
{
    if (fps_address_path(url) != NULL && credentials->identity == NULL && !credentials->has_token)
        return true;
    struct fps_handshake challenge = {0};
    if (!fps_channel_call(channel, FPS_AUTH_HELLO, NULL, &challenge, FPS_QUICK_MS, error))
        return false;
    if (credentials->identity != NULL)
        return prove_key(credentials, channel, &challenge.nonce, error);
    struct fps_handshake ours = {.nonce = fps_auth_nonce()};
    ours.proof =
        fps_auth_proof(&credentials->token, FPS_CLIENT_PROVES, &challenge.nonce, &ours.nonce);
    struct fps_handshake theirs = {0};
    if (!fps_channel_call(channel, FPS_AUTH_PROVE, &ours, &theirs, FPS_QUICK_MS, error))
        return false;
    struct fps_digest expected =
        fps_auth_proof(&credentials->token, FPS_SERVER_PROVES, &challenge.nonce, &ours.nonce);
    return fps_auth_matches(&theirs.proof, &expected) ||
           fps_fail(error, FPS_DENIED, "the server could not prove that it holds the token");
}
