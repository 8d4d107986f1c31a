/* Frames: outgoing messages, with headroom for nng's length and id prefix. */
#include "proto/net/transport_private.h"
#include "proto/wire/messages.h"

#include <string.h>

enum {
    TLS_BATCH_BYTES = 496 * 1024 /* its records fit in 512 KiB */
};

void fps_nng_must(int result)
{
    if (result != 0)
        g_error("nng: %s", nng_strerror(result));
}

static void add_span(fps_frame *frame, const void *data, size_t size_bytes)
{
    if (size_bytes > 0)
        frame->spans[frame->span_count++] = (nng_iov){(void *)data, size_bytes};
    frame->left_bytes += size_bytes;
}

static void add_borrowed(fps_frame *frame, size_t index, GBytes *bytes)
{
    frame->borrowed[index] = bytes;
    add_span(frame, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static fps_frame *allocate(size_t size_bytes, GError **error)
{
    fps_frame *frame = g_try_malloc(sizeof *frame + FPS_FRAME_HEADROOM + size_bytes);
    if (frame == NULL)
        fps_set_error(error, FPS_FULL, "no memory for a message of %zu bytes", size_bytes);
    else
        memset(frame, 0, sizeof *frame);
    return frame;
}

/* A peer drops the connection on an oversized message. */
static bool check_size(size_t size_bytes, const struct fps_wire_iovs *iovs, GError **error)
{
    for (size_t i = 0; i < iovs->count; i++)
        size_bytes += g_bytes_get_size(iovs->at[i].bytes);
    return size_bytes <= FPS_MAX_MESSAGE_BYTES - FPS_ID_BYTES ||
           fps_fail(error, FPS_INVALID, "a message of %zu bytes is over the limit of %zu",
                    size_bytes, FPS_MAX_MESSAGE_BYTES);
}

fps_frame *fps_frame_new(const struct fps_wire_schema *header_schema, const void *header,
                         const struct fps_wire_schema *body_schema, const void *body,
                         GError **error)
{
    struct fps_wire_iovs iovs = {0};
    size_t header_bytes = fps_wire_encode(header_schema, header, NULL);
    size_t size_bytes = header_bytes + fps_wire_encode_zero_copy(body_schema, body, NULL, &iovs);
    fps_frame *frame = check_size(size_bytes, &iovs, error) ? allocate(size_bytes, error) : NULL;
    if (frame == NULL)
        return NULL;
    uint8_t *out = frame->bytes + FPS_FRAME_HEADROOM;
    fps_wire_encode(header_schema, header, out);
    iovs.count = 0;
    fps_wire_encode_zero_copy(body_schema, body, out + header_bytes, &iovs);
    size_t done = 0;
    for (size_t i = 0; i < iovs.count; done = header_bytes + iovs.at[i++].offset) {
        add_span(frame, out + done, header_bytes + iovs.at[i].offset - done);
        add_borrowed(frame, i, g_bytes_ref(iovs.at[i].bytes));
    }
    add_span(frame, out + done, size_bytes - done);
    return frame;
}

fps_frame *fps_frame_of(const void *data, size_t size_bytes)
{
    fps_frame *frame = g_malloc0(sizeof *frame + FPS_FRAME_HEADROOM + size_bytes);
    add_span(frame, memcpy(frame->bytes + FPS_FRAME_HEADROOM, data, size_bytes), size_bytes);
    return frame;
}

static fps_frame *frame_taking(GBytes *bytes)
{
    fps_frame *frame = g_new0(fps_frame, 1);
    add_borrowed(frame, 0, bytes);
    return frame;
}

void fps_frame_free(fps_frame *frame)
{
    for (size_t i = 0; i < FPS_MAX_WIRE_IOVS && frame->borrowed[i] != NULL; i++)
        g_bytes_unref(frame->borrowed[i]);
    g_free(frame);
}

void fps_frame_advance(fps_frame *frame, size_t size_bytes)
{
    nng_iov *spans = frame->spans;
    frame->left_bytes -= size_bytes;
    while (frame->span_count > 0 && size_bytes >= spans->iov_len) {
        size_bytes -= spans->iov_len;
        memmove(spans, spans + 1, --frame->span_count * sizeof *spans);
    }
    *spans = (nng_iov){(uint8_t *)spans->iov_buf + size_bytes, spans->iov_len - size_bytes};
}

static void prepend(fps_frame *frame, uint64_t number, size_t size_bytes)
{
    uint8_t *start = frame->spans[0].iov_buf;
    for (size_t i = 0; i < size_bytes; i++, number >>= 8)
        *--start = (uint8_t)number;
    frame->spans[0] = (nng_iov){start, frame->spans[0].iov_len + size_bytes};
    frame->left_bytes += size_bytes;
}

void fps_frame_set_prefix(fps_frame *frame, bool over_ipc, uint32_t id)
{
    if (id != 0)
        prepend(frame, id, FPS_ID_BYTES);
    prepend(frame, frame->left_bytes, FPS_LENGTH_BYTES);
    if (over_ipc)
        prepend(frame, FPS_IPC_MARK, 1);
}

/* A batch stays in the CPU's cache, and the peer decrypts it while we encrypt the next. */
fps_frame *fps_frames_encrypt(GQueue *frames, fps_tls_session *tls)
{
    size_t room_bytes = TLS_BATCH_BYTES, taken_bytes = 1;
    for (; room_bytes > 0 && taken_bytes > 0 && frames->head != NULL; room_bytes -= taken_bytes) {
        fps_frame *frame = frames->head->data;
        taken_bytes =
            fps_tls_encrypt(tls, frame->spans[0].iov_buf, MIN(frame->spans[0].iov_len, room_bytes));
        fps_frame_advance(frame, taken_bytes);
        if (frame->left_bytes == 0)
            fps_frame_free(g_queue_pop_head(frames));
    }
    GByteArray *records = fps_tls_take_output(tls);
    return records != NULL ? frame_taking(g_byte_array_free_to_bytes(records)) : NULL;
}
