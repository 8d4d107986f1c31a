#include "proto/net/parser.h"

#include "proto/wire/messages.h"

#include <string.h>

#define GREETING(protocol) ((const uint8_t[]){0, 'S', 'P', 0, 0, (uint8_t)(protocol), 0, 0})

fps_frame *fps_greeting_new(enum fps_protocol protocol)
{
    return fps_frame_of(GREETING(protocol), FPS_GREETING_BYTES);
}

void fps_parser_init(struct fps_parser *parser)
{
    *parser = (struct fps_parser){.next = parser->prefix, .wanted_bytes = FPS_GREETING_BYTES};
}

void fps_parser_clear(struct fps_parser *parser)
{
    g_free(parser->body);
}

/* What is published has no id. */
static size_t id_bytes(const struct fps_connection_options *options)
{
    return options->protocol == FPS_SUB ? 0 : FPS_ID_BYTES;
}

static void expect_prefix(struct fps_parser *parser, const struct fps_connection_options *options)
{
    parser->stage = FPS_AT_PREFIX;
    parser->next = parser->prefix + !options->over_ipc;
    parser->wanted_bytes = options->over_ipc + (size_t)FPS_LENGTH_BYTES + id_bytes(options);
    parser->prefix[0] = FPS_IPC_MARK;
}

static uint64_t big_endian(const uint8_t *bytes, size_t size_bytes)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size_bytes; i++)
        number = number << 8 | bytes[i];
    return number;
}

static bool handle_greeting(struct fps_parser *parser, const struct fps_connection_options *options,
                            GError **error)
{
    if (memcmp(parser->prefix, GREETING(options->protocol ^ 1), FPS_GREETING_BYTES) != 0)
        return fps_fail(error, FPS_UNREACHABLE, "it speaks another protocol");
    expect_prefix(parser, options);
    if (options->hooks->greeted != NULL)
        options->hooks->greeted(options->self);
    return true;
}

static void handle_body(struct fps_parser *parser, const struct fps_connection_options *options)
{
    expect_prefix(parser, options);
    options->hooks->message(options->self, parser->id,
                            g_bytes_new_take(g_steal_pointer(&parser->body), parser->body_bytes));
}

static bool handle_prefix(struct fps_parser *parser, const struct fps_connection_options *options,
                          GError **error)
{
    uint64_t length = big_endian(parser->prefix + 1, FPS_LENGTH_BYTES);
    parser->id = (uint32_t)big_endian(parser->prefix + 1 + FPS_LENGTH_BYTES, id_bytes(options));
    /* A subscriber has nothing to say. A relay would pass many callers off as one. */
    if (options->protocol == FPS_PUB || parser->prefix[0] != FPS_IPC_MARK ||
        (id_bytes(options) > 0 && !(parser->id & FPS_ID_MARK)) || length < id_bytes(options))
        return fps_fail(error, FPS_UNREACHABLE, "it sent a malformed message");
    if (length > FPS_MAX_MESSAGE_BYTES || (options->max_message_bytes != 0 &&
                                           length - id_bytes(options) > options->max_message_bytes))
        return fps_fail(error, FPS_UNREACHABLE, "it sent a message that is too large");
    parser->stage = FPS_AT_BODY;
    parser->wanted_bytes = parser->body_bytes = length - id_bytes(options);
    parser->next = parser->body = g_try_malloc(parser->body_bytes + 1);
    if (parser->body == NULL)
        return fps_fail(error, FPS_FULL, "no memory for a message of %zu bytes",
                        parser->body_bytes);
    if (parser->body_bytes == 0)
        handle_body(parser, options);
    return true;
}

bool fps_parser_advance(struct fps_parser *parser, size_t size_bytes,
                        const struct fps_connection_options *options, GError **error)
{
    parser->next += size_bytes;
    parser->wanted_bytes -= size_bytes;
    if (parser->wanted_bytes > 0)
        return true;
    if (parser->stage == FPS_AT_GREETING)
        return handle_greeting(parser, options, error);
    if (parser->stage == FPS_AT_PREFIX)
        return handle_prefix(parser, options, error);
    handle_body(parser, options);
    return true;
}
