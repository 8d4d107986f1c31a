/* Slabs are cut at the same records whatever is cached, since a product's last bits depend on that.
 * Where the steps up to some node have no such product but are very wide, as after convolve, that
 * node takes its slab one record at a time, so that they stay in the CPU's cache. */
#include "apps/learn/pipeline/featurizer.h"

#include "common/base/clock.h"

enum {
    SLAB_RECORDS = 256,
    VERY_WIDE = 1 << 13,
    LEVELS = 2, /* a slab, and one record of it */
};

struct bench {
    fps_batch results[LEVELS][FPS_MAX_NODES];
    fps_batch converted[LEVELS];
};

struct fps_featurizer {
    const fps_pipeline *pipeline;
    struct fps_stage_meter *meter;
    fps_feature_cache *cache;
    FPS_LIST(struct bench) benches; /* by thread */
    GMutex lock;                    /* for opening */
    void *_Atomic states[FPS_MAX_NODES];
};

fps_featurizer *fps_featurizer_new(const fps_pipeline *pipeline, unsigned threads,
                                   struct fps_stage_meter *meter)
{
    fps_featurizer *featurizer = g_new0(fps_featurizer, 1);
    featurizer->pipeline = pipeline;
    featurizer->meter = meter;
    featurizer->cache = fps_feature_cache_new();
    fps_list_reset(featurizer->benches, threads);
    g_mutex_init(&featurizer->lock);
    return featurizer;
}

void fps_featurizer_free(fps_featurizer *featurizer)
{
    FPS_EACH (bench, featurizer->benches) {
        for (size_t level = 0; level < LEVELS; level++) {
            fps_batch_clear(&bench->converted[level]);
            for (size_t i = 0; i < FPS_MAX_NODES; i++)
                fps_batch_clear(&bench->results[level][i]);
        }
    }
    for (size_t i = 1; i < featurizer->pipeline->count; i++)
        if (featurizer->states[i] != NULL)
            featurizer->pipeline->nodes[i].op->close(featurizer->states[i]);
    fps_list_clear(featurizer->benches);
    fps_feature_cache_free(featurizer->cache);
    g_mutex_clear(&featurizer->lock);
    g_free(featurizer);
}

