#include "worker/run/encode.h"

#include "common/model/gradient_codec.h"

#include <string.h>

/* Consecutive terms of one table. */
struct gradient {
    size_t table;
    uint64_t first;
    struct fps_terms terms;
    unsigned method; /* enum fps_compress_method */
    unsigned shift;  /* under top-k, every term is a multiple of 2^this */
    struct fps_random random;
};

void fps_encoder_clear(struct fps_encoder *encoder)
{
    g_free(encoder->unsent);
    g_free(encoder->staged);
}

/* Error feedback: what an attempt leaves unsent counts only if the attempt is accepted. */
static int64_t *add_unsent(struct fps_encoder *encoder, const struct fps_task *task,
                           const struct gradient *gradient, size_t cells)
{
    if (encoder->unsent == NULL) {
        encoder->unsent = g_new0(int64_t, cells);
        encoder->staged = g_new0(int64_t, cells);
    }
    int64_t *spare = encoder->staged;
    if (task->accepted == encoder->staged_attempt) {
        spare = encoder->unsent;
        encoder->unsent = encoder->staged;
    }
    encoder->staged = memcpy(spare, encoder->unsent, cells * sizeof *spare);
    encoder->staged_attempt = task->attempt;
    int64_t *sums = encoder->staged + gradient->first, max = (INT64_C(1) << 62) - 1;
    for (size_t i = 0; i < gradient->terms.count; i++)
        sums[i] = CLAMP(sums[i] + gradient->terms.at[i], -max, max);
    return encoder->staged;
}

static size_t packed_bytes(struct fps_packed packed)
{
    return packed.data != NULL ? g_bytes_get_size(packed.data) : 0;
}

/* A list of few terms is both shorter and exact. */
static struct fps_packed or_exactly(struct fps_packed lossy, struct fps_terms terms)
{
    size_t nonzeros = 0;
    for (size_t i = 0; i < terms.count; i++)
        nonzeros += terms.at[i] != 0;
    if (2 * nonzeros >= packed_bytes(lossy))
        return lossy;
    struct fps_packed exact = fps_pack_sparse(terms, 0);
    bool shorter = packed_bytes(exact) <= packed_bytes(lossy);
    g_bytes_unref(shorter ? lossy.data : exact.data);
    return shorter ? exact : lossy;
}

static struct fps_packed pack(const fps_job *job, struct gradient *gradient, struct fps_terms terms)
{
    switch (gradient->method) {
    case FPS_COMPRESS_FP16:
        return or_exactly(fps_pack_float16(terms), terms);
    case FPS_COMPRESS_QSGD:
        return or_exactly(
            fps_pack_quantized(terms, (unsigned)job->compress.bits, &gradient->random), terms);
    case FPS_COMPRESS_TOPK:
        return fps_pack_sparse(terms, gradient->shift);
    default:
        return fps_pack_lossless(terms);
    }
}

static void add_chunks(const struct fps_encoder *encoder, struct gradient *gradient,
                       struct fps_chunk_batch *batch)
{
    uint64_t shard_cells =
        fps_table_sharding(&encoder->plan->tables.at[gradient->table]).shard_cells;
    for (size_t done = 0, count = 0; done < gradient->terms.count; done += count) {
        uint64_t first = gradient->first + done;
        count = MIN(MIN(gradient->terms.count - done, FPS_MAX_PACKED_TERMS),
                    shard_cells - first % shard_cells);
        struct fps_packed packed =
            pack(encoder->job, gradient, (struct fps_terms){gradient->terms.at + done, count});
        if (packed.data != NULL)
            *fps_list_add(batch->chunks) = (struct fps_chunk){
                gradient->table, first, packed.encoding, packed.data, .cells = count};
    }
}

static void encode(struct fps_encoder *encoder, const struct fps_task *task,
                   const struct fps_chunk *whole, struct fps_chunk_batch *batch)
{
    struct gradient gradient = {
        whole->table,
        whole->first,
        {g_bytes_get_data(whole->data, NULL), g_bytes_get_size(whole->data) / sizeof(int64_t)},
        task->step.sampled ? encoder->job->compress.method : FPS_COMPRESS_NONE,
        .random = fps_random_stream(encoder->job->seed + 1, task->round, task->units.at[0]),
    };
    g_autofree int64_t *largest = NULL;
    if (gradient.method == FPS_COMPRESS_TOPK) {
        size_t cells = fps_table_cells(&encoder->plan->tables.at[whole->table]);
        largest = g_new0(int64_t, cells);
        gradient.shift = fps_terms_take_topk(add_unsent(encoder, task, &gradient, cells), cells,
                                             encoder->job->compress.fraction, largest);
        gradient.first = 0;
        gradient.terms = (struct fps_terms){largest, cells};
    }
    add_chunks(encoder, &gradient, batch);
}

void fps_encode(struct fps_encoder *encoder, const struct fps_task *task,
                struct fps_chunk_batch *batch)
{
    FPS_EACH (chunk, batch->chunks) {
        if (chunk->table != fps_step_gradient_table(&task->step))
            continue;
        struct fps_chunk whole = *chunk;
        *chunk = batch->chunks.at[--batch->chunks.count];
        encode(encoder, task, &whole, batch);
        g_bytes_unref(whole.data);
        return;
    }
}
