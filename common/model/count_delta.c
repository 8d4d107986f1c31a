#include "common/model/count_delta.h"

enum {
    /* Up to here, a cell for every count costs less than sorting the changes. */
    MAX_CELLS_PER_CHANGE = 16,
    PREFETCH_CHANGES = 16,
};

static size_t words_per_row(const struct fps_count_delta *changes)
{
    return (changes->width + 63) / 64;
}

void fps_count_delta_clear(struct fps_count_delta *changes)
{
    g_free(changes->list);
    g_free(changes->sums);
    g_free(changes->touched);
    *changes = (struct fps_count_delta){.rows = changes->rows, .width = changes->width};
}

struct fps_count_change *fps_count_delta_reserve(struct fps_count_delta *changes, size_t max)
{
    if (changes->list == NULL || max > changes->capacity - changes->count) {
        changes->capacity = 2 * (changes->count + max) + 1;
        changes->list = g_renew(struct fps_count_change, changes->list, changes->capacity);
    }
    return changes->list + changes->count;
}

static void fold(struct fps_count_delta *changes, const struct fps_count_change *list, size_t count)
{
    size_t width = changes->width, words = words_per_row(changes);
    if (changes->sums == NULL) {
        changes->sums = g_new0(int32_t, changes->rows * width);
        changes->touched = g_new0(uint64_t, changes->rows * words);
    }
    int32_t *sums = changes->sums;
    uint64_t *touched = changes->touched;
    bool overflowed = false;
    for (size_t i = 0; i < count; i++) {
        struct fps_count_change change = list[i],
                                ahead = list[MIN(i + PREFETCH_CHANGES, count - 1)];
        __builtin_prefetch(&sums[ahead.row * width + ahead.column], 1);
        int32_t *sum = &sums[change.row * width + change.column];
        overflowed |= __builtin_add_overflow(*sum, change.delta, sum);
        touched[change.row * words + change.column / 64] |= UINT64_C(1) << change.column % 64;
    }
    changes->overflowed |= overflowed;
    changes->folded += count;
}

void fps_count_delta_commit(struct fps_count_delta *changes, size_t count)
{
    g_assert(count <= changes->capacity - changes->count);
    changes->count += count;
    bool crowded = changes->rows * changes->width < MAX_CELLS_PER_CHANGE * changes->count;
    if (changes->sums != NULL || crowded) {
        fold(changes, changes->list, changes->count);
        changes->count = 0;
    }
}

static void merge_sums(struct fps_count_delta *changes, const struct fps_count_delta *other)
{
    size_t words = words_per_row(changes);
    bool overflowed = other->overflowed;
    for (size_t word = 0; word < changes->rows * words; word++) {
        size_t first = word / words * changes->width + word % words * 64;
        for (uint64_t bits = other->touched[word]; bits != 0; bits &= bits - 1) {
            size_t cell = first + (size_t)__builtin_ctzll(bits);
            overflowed |= __builtin_add_overflow(changes->sums[cell], other->sums[cell],
                                                 &changes->sums[cell]);
        }
        changes->touched[word] |= other->touched[word];
    }
    changes->overflowed |= overflowed;
    changes->folded += other->folded;
}

void fps_count_delta_merge(struct fps_count_delta *changes, struct fps_count_delta *other)
{
    if (changes->sums == NULL && other->sums != NULL) {
        struct fps_count_delta listed = *changes;
        *changes = *other;
        *other = listed;
    }
    if (changes->sums != NULL && other->sums != NULL) {
        merge_sums(changes, other);
    } else if (other->count > 0) {
        memcpy(fps_count_delta_reserve(changes, other->count), other->list,
               other->count * sizeof *other->list);
        fps_count_delta_commit(changes, other->count);
    }
    fps_count_delta_clear(other);
}

static GBytes *stream_of_sums(const struct fps_count_delta *changes)
{
    size_t rows = changes->rows, width = changes->width, words = words_per_row(changes), used = 0;
    struct fps_count *stream =
        g_new(struct fps_count, MIN(changes->folded, rows * width) + rows + 2);
    for (size_t row = 0; row < rows; row++) {
        struct fps_count_head head = {(uint32_t)row, 0};
        for (size_t word = 0; word < words; word++) {
            for (uint64_t bits = changes->touched[row * words + word]; bits != 0;
                 bits &= bits - 1) {
                size_t column = word * 64 + (size_t)__builtin_ctzll(bits);
                int32_t sum = changes->sums[row * width + column];
                stream[used + 1 + head.length] = (struct fps_count){(uint32_t)column, sum};
                head.length += sum != 0;
            }
        }
        memcpy(&stream[used], &head, sizeof head);
        used += head.length > 0 ? 1 + head.length : 0;
    }
    return g_bytes_new_take(stream, used * sizeof *stream);
}

static GBytes *stream_of_list(const struct fps_count_delta *changes)
{
    const struct fps_count_change *list = changes->list;
    size_t rows = changes->rows, count = changes->count;
    /* A counting sort by row, after which ends[r] is where row r ends. */
    g_autofree size_t *ends = g_new0(size_t, rows + 1);
    for (size_t i = 0; i < count; i++)
        ends[list[i].row + 1]++;
    for (size_t row = 1; row < rows; row++)
        ends[row] += ends[row - 1];
    g_autofree struct fps_count *terms = g_new(struct fps_count, count + 1);
    for (size_t i = 0; i < count; i++)
        terms[ends[list[i].row]++] = (struct fps_count){list[i].column, list[i].delta};

    g_autofree char *stream = g_malloc_n(count + MIN(count, rows) + 1, sizeof(struct fps_count));
    char *out = stream;
    struct fps_row_adder adder = fps_row_adder_new(changes->width);
    for (size_t row = 0, i = 0; row < rows; row++) {
        if (i == ends[row])
            continue;
        for (; i < ends[row]; i++)
            fps_row_adder_add(&adder, terms[i]);
        out = fps_row_adder_emit(&adder, (uint32_t)row, out);
    }
    fps_row_adder_clear(&adder);
    size_t size_bytes = (size_t)(out - stream);
    return adder.overflowed ? NULL : g_bytes_new_take(g_steal_pointer(&stream), size_bytes);
}

GBytes *fps_count_delta_finish(struct fps_count_delta *changes)
{
    GBytes *stream = changes->overflowed     ? NULL
                     : changes->sums != NULL ? stream_of_sums(changes)
                                             : stream_of_list(changes);
    fps_count_delta_clear(changes);
    return stream;
}
