/* Weight initialization of a net's table: random, and warm-started from the model in `init`. */
#include "apps/learn/encoding_policy.h"
#include "apps/learn/net/files.h"
#include "apps/learn/net/rebase.h"
#include "apps/learn/net/saved.h"
#include "apps/learn/tabular/encoding/encoding.h"
#include "apps/learn/tabular/tabular.h"
#include "common/os/memory/spill_buffer.h"

#include <inttypes.h>

#define UNMATCHED UINT32_MAX
#define REGRESSION_OUTPUT_GAIN 0.01
#define MIN_OUTPUT_SCALE 0x1p-100 /* saved weights must be floats */

/* An output of a layer, as a weighted sum of outputs of the earlier model's layer. With no terms,
 * the output keeps its initial weights. */
struct blend {
    size_t terms;
    uint32_t sources[2];
    double factors[2];
};

typedef struct initializer {
    const struct fps_net *net;
    uint64_t type;
    void *cells;
    fps_saved_net earlier;
    uint32_t *features, *classes; /* their indices in the earlier model, or UNMATCHED */
} initializer;

static void clear_initializer(initializer *s)
{
    fps_saved_clear(&s->earlier);
    g_free(s->features);
    g_free(s->classes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(initializer, clear_initializer)

/* He initialization: uniform, with a variance of 2 / inputs. A regression's output layer is scaled
 * down, so that it first predicts about the mean label. */
static void he_initialize(const initializer *s, uint64_t seed, double gain)
{
    for (size_t l = 0; l < s->net->layers; l++) {
        struct fps_layer layer = fps_net_layer(s->net, s->net->features, l);
        struct fps_random random = fps_random_stream(seed, UINT64_MAX, l);
        double limit = gain * sqrt(6 / (double)MAX(layer.inputs, 1));
        limit *= s->net->classes == 0 && l + 1 == s->net->layers ? REGRESSION_OUTPUT_GAIN : 1;
        for (size_t cell = 0; cell < layer.inputs * layer.outputs; cell++)
            fps_cell_set_checked(s->cells, s->type, layer.weights + cell,
                                 limit * (2 * fps_random_real(&random) - 1));
    }
}

static char *describe_hidden(const uint32_t *widths, size_t count)
{
    GString *text = g_string_new("[");
    for (size_t l = 0; l < count; l++)
        g_string_append_printf(text, "%s%" PRIu32, l > 0 ? ", " : "", widths[l]);
    return g_string_free(g_string_append_c(text, ']'), FALSE);
}

/* Whether the job would take over offsets that only the intercept makes up for. */
static bool inherits_offsets(const fps_job *job, const fps_saved_net *saved)
{
    g_autoptr(fps_pipeline) pipeline = fps_job_pipeline(job, job->pipeline, NULL);
    bool has_offsets = false;
    FPS_EACH (code, fps_tabular_encoding(saved->schema)->codes)
        has_offsets |= code->offset != 0;
    return has_offsets && !fps_pipeline_keeps_columns(pipeline) &&
           fps_encoding_policy_of(job).scope == FPS_ENCODE_MEANS;
}

static bool check_compatible(const fps_job *job, const fps_saved_net *saved, GError **error)
{
    const struct fps_learner_params *params = job->params;
    const struct fps_net *earlier = &saved->net;
    uint64_t clusters = earlier->loss == FPS_LOSS_NEAREST ? earlier->widths[0] : 0;
    if (clusters != params->clusters)
        return fps_fail(error, FPS_INVALID, "%s has %" PRIu64 " clusters, and this job %" PRIu64,
                        job->init, clusters, params->clusters);
    if ((saved->pipeline_features != 0) != (job->pipeline != NULL))
        return fps_fail(error, FPS_INVALID,
                        "%s has %s pipeline, so its weights are for other features", job->init,
                        job->pipeline != NULL ? "no" : "a");
    if ((earlier->layers > 1) != (params->hidden.count > 0))
        return fps_fail(error, FPS_INVALID,
                        "%s is the output of %s job, so %s cannot start from it", job->init,
                        earlier->layers > 1 ? "an mlp" : "a linear", job->app->name);
    g_autofree char *theirs = describe_hidden(earlier->widths, earlier->layers - 1);
    g_autofree char *ours = describe_hidden(params->hidden.widths, params->hidden.count);
    if (strcmp(theirs, ours) != 0)
        return fps_fail(error, FPS_INVALID,
                        "%s has the hidden layers %s, but params.hidden is %s; make them equal, or "
                        "start without init",
                        job->init, theirs, ours);
    if (job->pipeline != NULL && earlier->intercept && !params->intercept &&
        inherits_offsets(job, saved))
        return fps_fail(
            error, FPS_INVALID,
            "the pipeline of %s passes on centred columns, which need an intercept; set "
            "params.intercept to true, or start without init",
            job->init);
    return (earlier->classes > 0) == params->classify ||
           fps_fail(error, FPS_INVALID,
                    "%s predicts %s, and this job does not; set params.loss to \"%s\" and "
                    "params.classify to %s, or start without init",
                    job->init, earlier->classes > 0 ? "classes" : "numbers",
                    fps_saved_loss_name(earlier), earlier->classes > 0 ? "true" : "false");
}

bool fps_learner_attach_init(const fps_job *job, fps_plan_builder *builder, GError **error)
{
    g_auto(fps_saved_net) earlier = {0};
    return (fps_saved_read(&earlier, job->init, error) && check_compatible(job, &earlier, error) &&
            fps_saved_attach(&earlier, builder, error)) ||
           fps_fail_within(error, "init: ");
}

/* Adds the earlier model's output for a class to `blend`, if that model had the class. */
static void add_class(const initializer *s, size_t class, double factor, struct blend *blend)
{
    uint32_t source = s->classes[class];
    bool single = fps_net_outputs(&s->earlier.net) == 1;
    if (source == UNMATCHED)
        return;
    blend->sources[blend->terms] = single ? 0 : source;
    blend->factors[blend->terms++] = single && source == 0 ? -factor : factor;
}

/* A single output z is equivalent to (−z, z) under one-vs-rest, and to (−z, z) / 2 under
 * softmax. */
static struct blend blend_of(const initializer *s, size_t layer, size_t output)
{
    const struct fps_net *net = s->net, *earlier = &s->earlier.net;
    if (layer + 1 < net->layers || net->classes == 0)
        return (struct blend){1, {(uint32_t)output}, {1}};
    struct blend blend = {0};
    if (fps_net_outputs(net) > 1) {
        bool halved = fps_net_outputs(earlier) == 1 && net->loss == FPS_LOSS_SOFTMAX;
        add_class(s, output, halved ? 0.5 : 1, &blend);
    } else {
        bool halved = earlier->loss != FPS_LOSS_SOFTMAX && s->classes[0] != UNMATCHED &&
                      s->classes[1] != UNMATCHED;
        add_class(s, 0, halved ? -0.5 : -1, &blend);
        add_class(s, 1, halved ? 0.5 : 1, &blend);
    }
    return blend;
}

static bool copy_row(const initializer *s, const struct fps_npy_matrix *from, size_t row,
                     const struct blend *blends, size_t width, size_t first_cell)
{
    for (size_t k = 0; k < width; k++) {
        double sum = 0;
        for (size_t i = 0; i < blends[k].terms; i++)
            sum += blends[k].factors[i] *
                   fps_npy_matrix_cell(from, row * from->shape.width + blends[k].sources[i]);
        if (blends[k].terms > 0 && !fps_cell_set_checked(s->cells, s->type, first_cell + k, sum))
            return false;
    }
    return true;
}

static bool copy_layer(const initializer *s, size_t index)
{
    const struct fps_npy_matrix *from = &s->earlier.layers[index];
    struct fps_layer layer = fps_net_layer(s->net, s->net->features, index);
    g_autofree struct blend *blends = g_new(struct blend, layer.outputs);
    for (size_t k = 0; k < layer.outputs; k++)
        blends[k] = blend_of(s, index, k);
    for (size_t input = 0; input < layer.inputs; input++) {
        size_t row = index == 0 ? s->features[input] : input;
        if (row != UNMATCHED &&
            !copy_row(s, from, row, blends, layer.outputs, layer.weights + input * layer.outputs))
            return false;
    }
    return !s->net->intercept ||
           copy_row(s, from, from->shape.rows - 1, blends, layer.outputs, layer.biases);
}

static uint64_t count_matched(const uint32_t *numbers, uint64_t count)
{
    uint64_t matched = 0;
    for (size_t i = 0; i < count; i++)
        matched += numbers[i] != UNMATCHED;
    return matched;
}

/* The job reuses the earlier model's fitted pipeline, so it needs exactly the same input
 * features. */
static bool match_through_pipeline(initializer *s, const fps_tabular_schema *schema)
{
    bool same = fps_tabular_feature_count(schema) == fps_tabular_feature_count(s->earlier.schema) &&
                s->net->features == s->earlier.net.features;
    for (uint64_t i = 0; i < fps_tabular_feature_count(schema); i++)
        same &= s->features[i] == i;
    s->features = g_renew(uint32_t, s->features, s->net->features);
    for (uint32_t i = 0; i < s->net->features; i++)
        s->features[i] = i;
    return same;
}

/* Matches features and classes by name, and rebases the earlier weights to them. A net with hidden
 * layers may have no class in common, since those layers are still useful. */
static bool match(initializer *s, const fps_job *job, fps_plan_builder *builder, GError **error)
{
    const char *folder = job->init;
    const struct fps_net *net = s->net;
    g_autoptr(fps_tabular_schema) schema = fps_net_schema(job, net, builder, error);
    if (schema == NULL)
        return false;
    s->features = fps_tabular_match_features(schema, s->earlier.schema);
    s->classes = fps_tabular_match_classes(schema, s->earlier.schema);
    if (job->pipeline != NULL && !match_through_pipeline(s, schema))
        return fps_fail(error, FPS_INVALID,
                        "the pipeline of %s was fitted to other features than this input has",
                        folder);
    uint64_t features = count_matched(s->features, net->features);
    uint64_t classes = count_matched(s->classes, net->classes);
    if (features == 0 || (classes == 0 && net->classes > 0 && net->layers == 1))
        return fps_fail(error, FPS_INVALID, "%s has none of this job's %s", folder,
                        features == 0 ? "features" : "classes");
    g_autofree char *of_classes =
        g_strdup_printf(" and %" PRIu64 " of %" PRIu64 " classes", classes, net->classes);
    fps_plan_add_note(&builder->plan,
                      "init: earlier weights for %" PRIu64 " of %" PRIu64 " features%s", features,
                      net->features, net->classes > 0 ? of_classes : "");
    g_autoptr(fps_pipeline) pipeline =
        job->pipeline != NULL ? fps_pipeline_of(job, &builder->plan, NULL) : NULL;
    fps_saved_rebase(&s->earlier, net, schema, pipeline, s->features);
    return true;
}

static bool warm_start(initializer *s, const fps_job *job, fps_plan_builder *builder,
                       GError **error)
{
    if (!fps_saved_read_attached(&s->earlier, builder, job->init, error) ||
        !check_compatible(job, &s->earlier, error) || !match(s, job, builder, error))
        return false;
    for (size_t l = 0; l < s->net->layers; l++)
        if (!copy_layer(s, l))
            return fps_fail(error, FPS_INVALID, "%s/%s: a weight is too large for this solver",
                            job->init, fps_saved_file_name(s->net, FPS_SAVED_LAYERS + l));
    return true;
}

/* Sets the plan's output scale if the labels are small, and takes it out of the cells that are in
 * their terms. It is no smaller than an earlier model's last layer. A penalty is on the weights as
 * they are saved, so it rules one out. */
static void scale_output(const initializer *s, const fps_job *job, struct fps_plan *plan)
{
    const struct fps_learner_params *params = job->params;
    struct fps_layer last = fps_net_layer(s->net, s->net->features, s->net->layers - 1);
    struct fps_npy_matrix table = {plan->tables.at[0], s->cells};
    size_t end = last.weights + (job->init != NULL ? last.inputs : 0);
    double spread = fps_plan_metadata(plan, FPS_META_LABEL_SPREAD), largest = 0;
    if (!(spread > 0) || params->l2.values[0] > 0)
        return;
    for (size_t cell = last.weights; cell < end; cell++)
        largest = fmax(largest, fabs(fps_npy_matrix_cell(&table, cell)));
    double scale = ldexp(1, ilogb(fmax(fmax(spread, largest), MIN_OUTPUT_SCALE)));
    if (scale >= 1)
        return;
    fps_plan_set_metadata(plan, FPS_META_OUTPUT_SCALE, scale);
    for (size_t cell = last.weights; cell < end; cell++)
        fps_cell_set_checked(s->cells, s->type, cell, fps_npy_matrix_cell(&table, cell) / scale);
    fps_cell_set_checked(s->cells, s->type, last.biases,
                         fps_npy_matrix_cell(&table, last.biases) / scale);
}

bool fps_learner_initial_rows(const fps_job *job, const struct fps_net *net,
                              fps_plan_builder *builder, GError **error)
{
    const struct fps_table *shape = &builder->plan.tables.at[0];
    g_assert(shape->width == net->widths[0] &&
             shape->rows == net->features + fps_net_tail_rows(net));
    double mean = net->intercept ? fps_plan_metadata(&builder->plan, FPS_META_LABEL_MEAN) : 0;
    if (net->layers == 1 && job->init == NULL && mean == 0)
        return true;
    g_auto(initializer) s = {net, .type = shape->type};
    g_autoptr(GBytes) cells = fps_spill_buffer_new(fps_table_bytes(shape), &s.cells, error);
    if (cells == NULL)
        return false;
    if (net->layers > 1)
        he_initialize(&s, job->seed, fps_net_gain(net, &builder->plan));
    fps_cell_set_checked(s.cells, s.type, fps_net_layer(net, net->features, net->layers - 1).biases,
                         mean);
    if (job->init != NULL && !warm_start(&s, job, builder, error))
        return fps_fail_within(error, "init: ");
    if (net->layers > 1)
        scale_output(&s, job, &builder->plan);
    return fps_plan_builder_fill_table(builder, 0, cells, error);
}
