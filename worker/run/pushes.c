#include "worker/run/pushes.h"

enum {
    CHUNK_OVERHEAD_BYTES = 64 /* which also bounds the chunks of one push */
};

struct packer {
    struct fps_pushes *pushes;
    size_t free_bytes; /* in the last push */
};

/* Reserves space for up to `*size_bytes`, and lowers that to the space found, which holds whole
 * items of any size. */
static struct fps_chunk_batch *reserve(struct packer *packer, size_t *size_bytes)
{
    if (packer->free_bytes <= CHUNK_OVERHEAD_BYTES) {
        (void)fps_list_add(packer->pushes->list);
        packer->free_bytes = FPS_MAX_PAYLOAD_BYTES;
    }
    *size_bytes = MIN(*size_bytes, (packer->free_bytes - CHUNK_OVERHEAD_BYTES));
    packer->free_bytes -= CHUNK_OVERHEAD_BYTES + (*size_bytes + 7) / 8 * 8;
    return &packer->pushes->list.at[packer->pushes->list.count - 1].batch;
}

static void pack_chunk(struct packer *packer, const struct fps_chunk *chunk, size_t item_bytes)
{
    size_t whole_bytes = g_bytes_get_size(chunk->data);
    if (!fps_chunk_is_splittable(chunk) && whole_bytes + CHUNK_OVERHEAD_BYTES > packer->free_bytes)
        packer->free_bytes = 0; /* it cannot be split, so it starts a push */
    for (size_t offset = 0, size_bytes = 0; offset < whole_bytes; offset += size_bytes) {
        size_bytes = whole_bytes - offset;
        struct fps_chunk_batch *batch = reserve(packer, &size_bytes);
        *fps_list_add(batch->chunks) = (struct fps_chunk){
            chunk->table, chunk->first + offset / item_bytes, chunk->encoding,
            g_bytes_new_from_bytes(chunk->data, offset, size_bytes), .cells = chunk->cells};
    }
}

static void pack_state(struct packer *packer, const struct fps_state_chunk *state)
{
    size_t offset = 0;
    do {
        size_t size_bytes = state->size_bytes - offset;
        struct fps_chunk_batch *batch = reserve(packer, &size_bytes);
        *fps_list_add(batch->states) =
            (struct fps_state_chunk){state->unit, offset, state->size_bytes,
                                     g_bytes_new_from_bytes(state->data, offset, size_bytes)};
        offset += size_bytes;
    } while (offset < state->size_bytes);
}

void fps_pushes_fill(struct fps_pushes *pushes, const struct fps_chunk_batch *share,
                     const struct fps_plan *plan)
{
    struct packer packer = {pushes, 0};
    FPS_EACH (chunk, share->chunks)
        pack_chunk(&packer, chunk, fps_chunk_item_bytes(chunk, &plan->tables.at[chunk->table]));
    FPS_EACH (state, share->states)
        pack_state(&packer, state);
}

void fps_pushes_clear(struct fps_pushes *pushes)
{
    FPS_EACH (push, pushes->list)
        fps_chunk_batch_clear(&push->batch);
    fps_list_clear(pushes->list);
}
