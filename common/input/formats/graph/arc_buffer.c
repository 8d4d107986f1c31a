#include "common/input/formats/graph/arc_buffer.h"

#include "common/base/sizes.h"

#include <float.h>

enum {
    BLOCK_ARCS = FPS_SIZE(1 << 16, 16)
};

/* With `both_directions`, the second half of a block is kept free for the reverse arcs. */
static void add_reverse_arcs(struct fps_arc_buffer *arcs)
{
    size_t words = fps_arc_words(arcs->weighted);
    const uint32_t *end = arcs->next;
    for (const uint32_t *arc = arcs->block; arc < end; arc += words) {
        if (arc[0] == arc[1])
            continue;
        arcs->next[0] = arc[1];
        arcs->next[1] = arc[0];
        if (arcs->weighted)
            arcs->next[2] = arc[2];
        arcs->next += words;
    }
}

bool fps_arc_buffer_flush(struct fps_arc_buffer *arcs, GError **error)
{
    fps_lookups_flush(&arcs->lookups);
    if (arcs->block == NULL)
        return true;
    if (arcs->both_directions)
        add_reverse_arcs(arcs);
    size_t words = (size_t)(arcs->next - arcs->block);
    size_t size = words * sizeof *arcs->block;
    GBytes *block = g_bytes_new_take(g_realloc(arcs->block, size), size);
    arcs->count += words / fps_arc_words(arcs->weighted);
    arcs->block = arcs->next = arcs->end = NULL;
    return fps_spool_add(arcs->spool, block, NULL, error);
}

bool fps_arc_buffer_next_block(struct fps_arc_buffer *arcs, GError **error)
{
    if (!fps_arc_buffer_flush(arcs, error))
        return false;
    size_t words = BLOCK_ARCS * fps_arc_words(arcs->weighted);
    arcs->block = arcs->next = g_new(uint32_t, words);
    arcs->end = arcs->block + (arcs->both_directions ? words / 2 : words);
    return true;
}

void fps_arc_buffer_end_block(void *state)
{
    struct fps_arc_buffer *arcs = state;
    fps_lookups_flush(&arcs->lookups);
    g_clear_pointer(&arcs->texts, g_string_chunk_free);
}

bool fps_cell_weight(struct fps_cell cell, double value, float *weight, GError **error)
{

    if (value < 0)
        return fps_cell_fail(cell, "is negative", error);
    if (value > FLT_MAX || (value > 0 && (float)value == 0))
        return fps_cell_fail(cell, "is out of the range of a 32-bit float", error);
    *weight = value == 0 ? 0 : (float)value; /* never -0 */
    return true;
}

bool fps_arc_buffers_begin_file(const struct fps_graph_reader *ctx, const void *context,
                                bool both_directions, GError **error)
{
    for (unsigned thread = 0; thread < ctx->threads; thread++) {
        struct fps_arc_buffer *arcs = ctx->arcs[thread];
        if (arcs->both_directions != both_directions && !fps_arc_buffer_flush(arcs, error))
            return false;
        arcs->context = context;
        arcs->both_directions = both_directions;
    }
    return true;
}

bool fps_graph_is_undirected(const struct fps_graph_reader *ctx, bool is_declared)
{
    struct fps_optional asked = ctx->options->undirected;
    bool is_undirected = asked.is_set ? asked.value != 0 : is_declared;
    fps_reader_decide(ctx->reader, "edges are %s%s", is_undirected ? "undirected" : "directed",
                      !is_declared    ? ""
                      : is_undirected ? ", as the file declares"
                                      : ", as params.undirected says against the file");
    return is_undirected;
}
