#include "apps/pagerank/params.h"

#include "apps/api/job.h"

#include <float.h>
#include <math.h>

enum {
    MIN_DEFAULT_ITERATIONS = 100
};

/* Such as 27.0, and small enough that parsing it has not changed a digit. */
static bool is_whole_real(const json_t *item)
{
    double value = json_real_value(item);
    return json_is_real(item) && value >= 0 && value < 0x1p53 && value == floor(value);
}

static bool add_listed_ids(json_t *list, json_t *weights, GError **error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        if (!json_is_string(item) && !json_is_integer(item) && !is_whole_real(item))
            return fps_setting_expected("an id, as a string or a whole number", item, error);
        g_autofree char *id = json_is_string(item) ? g_strdup(json_string_value(item))
                                                   : json_dumps(item, JSON_ENCODE_ANY);
        json_object_set_new(weights, id, json_integer(1));
    }
    return true;
}

static bool check_weights(json_t *weights, GError **error)
{
    bool any = false;
    for (void *at = json_object_iter(weights); at != NULL;
         at = json_object_iter_next(weights, at)) {
        const char *id = json_object_iter_key(at);
        json_t *weight = json_object_iter_value(at);
        if (!json_is_number(weight) || json_number_value(weight) < 0) {
            fps_setting_expected("a weight of 0 or more", weight, error);
            return fps_fail_within(error, "\"%.60s\": ", id);
        }
        any = any || json_number_value(weight) > 0;
    }
    return any || fps_fail(error, FPS_INVALID, "expected at least one id with a weight above 0");
}

static bool parse_id_weights(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                             G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                             GError **error)
{
    if (!json_is_array(value) && !json_is_object(value))
        return fps_setting_expected("a list of ids, or an object of id to weight", value, error);
    json_t *weights = json_is_object(value) ? json_deep_copy(value) : json_object();
    *(json_t **)field = weights;
    return add_listed_ids(value, weights, error) && check_weights(weights, error);
}

static json_t *dump_id_weights(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    return json_deep_copy(*(json_t *const *)field);
}

static void clear_id_weights(G_GNUC_UNUSED const struct fps_setting *setting, void *field)
{
    g_clear_pointer((json_t **)field, json_decref);
}

static const struct fps_setting_type fps_type_id_weights = {
    parse_id_weights,
    dump_id_weights,
    clear_id_weights,
    "{\"type\": [\"array\", \"object\"], \"items\": {\"type\": [\"string\", \"integer\"]},"
    " \"additionalProperties\": {\"type\": \"number\", \"minimum\": 0}}",
};

const struct fps_setting fps_pagerank_settings[] = {
    FPS_REAL(struct fps_pagerank_params, damping, 0.85, 0, 1, "chance of following a link"),
    FPS_REAL(struct fps_pagerank_params, tolerance, 1e-6, 0, 1,
             "stop once an iteration changes the ranks by less, in sum; 0 runs every iteration"),
    FPS_SETTING(struct fps_pagerank_params, undirected, optional_flag,
                .help = "each edge links both ways; by default, if the file says so"),
    FPS_FLAG(struct fps_pagerank_params, weighted, false,
             "follow links in proportion to their weights"),
    FPS_SETTING(struct fps_pagerank_params, personalize, id_weights,
                .help = "where jumps land: a list of ids, or an object of id to weight"),
    {0},
};

/* Storing the shares moves the ranks by up to ε/2 in each round, and an error decays only by
 * the damping. On a bipartite graph it also changes sign, which can hold the residual at
 * ε / (1 − damping) for ever. */
enum fps_cell_type fps_pagerank_cell_type(const struct fps_pagerank_params *params)
{
    bool too_tight = params->tolerance * (1 - params->damping) < FLT_EPSILON;
    return params->tolerance > 0 && too_tight ? FPS_F64 : FPS_F32;
}

/* From any start, the first residual is at most 2, and each iteration multiplies it by at most the
 * damping. The limit takes it to a quarter of the tolerance, which leaves room for rounding. */
uint64_t fps_pagerank_default_iterations(const struct fps_pagerank_params *params)
{
    if (params->tolerance == 0 || params->damping == 0 || params->damping == 1)
        return MIN_DEFAULT_ITERATIONS;
    double needed = 1 + ceil((log(params->tolerance) - log(8)) / log(params->damping));
    return (uint64_t)CLAMP(needed, MIN_DEFAULT_ITERATIONS, FPS_MAX_ITERATIONS);
}
