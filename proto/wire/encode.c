/* Encodes structs as msgpack by their schemas. */
#include "proto/wire/wire.h"

#include <msgpack.h>
#include <string.h>

enum {
    MIN_ZERO_COPY_BYTES = 32 << 10
};

struct sink {
    char *out;
    size_t size_bytes;
    struct fps_wire_iovs *iovs; /* or NULL */
};

static int append(void *data, const char *bytes, size_t size_bytes)
{
    struct sink *sink = data;
    if (sink->out != NULL && size_bytes > 0)
        memcpy(sink->out + sink->size_bytes, bytes, size_bytes);
    sink->size_bytes += size_bytes;
    return 0;
}

static bool is_zero(const char *bytes, size_t size_bytes)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size_bytes - 1) == 0;
}

static void pack_struct(msgpack_packer *packer, const struct fps_wire_schema *schema,
                        const char *message);

static void pack_structs(msgpack_packer *packer, const struct fps_wire_schema *schema,
                         const char *items, size_t count)
{
    msgpack_pack_array(packer, count);
    for (size_t i = 0; i < count; i++)
        pack_struct(packer, schema, items + i * schema->size_bytes);
}

static size_t used_slots(const struct fps_wire_field *field, const char *slots)
{
    size_t slot_bytes = field->schema->size_bytes;
    size_t count = field->size_bytes / slot_bytes;
    while (count > 0 && is_zero(slots + (count - 1) * slot_bytes, slot_bytes))
        count--;
    return count;
}

static void pack_bytes(msgpack_packer *packer, GBytes *bytes, bool zero_copy)
{
    struct sink *sink = packer->data;
    struct fps_wire_iovs *iovs = zero_copy ? sink->iovs : NULL;
    size_t size_bytes = g_bytes_get_size(bytes);
    msgpack_pack_bin(packer, size_bytes);
    if (iovs == NULL || iovs->count == FPS_MAX_WIRE_IOVS || size_bytes < MIN_ZERO_COPY_BYTES) {
        msgpack_pack_bin_body(packer, g_bytes_get_data(bytes, NULL), size_bytes);
        return;
    }
    iovs->at[iovs->count].offset = sink->size_bytes;
    iovs->at[iovs->count++].bytes = bytes;
}

static void pack_field(msgpack_packer *packer, const struct fps_wire_field *field,
                       const void *value)
{
    const struct fps_wire_list *list = value;
    switch (field->type) {
    case FPS_WIRE_UINT:
        msgpack_pack_uint64(packer, *(const uint64_t *)value);
        break;
    case FPS_WIRE_INT:
        msgpack_pack_int64(packer, *(const int64_t *)value);
        break;
    case FPS_WIRE_REAL:
        msgpack_pack_double(packer, *(const double *)value);
        break;
    case FPS_WIRE_BOOL:
        msgpack_pack_true(packer);
        break;
    case FPS_WIRE_TEXT: {
        g_autofree char *text = g_utf8_make_valid(*(char *const *)value, -1);
        msgpack_pack_str_with_body(packer, text, strlen(text));
        break;
    }
    case FPS_WIRE_BYTES:
        pack_bytes(packer, *(GBytes *const *)value, field->zero_copy);
        break;
    case FPS_WIRE_PLAIN:
        msgpack_pack_bin_with_body(packer, value, field->size_bytes);
        break;
    case FPS_WIRE_PACKED:
        msgpack_pack_bin_with_body(packer, list->at, list->count * field->item_bytes);
        break;
    case FPS_WIRE_STRUCT:
        pack_struct(packer, field->schema, value);
        break;
    case FPS_WIRE_ARRAY:
        pack_structs(packer, field->schema, value, used_slots(field, value));
        break;
    case FPS_WIRE_LIST:
        pack_structs(packer, field->schema, list->at, list->count);
        break;
    }
}

static void pack_struct(msgpack_packer *packer, const struct fps_wire_schema *schema,
                        const char *message)
{
    size_t present = 0;
    for (const struct fps_wire_field *field = schema->fields; field->name != NULL; field++)
        present += !is_zero(message + field->offset, field->size_bytes);
    msgpack_pack_map(packer, present);
    for (const struct fps_wire_field *field = schema->fields; field->name != NULL; field++) {
        if (is_zero(message + field->offset, field->size_bytes))
            continue;
        msgpack_pack_str_with_body(packer, field->name, strlen(field->name));
        pack_field(packer, field, message + field->offset);
    }
}

size_t fps_wire_encode_zero_copy(const struct fps_wire_schema *schema, const void *message,
                                 void *out, struct fps_wire_iovs *iovs)
{
    struct sink sink = {out, 0, iovs};
    msgpack_packer packer;
    msgpack_packer_init(&packer, &sink, append);
    if (schema == NULL || message == NULL)
        msgpack_pack_map(&packer, 0);
    else
        pack_struct(&packer, schema, message);
    return sink.size_bytes;
}

size_t fps_wire_encode(const struct fps_wire_schema *schema, const void *message, void *out)
{
    return fps_wire_encode_zero_copy(schema, message, out, NULL);
}

GBytes *fps_wire_to_bytes(const struct fps_wire_schema *schema, const void *message)
{
    size_t size_bytes = fps_wire_encode(schema, message, NULL);
    void *out = g_malloc(size_bytes);
    fps_wire_encode(schema, message, out);
    return g_bytes_new_take(out, size_bytes);
}
