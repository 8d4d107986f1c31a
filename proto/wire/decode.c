/* Decodes msgpack into structs by their schemas, in bounded time and memory. */
#include "proto/wire/wire.h"

#include "common/base/list.h"

#include <msgpack.h>
#include <string.h>

enum {
    MAX_VALUES = 1 << 20
};

/* What follows the first byte of a msgpack value. */
struct extent {
    uint64_t skip_bytes;
    uint64_t children;
};

static bool read_length(const uint8_t **at, const uint8_t *end, size_t width, uint64_t *length)
{
    if ((size_t)(end - *at) < width)
        return false;
    for (*length = 0; width > 0; width--)
        *length = *length << 8 | *(*at)++;
    return true;
}

static bool read_extent(const uint8_t **at, const uint8_t *end, struct extent *extent)
{
    uint8_t tag = *(*at)++;
    *extent = (struct extent){0};
    if (tag >= 0x80 && tag <= 0x9f) /* a short map or array */
        extent->children = (uint64_t)(tag & 0x0f) * (tag < 0x90 ? 2 : 1);
    else if (tag >= 0xa0 && tag <= 0xbf) /* a short string */
        extent->skip_bytes = tag & 0x1f;
    else if (tag >= 0xc4 && tag <= 0xc6) /* a bin */
        return read_length(at, end, 1U << (tag - 0xc4), &extent->skip_bytes);
    else if (tag >= 0xd9 && tag <= 0xdb) /* a string */
        return read_length(at, end, 1U << (tag - 0xd9), &extent->skip_bytes);
    else if (tag >= 0xca && tag <= 0xd3) /* a float or an integer */
        extent->skip_bytes = 1U << (tag & 3);
    else if (tag >= 0xdc && tag <= 0xdf) { /* an array or a map */
        if (!read_length(at, end, 2U << (tag & 1), &extent->children))
            return false;
        extent->children *= tag >= 0xde ? 2 : 1;
    } else /* a value in one byte; extension types are refused */
        return tag <= 0xc3 || tag >= 0xe0;
    return true;
}

/* msgpack-c reserves memory for whatever count a header declares, so first see
 * that every declared value is really there. */
static bool is_bounded(const uint8_t *at, const uint8_t *end)
{
    uint64_t declared = 1;
    for (uint64_t seen = 0; seen < declared; seen++) {
        struct extent extent;
        if (at == end || !read_extent(&at, end, &extent) ||
            extent.skip_bytes > (uint64_t)(end - at))
            return false;
        at += extent.skip_bytes;
        declared += extent.children;
        if (declared > MAX_VALUES)
            return false;
    }
    return true;
}

static bool read_struct(const struct fps_wire_schema *schema, const msgpack_object *map,
                        GBytes *source, char *message, GError **error);

static bool read_structs(const struct fps_wire_schema *schema, const msgpack_object_array *array,
                         GBytes *source, char *items, GError **error)
{
    for (uint32_t i = 0; i < array->size; i++)
        if (!read_struct(schema, &array->ptr[i], source, items + i * schema->size_bytes, error))
            return false;
    return true;
}

static bool read_number(const struct fps_wire_field *field, const msgpack_object *value, void *out)
{
    bool positive = value->type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    bool negative = value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
    bool real = value->type == MSGPACK_OBJECT_FLOAT64 || value->type == MSGPACK_OBJECT_FLOAT32;
    if (field->type == FPS_WIRE_UINT && positive)
        *(uint64_t *)out = value->via.u64;
    else if (field->type == FPS_WIRE_INT && (negative || (positive && value->via.i64 >= 0)))
        *(int64_t *)out = value->via.i64;
    else if (field->type == FPS_WIRE_REAL && (real || positive || negative))
        *(double *)out = real ? value->via.f64 : (double)value->via.i64;
    else if (field->type == FPS_WIRE_BOOL && value->type == MSGPACK_OBJECT_BOOLEAN)
        *(bool *)out = value->via.boolean;
    else
        return false;
    return true;
}

static bool read_bin(const struct fps_wire_field *field, const msgpack_object_bin *bin,
                     GBytes *source, void *out)
{
    if (field->type == FPS_WIRE_BYTES) {
        const char *start = g_bytes_get_data(source, NULL);
        size_t offset = bin->size > 0 ? (size_t)(bin->ptr - start) : 0;
        *(GBytes **)out = g_bytes_new_from_bytes(source, offset, bin->size);
        return true;
    }
    if (field->type == FPS_WIRE_PACKED && bin->size % field->item_bytes == 0) {
        struct fps_wire_list *list = out;
        list->count = bin->size / field->item_bytes;
        out = list->at = fps_list_new(list->count, field->item_bytes);
    } else if (field->type != FPS_WIRE_PLAIN || bin->size != field->size_bytes) {
        return false;
    }
    if (bin->size > 0)
        memcpy(out, bin->ptr, bin->size);
    return true;
}

