/* The multilayer perceptron: a net with hidden layers, trained by SGD. */
#include "apps/learn/learner.h"

enum {
    MAX_WIDTH = 65536
};

static bool parse_hidden(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                         G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                         GError **error)
{
    struct fps_hidden *hidden = field;
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    bool ok = count > 0 && count <= FPS_MAX_HIDDEN;
    for (; ok && hidden->count < count; hidden->count++) {
        json_int_t width =
            json_integer_value(json_is_array(value) ? json_array_get(value, hidden->count) : value);
        ok = width > 0 && width <= MAX_WIDTH;
        hidden->widths[hidden->count] = (uint32_t)width;
    }
    return ok || fps_setting_expected("a width from 1 to 65536, or a list of 1 to 8 of them", value,
                                      error);
}

static json_t *dump_hidden(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    const struct fps_hidden *hidden = field;
    json_t *widths = json_array();
    for (size_t i = 0; i < hidden->count; i++)
        json_array_append_new(widths, json_integer(hidden->widths[i]));
    return widths;
}

static const struct fps_setting_type fps_type_hidden = {
    parse_hidden, dump_hidden, NULL,
    "{\"type\": [\"integer\", \"array\"], \"items\": {\"type\": \"integer\"}}"};

static const struct fps_setting settings[] = {
    FPS_SETTING(fps_learner_params, hidden, hidden, .default_json = "[128]",
                .help = "the width of each hidden layer"),
    FPS_LOSS_SETTINGS,
    FPS_SETTING(fps_learner_params, l2, penalties, .default_json = "0", .max = 1e30,
                .help = "adds l2/2 times the sum of the squared weights"),
    FPS_SGD_SETTINGS(NULL),
    {0},
};

static bool apply_defaults(fps_job *job, GError **error)
{
    struct fps_learner_params *params = job->params;
    params->solver = FPS_SOLVER_SGD;
    params->intercept = true;
    return fps_learner_params_apply_defaults(job, error);
}

static const struct fps_learner_model model = {
    .encoding_scope = FPS_ENCODE_ALL,
    .apply_defaults = apply_defaults,
    .write = fps_net_write_loss_and_weights,
};

const struct fps_app fps_mlp_app = {
    FPS_GRADIENT_LEARNER(&model),
    .name = "mlp",
    .summary = "trains a multilayer perceptron",
    .settings = settings,
    .init_files = fps_mlp_files,
};
