#include "apps/learn/net/saved.h"

#include "apps/learn/net/files.h"
#include "apps/learn/pipeline/fitted.h"

#include <inttypes.h>

enum {
    VERSION = 1
};

#define ARTIFACT_PREFIX "init/"

const char *const fps_linear_files[] = {"model.json", "schema.json", "weights.npy",
                                        FPS_PIPELINE_FILES, NULL};
const char *const fps_mlp_files[] = {"model.json", "schema.json", "layer1.npy", "layer2.npy",
                                     "layer3.npy", "layer4.npy",  "layer5.npy", "layer6.npy",
                                     "layer7.npy", "layer8.npy",  "layer9.npy", FPS_PIPELINE_FILES,
                                     NULL};
G_STATIC_ASSERT(G_N_ELEMENTS(fps_mlp_files) == FPS_SAVED_FILES + 3);

static const char *const loss_names[] = {[FPS_LOSS_LOGISTIC] = "logistic",
                                         [FPS_LOSS_SOFTMAX] = "softmax",
                                         [FPS_LOSS_SQUARED] = "squared",
                                         [FPS_LOSS_HINGE] = "hinge",
                                         [FPS_LOSS_NEAREST] = "nearest"};

const char *fps_saved_file_name(const struct fps_net *net, size_t file)
{
    return (net->layers > 1 ? fps_mlp_files : fps_linear_files)[file];
}

const char *fps_saved_loss_name(const struct fps_net *net)
{
    return loss_names[net->loss];
}

char *fps_saved_describe(const fps_job *job, const struct fps_net *net)
{
    json_t *hidden = json_array();
    for (size_t l = 0; l + 1 < net->layers; l++)
        json_array_append_new(hidden, json_integer(net->widths[l]));
    g_autoptr(json_t) object =
        json_pack("{si ss ss sb so}", "version", VERSION, "app", job->app->name, "loss",
                  fps_saved_loss_name(net), "intercept", net->intercept, "hidden", hidden);
    if (net->loss == FPS_LOSS_NEAREST)
        json_object_set_new(object, "clusters", fps_json_count(net->widths[0]));
    if (job->pipeline != NULL)
        json_object_set_new(object, "pipeline_features", fps_json_count(net->features));
    g_autofree char *text = fps_json_pretty(object);
    return g_strconcat(text, "\n", NULL);
}

void fps_saved_clear(fps_saved_net *saved)
{
    g_clear_pointer(&saved->schema, fps_tabular_schema_free);
    for (size_t file = 0; file < FPS_SAVED_FILES; file++)
        g_clear_pointer(&saved->files[file], g_bytes_unref);
}

static bool parse_hidden(const json_t *widths, struct fps_hidden *hidden)
{
    hidden->count = json_array_size(widths);
    if (!json_is_array(widths) || hidden->count > FPS_MAX_HIDDEN)
        return false;
    for (size_t l = 0; l < hidden->count; l++) {
        json_int_t width = json_integer_value(json_array_get(widths, l));
        if (width < 1 || width > UINT32_MAX)
            return false;
        hidden->widths[l] = (uint32_t)width;
    }
    return true;
}

static bool parse_members(const json_t *object, struct fps_learner_params *params, GError **error)
{
    for (unsigned loss = FPS_LOSS_LOGISTIC; loss < G_N_ELEMENTS(loss_names); loss++)
        if (strcmp(loss_names[loss], fps_json_text_at(object, "loss")) == 0)
            params->loss = loss;
    const json_t *intercept = json_object_get(object, "intercept");
    params->intercept = json_is_true(intercept);
    params->clusters = (uint64_t)json_integer_value(json_object_get(object, "clusters"));
    const char *bad = fps_json_number_at(object, "version") != VERSION ? "version"
                      : params->loss == FPS_LOSS_AUTO                  ? "loss"
                      : !json_is_boolean(intercept)                    ? "intercept"
                      : !parse_hidden(json_object_get(object, "hidden"), &params->hidden) ? "hidden"
                                                                                          : NULL;
    return bad == NULL || fps_fail(error, FPS_INVALID, "\"%s\" is missing or out of range", bad);
}

static bool parse_description(fps_saved_net *saved, GBytes *file, struct fps_learner_params *params,
                              GError **error)
{
    size_t size_bytes = 0;
    const char *text = g_bytes_get_data(file, &size_bytes);
    json_error_t json_error;
    g_autoptr(json_t) object =
        json_loadb(text != NULL ? text : "", size_bytes, JSON_REJECT_DUPLICATES, &json_error);
    if (object == NULL)
        return fps_fail(error, FPS_INVALID, "line %d: %s", json_error.line, json_error.text);
    const struct fps_app *app = fps_app_find(fps_json_text_at(object, "app"));
    if (app == NULL || app->pipeline_schema == NULL) /* only learners take a pipeline */
        return fps_fail(error, FPS_INVALID, "not the model of an app that learns from features");
    if (fps_json_number_at(object, "version") > VERSION)
        return fps_fail(error, FPS_UNSUPPORTED, "written by a newer flexps");
    saved->pipeline_features = fps_json_number_at(object, "pipeline_features");
    return parse_members(object, params, error);
}

