/* One shard's staged pushes, and the receipts by which it knows a push that it has applied. */
#include "server/table/shard_set.h"

enum {
    MAX_RECEIPTS = 16384,
    ABANDONED_SECONDS = 600,
    FORGOTTEN_SECONDS = 24 * 3600,
    SLICE_OVERHEAD_BYTES = 512,
};

static size_t find_receipt(const fps_shard *shard, uint64_t sender)
{
    size_t low = 0;
    for (size_t high = shard->receipts.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (shard->receipts.at[middle].sender < sender)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_applied(const fps_shard *shard, struct fps_push_head head)
{
    size_t at = find_receipt(shard, fps_receipt_sender(head));
    return at < shard->receipts.count &&
           shard->receipts.at[at].sender == fps_receipt_sender(head) &&
           shard->receipts.at[at].sequence >= head.sequence;
}

/* Senders do not say when they are done, so the one that has been silent longest makes room. */
static void evict_receipt(fps_shard *shard)
{
    struct fps_receipt *oldest = shard->receipts.at;
    FPS_EACH (receipt, shard->receipts)
        oldest = receipt->version < oldest->version ? receipt : oldest;
    shard->receipts.count--;
    memmove(oldest, oldest + 1,
            (size_t)(shard->receipts.at + shard->receipts.count - oldest) * sizeof *oldest);
}

void fps_shard_add_receipt(fps_shard *shard, struct fps_receipt receipt)
{
    size_t at = find_receipt(shard, receipt.sender);
    if (at == shard->receipts.count || shard->receipts.at[at].sender != receipt.sender) {
        if (shard->receipts.count == MAX_RECEIPTS)
            evict_receipt(shard);
        at = find_receipt(shard, receipt.sender);
        fps_list_insert(shard->receipts, at, receipt);
    }
    receipt.sequence = MAX(receipt.sequence, shard->receipts.at[at].sequence);
    shard->receipts.at[at] = receipt;
}

size_t fps_shard_find_staged(const fps_shard *shard, struct fps_push_head head, uint64_t part)
{
    size_t low = 0;
    for (size_t high = shard->staged.count; low < high;) {
        const struct fps_slice *middle = &shard->staged.at[(low + high) / 2];
        if (middle->head.sender != head.sender       ? middle->head.sender < head.sender
            : middle->head.sequence != head.sequence ? middle->head.sequence < head.sequence
                                                     : middle->chunk.part < part)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

static uint64_t cost_bytes(const struct fps_slice *slice)
{
    return fps_chunk_bytes(&slice->chunk) + SLICE_OVERHEAD_BYTES;
}

void fps_shard_stage(fps_shard *shard, struct fps_slice slice)
{
    size_t at = fps_shard_find_staged(shard, slice.head, slice.chunk.part);
    if (has_applied(shard, slice.head) ||
        (at < shard->staged.count && fps_slice_is_of(&shard->staged.at[at], slice.head) &&
         shard->staged.at[at].chunk.part == slice.chunk.part)) {
        fps_chunk_clear(&slice.chunk);
        return;
    }
    bool adds_rows = shard->sharding->sparse && fps_size_of(slice.chunk.data) > 0;
    slice = (struct fps_slice){slice.head, slice.chunk,
                               .reserved_rows = adds_rows ? slice.chunk.count : 0};
    shard->reserved_rows += slice.reserved_rows;
    shard->staged_bytes += cost_bytes(&slice);
    fps_list_insert(shard->staged, at, slice);
}

void fps_shard_empty_slice(fps_shard *shard, struct fps_slice *slice)
{
    shard->reserved_rows -= slice->reserved_rows;
    shard->staged_bytes -= fps_chunk_bytes(&slice->chunk);
    fps_chunk_clear(&slice->chunk);
    slice->reserved_rows = slice->chunk.count = 0;
}

/* A slice that stays may have shared a new key with one that goes, so it is counted again. */
void fps_shard_drop_taken(fps_shard *shard)
{
    size_t kept = 0;
    FPS_EACH (slice, shard->staged) {
        slice->is_counted = false;
        if (!slice->is_taken) {
            shard->staged.at[kept++] = *slice;
            continue;
        }
        fps_shard_empty_slice(shard, slice);
        shard->staged_bytes -= cost_bytes(slice);
    }
    shard->staged.count = kept;
    if (kept == 0)
        fps_list_clear(shard->staged);
    g_clear_pointer(&shard->new_keys, g_hash_table_unref);
}

static guint hash_key(const void *key)
{
    return (guint)fps_mix64(GPOINTER_TO_SIZE(key));
}

void fps_shard_count_new_keys(fps_shard *shard)
{
    FPS_EACH (slice, shard->staged) {
        if (slice->is_counted || fps_size_of(slice->chunk.data) == 0 || !shard->sharding->sparse)
            continue;
        const fps_loose_u64 *keys = fps_data_of(slice->chunk.keys);
        g_autofree uint32_t *found = g_new(uint32_t, slice->chunk.count);
        if (fps_rows_find(&shard->rows, keys, slice->chunk.count, found) > 0 &&
            shard->new_keys == NULL)
            shard->new_keys = g_hash_table_new(hash_key, NULL);
        shard->reserved_rows -= slice->reserved_rows;
        slice->reserved_rows = 0;
        for (size_t i = 0; i < slice->chunk.count; i++)
            slice->reserved_rows += found[i] == FPS_NO_ROW &&
                                    g_hash_table_add(shard->new_keys, GSIZE_TO_POINTER(keys[i]));
        shard->reserved_rows += slice->reserved_rows;
        slice->is_counted = true;
    }
}

/* A push is as old as its last slice. Its name stays for long, so that its sender can be told. */
void fps_shard_age_staged(fps_shard *shard)
{
    unsigned idle_seconds = 0;
    for (size_t i = shard->staged.count; i-- > 0;) {
        struct fps_slice *slice = &shard->staged.at[i];
        if (i + 1 == shard->staged.count || !fps_slice_is_of(slice, slice[1].head))
            idle_seconds = ++slice->idle_seconds;
        if (slice->head.mode == FPS_AWAIT_SENDER && idle_seconds > ABANDONED_SECONDS) {
            fps_shard_empty_slice(shard, slice);
            slice->head.mode = FPS_EXPIRED;
        }
        slice->is_taken = slice->head.mode == FPS_EXPIRED && idle_seconds > FORGOTTEN_SECONDS;
    }
    fps_shard_drop_taken(shard);
}
