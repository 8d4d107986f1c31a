/* Shards as a checkpoint sees them. A shard's image is its rows of each plane in turn. */
#include "server/table/named/rowset.h"

static size_t rows_of(const struct fps_rowset *set, uint64_t shard, uint64_t count)
{
    uint64_t first = shard << set->shift;
    return MIN(count - MIN(count, first), UINT64_C(1) << set->shift);
}

static size_t image_row_bytes(const struct fps_rowset *set)
{
    size_t size_bytes = 0;
    for (size_t p = 0; p < FPS_MAX_PLANES; p++)
        size_bytes += set->planes[p].stride;
    return size_bytes;
}

/* NULL if memory is short. */
static GBytes *copy_shard(const struct fps_rowset *set, uint64_t shard)
{
    size_t rows = rows_of(set, shard, set->frozen_count);
    char *image = g_try_malloc_n(rows, image_row_bytes(set)), *end = image;
    for (size_t p = 0; image != NULL && p < FPS_MAX_PLANES && set->planes[p].at != NULL; p++)
        end = mempcpy(end, fps_strided_column_at(set->planes[p], shard << set->shift),
                      rows * set->planes[p].stride);
    return image != NULL ? g_bytes_new_take(image, (size_t)(end - image)) : NULL;
}

/* If there is no memory for the copy, it is the checkpoint that fails, and not the push. */
void fps_rowset_stamp(struct fps_rowset *set, uint64_t shard)
{
    struct fps_frozen_shard *frozen = shard < set->frozen.count ? &set->frozen.at[shard] : NULL;
    if (frozen != NULL && frozen->awaited) {
        frozen->copy = copy_shard(set, shard);
        frozen->awaited = false;
    }
    set->stamps[shard] = set->epoch;
}

static void let_go(struct fps_frozen_shard *frozen)
{
    frozen->awaited = false;
    g_clear_pointer(&frozen->copy, g_bytes_unref);
}

void fps_rowset_thaw(struct fps_rowset *set)
{
    FPS_EACH (frozen, set->frozen)
        let_go(frozen);
    fps_list_clear(set->frozen);
}

void fps_rowset_freeze(struct fps_rowset *set, uint64_t since, struct fps_portion_snapshot *view)
{
    fps_rowset_thaw(set);
    view->rows = set->frozen_count = set->count;
    view->epoch = set->epoch++;
    fps_list_reset(set->frozen, (set->count + (UINT64_C(1) << set->shift) - 1) >> set->shift);
    for (uint64_t shard = 0; shard < set->frozen.count; shard++) {
        set->frozen.at[shard].awaited = set->stamps[shard] > since;
        if (set->frozen.at[shard].awaited)
            *fps_list_add(view->changed) = shard * set->spread.servers + set->server;
    }
}

GBytes *fps_rowset_read(struct fps_rowset *set, uint64_t shard, GError **error)
{
    uint64_t own = shard / set->spread.servers;
    for (uint64_t earlier = MIN(own, set->frozen.count); earlier-- > 0;)
        let_go(&set->frozen.at[earlier]);
    const struct fps_frozen_shard *frozen = own < set->frozen.count ? &set->frozen.at[own] : NULL;
    GBytes *image = frozen == NULL         ? NULL
                    : frozen->copy != NULL ? g_bytes_ref(frozen->copy)
                    : frozen->awaited      ? copy_shard(set, own)
                                           : NULL;
    if (image == NULL)
        fps_set_error(error, FPS_FULL, "a server had no memory to keep a view of its shards");
    return image;
}

static bool misfits(GError **error)
{
    return fps_fail(error, FPS_INVALID, "a saved shard does not fit its table");
}

static bool load_dense(struct fps_rowset *set, uint64_t shard, const char *image, size_t rows,
                       GError **error)
{
    uint64_t own = shard / set->spread.servers;
    if (shard % set->spread.servers != set->server || own > set->count >> set->shift ||
        rows != rows_of(set, own, set->count))
        return misfits(error);
    for (size_t p = 0; p < FPS_MAX_PLANES && set->planes[p].at != NULL; p++) {
        memcpy(fps_strided_column_at(set->planes[p], own << set->shift), image,
               rows * set->planes[p].stride);
        image += rows * set->planes[p].stride;
    }
    return true;
}

static bool load_sparse(struct fps_rowset *set, const char *image, size_t rows, GError **error)
{
    size_t record_bytes = set->keys.stride, count = 0;
    g_autofree uint64_t *keys = g_new(uint64_t, rows);
    g_autofree uint32_t *sources = g_new(uint32_t, rows);
    g_autofree uint32_t *places = g_new(uint32_t, rows);
    for (uint32_t row = 0; row < rows; row++) {
        keys[count] = fps_key_at(image + row * record_bytes, 0);
        sources[count] = row;
        count += fps_partitioner_owner(set->spread, keys[count]) == set->server;
    }
    uint64_t total = set->count + fps_rowset_find(set, keys, count, places);
    if (total > set->capacity)
        return fps_fail(error, FPS_FULL, "a server has too little memory for its share");
    if (!fps_rowset_expect(set, total, error))
        return false;
    fps_rowset_admit(set, keys, count, places);
    for (size_t i = 0; i < count; i++)
        memcpy(fps_strided_column_at(set->keys, places[i]), image + sources[i] * record_bytes,
               record_bytes);
    return true;
}

bool fps_rowset_load(struct fps_rowset *set, const struct fps_shard_image *image, GError **error)
{
    size_t size_bytes = 0;
    const char *bytes = g_bytes_get_data(image->data, &size_bytes);
    size_t rows = size_bytes / image_row_bytes(set);
    if (rows == 0 || rows * image_row_bytes(set) != size_bytes)
        return misfits(error);
    if (!set->spread.sparse)
        return load_dense(set, image->shard, bytes, rows, error);
    if (!load_sparse(set, bytes, rows, error))
        return false;
    /* From the same servers, the rows have formed the very shard that was saved. */
    if (!image->resharded && set->count > 0)
        set->stamps[(set->count - 1) >> set->shift] = 0;
    return true;
}
