/* Gradient compression for a client's pushes, with the engine's codecs. Floats become integers
 * at a scale that suits the chunk's largest value. */
#include "common/model/gradient_codec.h"
#include "proto/library/library.h"

#include <float.h>

enum {
    TERM_BITS = 38
};

/* Leaves in `terms` what was not sent, under top-k. */
static struct fps_packed pack(const struct fps_compressor *compressor, int64_t *terms, size_t count,
                              struct fps_random *random)
{
    if (compressor->method == FLEXPS_FP16)
        return fps_pack_float16((struct fps_terms){terms, count});
    if (compressor->method == FLEXPS_QSGD)
        return fps_pack_quantized((struct fps_terms){terms, count}, (unsigned)compressor->amount,
                                  random);
    g_autofree int64_t *sent = g_new0(int64_t, count);
    unsigned shift = fps_terms_take_topk(terms, count, compressor->amount, sent);
    return fps_pack_sparse((struct fps_terms){sent, count}, shift);
}

void fps_compress_chunk(const flexps_table *table, uint64_t sequence, struct fps_chunk *chunk,
                        float **unsent)
{
    const struct fps_compressor *compressor = &table->compressor;
    const float *cells = fps_data_of(chunk->data);
    size_t count = chunk->count * table->spec.width;
    if (compressor->method == FLEXPS_TOPK) {
        const float *kept = compressor->unsent +
                            fps_chunk_dense_row(chunk, table->shardings.at, 0) * table->spec.width;
        *unsent = g_new(float, count);
        for (size_t i = 0; i < count; i++)
            (*unsent)[i] = CLAMP(kept[i] + cells[i], -FLT_MAX, FLT_MAX);
        cells = *unsent;
    }
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, fabsf(cells[i]));
    chunk->exponent = largest > 0 ? ilogbf(largest) + 1 - TERM_BITS : 0;
    double scale = ldexp(1, (int)-chunk->exponent);
    g_autofree int64_t *terms = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++)
        terms[i] = (int64_t)(cells[i] * scale);
    struct fps_random random = fps_random_stream(table->sender, sequence, chunk->part);
    struct fps_packed packed = pack(compressor, terms, count, &random);
    for (size_t i = 0; *unsent != NULL && i < count; i++)
        (*unsent)[i] = (float)((double)terms[i] / scale);
    g_bytes_unref(chunk->data);
    chunk->data = packed.data;
    chunk->encoding = packed.encoding;
}

static bool resolve_amount(struct fps_compressor *wanted, GError **error)
{
    double amount = wanted->amount;
    switch (wanted->method) {
    case FLEXPS_EXACT:
    case FLEXPS_FP16:
        return amount == 0 || fps_fail(error, FPS_INVALID, "only topk and qsgd take an amount");
    case FLEXPS_TOPK:
        wanted->amount = amount != 0 ? amount : 0.03;
        return (amount >= 0 && amount <= 1) ||
               fps_fail(error, FPS_INVALID, "topk takes a share from 0 to 1");
    case FLEXPS_QSGD:
        wanted->amount = amount != 0 ? amount : 4;
        return (wanted->amount >= 2 && amount <= 8 && amount == floor(amount)) ||
               fps_fail(error, FPS_INVALID, "qsgd takes from 2 to 8 bits");
    }
    return fps_fail(error, FPS_INVALID, "compression: expected exact, fp16, topk or qsgd");
}

static bool set_compression(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    const struct flexps_spec *spec = &table->spec;
    struct fps_compressor wanted = op->compressor;
    if (!resolve_amount(&wanted, error))
        return false;
    if (wanted.method != FLEXPS_EXACT && spec->type != FLEXPS_FLOAT32)
        return fps_fail(error, FPS_INVALID, "compression needs the type float32");
    if (wanted.method == FLEXPS_TOPK && spec->rows == 0)
        return fps_fail(error, FPS_INVALID,
                        "topk keeps what it has not sent for every row, so it needs a dense table");
    wanted.unsent = table->compressor.unsent;
    if (wanted.method == FLEXPS_TOPK && wanted.unsent == NULL &&
        (wanted.unsent = g_try_malloc0_n(spec->rows, fps_row_bytes(spec))) == NULL)
        return fps_fail(error, FPS_FULL, "no memory for a copy of the table, which topk needs");
    table->compressor = wanted;
    return true;
}

flexps_status flexps_set_compression(flexps_table *table, enum flexps_compression method,
                                     double amount)
{
    return fps_async_op_run(
        table, (struct fps_async_op){set_compression, true, .compressor = {method, amount, NULL}},
        NULL);
}
