#include "apps/mf/unit.h"

static size_t list_count(struct fps_mf_shape shape)
{
    return 2 * (size_t)shape.rows;
}

static size_t blob_bytes(struct fps_mf_shape shape)
{
    return sizeof shape + list_count(shape) * sizeof(uint32_t) +
           shape.entries * sizeof(struct fps_mf_entry);
}

struct fps_mf_unit fps_mf_unit_view(const void *blob)
{
    const struct fps_mf_shape *shape = blob;
    const uint32_t *ends = (const void *)(shape + 1);
    return (struct fps_mf_unit){*shape, ends, (const void *)(ends + list_count(*shape))};
}

GBytes *fps_mf_unit_pack(struct fps_mf_shape shape, const struct fps_mf_record *records,
                         size_t count, bool summed)
{
    shape.entries = (uint32_t)count;
    struct fps_mf_shape *blob = g_malloc(blob_bytes(shape));
    uint32_t *ends = (void *)(blob + 1);
    struct fps_mf_entry *entries = (void *)(ends + list_count(shape));
    uint32_t used = 0;
    for (size_t list = 0, next = 0; list < list_count(shape); ends[list++] = used) {
        bool is_test = list % 2 == 1;
        for (uint32_t first = used; next < count && records[next].list == list; next++) {
            struct fps_mf_entry entry = {records[next].other, records[next].value};
            if (summed && !is_test && used > first && entries[used - 1].other == entry.other)
                entries[used - 1].value += entry.value;
            else if (!is_test || shape.side == FPS_ITEMS)
                entries[used++] = entry;
        }
    }
    shape.entries = used;
    *blob = shape;
    return g_bytes_new_take(g_realloc(blob, blob_bytes(shape)), blob_bytes(shape));
}

static const char *find_error(const void *blob, size_t size_bytes, const struct fps_plan *plan)
{
    const struct fps_mf_shape *shape = blob;
    if (size_bytes < sizeof *shape || size_bytes != blob_bytes(*shape))
        return "its size is not the declared one";
    if (shape->side >= FPS_SIDES || shape->rows == 0 ||
        (uint64_t)shape->first_row + shape->rows > plan->tables.at[shape->side].rows)
        return "its rows are not in a table";
    struct fps_mf_unit unit = fps_mf_unit_view(blob);
    for (size_t list = 1; list < list_count(*shape); list++)
        if (unit.ends[list] < unit.ends[list - 1])
            return "its lists of ratings overlap";
    if (unit.ends[list_count(*shape) - 1] != shape->entries)
        return "its lists do not add up to its ratings";
    uint32_t highest = 0;
    for (size_t i = 0; i < shape->entries; i++)
        highest = MAX(highest, unit.entries[i].other);
    return highest < plan->tables.at[1 - shape->side].rows ? NULL
                                                           : "a rating names a row past the table";
}

bool fps_mf_unit_check(const void *blob, size_t size_bytes, const struct fps_plan *plan,
                       GError **error)
{
    const char *reason = find_error(blob, size_bytes, plan);
    return reason == NULL ||
           fps_fail(error, FPS_INVALID, "a unit of ratings is damaged: %s", reason);
}
