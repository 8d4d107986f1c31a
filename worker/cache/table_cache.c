#include "worker/cache/table_cache.h"

#include "common/model/counts.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    NEEDED = 1, /* as fps_read_set_add has it */
    HERE = 2,
};

enum {
    SMALL_TABLE_BYTES = 256 << 10, /* its pull takes less than a round trip */
    LINE_BYTES = 64,
    PAGE_BYTES = 4096,
    HUGE_PAGE_BYTES = 2 << 20,
};

/* Of one shard, or of all. */
struct grains {
    uint8_t *at;
    size_t count;
};

static struct grains all_grains(const struct fps_table_cache *mirror)
{
    return (struct grains){mirror->grains,
                           mirror->whole
                               ? mirror->cut.shards
                               : fps_row_blocks_in(&mirror->cut, fps_table_cells(mirror->shape))};
}

static struct grains grains_of(const struct fps_table_cache *mirror, uint64_t shard)
{
    const struct fps_sharding *cut = &mirror->cut;
    if (mirror->whole)
        return (struct grains){mirror->grains + shard, 1};
    return (struct grains){mirror->grains + shard * cut->shard_grains,
                           fps_row_blocks_in(cut, fps_shard_cells(mirror->shape, cut, shard))};
}

static size_t room_bytes(const struct fps_table *shape)
{
    return shape->type == FPS_COUNTS ? shape->rows * sizeof(struct fps_count_row)
                                     : fps_table_bytes(shape);
}

void fps_table_cache_reset(struct fps_table_cache *mirror, const struct fps_table *shape,
                           bool whole)
{
    mirror->shape = shape;
    mirror->cut = fps_table_sharding(shape);
    mirror->whole =
        whole || mirror->cut.grain_shift < 0 || fps_table_bytes(shape) <= SMALL_TABLE_BYTES;
    mirror->version = 0;
    g_free(mirror->grains);
    mirror->grains = g_malloc0(all_grains(mirror).count);
    if (mirror->whole)
        memset(mirror->grains, NEEDED, mirror->cut.shards);
    if (mirror->lazy && shape->type != FPS_COUNTS)
        madvise(mirror->cells, room_bytes(shape), MADV_DONTNEED);
}

static void drop_rows(struct fps_table_cache *mirror)
{
    for (size_t s = 0; mirror->rows != NULL && s < mirror->cut.shards; s++)
        g_clear_slist(&mirror->rows[s], g_free);
}

void fps_table_cache_clear(struct fps_table_cache *mirror)
{
    drop_rows(mirror);
    g_free(mirror->rows);
    g_free(mirror->grains);
    if (mirror->lazy)
        munmap(mirror->cells, room_bytes(mirror->shape));
    else
        free(mirror->cells);
}

struct fps_read_set fps_table_cache_read_set(const struct fps_table_cache *mirror)
{
    return (struct fps_read_set){mirror->grains, (unsigned)mirror->cut.grain_shift};
}

static size_t count_needed(struct grains grains)
{
    size_t needed = 0;
    for (size_t g = 0; g < grains.count; g++)
        needed += grains.at[g] & NEEDED;
    return needed;
}

void fps_table_cache_choose_whole(struct fps_table_cache *mirror)
{
    struct grains grains = all_grains(mirror);
    if (!mirror->whole && 4 * count_needed(grains) > 3 * grains.count)
        fps_table_cache_reset(mirror, mirror->shape, true);
}

uint64_t fps_table_cache_bytes(const struct fps_table_cache *mirror)
{
    struct grains grains = all_grains(mirror);
    uint64_t table_bytes = fps_table_bytes(mirror->shape);
    if (mirror->whole)
        return table_bytes;
    /* One grain brings in a whole page. */
    size_t together = MAX(PAGE_BYTES * grains.count / table_bytes, 1), touched = 0;
    for (size_t g = 0; g < grains.count; g += together)
        touched +=
            count_needed((struct grains){grains.at + g, MIN(together, grains.count - g)}) > 0;
    return (uint64_t)((double)table_bytes * (double)(touched * together) / (double)grains.count);
}

/* Updates read rows at random, and huge pages spare them most misses of the TLB. But a table that
 * is large for the machine gets small ones, of which the needed rows touch fewer bytes. */
static void allocate(struct fps_table_cache *mirror, bool lazy)
{
    size_t size_bytes = room_bytes(mirror->shape);
    if (lazy) {
        void *pages = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        mirror->lazy = pages != MAP_FAILED;
        mirror->cells = mirror->lazy ? pages : NULL;
        if (mirror->lazy && !mirror->whole)
            madvise(pages, size_bytes, MADV_NOHUGEPAGE);
        return;
    }
    size_t alignment = size_bytes >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : LINE_BYTES;
    size_t rounded = (size_bytes + alignment - 1) / alignment * alignment;
    mirror->cells = aligned_alloc(alignment, rounded);
    if (mirror->cells != NULL && alignment == HUGE_PAGE_BYTES)
        madvise(mirror->cells, rounded, MADV_HUGEPAGE);
}

