/* Incremental parser of nng's framing: an 8-byte greeting that names the protocol, then
 * length-prefixed messages. It says where the next bytes belong, so that a large message is read
 * straight into place, and it checks each length before it allocates. */
#pragma once

#include "proto/net/transport_private.h"

enum {
    FPS_GREETING_BYTES = 8
};

struct fps_parser {
    uint8_t *next;       /* where the next bytes belong */
    size_t wanted_bytes; /* and how many; never 0 */

    enum {
        FPS_AT_GREETING,
        FPS_AT_PREFIX,
        FPS_AT_BODY
    } stage;
    uint8_t prefix[FPS_FRAME_HEADROOM];
    uint32_t id;
    uint8_t *body;
    size_t body_bytes;
};

/* What a side that speaks `protocol` sends first. */
fps_frame *fps_greeting_new(enum fps_protocol protocol);

/* The parser points into itself, so do not move it afterwards. */
void fps_parser_init(struct fps_parser *parser);
void fps_parser_clear(struct fps_parser *parser);

/* Records that `size_bytes` were written at `next`, and calls the hook for a greeting or message
 * that is now complete. Fails with FPS_UNREACHABLE if the peer breaks the framing or the size
 * limit. */
bool fps_parser_advance(struct fps_parser *parser, size_t size_bytes,
                        const struct fps_connection_options *options, GError **error);
