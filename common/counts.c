#include "common/counts.h"

enum {
    /* Up to here, a pass over every cell costs less than sorting the changes. */
    MOST_CELLS_PER_CHANGE = 4
};

bool fps_counts_are_sound(const void *data, size_t size_bytes, uint64_t first_row, uint64_t end_row,
                          uint64_t width)
{
    if (size_bytes % sizeof(struct fps_count) != 0)
        return false;
    for (struct fps_count_stream stream = fps_count_stream(data, size_bytes);
         stream.at != stream.end;) {
        struct fps_count_head head = fps_count_peek(&stream);
        if (head.row < first_row || head.row >= end_row ||
            fps_count_row_bytes(head) > (size_t)(stream.end - stream.at))
            return false;
        int64_t last_column = -1;
        bool ordered = head.length > 0;
        for (size_t i = 1; i <= head.length; i++) {
            struct fps_count count;
            memcpy(&count, stream.at + i * sizeof count, sizeof count);
            ordered &= count.column > last_column;
            last_column = count.column;
        }
        if (!ordered || (uint64_t)last_column >= width)
            return false;
        first_row = (uint64_t)head.row + 1;
        stream.at += fps_count_row_bytes(head);
    }
    return true;
}

void fps_counts_index(const void *data, size_t size_bytes, struct fps_count_row *rows,
                      size_t row_count)
{
    memset(rows, 0, row_count * sizeof *rows);
    for (struct fps_count_stream stream = fps_count_stream(data, size_bytes);
         stream.at != stream.end;) {
        struct fps_count_head head = fps_count_peek(&stream);
        rows[head.row] =
            (struct fps_count_row){(const void *)(stream.at + sizeof head), head.length};
        stream.at += fps_count_row_bytes(head);
    }
}

struct fps_row_adder fps_row_adder_new(size_t width)
{
    size_t words = (width + 63) / 64;
    return (struct fps_row_adder){g_new0(int64_t, width), g_new0(uint64_t, words), words, false};
}

void fps_row_adder_clear(struct fps_row_adder *adder)
{
    g_free(adder->sums);
    g_free(adder->touched);
}

char *fps_row_adder_emit(struct fps_row_adder *adder, uint32_t row, char *out)
{
    struct fps_count *counts = (void *)(out + sizeof(struct fps_count_head));
    uint32_t length = 0;
    bool overflowed = false;
    for (size_t word = 0; word < adder->words; word++) {
        for (uint64_t bits = adder->touched[word]; bits != 0; bits &= bits - 1) {
            size_t column = word * 64 + (size_t)__builtin_ctzll(bits);
            int64_t sum = adder->sums[column];
            adder->sums[column] = 0;
            /* Written even if zero, and then overwritten: a branch here would often be
             * mispredicted. */
            counts[length] = (struct fps_count){(uint32_t)column, (int32_t)sum};
            length += sum != 0;
            overflowed |= sum != (int32_t)sum;
        }
        adder->touched[word] = 0;
    }
    adder->overflowed |= overflowed;
    struct fps_count_head head = {row, length};
    memcpy(out, &head, sizeof head);
    return length > 0 ? out + fps_count_row_bytes(head) : out;
}

/* NULL if a sum leaves 32 bits on the way, even if it would come back. */
static GBytes *add_up_densely(const struct fps_count_change *changes, size_t count, size_t rows,
                              size_t width)
{
    size_t words = (width + 63) / 64; /* of each row's bits */
    g_autofree int32_t *sums = g_new0(int32_t, rows * width);
    g_autofree uint64_t *touched = g_new0(uint64_t, rows * words);
    for (const struct fps_count_change *change = changes; change < changes + count; change++) {
        int32_t *sum = &sums[change->row * width + change->column];
        if (__builtin_add_overflow(*sum, change->by, sum))
            return NULL;
        touched[change->row * words + change->column / 64] |= UINT64_C(1) << change->column % 64;
    }
    struct fps_count *stream = g_new(struct fps_count, count + MIN(count, rows) + 2);
    size_t used = 0;
    for (size_t row = 0; row < rows; row++) {
        struct fps_count_head head = {(uint32_t)row, 0};
        for (size_t word = 0; word < words; word++) {
            for (uint64_t bits = touched[row * words + word]; bits != 0; bits &= bits - 1) {
                size_t column = word * 64 + (size_t)__builtin_ctzll(bits);
                int32_t sum = sums[row * width + column];
                stream[used + 1 + head.length] = (struct fps_count){(uint32_t)column, sum};
                head.length += sum != 0;
            }
        }
        memcpy(&stream[used], &head, sizeof head);
        used += head.length > 0 ? 1 + head.length : 0;
    }
    return g_bytes_new_take(stream, used * sizeof *stream);
}

static GBytes *add_up_by_row(const struct fps_count_change *changes, size_t count, size_t rows,
                             size_t width)
{
    /* A counting sort by row, after which ends[r] is where row r ends. */
    g_autofree size_t *ends = g_new0(size_t, rows + 1);
    for (size_t i = 0; i < count; i++)
        ends[changes[i].row + 1]++;
    for (size_t row = 1; row < rows; row++)
        ends[row] += ends[row - 1];
    g_autofree struct fps_count *terms = g_new(struct fps_count, count + 1);
    for (size_t i = 0; i < count; i++)
        terms[ends[changes[i].row]++] = (struct fps_count){changes[i].column, changes[i].by};

    g_autofree char *stream = g_malloc_n(count + MIN(count, rows) + 1, sizeof(struct fps_count));
    char *out = stream;
    struct fps_row_adder adder = fps_row_adder_new(width);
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

GBytes *fps_counts_from_changes(const struct fps_count_change *changes, size_t count, size_t rows,
                                size_t width)
{
    bool crowded = rows * width <= MOST_CELLS_PER_CHANGE * count;
    GBytes *stream = crowded ? add_up_densely(changes, count, rows, width) : NULL;
    return stream != NULL ? stream : add_up_by_row(changes, count, rows, width);
}