static bool read_text(const msgpack_object_str *text, char **out)
{
    if (text->size > 0 && !g_utf8_validate_len(text->ptr, text->size, NULL))
        return false;
    *out = g_strndup(text->size > 0 ? text->ptr : "", text->size);
    return true;
}

static bool read_field(const struct fps_wire_field *field, const msgpack_object *value,
                       GBytes *source, void *out, GError **error)
{
    const msgpack_object_array *array =
        value->type == MSGPACK_OBJECT_ARRAY ? &value->via.array : NULL;
    if (field->type == FPS_WIRE_ARRAY && array != NULL &&
        array->size <= field->size_bytes / field->schema->size_bytes)
        return read_structs(field->schema, array, source, out, error);
    if (field->type == FPS_WIRE_LIST && array != NULL) {
        struct fps_wire_list *list = out;
        *list = (struct fps_wire_list){fps_list_new(array->size, field->schema->size_bytes),
                                       array->size};
        return read_structs(field->schema, array, source, list->at, error);
    }
    bool fits = value->type == MSGPACK_OBJECT_BIN ? read_bin(field, &value->via.bin, source, out)
                : value->type == MSGPACK_OBJECT_STR
                    ? field->type == FPS_WIRE_TEXT && read_text(&value->via.str, out)
                    : read_number(field, value, out);
    return fits || fps_fail(error, FPS_INVALID,
                            "malformed message: \"%s\" has the wrong type or size", field->name);
}

static const msgpack_object *find_value(const msgpack_object *map, const char *name)
{
    size_t length = strlen(name);
    for (uint32_t i = 0; map != NULL && i < map->via.map.size; i++) {
        const msgpack_object_kv *entry = &map->via.map.ptr[i];
        if (entry->key.type == MSGPACK_OBJECT_STR && entry->key.via.str.size == length &&
            memcmp(entry->key.via.str.ptr, name, length) == 0)
            return &entry->val;
    }
    return NULL;
}

/* A NULL `map` is an absent struct, whose text and bytes become empty. */
static bool read_struct(const struct fps_wire_schema *schema, const msgpack_object *map,
                        GBytes *source, char *message, GError **error)
{
    if (map != NULL && map->type != MSGPACK_OBJECT_MAP)
        return fps_fail(error, FPS_INVALID, "malformed message: expected a map");
    for (const struct fps_wire_field *field = schema->fields; field->name != NULL; field++) {
        const msgpack_object *value = find_value(map, field->name);
        void *out = message + field->offset;
        if (field->type == FPS_WIRE_STRUCT) {
            if (!read_struct(field->schema, value, source, out, error))
                return false;
        } else if (value != NULL) {
            if (!read_field(field, value, source, out, error))
                return false;
        } else if (field->type == FPS_WIRE_TEXT) {
            *(char **)out = g_strdup("");
        } else if (field->type == FPS_WIRE_BYTES) {
            *(GBytes **)out = g_bytes_new_static("", 0);
        }
    }
    return true;
}

bool fps_wire_decode(const struct fps_wire_schema *schema, GBytes *bytes, size_t *offset,
                     void *message, GError **error)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    size_t at = offset != NULL ? *offset : 0;
    msgpack_unpacked value;
    msgpack_unpacked_init(&value);
    bool ok =
        at < size && is_bounded(data + at, data + size) &&
        msgpack_unpack_next(&value, (const char *)data, size, &at) == MSGPACK_UNPACK_SUCCESS &&
        (offset != NULL || at == size);
    if (!ok)
        fps_set_error(error, FPS_INVALID, "malformed message: not one msgpack value within limits");
    else if (schema != NULL)
        ok = read_struct(schema, &value.data, bytes, message, error);
    msgpack_unpacked_destroy(&value);
    if (!ok)
        fps_wire_clear(schema, message);
    else if (offset != NULL)
        *offset = at;
    return ok;
}

static void clear_structs(const struct fps_wire_schema *schema, char *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fps_wire_clear(schema, items + i * schema->size_bytes);
}

void fps_wire_clear(const struct fps_wire_schema *schema, void *message)
{
    if (schema == NULL)
        return;
    for (const struct fps_wire_field *field = schema->fields; field->name != NULL; field++) {
        void *value = (char *)message + field->offset;
        struct fps_wire_list *list = value;
        if (field->type == FPS_WIRE_TEXT)
            g_free(*(char **)value);
        else if (field->type == FPS_WIRE_BYTES)
            g_bytes_unref(*(GBytes **)value);
        else if (field->type == FPS_WIRE_STRUCT || field->type == FPS_WIRE_ARRAY)
            clear_structs(field->schema, value, field->size_bytes / field->schema->size_bytes);
        else if (field->type == FPS_WIRE_LIST)
            clear_structs(field->schema, list->at, list->count);
        if (field->type == FPS_WIRE_LIST || field->type == FPS_WIRE_PACKED)
            g_free(list->at);
    }
    memset(message, 0, schema->size_bytes);
}
