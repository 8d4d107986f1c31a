#include "common/input/formats/graph/graph.h"

#include "common/input/formats/graph/arc_buffer.h"
#include "common/input/ids/id_remap.h"
#include "common/input/ids/id_warnings.h"

static const struct format {
    const char *name;
    bool (*read)(struct fps_graph_reader *ctx, GError **error);
} formats[] = {
    {"edges", fps_edges_read},
    {"jsonl", fps_edges_read},
    {"mtx", fps_mtx_read},
    {"adjacency", fps_adjacency_read},
};

static const struct format *find_format(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (name == NULL || strcmp(formats[i].name, name) == 0)
            return &formats[i];
    fps_set_error(error, FPS_INVALID, "input.format: \"%s\" is not a format for graphs", name);
    return NULL;
}

static void free_buffer(void *arcs)
{
    g_free(((struct fps_arc_buffer *)arcs)->block);
    g_free(arcs);
}

static GPtrArray *buffers_for_threads(const struct fps_graph_reader *ctx,
                                      fps_dictionary *dictionary, fps_spool *spool)
{
    GPtrArray *buffers = g_ptr_array_new_with_free_func(free_buffer);
    for (unsigned thread = 0; thread < ctx->threads; thread++) {
        struct fps_arc_buffer *arcs = g_new0(struct fps_arc_buffer, 1);
        arcs->input = fps_source_input(ctx->source);
        arcs->weighted = ctx->options->weighted;

        arcs->spool = spool;
        fps_lookups_start(&arcs->lookups, dictionary);
        g_ptr_array_add(buffers, arcs);
    }
    return buffers;
}

struct remap_context {
    const fps_id_remap *remap;
    size_t arc_words;
};

static void remap_block(const void *context, void *data, size_t size_bytes)
{
    const struct remap_context *remap_context = context;
    uint32_t *words = data;
    size_t count = size_bytes / sizeof *words / remap_context->arc_words;
    fps_id_remap_apply(remap_context->remap, words, count, remap_context->arc_words);
    fps_id_remap_apply(remap_context->remap, words + 1, count, remap_context->arc_words);
}

static bool number_vertices(const struct fps_graph_reader *ctx, fps_dictionary *dictionary,
                            struct fps_graph *graph, struct fps_plan *plan, GError **error)
{
    if (ctx->declared_vertices > 0) {
        graph->ids = fps_ids_new_sequence(ctx->declared_vertices);
        return true;
    }
    g_autoptr(fps_id_remap) remap = fps_id_remap_new(dictionary, &graph->ids, error);
    if (remap == NULL)
        return false;
    fps_id_remap_drop_point_zero(remap, &graph->ids);
    fps_warn_of_suspicious_ids(graph->ids, "ids", plan);
    struct remap_context remap_context = {remap, fps_arc_words(ctx->options->weighted)};
    return fps_spool_edit(graph->arcs, ctx->threads, remap_block, &remap_context, error);
}

static bool read_graph(const struct format *format, struct fps_graph_reader *ctx,
                       struct fps_graph *graph, struct fps_plan *plan, GError **error)
{
    g_autoptr(fps_dictionary) dictionary = fps_dictionary_new();
    g_autoptr(GPtrArray) buffers = buffers_for_threads(ctx, dictionary, graph->arcs);
    ctx->arcs = buffers->pdata;
    if (!format->read(ctx, error) || !fps_reader_finish(ctx->reader, error))
        return false;
    for (unsigned thread = 0; thread < ctx->threads; thread++) {
        struct fps_arc_buffer *arcs = buffers->pdata[thread];
        if (!fps_arc_buffer_flush(arcs, error))
            return false;
        graph->arc_count += arcs->count;
    }
    return number_vertices(ctx, dictionary, graph, plan, error);
}

bool fps_graph_read(fps_source *source, const struct fps_graph_options *options,
                    struct fps_graph *graph, struct fps_plan *plan, GError **error)
{
    *graph = (struct fps_graph){0};
    const struct format *format = find_format(fps_source_input(source)->format, error);
    const char *const roles[] = {"source", "target", "weight", options->weighted ? "decimal" : NULL,
                                 NULL};
    if (format == NULL || !fps_input_accept_only(fps_source_input(source), roles, error))
        return false;
    const struct fps_resources *resources = fps_source_resources(source);
    g_autoptr(fps_reader) reader = fps_reader_new(source, plan);
    struct fps_graph_reader ctx = {.source = source,
                                   .options = options,
                                   .reader = reader,
                                   .threads = MAX(resources->threads, 1)};
    graph->arcs = fps_spool_new(resources->memory_bytes, resources->spill_dir);
    if (read_graph(format, &ctx, graph, plan, error))
        return true;
    fps_graph_clear(graph);
    return false;
}

void fps_graph_clear(struct fps_graph *graph)
{
    g_clear_pointer(&graph->ids, fps_ids_free);
    g_clear_pointer(&graph->arcs, fps_spool_free);
    graph->arc_count = 0;
}
