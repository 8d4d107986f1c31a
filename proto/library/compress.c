/* Gradient compression for a client's pushes, with the engine's codecs. Floats become integers
 * block by block, at a scale that suits the block's largest value. */
#include "common/model/gradient_codec.h"
#include "proto/library/library.h"

#include <float.h>

enum {
    BLOCK_CELLS = 8192,
    TERM_BITS = 38,
};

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

/* Leaves in `terms` what was not sent, under top-k. */
static struct fps_term_block block_of(const struct fps_compressor *compressor, const float *values,
                                      size_t count, int64_t *terms, struct fps_random *random)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, fabsf(values[i]));
    int exponent = largest > 0 ? ilogbf(largest) + 1 - TERM_BITS : 0;
    double scale = ldexp(1, -exponent);
    for (size_t i = 0; i < count; i++)
        terms[i] = (int64_t)(values[i] * scale);
    struct fps_packed packed = pack(compressor, terms, count, random);
    return (struct fps_term_block){count, exponent, packed.encoding, packed.data};
}

bool fps_compress_values(const flexps_table *table, const void *values, struct fps_rows_call *call,
                         float **unsent, GError **error)
{
    const struct fps_compressor *compressor = &table->compressor;
    const float *cells = values;
    size_t count = call->count * call->width;
    if (compressor->method == FLEXPS_TOPK) {
        if ((*unsent = g_try_new(float, count)) == NULL)
            return fps_fail(error, FPS_FULL, "no memory for %zu values", count);
        const float *kept = compressor->unsent + call->first * call->width;
        for (size_t i = 0; i < count; i++)
            (*unsent)[i] = CLAMP(kept[i] + cells[i], -FLT_MAX, FLT_MAX);
        cells = *unsent;
    }
    struct fps_random random = fps_random_stream(table->sender, call->sequence, call->part);
    g_autofree int64_t *terms = g_new(int64_t, BLOCK_CELLS);
    for (size_t first = 0; first < count; first += BLOCK_CELLS) {
        struct fps_term_block block =
            block_of(compressor, cells + first, MIN(count - first, BLOCK_CELLS), terms, &random);
        double unit = ldexp(1, (int)block.exponent);
        for (size_t i = 0; *unsent != NULL && i < block.cells; i++)
            (*unsent)[first + i] = (float)((double)terms[i] * unit);
        *fps_list_add(call->blocks) = block;
    }
    return true;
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
