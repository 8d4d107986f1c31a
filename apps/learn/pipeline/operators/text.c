/* From text to tokens: lowercase, tokenize and ngrams. */
#include "apps/learn/pipeline/operators/operator.h"

static void lower(const char *text, size_t size_bytes, fps_batch *out)
{
    size_t first = out->used;
    bool is_ascii = true;
    fps_batch_put_text(out, text, size_bytes);
    for (char *at = out->text + first; at < out->text + out->used; at++) {
        is_ascii &= (*at & 0x80) == 0;
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
    }
    if (is_ascii)
        return;
    g_autofree char *lowered = g_utf8_strdown(out->text + first, (gssize)size_bytes);
    out->used = first;
    fps_batch_put_text(out, lowered, strlen(lowered));
}

static void apply_lowercase(G_GNUC_UNUSED struct fps_fitted_node fitted, const fps_batch *in,
                            fps_batch *out)
{
    for (size_t r = 0; r < in->count; r++) {
        lower(in->text + in->starts[r], in->starts[r + 1] - in->starts[r], out);
        fps_batch_end_record(out);
    }
}

const struct fps_operator fps_op_lowercase = {"lowercase", FPS_TAKES(TEXT), FPS_RECORD_TEXT,
                                              (const struct fps_setting[]){FPS_OP_SETTING, {0}},
                                              .apply = apply_lowercase};

static bool is_word_character(const char *at, bool is_first)
{
    if ((*at & 0x80) == 0)
        return g_ascii_isalnum(*at) || *at == '_';
    gunichar character = g_utf8_get_char(at);
    return g_unichar_isalnum(character) || (!is_first && g_unichar_ismark(character));
}

static void split(const char *at, const char *end, uint64_t min_length, fps_batch *out)
{
    fps_batch_put_text(out, "", 0);
    while (at < end) {
        const char *start = at;
        uint64_t length = 0;
        for (; at < end && is_word_character(at, length == 0); length++)
            at = g_utf8_next_char(at);
        if (length >= min_length) {
            fps_batch_put_text(out, start, (size_t)(at - start));
            fps_batch_put_text(out, "", 1);
        }
        if (at < end)
            at = g_utf8_next_char(at);
    }
}

static void apply_tokenize(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    for (size_t r = 0; r < in->count; r++) {
        split(in->text + in->starts[r], in->text + in->starts[r + 1],
              fitted.node->params.min_length, out);
        fps_batch_end_record(out);
    }
}

const struct fps_operator fps_op_tokenize = {
    "tokenize", FPS_TAKES(TEXT), FPS_RECORD_TOKENS,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_COUNT(fps_operator_params, min_length, 2, 1, 1000, "the fewest characters of a token"),
        {0}},
    .apply = apply_tokenize};

static bool bind_ngrams(fps_node *node, GError **error)
{
    const fps_operator_params *params = &node->params;
    node->type.norm *= (double)(params->n * params->n);
    return params->min_n <= params->n || fps_fail(error, FPS_INVALID, "min_n is above n");
}

/* Appends the n-grams that start with the token at `first`. */
static void put_ngrams(const char *first, const char *end, const fps_operator_params *params,
                       fps_batch *out)
{
    const char *next = first;
    for (uint64_t n = 1; n <= params->n && next < end; n++) {
        next += strlen(next) + 1;
        if (n < params->min_n)
            continue;
        size_t at = out->used;
        fps_batch_put_text(out, first, (size_t)(next - first));
        for (; n > 1 && at + 1 < out->used; at++)
            out->text[at] = (char)(out->text[at] == '\0' ? ' ' : out->text[at]);
    }
}

static void apply_ngrams(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    fps_batch_put_text(out, "", 0);
    for (size_t r = 0; r < in->count; r++) {
        const char *end = in->text + in->starts[r + 1];
        for (const char *token = in->text + in->starts[r]; token < end; token += strlen(token) + 1)
            put_ngrams(token, end, &fitted.node->params, out);
        fps_batch_end_record(out);
    }
}

const struct fps_operator fps_op_ngrams = {
    "ngrams",
    FPS_TAKES(TOKENS),
    FPS_RECORD_TOKENS,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_COUNT(fps_operator_params, n, 2, 1, 8, "the most tokens of a run"),
        FPS_COUNT(fps_operator_params, min_n, 1, 1, 8, "and the fewest"),
        {0}},
    .bind = bind_ngrams,
    .apply = apply_ngrams};
