/* Batches have the same boundaries whatever is cached, since the last bits of a matrix product
 * depend on them. If the steps up to a node have no such product but are very wide, as after
 * convolve, the node is evaluated one record at a time, so that intermediate results stay in the
 * CPU cache. */
#include "apps/learn/pipeline/featurizer.h"

#include "common/base/clock.h"
#include "common/base/yield.h"

enum {
    VERY_WIDE = 1 << 13,
    LEVELS = 2, /* a batch, and one record of it */
};

struct scratch {
    fps_batch results[LEVELS][FPS_MAX_NODES];
    fps_batch converted[LEVELS];
};

struct fps_featurizer {
    const fps_pipeline *pipeline;
    struct fps_stage_meter *meter;
    fps_feature_cache *cache;
    FPS_LIST(struct scratch) scratch; /* by thread */
    GMutex lock;                      /* held while an operator's state is opened */
    void *_Atomic states[FPS_MAX_NODES];
};

fps_featurizer *fps_featurizer_new(const fps_pipeline *pipeline, unsigned threads,
                                   struct fps_stage_meter *meter)
{
    fps_featurizer *featurizer = g_new0(fps_featurizer, 1);
    featurizer->pipeline = pipeline;
    featurizer->meter = meter;
    featurizer->cache = fps_feature_cache_new();
    fps_list_reset(featurizer->scratch, threads);
    g_mutex_init(&featurizer->lock);
    return featurizer;
}

void fps_featurizer_free(fps_featurizer *featurizer)
{
    FPS_EACH (scratch, featurizer->scratch) {
        for (size_t level = 0; level < LEVELS; level++) {
            fps_batch_clear(&scratch->converted[level]);
            for (size_t i = 0; i < FPS_MAX_NODES; i++)
                fps_batch_clear(&scratch->results[level][i]);
        }
    }
    for (size_t i = 1; i < featurizer->pipeline->count; i++)
        if (featurizer->states[i] != NULL)
            featurizer->pipeline->nodes[i].op->close(featurizer->states[i]);
    fps_list_clear(featurizer->scratch);
    fps_feature_cache_free(featurizer->cache);
    g_mutex_clear(&featurizer->lock);
    g_free(featurizer);
}

static struct fps_fitted_node fitted_node_of(fps_featurizer *featurizer, const fps_node *node,
                                             const void *const *cells)
{
    void *_Atomic *state = &featurizer->states[node->index];
    if (node->op->open != NULL && *state == NULL) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&featurizer->lock);
        if (*state == NULL)
            *state = node->op->open(node, cells[node->index]);
    }
    return (struct fps_fitted_node){node, cells[node->index], *state};
}

/* The evaluation of the target node for one unit. */
typedef struct evaluation {
    fps_featurizer *featurizer;
    const struct fps_featurize_request *request;
    fps_features *known[FPS_MAX_NODES]; /* the input, and what the cache has */
    bool collects[FPS_MAX_NODES], caches[FPS_MAX_NODES], by_record[FPS_MAX_NODES];
    fps_batch collected[FPS_MAX_NODES];
} evaluation;

