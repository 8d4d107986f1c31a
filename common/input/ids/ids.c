/* In memory, ids have their packed form: a header, count + 1 offsets into the text, and the
 * text. */
#include "common/input/ids/ids.h"

#include <string.h>

enum {
    BLOB_VERSION = 1
};

struct header {
    uint32_t version, count;
};

struct fps_ids {
    uint32_t count;
    const char *data;
    GString *builder; /* holds `data` while ids are appended */
    uint32_t appended;
    GBytes *blob;    /* holds it afterwards */
    uint32_t *index; /* open addressing; see slot_count */
};

static size_t offset_position(uint64_t number)
{
    return sizeof(struct header) + number * sizeof(uint64_t);
}

static size_t text_position(uint32_t count)
{
    return offset_position((uint64_t)count + 1);
}

/* A blob that came in a message need not be aligned. */
static uint64_t offset_of(const fps_ids *ids, uint64_t number)
{
    return fps_load64(ids->data + offset_position(number));
}

static void finish_if_complete(fps_ids *ids)
{
    if (ids->appended < ids->count)
        return;
    ids->blob = g_string_free_to_bytes(g_steal_pointer(&ids->builder));
    ids->data = g_bytes_get_data(ids->blob, NULL);
}

fps_ids *fps_ids_new(uint32_t count)
{
    fps_ids *ids = g_new0(fps_ids, 1);
    ids->count = count;
    ids->builder = g_string_set_size(g_string_new(NULL), text_position(count));
    memcpy(ids->builder->str, &(struct header){BLOB_VERSION, count}, sizeof(struct header));
    memset(ids->builder->str + offset_position(0), 0, sizeof(uint64_t));
    finish_if_complete(ids);
    return ids;
}

void fps_ids_append(fps_ids *ids, const char *text, size_t size_bytes)
{
    g_assert(ids->builder != NULL);
    g_string_append_len(ids->builder, text, (gssize)size_bytes);
    uint64_t end = ids->builder->len - text_position(ids->count);
    memcpy(ids->builder->str + offset_position(++ids->appended), &end, sizeof end);
    finish_if_complete(ids);
}

fps_ids *fps_ids_new_sequence(uint32_t count)
{
    fps_ids *ids = fps_ids_new(count);
    for (uint32_t i = 0; i < count; i++) {
        char digits[FPS_DECIMAL_BYTES];
        struct fps_field id = fps_field_decimal(i + 1, digits);
        fps_ids_append(ids, id.text, id.size);
    }
    return ids;
}

void fps_ids_free(fps_ids *ids)
{
    if (ids->builder != NULL)
        g_string_free(ids->builder, TRUE);
    g_bytes_unref(ids->blob);
    g_free(ids->index);
    g_free(ids);
}

uint32_t fps_ids_count(const fps_ids *ids)
{
    return ids->count;
}

static struct fps_field id_of(const fps_ids *ids, uint32_t number)
{
    uint64_t start = offset_of(ids, number);
    return (struct fps_field){ids->data + text_position(ids->count) + start,
                              offset_of(ids, (uint64_t)number + 1) - start};
}

const char *fps_ids_text(const fps_ids *ids, uint32_t number, size_t *size_bytes)
{
    struct fps_field id = id_of(ids, number);
    *size_bytes = id.size;
    return id.text;
}

static size_t slot_count(const fps_ids *ids)
{
    return (size_t)2 << g_bit_storage(ids->count);
}

/* The slot that holds `id`, or the empty one where it belongs. */
static uint32_t *find_slot(const fps_ids *ids, uint32_t *index, struct fps_field id)
{
    size_t mask = slot_count(ids) - 1;
    size_t slot = fps_field_hash(id) & mask;
    while (index[slot] != FPS_NO_ID && !fps_field_equal(id_of(ids, index[slot]), id))
        slot = (slot + 1) & mask;
    return &index[slot];
}

static uint32_t *build_index(const fps_ids *ids)
{
    uint32_t *index = g_new(uint32_t, slot_count(ids));
    memset(index, 0xff, slot_count(ids) * sizeof *index);
    for (uint32_t number = 0; number < ids->count; number++)
        *find_slot(ids, index, id_of(ids, number)) = number;
    return index;
}

uint32_t fps_ids_find(fps_ids *ids, const char *text, size_t size_bytes)
{
    if (g_once_init_enter(&ids->index))
        g_once_init_leave(&ids->index, build_index(ids));
    return *find_slot(ids, ids->index, (struct fps_field){text, size_bytes});
}

struct fps_field fps_id_digits(struct fps_field id)
{
    size_t size = 0;
    while (size < id.size && g_ascii_isdigit(id.text[size]))
        size++;
    bool is_whole =
        size == id.size || (size + 2 == id.size && memcmp(id.text + size, ".0", 2) == 0);
    return (struct fps_field){id.text, is_whole ? size : 0};
}

uint32_t fps_ids_match(fps_ids *ids, struct fps_field id)
{
    uint32_t number = fps_ids_find(ids, id.text, id.size);
    if (number != FPS_NO_ID || fps_id_digits(id).size == 0)
        return number;
    if (fps_id_digits(id).size < id.size)
        return fps_ids_find(ids, id.text, id.size - 2);
    g_autofree char *longer = g_strdup_printf("%.*s.0", (int)id.size, id.text);
    return fps_ids_find(ids, longer, id.size + 2);
}

int fps_ids_compare(const fps_ids *ids, uint32_t a, uint32_t b)
{
    return fps_field_compare(id_of(ids, a), id_of(ids, b));
}

GBytes *fps_ids_pack(const fps_ids *ids, const uint32_t *order)
{
    if (order == NULL)
        return g_bytes_ref(ids->blob);
    fps_ids *packed = fps_ids_new(ids->count);
    for (uint32_t i = 0; i < ids->count; i++) {
        struct fps_field id = id_of(ids, order[i]);
        fps_ids_append(packed, id.text, id.size);
    }
    GBytes *blob = g_steal_pointer(&packed->blob);
    fps_ids_free(packed);
    return blob;
}

static bool is_valid(const fps_ids *ids, size_t size_bytes)
{
    if (ids->count > FPS_MAX_IDS || size_bytes < text_position(ids->count))
        return false;
    for (uint32_t i = 0; i < ids->count; i++)
        if (offset_of(ids, i) > offset_of(ids, (uint64_t)i + 1))
            return false;
    return offset_of(ids, ids->count) == size_bytes - text_position(ids->count);
}

fps_ids *fps_ids_unpack(GBytes *blob, GError **error)
{
    size_t size = 0;
    fps_ids *ids = g_new0(fps_ids, 1);
    ids->blob = g_bytes_ref(blob);
    ids->data = g_bytes_get_data(blob, &size);
    struct header header = {0};
    if (size >= sizeof header)
        memcpy(&header, ids->data, sizeof header);
    ids->count = header.count;
    if (header.version == BLOB_VERSION && is_valid(ids, size))
        return ids;
    fps_ids_free(ids);
    fps_set_error(error, FPS_INVALID, "the list of ids is damaged, or from a newer flexps");
    return NULL;
}
