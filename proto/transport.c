/* Frames: a message, with room in front for what nng's framing puts there. */
#include "proto/messages.h"
#include "proto/transport_private.h"

#include <string.h>

void fps_nng_must(int result)
{
    if (result != 0)
        g_error("nng: %s", nng_strerror(result));
}

static fps_frame *allocate(size_t size_bytes)
{
    fps_frame *frame = g_malloc(sizeof *frame + FPS_FRAME_HEADROOM + size_bytes);
    frame->start = FPS_FRAME_HEADROOM;
    frame->end = FPS_FRAME_HEADROOM + size_bytes;
    return frame;
}

fps_frame *fps_frame_new(const struct fps_schema *header_schema, const void *header,
                         const struct fps_schema *body_schema, const void *body, GError **error)
{
    size_t header_bytes = fps_wire_encode(header_schema, header, NULL);
    size_t size_bytes = header_bytes + fps_wire_encode(body_schema, body, NULL);
    /* A peer drops the connection on an oversized message. */
    if (size_bytes > FPS_MOST_MESSAGE_BYTES - FPS_ID_BYTES) {
        fps_set_error(error, FPS_INVALID, "a message of %zu bytes is over the limit of %zu",
                      size_bytes, FPS_MOST_MESSAGE_BYTES);
        return NULL;
    }
    fps_frame *frame = allocate(size_bytes);
    char *out = (char *)frame->bytes + frame->start;
    fps_wire_encode(header_schema, header, out);
    fps_wire_encode(body_schema, body, out + header_bytes);
    return frame;
}

fps_frame *fps_frame_of(const void *data, size_t size_bytes)
{
    fps_frame *frame = allocate(size_bytes);
    memcpy(frame->bytes + frame->start, data, size_bytes);
    return frame;
}

static void prepend(fps_frame *frame, uint64_t number, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++, number >>= 8)
        frame->bytes[--frame->start] = (uint8_t)number;
}

void fps_frame_address(fps_frame *frame, bool over_ipc, uint32_t id)
{
    if (id != 0)
        prepend(frame, id, FPS_ID_BYTES);
    prepend(frame, frame->end - frame->start, FPS_LENGTH_BYTES);
    if (over_ipc)
        prepend(frame, FPS_IPC_MARK, 1);
}