static void clear_evaluation(evaluation *eval)
{
    for (size_t i = 0; i < FPS_MAX_NODES; i++) {
        g_clear_pointer(&eval->known[i], fps_features_unref);
        fps_batch_clear(&eval->collected[i]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(evaluation, clear_evaluation)

struct frame {
    size_t level, first, count;
    uint64_t done; /* a bit for each node whose view is set */
    fps_batch views[FPS_MAX_NODES];
};

static const fps_batch *evaluate(evaluation *eval, struct frame *frame, const fps_node *node);

static void apply_by_record(evaluation *eval, const struct frame *frame, const fps_node *node,
                            fps_batch *out)
{
    struct frame single = {.level = 1, .count = 1};
    for (single.first = frame->first; single.first < frame->first + frame->count; single.first++) {
        single.done = 0;
        fps_batch_append(out, false, evaluate(eval, &single, node), &node->type);
    }
}

static void apply(evaluation *eval, struct frame *frame, const fps_node *node, fps_batch *out)
{
    fps_batch inputs[FPS_MAX_BRANCHES];
    for (size_t i = 0; i < node->inputs.count; i++)
        inputs[i] = *evaluate(eval, frame, node->inputs.at[i]);
    double began = fps_thread_seconds();
    const struct fps_record_type *given = fps_node_input(node);
    if (node->op->input_layout == (given->sparse ? FPS_DENSE : FPS_SPARSE_ENTRIES)) {
        fps_batch *converted =
            &eval->featurizer->scratch.at[eval->request->thread].converted[frame->level];
        fps_batch_reset(converted);
        fps_batch_append(converted, !given->sparse, inputs, given);
        inputs[0] = *converted;
    }
    if (node->op->apply != NULL)
        node->op->apply(fitted_node_of(eval->featurizer, node, eval->request->cells), inputs, out);
    else
        fps_batch_append(out, given->sparse, inputs, given);
    fps_stage_meter_add(eval->featurizer->meter, node->index, fps_thread_seconds() - began);
    if (eval->request->bytes != NULL)
        eval->request->bytes[node->index] +=
            (double)out->used * (fps_record_type_is_text(&node->type) ? 1
                                 : node->type.sparse                  ? 8
                                                                      : 4);
}

static const fps_batch *evaluate(evaluation *eval, struct frame *frame, const fps_node *node)
{
    size_t index = node->index;
    fps_batch *view = &frame->views[index];
    fps_batch *out =
        &eval->featurizer->scratch.at[eval->request->thread].results[frame->level][index];
    if ((frame->done >> index & 1) != 0)
        return view;
    frame->done |= UINT64_C(1) << index;
    if (eval->known[index] != NULL) {
        *view = fps_batch_unpack(&eval->known[index]->examples, &node->type, frame->first,
                                 frame->count, out);
        return view;
    }
    fps_batch_reset(out);
    if (frame->level == 0 && eval->by_record[index])
        apply_by_record(eval, frame, node, out);
    else
        apply(eval, frame, node, out);
    *view = *out;
    if (eval->collects[index] && eval->collected[index].count == frame->first)
        fps_batch_append(&eval->collected[index], node->type.sparse, view, &node->type);
    return view;
}

void fps_choose_by_record(const fps_pipeline *pipeline, const fps_node *target, bool *by_record)
{
    bool depends_on_batch[FPS_MAX_NODES] = {false}, is_wide[FPS_MAX_NODES] = {false};
    for (size_t i = 1; i <= target->index; i++) {
        const fps_node *node = &pipeline->nodes[i];
        bool is_dense = !node->type.sparse && !fps_record_type_is_text(&node->type);
        depends_on_batch[i] = node->op->depends_on_batch;
        is_wide[i] = node->op == &fps_op_convolve || (is_dense && node->type.width >= VERY_WIDE);
        FPS_EACH (input, node->inputs) {
            depends_on_batch[i] |= depends_on_batch[(*input)->index];
            is_wide[i] |= is_wide[(*input)->index];
        }
        by_record[i] = is_dense && is_wide[i] && !depends_on_batch[i];
    }
}

/* Looks nodes up in the cache, from the target backwards. Returns whether any result is to be
 * cached. */
static bool look_up_cache(evaluation *eval)
{
    const struct fps_featurize_request *request = eval->request;
    fps_feature_cache *cache = eval->featurizer->cache;
    bool needed[FPS_MAX_NODES] = {false}, keeps_any = false;
    needed[request->target->index] = true;
    for (size_t i = request->target->index; i > 0; i--) {
        if (needed[i])
            eval->known[i] = fps_feature_cache_find(cache, &request->caching, request->unit, i);
        if (!needed[i] || eval->known[i] != NULL)
            continue;
        keeps_any |= eval->caches[i] = fps_feature_cache_would_admit(cache, &request->caching, i);
        eval->collects[i] = eval->caches[i] || i == request->target->index;
        FPS_EACH (input, eval->featurizer->pipeline->nodes[i].inputs)
            needed[(*input)->index] = true;
    }
    return keeps_any;
}

static bool run_batches(evaluation *eval, size_t end, GError **error)
{
    const struct fps_featurize_request *request = eval->request;
    for (size_t i = 1; i <= request->target->index; i++) {
        const struct fps_record_type *type = &eval->featurizer->pipeline->nodes[i].type;
        if (eval->collects[i] && !type->sparse && !fps_record_type_is_text(type))
            fps_batch_add_dense(&eval->collected[i], end, type->width);
        fps_batch_reset(&eval->collected[i]);
    }
    for (struct frame frame = {0}; frame.first < end; frame.first += frame.count) {
        fps_yield();
        if (request->cancelled != NULL && *request->cancelled)
            return fps_fail(error, FPS_CANCELLED, "interrupted");
        frame.count = MIN(FPS_BATCH_RECORDS,
                          (frame.first < request->input.records ? request->input.records : end) -
                              frame.first);
        frame.done = 0;
        evaluate(eval, &frame, request->target);
    }
    return true;
}

fps_features *fps_featurize(fps_featurizer *featurizer, const struct fps_featurize_request *request,
                            GError **error)
{
    g_auto(evaluation) eval = {featurizer, request,
                               .known = {fps_features_borrow(&request->input)}};
    size_t target = request->target->index;
    bool whole = look_up_cache(&eval) || request->with_held_out;
    if (eval.known[target] != NULL)
        return fps_features_ref(eval.known[target]);
    fps_choose_by_record(featurizer->pipeline, request->target, eval.by_record);
    if (!run_batches(&eval, (size_t)request->input.records + (whole ? request->input.held_out : 0),
                     error))
        return NULL;
    for (size_t i = 1; i <= target; i++) {
        const fps_node *node = &featurizer->pipeline->nodes[i];
        if (eval.collects[i] && eval.collected[i].starts != NULL &&
            eval.collected[i].used >= UINT32_MAX) {
            fps_set_error(error, FPS_FAILED, "%s gives a unit over 2^32 values; raise units",
                          node->path);
            return NULL;
        }
        if (eval.collects[i])
            eval.known[i] = fps_features_new(&eval.collected[i], &node->type, &request->input);
        if (eval.caches[i])
            fps_stage_meter_note_cached(
                featurizer->meter, fps_feature_cache_offer(featurizer->cache, &request->caching,
                                                           request->unit, i, eval.known[i]));
    }
    return fps_features_ref(eval.known[target]);
}

struct namer {
    fps_featurizer *featurizer;
    const void *const *cells;
    const fps_tabular_schema *schema;
};

static void name_of(const void *context, const fps_node *node, uint64_t feature, GString *name)
{
    const struct namer *namer = context;
    while (node->op != NULL && node->op->name_feature == NULL)
        node = node->inputs.at[0];
    if (node->op == NULL)
        fps_tabular_feature_name(namer->schema, feature, name);
    else
        node->op->name_feature(
            &(struct fps_feature_naming){fitted_node_of(namer->featurizer, node, namer->cells),
                                         name_of, namer},
            feature, name);
}

void fps_featurizer_name(fps_featurizer *featurizer, const void *const *cells,
                         const fps_tabular_schema *schema, uint64_t feature, GString *name)
{
    name_of(&(struct namer){featurizer, cells, schema}, featurizer->pipeline->last, feature, name);
}