static struct fps_fitted_node stage_of(fps_featurizer *featurizer, const fps_node *node,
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

/* One unit's way to the target. */
typedef struct journey {
    fps_featurizer *featurizer;
    const struct fps_featurize_request *job;
    fps_features *known[FPS_MAX_NODES]; /* the input, and what the cache has */
    bool collects[FPS_MAX_NODES], keeps[FPS_MAX_NODES], streams[FPS_MAX_NODES];
    fps_batch collected[FPS_MAX_NODES];
} journey;

static void clear_journey(journey *j)
{
    for (size_t i = 0; i < FPS_MAX_NODES; i++) {
        g_clear_pointer(&j->known[i], fps_features_unref);
        fps_batch_clear(&j->collected[i]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(journey, clear_journey)

struct frame {
    size_t level, first, count;
    uint64_t done; /* a bit for each node whose view is set */
    fps_batch views[FPS_MAX_NODES];
};

static const fps_batch *evaluate(journey *j, struct frame *frame, const fps_node *node);

static void stream(journey *j, const struct frame *frame, const fps_node *node, fps_batch *out)
{
    struct frame single = {.level = 1, .count = 1};
    for (single.first = frame->first; single.first < frame->first + frame->count; single.first++) {
        single.done = 0;
        fps_batch_append(out, false, evaluate(j, &single, node), &node->type);
    }
}

static void apply(journey *j, struct frame *frame, const fps_node *node, fps_batch *out)
{
    fps_batch inputs[FPS_MAX_BRANCHES];
    for (size_t i = 0; i < node->inputs.count; i++)
        inputs[i] = *evaluate(j, frame, node->inputs.at[i]);
    double began = fps_thread_seconds();
    const struct fps_record_type *given = fps_node_input(node);
    if (node->op->needs == (given->sparse ? FPS_DENSE : FPS_SPARSE_ENTRIES)) {
        fps_batch *converted = &j->featurizer->benches.at[j->job->thread].converted[frame->level];
        fps_batch_reset(converted);
        fps_batch_append(converted, !given->sparse, inputs, given);
        inputs[0] = *converted;
    }
    if (node->op->apply != NULL)
        node->op->apply(stage_of(j->featurizer, node, j->job->cells), inputs, out);
    else
        fps_batch_append(out, given->sparse, inputs, given);
    fps_stage_meter_add(j->featurizer->meter, node->index, fps_thread_seconds() - began);
    if (j->job->bytes != NULL)
        j->job->bytes[node->index] += (double)out->used * (fps_record_type_is_text(&node->type) ? 1
                                                           : node->type.sparse                  ? 8
                                                                               : 4);
}

static const fps_batch *evaluate(journey *j, struct frame *frame, const fps_node *node)
{
    size_t index = node->index;
    fps_batch *view = &frame->views[index];
    fps_batch *out = &j->featurizer->benches.at[j->job->thread].results[frame->level][index];
    if ((frame->done >> index & 1) != 0)
        return view;
    frame->done |= UINT64_C(1) << index;
    if (j->known[index] != NULL) {
        *view = fps_batch_unpack(&j->known[index]->examples, &node->type, frame->first,
                                 frame->count, out);
        return view;
    }
    fps_batch_reset(out);
    if (frame->level == 0 && j->streams[index])
        stream(j, frame, node, out);
    else
        apply(j, frame, node, out);
    *view = *out;
    if (j->collects[index] && j->collected[index].count == frame->first)
        fps_batch_append(&j->collected[index], node->type.sparse, view, &node->type);
    return view;
}

static void find_streams(journey *j)
{
    const fps_pipeline *pipeline = j->featurizer->pipeline;
    bool multiplies[FPS_MAX_NODES] = {false}, is_wide[FPS_MAX_NODES] = {false};
    for (size_t i = 1; i <= j->job->target->index; i++) {
        const fps_node *node = &pipeline->nodes[i];
        bool is_dense = !node->type.sparse && !fps_record_type_is_text(&node->type);
        multiplies[i] = node->op->multiplies;
        is_wide[i] = node->op == &fps_op_convolve || (is_dense && node->type.width >= VERY_WIDE);
        FPS_EACH (input, node->inputs) {
            multiplies[i] |= multiplies[(*input)->index];
            is_wide[i] |= is_wide[(*input)->index];
        }
        j->streams[i] = is_dense && is_wide[i] && !multiplies[i];
    }
}

/* Looks into the cache from the target back. Returns whether anything is to go into it. */
static bool look_back(journey *j)
{
    const struct fps_featurize_request *job = j->job;
    fps_feature_cache *cache = j->featurizer->cache;
    bool needed[FPS_MAX_NODES] = {false}, keeps_any = false;
    needed[job->target->index] = true;
    for (size_t i = job->target->index; i > 0; i--) {
        if (needed[i])
            j->known[i] = fps_feature_cache_find(cache, &job->caching, job->unit, i);
        if (!needed[i] || j->known[i] != NULL)
            continue;
        keeps_any |= j->keeps[i] = fps_feature_cache_wants(cache, &job->caching, i);
        j->collects[i] = j->keeps[i] || i == job->target->index;
        FPS_EACH (input, j->featurizer->pipeline->nodes[i].inputs)
            needed[(*input)->index] = true;
    }
    return keeps_any;
}

static bool travel(journey *j, size_t end, GError **error)
{
    const struct fps_featurize_request *job = j->job;
    for (size_t i = 1; i <= job->target->index; i++) {
        const struct fps_record_type *form = &j->featurizer->pipeline->nodes[i].type;
        if (j->collects[i] && !form->sparse && !fps_record_type_is_text(form))
            fps_batch_add_dense(&j->collected[i], end, form->width);
        fps_batch_reset(&j->collected[i]);
    }
    for (struct frame frame = {0}; frame.first < end; frame.first += frame.count) {
        if (job->cancelled != NULL && *job->cancelled)
            return fps_fail(error, FPS_CANCELLED, "interrupted");
        frame.count =
            MIN(SLAB_RECORDS,
                (frame.first < job->input.records ? job->input.records : end) - frame.first);
        frame.done = 0;
        evaluate(j, &frame, job->target);
    }
    return true;
}

fps_features *fps_featurize(fps_featurizer *featurizer, const struct fps_featurize_request *job,
                            GError **error)
{
    g_auto(journey) j = {featurizer, job, .known = {fps_features_borrow(&job->input)}};
    size_t target = job->target->index;
    bool whole = look_back(&j) || job->with_held_out;
    if (j.known[target] != NULL)
        return fps_features_ref(j.known[target]);
    find_streams(&j);
    if (!travel(&j, (size_t)job->input.records + (whole ? job->input.held_out : 0), error))
        return NULL;
    for (size_t i = 1; i <= target; i++) {
        const fps_node *node = &featurizer->pipeline->nodes[i];
        if (j.collects[i] && j.collected[i].starts != NULL && j.collected[i].used >= UINT32_MAX) {
            fps_set_error(error, FPS_FAILED, "%s gives a unit over 2^32 values; raise units",
                          node->path);
            return NULL;
        }
        if (j.collects[i])
            j.known[i] = fps_features_new(&j.collected[i], &node->type, &job->input);
        if (j.keeps[i])
            fps_stage_meter_note_cached(featurizer->meter,
                                        fps_feature_cache_offer(featurizer->cache, &job->caching,
                                                                job->unit, i, j.known[i]));
    }
    return fps_features_ref(j.known[target]);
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
            &(struct fps_feature_naming){stage_of(namer->featurizer, node, namer->cells), name_of,
                                         namer},
            feature, name);
}

void fps_featurizer_name(fps_featurizer *featurizer, const void *const *cells,
                         const fps_tabular_schema *schema, uint64_t feature, GString *name)
{
    name_of(&(struct namer){featurizer, cells, schema}, featurizer->pipeline->last, feature, name);
}
