/* The input format of the wire fuzzer: a series of messages, each after a byte that gives its
 * kind. */
#pragma once

#include "proto/rpc/methods.h"

/* A kind below FUZZ_FIRST_REPLY is the request of the method with that number. */
enum {
    FUZZ_FIRST_REPLY = FPS_METHOD_COUNT,
    FUZZ_REQUEST_HEADER = 2 * FPS_METHOD_COUNT,
    FUZZ_REPLY_HEADER,
    FUZZ_NOTIFICATION,
    FUZZ_PLAN, /* takes the rest of the input */
    FUZZ_KINDS,
};

/* NULL for a message without fields. */
static inline const struct fps_wire_schema *fuzz_schema_of(size_t kind)
{
    const struct fps_wire_schema *others[] = {&fps_request_header_schema, &fps_reply_header_schema,
                                              &fps_notification_schema, NULL};
    return kind < FUZZ_FIRST_REPLY      ? fps_methods[kind].request
           : kind < FUZZ_REQUEST_HEADER ? fps_methods[kind - FUZZ_FIRST_REPLY].reply
                                        : others[kind - FUZZ_REQUEST_HEADER];
}
