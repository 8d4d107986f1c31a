#include "common/model/counts.h"

bool fps_counts_are_valid(const void *data, size_t size_bytes, uint64_t first_row, uint64_t end_row,
                          uint64_t width)
{
    if (size_bytes % sizeof(struct fps_count) != 0)
        return false;
    for (struct fps_count_iter iter = fps_count_iter(data, size_bytes); iter.at != iter.end;) {
        struct fps_count_head head = fps_count_peek(&iter);
        if (head.row < first_row || head.row >= end_row ||
            fps_count_row_bytes(head) > (size_t)(iter.end - iter.at))
            return false;
        int64_t last_column = -1;
        bool ordered = head.length > 0;
        for (size_t i = 1; i <= head.length; i++) {
            struct fps_count count;
            memcpy(&count, iter.at + i * sizeof count, sizeof count);
            ordered &= count.column > last_column;
            last_column = count.column;
        }
        if (!ordered || (uint64_t)last_column >= width)
            return false;
        first_row = (uint64_t)head.row + 1;
        iter.at += fps_count_row_bytes(head);
    }
    return true;
}

void fps_counts_index(const void *data, size_t size_bytes, struct fps_count_row *rows)
{
    for (struct fps_count_iter iter = fps_count_iter(data, size_bytes); iter.at != iter.end;) {
        struct fps_count_head head = fps_count_peek(&iter);
        rows[head.row] = (struct fps_count_row){(const void *)(iter.at + sizeof head), head.length};
        iter.at += fps_count_row_bytes(head);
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

static void add_row(struct fps_row_adder *adder, struct fps_count_iter *rows)
{
    struct fps_count_head head = fps_count_peek(rows);
    for (size_t i = 1; i <= head.length; i++) {
        struct fps_count term;
        memcpy(&term, rows->at + i * sizeof term, sizeof term);
        fps_row_adder_add(adder, term);
    }
    rows->at += fps_count_row_bytes(head);
}

/* Writes the lowest row that any part has left, or returns NULL if there is none. */
static char *merge_row(struct fps_count_iter *parts, size_t count, struct fps_row_adder *adder,
                       char *out)
{
    uint32_t row = UINT32_MAX;
    size_t holders = 0, first = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t next = fps_count_peek(&parts[i]).row;
        holders = next < row ? 1 : holders + (next == row);
        first = next < row ? i : first;
        row = MIN(row, next);
    }
    if (row == UINT32_MAX)
        return NULL;
    if (holders == 1) {
        size_t size_bytes = fps_count_row_bytes(fps_count_peek(&parts[first]));
        parts[first].at += size_bytes;
        return mempcpy(out, parts[first].at - size_bytes, size_bytes);
    }
    for (size_t i = first; i < count; i++)
        if (fps_count_peek(&parts[i]).row == row)
            add_row(adder, &parts[i]);
    return fps_row_adder_emit(adder, row, out);
}

GBytes *fps_counts_sum(GBytes *const *parts, size_t count, size_t width)
{
    g_autofree struct fps_count_iter *rows = g_new(struct fps_count_iter, count + 1);
    size_t max_bytes = 0, size_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        size_t part_bytes = 0;
        const void *data = parts[i] != NULL ? g_bytes_get_data(parts[i], &part_bytes) : NULL;
        rows[i] = fps_count_iter(data, part_bytes);
        max_bytes += part_bytes;
    }
    struct fps_row_adder adder = fps_row_adder_new(width);
    g_autofree char *sum = g_malloc(max_bytes + 1);
    for (char *end = sum; end != NULL; end = merge_row(rows, count, &adder, end))
        size_bytes = (size_t)(end - sum);
    fps_row_adder_clear(&adder);
    return adder.overflowed
               ? NULL
               : g_bytes_new_take(g_realloc(g_steal_pointer(&sum), size_bytes), size_bytes);
}
