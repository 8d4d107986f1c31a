#include "worker/run/encode.h"

#include "common/base/parallel.h"
#include "common/model/gradient_codec.h"

struct encoding {
    const fps_job *job;
    const struct fps_task *task;
    const struct fps_sharding *sharding;
    size_t table;
    struct fps_chunks *chunks;
    unsigned method; /* enum fps_compress_method */
    unsigned shift;  /* under top-k, every term is a multiple of 2^this */
};

void fps_encoder_clear(struct fps_encoder *encoder)
{
    g_free(encoder->unsent);
    g_free(encoder->staged);
}

/* Error feedback: what an attempt leaves unsent counts only if the attempt is accepted. */
static void stage_unsent(struct fps_encoder *encoder, const struct fps_task *task, size_t cells)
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
}

static void add_chunk(int64_t *sums, const struct fps_sharding *sharding,
                      const struct fps_chunk *chunk)
{
    const int64_t *terms = fps_data_of(chunk->data), max = (INT64_C(1) << 62) - 1;
    for (size_t i = 0; i < chunk->count; i++) {
        int64_t *row = sums + fps_chunk_dense_row(chunk, sharding, i) * sharding->width;
        for (size_t cell = 0; cell < sharding->width; cell++, terms++)
            row[cell] = CLAMP(row[cell] + *terms, -max, max);
    }
}

/* Replaces the gradient's chunks with ones that have only its largest terms. */
static void keep_largest(struct fps_encoder *encoder, struct encoding *encoding)
{
    const struct fps_sharding *sharding = encoding->sharding;
    size_t cells = sharding->rows * sharding->width, kept = 0, all = encoding->chunks->count;
    stage_unsent(encoder, encoding->task, cells);
    FPS_EACH (chunk, *encoding->chunks) {
        if (chunk->table != encoding->table) {
            encoding->chunks->at[kept++] = *chunk;
            continue;
        }
        add_chunk(encoder->staged, sharding, chunk);
        fps_chunk_clear(chunk);
    }
    encoding->chunks->count = kept;
    if (kept == all)
        return;
    int64_t *largest = g_new0(int64_t, cells);
    g_autoptr(GBytes) terms = g_bytes_new_take(largest, cells * sizeof *largest);
    encoding->shift =
        fps_terms_take_topk(encoder->staged, cells, encoder->job->compress.fraction, largest);
    size_t row_bytes = sharding->width * sizeof *largest;
    uint64_t max_rows = (uint64_t)FPS_MAX_PACKED_TERMS * sizeof *largest / MAX(row_bytes, 1);
    for (uint64_t first = 0, count; first < sharding->rows; first += count) {
        uint64_t shard = first / sharding->shard_rows, offset = first % sharding->shard_rows;
        count = MIN(fps_shard_rows(sharding, shard) - offset, MAX(max_rows, 1));
        *fps_list_add(*encoding->chunks) = (struct fps_chunk){
            encoding->table, shard, offset, count,
            .data = g_bytes_new_from_bytes(terms, first * row_bytes, count * row_bytes)};
    }
}

/* A list of few terms is both shorter and exact. */
static struct fps_packed or_exactly(struct fps_packed lossy, struct fps_terms terms)
{
    size_t nonzeros = 0;
    for (size_t i = 0; i < terms.count; i++)
        nonzeros += terms.at[i] != 0;
    if (2 * nonzeros >= fps_size_of(lossy.data))
        return lossy;
    struct fps_packed exact = fps_pack_sparse(terms, 0);
    bool shorter = fps_size_of(exact.data) <= fps_size_of(lossy.data);
    g_bytes_unref(shorter ? lossy.data : exact.data);
    return shorter ? exact : lossy;
}

static struct fps_packed pack(const struct encoding *encoding, const struct fps_chunk *chunk)
{
    const struct fps_task *task = encoding->task;
    struct fps_terms terms = {g_bytes_get_data(chunk->data, NULL),
                              chunk->count * encoding->sharding->width};
    struct fps_random random =
        fps_random_stream(encoding->job->seed + 1 + (chunk->shard << 32) + chunk->first,
                          task->round, task->units.at[0]);
    switch (encoding->method) {
    case FPS_COMPRESS_FP16:
        return or_exactly(fps_pack_float16(terms), terms);
    case FPS_COMPRESS_QSGD:
        return or_exactly(
            fps_pack_quantized(terms, (unsigned)encoding->job->compress.bits, &random), terms);
    case FPS_COMPRESS_TOPK:
        return fps_pack_sparse(terms, encoding->shift);
    default:
        return fps_pack_lossless(terms);
    }
}

/* Zeros are left out, except in a sparse table, which stores their keys. */
static bool pack_chunk(void *context, size_t index, G_GNUC_UNUSED unsigned thread,
                       G_GNUC_UNUSED GError **error)
{
    const struct encoding *encoding = context;
    struct fps_chunk *chunk = &encoding->chunks->at[index];
    if (chunk->table != encoding->table)
        return true;
    struct fps_packed packed = pack(encoding, chunk);
    if (packed.data == NULL && encoding->sharding->sparse)
        return true;
    g_bytes_unref(chunk->data);
    chunk->data = packed.data;
    chunk->encoding = packed.encoding;
    return true;
}

void fps_encode(struct fps_encoder *encoder, const struct fps_task *task, struct fps_chunks *chunks)
{
    size_t table = fps_step_gradient_table(&task->step), kept = 0;
    if (table >= encoder->shardings->count || chunks->count == 0)
        return;
    struct encoding encoding = {encoder->job, task, &encoder->shardings->at[table], table,
                                .chunks = chunks};
    if (task->step.sampled && !encoding.sharding->sparse)
        encoding.method = encoder->job->compress.method;
    if (encoding.method == FPS_COMPRESS_TOPK)
        keep_largest(encoder, &encoding);
    fps_parallel_for(chunks->count, fps_threads_for(fps_chunks_bytes(chunks) / 8, encoder->threads),
                     pack_chunk, &encoding, NULL);
    FPS_EACH (chunk, *chunks) {
        if (chunk->table != table || chunk->data != NULL)
            chunks->at[kept++] = *chunk;
        else
            fps_chunk_clear(chunk);
    }
    chunks->count = kept;
}
