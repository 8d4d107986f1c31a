#include "common/model/count_delta.h"

enum {
    /* Up to this ratio, dense cells cost less than sorting the changes. */
    MAX_CELLS_PER_CHANGE = 16,
    PREFETCH_CHANGES = 16,
};

static size_t words_per_row(const struct fps_count_delta *delta)
{
    return (delta->width + 63) / 64;
}

void fps_count_delta_clear(struct fps_count_delta *delta)
{
    g_free(delta->list);
    g_free(delta->sums);
    g_free(delta->touched);
    *delta =
        (struct fps_count_delta){delta->rows, delta->width, .stays_listed = delta->stays_listed};
}

struct fps_count_change *fps_count_delta_reserve(struct fps_count_delta *delta, size_t max_changes)
{
    if (delta->list == NULL || max_changes > delta->capacity - delta->count) {
        delta->capacity = 2 * (delta->count + max_changes) + 1;
        delta->list = g_renew(struct fps_count_change, delta->list, delta->capacity);
    }
    return delta->list + delta->count;
}

static void add_to_sums(struct fps_count_delta *delta, const struct fps_count_change *list,
                        size_t count)
{
    size_t width = delta->width, words = words_per_row(delta);
    if (delta->sums == NULL) {
        delta->sums = g_new0(int32_t, delta->rows * width);
        delta->touched = g_new0(uint64_t, delta->rows * words);
    }
    int32_t *sums = delta->sums;
    uint64_t *touched = delta->touched;
    bool overflowed = false;
    for (size_t i = 0; i < count; i++) {
        struct fps_count_change change = list[i],
                                ahead = list[MIN(i + PREFETCH_CHANGES, count - 1)];
        __builtin_prefetch(&sums[ahead.row * width + ahead.column], 1);
        int32_t *sum = &sums[change.row * width + change.column];
        overflowed |= __builtin_add_overflow(*sum, change.delta, sum);
        touched[change.row * words + change.column / 64] |= UINT64_C(1) << change.column % 64;
    }
    delta->overflowed |= overflowed;
    delta->folded += count;
}

void fps_count_delta_commit(struct fps_count_delta *delta, size_t count)
{
    g_assert(count <= delta->capacity - delta->count);
    delta->count += count;
    bool is_dense =
        !delta->stays_listed && delta->rows * delta->width < MAX_CELLS_PER_CHANGE * delta->count;
    if (delta->sums != NULL || is_dense) {
        add_to_sums(delta, delta->list, delta->count);
        delta->count = 0;
    }
}

static void merge_sums(struct fps_count_delta *delta, const struct fps_count_delta *other)
{
    size_t words = words_per_row(delta);
    bool overflowed = other->overflowed;
    for (size_t word = 0; word < delta->rows * words; word++) {
        size_t first = word / words * delta->width + word % words * 64;
        for (uint64_t bits = other->touched[word]; bits != 0; bits &= bits - 1) {
            size_t cell = first + (size_t)__builtin_ctzll(bits);
            overflowed |=
                __builtin_add_overflow(delta->sums[cell], other->sums[cell], &delta->sums[cell]);
        }
        delta->touched[word] |= other->touched[word];
    }
    delta->overflowed |= overflowed;
    delta->folded += other->folded;
}

void fps_count_delta_merge(struct fps_count_delta *delta, struct fps_count_delta *other)
{
    if (delta->sums == NULL && other->sums != NULL) {
        struct fps_count_delta listed = *delta;
        *delta = *other;
        *other = listed;
    }
    if (delta->sums != NULL && other->sums != NULL) {
        merge_sums(delta, other);
    } else if (other->count > 0) {
        memcpy(fps_count_delta_reserve(delta, other->count), other->list,
               other->count * sizeof *other->list);
        fps_count_delta_commit(delta, other->count);
    }
    fps_count_delta_clear(other);
}

static GBytes *encode_sums(const struct fps_count_delta *delta)
{
    size_t rows = delta->rows, width = delta->width, words = words_per_row(delta), used = 0;
    struct fps_count *encoded =
        g_new(struct fps_count, MIN(delta->folded, rows * width) + rows + 2);
    for (size_t row = 0; row < rows; row++) {
        struct fps_count_head head = {(uint32_t)row, 0};
        for (size_t word = 0; word < words; word++) {
            for (uint64_t bits = delta->touched[row * words + word]; bits != 0; bits &= bits - 1) {
                size_t column = word * 64 + (size_t)__builtin_ctzll(bits);
                int32_t sum = delta->sums[row * width + column];
                encoded[used + 1 + head.length] = (struct fps_count){(uint32_t)column, sum};
                head.length += sum != 0;
            }
        }
        memcpy(&encoded[used], &head, sizeof head);
        used += head.length > 0 ? 1 + head.length : 0;
    }
    return g_bytes_new_take(encoded, used * sizeof *encoded);
}

static GBytes *encode_list(const struct fps_count_delta *delta)
{
    const struct fps_count_change *list = delta->list;
    size_t rows = delta->rows, count = delta->count;
    /* A counting sort by row, after which ends[r] is where row r ends. */
    g_autofree size_t *ends = g_new0(size_t, rows + 1);
    for (size_t i = 0; i < count; i++)
        ends[list[i].row + 1]++;
    for (size_t row = 1; row < rows; row++)
        ends[row] += ends[row - 1];
    g_autofree struct fps_count *terms = g_new(struct fps_count, count + 1);
    for (size_t i = 0; i < count; i++)
        terms[ends[list[i].row]++] = (struct fps_count){list[i].column, list[i].delta};

    g_autofree char *encoded = g_malloc_n(count + MIN(count, rows) + 1, sizeof(struct fps_count));
    char *out = encoded;
    struct fps_row_adder adder = fps_row_adder_new(delta->width);
    for (size_t row = 0, i = 0; row < rows; row++) {
        if (i == ends[row])
            continue;
        for (; i < ends[row]; i++)
            fps_row_adder_add(&adder, terms[i]);
        out = fps_row_adder_emit(&adder, (uint32_t)row, out);
    }
    fps_row_adder_clear(&adder);
    size_t size_bytes = (size_t)(out - encoded);
    return adder.overflowed ? NULL : g_bytes_new_take(g_steal_pointer(&encoded), size_bytes);
}

GBytes *fps_count_delta_finish(struct fps_count_delta *delta)
{
    GBytes *encoded = delta->overflowed     ? NULL
                      : delta->sums != NULL ? encode_sums(delta)
                                            : encode_list(delta);
    fps_count_delta_clear(delta);
    return encoded;
}

bool fps_count_deltas_may_be_dense(double cells, double threads, double changes)
{
    return threads * cells < MAX_CELLS_PER_CHANGE * changes;
}

/* The list, half as much in the buffers that it has outgrown, and its terms sorted by row. */
double fps_listed_deltas_bytes(double changes)
{
    return changes * (1.5 * sizeof(struct fps_count_change) + sizeof(struct fps_count));
}

double fps_dense_delta_bytes(double cells, double batch)
{
    return cells * (sizeof(int32_t) + 1 / 8.0) +
           2 * sizeof(struct fps_count_change) * (cells / MAX_CELLS_PER_CHANGE + batch);
}

/* An encoded change may need a head for its row. */
double fps_any_delta_bytes(double changes)
{
    return fps_dense_delta_bytes(MAX_CELLS_PER_CHANGE * changes, 0) +
           changes * 4 * sizeof(struct fps_count);
}
