/* Serialization: structs to msgpack and back, driven by one schema per struct.
 *
 * A struct travels as a map from keys to values. A field that is zero is left out and an unknown
 * one is skipped, so a field can be added without a new protocol version. Arrays of numbers travel
 * as little-endian bins.
 *
 * The keys, on the wire and in stored files, are the quoted strings in the schema tables. They keep
 * their old spelling when a C member is renamed, so a key may differ from its member's name. */
#pragma once

#include "common/base/error.h"

#include <stddef.h>

enum fps_wire_type {
    FPS_WIRE_UINT,   /* uint64_t */
    FPS_WIRE_INT,    /* int64_t */
    FPS_WIRE_REAL,   /* double */
    FPS_WIRE_BOOL,   /* bool */
    FPS_WIRE_TEXT,   /* char *, UTF-8; decodes as "" when absent */
    FPS_WIRE_BYTES,  /* GBytes *; decodes as a view of the message, empty when absent */
    FPS_WIRE_PLAIN,  /* the field's own bytes: a digest, or a fixed array of numbers */
    FPS_WIRE_PACKED, /* an FPS_LIST of such items, as one bin */
    FPS_WIRE_STRUCT, /* a struct with a schema */
    FPS_WIRE_ARRAY,  /* a fixed array of such structs */
    FPS_WIRE_LIST,   /* an FPS_LIST of such structs */
};

struct fps_wire_field {
    const char *name;
    enum fps_wire_type type;
    size_t offset;
    size_t size_bytes;
    size_t item_bytes; /* of FPS_WIRE_PACKED */
    const struct fps_wire_schema *schema;
    bool zero_copy; /* of FPS_WIRE_BYTES: a frame may refer to the bytes instead of copying */
};

struct fps_wire_schema {
    size_t size_bytes;
    const struct fps_wire_field *fields; /* ends with {0} */
};

/* Rows of a schema table. */
#define FPS_FIELD_AT(key, owner, field, kind)                                                      \
    .name = (key), .type = FPS_WIRE_##kind, .offset = offsetof(struct owner, field),               \
    .size_bytes = sizeof(__typeof__(((struct owner *)NULL)->field))
#define FPS_FIELD(key, owner, field, kind)                                                         \
    {                                                                                              \
        FPS_FIELD_AT(key, owner, field, kind)                                                      \
    }
#define FPS_ZERO_COPY(key, owner, field)                                                           \
    {                                                                                              \
        FPS_FIELD_AT(key, owner, field, BYTES), .zero_copy = true                                  \
    }
#define FPS_PACKED(key, owner, field)                                                              \
    {                                                                                              \
        FPS_FIELD_AT(key, owner, field, PACKED),                                                   \
            .item_bytes = sizeof *((struct owner *)NULL)->field.at                                 \
    }
#define FPS_NESTED(key, owner, field, kind, item)                                                  \
    {                                                                                              \
        FPS_FIELD_AT(key, owner, field, kind), .schema = &item##_schema                            \
    }

/* Defines OWNER_schema from the fields given. */
#define FPS_WIRE_SCHEMA(owner, ...)                                                                \
    const struct fps_wire_schema owner##_schema = {                                                \
        sizeof(struct owner), (const struct fps_wire_field[]){__VA_ARGS__, {0}}}

/* Writes `message` at `out` and returns its size. With a NULL `out` it only
 * measures. A NULL schema stands for a struct without fields. */
size_t fps_wire_encode(const struct fps_wire_schema *schema, const void *message, void *out);
GBytes *fps_wire_to_bytes(const struct fps_wire_schema *schema, const void *message);

enum {
    FPS_MAX_WIRE_IOVS = 64
};

/* Zero-copy buffers: the bytes that an encoding leaves out, and the offsets at which they
 * belong. */
struct fps_wire_iovs {
    size_t count;
    struct {
        size_t offset;
        GBytes *bytes;
    } at[FPS_MAX_WIRE_IOVS];
};

/* As fps_wire_encode, but large zero-copy fields are listed in `iovs` instead of written. */
size_t fps_wire_encode_zero_copy(const struct fps_wire_schema *schema, const void *message,
                                 void *out, struct fps_wire_iovs *iovs);

/* Decodes the value at `*offset` into the zeroed `message` and moves past it.
 * A NULL `offset` asks for a value that fills `bytes`. Time and memory are bounded
 * whatever the bytes say. On failure nothing is left to clear. */
bool fps_wire_decode(const struct fps_wire_schema *schema, GBytes *bytes, size_t *offset,
                     void *message, GError **error);

/* Frees what `message` owns and zeroes it. */
void fps_wire_clear(const struct fps_wire_schema *schema, void *message);

/* How an FPS_LIST looks to the codec. */
struct fps_wire_list {
    char *at;
    size_t count;
} __attribute__((may_alias));
