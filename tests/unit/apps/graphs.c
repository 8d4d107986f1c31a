#include "tests/unit/apps/graphs.h"

#include <math.h>
#include <string.h>

GArray *graph_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct fps_weighted_arc));
}

void graph_add(GArray *graph, uint32_t source, uint32_t target, float weight)
{
    g_array_append_vals(graph, &(struct fps_weighted_arc){source, target, weight}, 1);
}

static uint32_t skewed(struct fps_random *random, uint32_t bound)
{
    return (uint32_t)(pow(fps_random_real(random), 4) * bound);
}

GArray *graph_random(uint32_t vertices, uint32_t arcs, uint64_t seed)
{
    struct fps_random random = {seed};
    GArray *graph = graph_new();
    for (uint32_t i = 0; i < arcs; i++) {
        uint32_t source = skewed(&random, vertices);
        uint32_t target = i < vertices ? i : skewed(&random, vertices);
        graph_add(graph, source, target, (float)fps_random_below(&random, 20) / 7);
    }
    return graph;
}

const char *graph_write(const GArray *graph, const char *name)
{
    const struct fps_weighted_arc *arcs = (const void *)graph->data;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < graph->len; i++) {
        char line[64];
        g_snprintf(line, sizeof line, "%u %u %.9g\n", arcs[i].source, arcs[i].target,
                   arcs[i].weight);
        g_string_append(text, line);
    }
    return test_write(name, text->str);
}

static void iterate(const GArray *graph, struct reference_options options, const double *teleport,
                    double *ranks, size_t vertices)
{
    const struct fps_weighted_arc *arcs = (const void *)graph->data;
    g_autofree double *out = g_new0(double, vertices);
    g_autofree double *in = g_new0(double, vertices);
    for (size_t i = 0; i < graph->len; i++)
        out[arcs[i].source] += options.weighted ? arcs[i].weight : 1;
    for (size_t i = 0; i < graph->len; i++)
        if (out[arcs[i].source] > 0)
            in[arcs[i].target] += ranks[arcs[i].source] * (options.weighted ? arcs[i].weight : 1) /
                                  out[arcs[i].source];
    double dangling = 0;
    for (size_t v = 0; v < vertices; v++)
        dangling += out[v] == 0 ? ranks[v] : 0;
    for (size_t v = 0; v < vertices; v++)
        ranks[v] = options.damping * (in[v] + dangling * teleport[v]) +
                   (1 - options.damping) * teleport[v];
}

static GHashTable *ranks_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

GHashTable *graph_ranks(const GArray *graph, struct reference_options options)
{
    const struct fps_weighted_arc *arcs = (const void *)graph->data;
    uint32_t vertices = 1;
    for (size_t i = 0; i < graph->len; i++)
        vertices = MAX(vertices, MAX(arcs[i].source, arcs[i].target) + 1);
    g_autofree double *teleport = g_new0(double, vertices);
    g_autofree double *ranks = g_new0(double, vertices);
    for (uint32_t v = 0; v < vertices; v++)
        ranks[v] = teleport[v] = options.teleport != NULL ? options.teleport[v] : 1.0 / vertices;
    for (unsigned i = 0; i < options.iterations; i++)
        iterate(graph, options, teleport, ranks, vertices);

    GHashTable *table = ranks_new();
    for (uint32_t v = 0; v < vertices; v++)
        g_hash_table_insert(table, g_strdup_printf("%u", v), g_memdup2(&ranks[v], sizeof(double)));
    return table;
}

GHashTable *ranks_read(const char *path)
{
    GHashTable *table = ranks_new();
    FILE *file = fopen(path, "re");
    ck_assert_msg(file != NULL, "cannot read %s", path);
    char line[256];
    while (fgets(line, sizeof line, file) != NULL) {
        size_t id_bytes = strcspn(line, " \t");
        char *end = NULL;
        double rank = g_ascii_strtod(line + id_bytes, &end);
        if (end != line + id_bytes)
            g_hash_table_insert(table, g_strndup(line, id_bytes), g_memdup2(&rank, sizeof rank));
    }
    fclose(file);
    return table;
}

double ranks_get(GHashTable *ranks, const char *id)
{
    const double *rank = g_hash_table_lookup(ranks, id);
    return rank != NULL ? *rank : NAN;
}

double distance_from(GHashTable *expected)
{
    g_autoptr(GHashTable) ranks = ranks_read(test_path("out/ranks.tsv"));
    ck_assert_uint_eq(g_hash_table_size(ranks), g_hash_table_size(expected));
    g_autoptr(GList) ids = g_hash_table_get_keys(expected);
    double distance = 0;
    for (const GList *id = ids; id != NULL; id = id->next)
        distance += fabs(ranks_get(ranks, id->data) - ranks_get(expected, id->data));
    return distance;
}

const char *job_text(const char *input_path, const char *keys)
{
    g_autofree char *members = g_strdelimit(g_strdup(keys), "'", '"');
    return test_format("{\"app\": \"pagerank\", \"input\": {\"path\": \"%s\"}%s%s}", input_path,
                       *keys != '\0' ? ", " : "", members);
}

app_runner *job_new(const char *input_path, const char *keys)
{
    g_autoptr(GError) error = NULL;
    app_runner *run = app_runner_new(job_text(input_path, keys), &error);
    assert_ok(run != NULL, error);
    return run;
}

app_runner *job_run(const char *input_path, const char *keys)
{
    g_autoptr(GError) error = NULL;
    app_runner *run = job_new(input_path, keys);
    assert_ok(app_runner_run(run, test_path("out"), &error), error);
    return run;
}

GError *job_refusal(const char *input_path, const char *keys)
{
    GError *error = NULL;
    g_autoptr(app_runner) run = app_runner_new(job_text(input_path, keys), &error);
    ck_assert_msg(run == NULL || !app_runner_prepare(run, &error), "accepted: %s", keys);
    return error;
}