static bool parse_layer(fps_saved_net *saved, size_t index, GError **error)
{
    struct fps_layer layer = fps_net_layer(&saved->net, saved->net.features, index);
    const struct fps_table *shape = &saved->layers[index].shape;
    if (!fps_npy_parse(saved->files[FPS_SAVED_LAYERS + index], &saved->layers[index], error))
        return false;
    return (shape->rows == layer.inputs + 1 && shape->width == layer.outputs) ||
           fps_fail(error, FPS_INVALID,
                    "has the shape (%" PRIu64 ", %" PRIu64
                    "), but model.json and schema.json call for (%zu, %zu)",
                    shape->rows, shape->width, layer.inputs + 1, layer.outputs);
}

/* Parse the files in order, since each depends on the earlier ones. */
static bool parse_file(fps_saved_net *saved, size_t file, struct fps_learner_params *params,
                       GError **error)
{
    if (file == FPS_SAVED_MODEL)
        return parse_description(saved, saved->files[file], params, error);
    if (file >= FPS_SAVED_LAYERS)
        return parse_layer(saved, file - FPS_SAVED_LAYERS, error);
    saved->schema = fps_tabular_schema_parse(saved->files[file], error);
    if (saved->schema == NULL)
        return false;
    params->classify =
        params->loss != FPS_LOSS_NEAREST &&
        (params->loss != FPS_LOSS_SQUARED || fps_tabular_class_count(saved->schema) > 0);
    return (fps_net_init(&saved->net, params,
                         saved->pipeline_features != 0
                             ? saved->pipeline_features
                             : (double)fps_tabular_feature_count(saved->schema),
                         (double)fps_tabular_class_count(saved->schema), error) ||
            fps_fail_within(error, "does not go with model.json: "));
}

static GBytes *map_file(const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        fps_set_error(error, FPS_INVALID,
                      "%s is not the output of a job that learns from features: it has no %s",
                      folder, name);
        return NULL;
    }
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (file == NULL)
        fps_error_recode(error, FPS_INVALID);
    return file != NULL ? g_mapped_file_get_bytes(file) : NULL;
}

static GBytes *fetch_file(fps_plan_builder *builder, const char *name, GError **error)
{
    g_autofree char *key = g_strconcat(ARTIFACT_PREFIX, name, NULL);
    GBytes *file = fps_plan_builder_artifact(builder, key, error);
    return file != NULL ? g_bytes_ref(file) : NULL;
}

/* Reads the builder's artifacts, or the folder itself if `builder` is NULL. */
static bool read_files(fps_saved_net *saved, fps_plan_builder *builder, const char *folder,
                       GError **error)
{
    struct fps_learner_params params = {0};
    for (size_t file = 0; file < FPS_SAVED_LAYERS + saved->net.layers; file++) {
        const char *name = fps_saved_file_name(&saved->net, file);
        saved->files[file] =
            builder != NULL ? fetch_file(builder, name, error) : map_file(folder, name, error);
        if (saved->files[file] == NULL)
            return false;
        if (!parse_file(saved, file, &params, error))
            return fps_fail_within(error, "%s/%s: ", folder, name);
    }
    return true;
}

bool fps_saved_read(fps_saved_net *saved, const char *folder, GError **error)
{
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return fps_fail(error, FPS_INVALID, "%s: no such folder", folder);
    return read_files(saved, NULL, folder, error);
}

bool fps_saved_read_attached(fps_saved_net *saved, fps_plan_builder *builder, const char *folder,
                             GError **error)
{
    return read_files(saved, builder, folder, error);
}

bool fps_saved_attach(const fps_saved_net *saved, fps_plan_builder *builder, GError **error)
{
    for (size_t file = 0; file < FPS_SAVED_LAYERS + saved->net.layers; file++) {
        g_autofree char *key =
            g_strconcat(ARTIFACT_PREFIX, fps_saved_file_name(&saved->net, file), NULL);
        if (!fps_plan_builder_add_artifact(builder, key, saved->files[file], error))
            return false;
    }
    return true;
}

fps_tabular_schema *fps_net_schema(const fps_job *job, const struct fps_net *net,
                                   fps_plan_builder *builder, GError **error)
{
    GBytes *json = fps_plan_builder_artifact(builder, FPS_SCHEMA_ARTIFACT, error);
    g_autoptr(fps_tabular_schema) schema =
        json != NULL ? fps_tabular_schema_parse(json, error) : NULL;
    if (schema == NULL ||
        ((double)fps_tabular_feature_count(schema) ==
             (job->pipeline != NULL ? fps_plan_metadata(&builder->plan, FPS_META_INPUT_FEATURES)
                                    : (double)net->features) &&
         fps_tabular_class_count(schema) == net->classes))
        return g_steal_pointer(&schema);
    fps_set_error(error, FPS_INVALID, "the job's schema does not go with its plan");
    return NULL;
}
