/* From text to tokens: lowercase, tokenize and ngrams. */
#include "apps/learn/pipeline/operators/operator.h"
#include "common/input/values/unicode.h"

static struct fps_field record_text(const fps_batch *batch, size_t record)
{
    return (struct fps_field){batch->text + batch->starts[record],
                              batch->starts[record + 1] - batch->starts[record]};
}

static void lower_ascii(struct fps_field text, fps_batch *out)
{
    size_t first = out->used;
    fps_batch_put_text(out, text.text, text.size);
    for (char *at = out->text + first, *end = at + text.size; at < end; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at | 0x20 : *at);
}

/* Normalizes first, since some letters, such as the bold ones of mathematics, have a lower case
 * only in normal form. */
static void lower_unicode(struct fps_field text, enum fps_text_version version, fps_batch *out)
{
    g_autofree char *normal = version == FPS_TEXT_VERSION_1 ? g_strndup(text.text, text.size)
                                                            : fps_unicode_normalize(text);
    g_autofree char *lowered = g_utf8_strdown(normal, -1);
    fps_batch_put_text(out, lowered, strlen(lowered));
}

static void apply_lowercase(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    for (size_t r = 0; r < in->count; r++) {
        struct fps_field text = record_text(in, r);
        if (fps_field_is_ascii(text))
            lower_ascii(text, out);
        else
            lower_unicode(text, fitted.node->text_version, out);
        fps_batch_end_record(out);
    }
}

const struct fps_operator fps_op_lowercase = {"lowercase", FPS_TAKES(TEXT), FPS_RECORD_TEXT,
                                              (const struct fps_setting[]){FPS_OP_SETTING, {0}},
                                              .apply = apply_lowercase};

static void apply_tokenize(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    struct fps_word_rule rule = {fitted.node->text_version, fitted.node->params.min_length,
                                 .max_characters = SIZE_MAX};
    g_autoptr(GString) words = g_string_new(NULL);
    for (size_t r = 0; r < in->count; r++) {
        fps_words_split_by(&rule, record_text(in, r), g_string_truncate(words, 0));
        fps_batch_put_text(out, words->str, words->len);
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