bool fps_table_cache_set_version(struct fps_table_cache *mirror, uint64_t version, bool lazy,
                                 GError **error)
{
    if (mirror->version == version)
        return true;
    if (mirror->cells == NULL)
        allocate(mirror, lazy);
    if (mirror->cells == NULL)
        return fps_fail(error, FPS_FAILED, "no memory for a copy of table \"%s\"",
                        mirror->shape->name);
    mirror->version = version;
    struct grains grains = all_grains(mirror);
    for (size_t g = 0; g < grains.count; g++)
        grains.at[g] &= NEEDED;
    if (mirror->shape->type != FPS_COUNTS)
        return true;
    if (mirror->rows == NULL)
        mirror->rows = g_new0(GSList *, mirror->cut.shards);
    drop_rows(mirror);
    memset(mirror->cells, 0, room_bytes(mirror->shape));
    return true;
}

static bool is_lacking(uint8_t flags, bool again)
{
    return again ? flags & NEEDED : flags == NEEDED;
}

static size_t count_lacking(struct grains grains, bool again)
{
    size_t lacking = 0;
    for (size_t g = 0; g < grains.count; g++)
        lacking += is_lacking(grains.at[g], again);
    return lacking;
}

bool fps_table_cache_lacks(const struct fps_table_cache *mirror, uint64_t shard, bool again)
{
    return count_lacking(grains_of(mirror, shard), again) > 0;
}

GBytes *fps_table_cache_mask(const struct fps_table_cache *mirror, uint64_t shard, bool again)
{
    struct grains grains = grains_of(mirror, shard);
    if (count_lacking(grains, again) == grains.count)
        return NULL;
    size_t size_bytes = (grains.count + 7) / 8;
    uint8_t *bits = g_malloc0(size_bytes);
    for (size_t g = 0; g < grains.count; g++)
        bits[g / 8] |= (uint8_t)(is_lacking(grains.at[g], again) << g % 8);
    return g_bytes_new_take(bits, size_bytes);
}

static bool keep_cells(struct fps_table_cache *mirror, uint64_t shard, GBytes *picked)
{
    size_t cell_bytes = fps_cell_bytes(mirror->shape), left_bytes = 0;
    const char *data = g_bytes_get_data(picked, &left_bytes);
    char *cells = mirror->cells + shard * mirror->cut.shard_cells * cell_bytes;
    size_t shard_bytes = fps_shard_cells(mirror->shape, &mirror->cut, shard) * cell_bytes;
    size_t grain_bytes = mirror->whole ? shard_bytes : mirror->cut.grain_cells * cell_bytes;
    struct grains grains = grains_of(mirror, shard);
    for (size_t g = 0; g < grains.count; g++) {
        if (!is_lacking(grains.at[g], false))
            continue;
        size_t size_bytes = MIN(grain_bytes, shard_bytes - g * grain_bytes);
        if (size_bytes > left_bytes)
            return false;
        memcpy(cells + g * grain_bytes, data, size_bytes);
        data += size_bytes;
        left_bytes -= size_bytes;
    }
    return left_bytes == 0;
}

static bool keep_rows(struct fps_table_cache *mirror, uint64_t shard, const struct fps_chunk *piece)
{
    size_t size_bytes = g_bytes_get_size(piece->data);
    void *aligned = g_memdup2(g_bytes_get_data(piece->data, NULL), size_bytes);
    mirror->rows[shard] = g_slist_prepend(mirror->rows[shard], aligned);
    fps_counts_index(aligned, size_bytes, (void *)mirror->cells);
    return true;
}

bool fps_table_cache_insert(struct fps_table_cache *mirror, uint64_t shard,
                            const struct fps_chunk *piece, bool again, GError **error)
{
    if (piece->first != shard * mirror->cut.shard_cells ||
        (piece->encoding != FPS_RAW && piece->encoding != FPS_SPARSE) ||
        !(again || (piece->encoding == FPS_SPARSE ? keep_rows(mirror, shard, piece)
                                                  : keep_cells(mirror, shard, piece->data))))
        return fps_fail(error, FPS_INVALID, "the server sent rows that were not asked for");
    struct grains grains = grains_of(mirror, shard);
    for (size_t g = 0; !again && g < grains.count; g++)
        grains.at[g] |= (uint8_t)((grains.at[g] & NEEDED) * HERE);
    return true;
}
