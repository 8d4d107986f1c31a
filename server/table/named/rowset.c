#include "server/table/named/rowset.h"

#include "common/os/hugepage.h"

enum {
    INDEX_BYTES = 12,      /* for each row, when the index is at its emptiest */
    SMALL_BYTES = 4 << 20, /* a table that stays below this should not pay for huge pages */
    LINE_BYTES = 64,
    ROWS_AHEAD = 32,
};

static size_t record_bytes(const struct flexps_spec *spec)
{
    return (spec->rows == 0 ? sizeof(uint64_t) : 0) + fps_row_bytes(spec) + fps_state_bytes(spec);
}

size_t fps_row_cost_bytes(const struct flexps_spec *spec)
{
    return record_bytes(spec) + (spec->rows == 0 ? INDEX_BYTES : 0);
}

uint64_t fps_dense_portion_rows(const struct fps_portion_opening *opening)
{
    uint64_t shard_rows = UINT64_C(1) << fps_partitioner_of(&opening->spec, 1).shift;
    uint64_t lap_rows = shard_rows * opening->servers, rest = opening->spec.rows % lap_rows;
    return opening->spec.rows / lap_rows * shard_rows +
           MIN(rest - MIN(rest, opening->server * shard_rows), shard_rows);
}

static void lay_out(struct fps_rowset *set, char *next)
{
    const struct flexps_spec *spec = &set->spec;
    size_t row_bytes = fps_row_bytes(spec), planes = 0;
    const struct {
        struct fps_strided_column *strip;
        size_t size_bytes;
    } fields[] = {
        {&set->keys, set->spread.sparse ? sizeof(uint64_t) : 0},
        {&set->cells, row_bytes},
        {&set->slots[0], fps_slot_count(spec) > 0 ? row_bytes : 0},
        {&set->slots[1], fps_slot_count(spec) > 1 ? row_bytes : 0},
        {&set->steps, fps_has_step_count(spec) ? sizeof(uint32_t) : 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        size_t size_bytes = fields[i].size_bytes;
        if (size_bytes == 0)
            continue;
        *fields[i].strip =
            (struct fps_strided_column){next, set->spread.sparse ? record_bytes(spec) : size_bytes};
        if (!set->spread.sparse || planes == 0)
            set->planes[planes++] = *fields[i].strip;
        next += set->spread.sparse ? size_bytes : size_bytes * set->capacity;
    }
}

void fps_first_values(const struct flexps_spec *spec, uint64_t key, void *values)
{
    if (spec->init == FLEXPS_ZEROS) {
        memset(values, 0, fps_row_bytes(spec));
        return;
    }
    struct fps_random random = fps_random_stream(spec->seed, 0, key);
    if (spec->init == FLEXPS_NORMAL && spec->type == FLEXPS_FLOAT32) {
        fps_random_normals(&random, spec->init_scale, values, spec->width);
        return;
    }
    for (size_t i = 0; i < spec->width; i++) {
        double value =
            spec->init_scale * (spec->init == FLEXPS_NORMAL ? fps_random_normal(&random)
                                                            : 2 * fps_random_real(&random) - 1);
        if (spec->type == FLEXPS_FLOAT32)
            ((float *)values)[i] = (float)value;
        else
            ((double *)values)[i] = value;
    }
}

static void fill_dense(struct fps_rowset *set)
{
    set->count = set->capacity;
    for (uint64_t row = 0; set->spec.init != FLEXPS_ZEROS && row < set->count; row++) {
        uint64_t shard = row >> set->shift;
        uint64_t skipped = shard * (set->spread.servers - 1) + set->server;
        fps_first_values(&set->spec, row + (skipped << set->shift),
                         fps_strided_column_at(set->cells, row));
    }
}

bool fps_rowset_open(struct fps_rowset *set, const struct fps_portion_opening *opening,
                     uint64_t capacity, GError **error)
{
    const struct flexps_spec *spec = &opening->spec;
    *set = (struct fps_rowset){*spec,
                               fps_partitioner_of(spec, opening->servers),
                               opening->server,
                               .capacity = capacity,
                               .salt = fps_mix64(opening->run),
                               .epoch = 1};
    set->shift = set->spread.sparse ? fps_shard_shift(record_bytes(spec)) : set->spread.shift;
    size_t size_bytes = capacity * record_bytes(spec) + 1;
    char *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return fps_fail_errno(error, FPS_FULL, "a server cannot set %zu bytes aside", size_bytes);
    set->mapped_bytes = size_bytes;
    if (size_bytes > SMALL_BYTES)
        fps_prefer_huge_pages(memory + SMALL_BYTES, size_bytes - SMALL_BYTES);
    lay_out(set, memory);
    set->stamps = g_new0(uint64_t, (capacity >> set->shift) + 1);
    if (!set->spread.sparse)
        fill_dense(set);
    return !set->spread.sparse || fps_rowset_expect(set, 0, error);
}

void fps_rowset_clear(struct fps_rowset *set)
{
    fps_rowset_thaw(set);
    fps_rowset_forget_index(set);
    g_free(set->stamps);
    if (set->mapped_bytes > 0)
        munmap(set->planes[0].at, set->mapped_bytes);
}

void fps_rowset_gather(const struct fps_rowset *set, const uint32_t *rows, const void *keys,
                       size_t count, char *values)
{
    size_t row_bytes = fps_row_bytes(&set->spec);
    struct fps_strided_column cells = set->cells;
    for (size_t i = 0; i < count; i++, values += row_bytes) {
        if (i + ROWS_AHEAD < count && rows[i + ROWS_AHEAD] != FPS_NO_ROW)
            __builtin_prefetch((char *)fps_strided_column_at(cells, rows[i + ROWS_AHEAD]) +
                               MIN(row_bytes - 1, LINE_BYTES));
        if (rows[i] != FPS_NO_ROW)
            fps_copy_row(values, fps_strided_column_at(cells, rows[i]), row_bytes);
        else
            fps_first_values(&set->spec, fps_key_at(keys, i), values);
    }
}

void fps_rowset_copy_state(const struct fps_rowset *set, uint64_t row, char *state, bool store)
{
    const struct fps_strided_column columns[] = {set->slots[0], set->slots[1], set->steps};
    for (size_t i = 0; i < G_N_ELEMENTS(columns) && columns[i].at != NULL; i++) {
        size_t size_bytes = i < FPS_ROW_SLOTS ? fps_row_bytes(&set->spec) : sizeof(uint32_t);
        char *own = fps_strided_column_at(columns[i], row);
        fps_copy_row(store ? own : state, store ? state : own, size_bytes);
        state += size_bytes;
    }
}
