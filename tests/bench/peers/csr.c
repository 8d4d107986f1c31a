/* The stand-in peer for PageRank: read an edge list of numbers, build CSR and run a plain
 * pull loop on two threads.  Usage: csr FILE ITERATIONS */
#include "common/base/clock.h"
#include "common/base/parallel.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS = 2,
    BLOCK_VERTICES = 16384,
};

struct graph {
    size_t vertices;
    size_t *starts; /* of each vertex's in-arcs */
    uint32_t *sources, *out_degrees;
    float *shares, *ranks;
};

static GArray *read_ends(const char *path)
{
    char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        g_error("cannot read %s", path);
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (char *at = text, *next;; at = next) {
        uint32_t vertex = (uint32_t)strtoul(at, &next, 10);
        if (next == at)
            break;
        g_array_append_val(ends, vertex);
    }
    g_free(text);
    return ends;
}

static struct graph build(const uint32_t *ends, size_t arcs)
{
    struct graph graph = {.vertices = 1};
    for (size_t i = 0; i < 2 * arcs; i++)
        graph.vertices = MAX(graph.vertices, (size_t)ends[i] + 1);
    graph.starts = g_new0(size_t, graph.vertices + 2);
    graph.sources = g_new0(uint32_t, arcs + 1);
    graph.out_degrees = g_new0(uint32_t, graph.vertices);
    graph.shares = g_new0(float, graph.vertices);
    graph.ranks = g_new0(float, graph.vertices);
    for (size_t a = 0; a < arcs; a++) {
        graph.out_degrees[ends[2 * a]]++;
        graph.starts[ends[2 * a + 1] + 2]++;
    }
    for (size_t v = 0; v < graph.vertices; v++) {
        graph.starts[v + 2] += graph.starts[v + 1];
        graph.ranks[v] = 1 / (float)graph.vertices;
    }
    for (size_t a = 0; a < arcs; a++)
        graph.sources[graph.starts[ends[2 * a + 1] + 1]++] = ends[2 * a];
    return graph;
}

static bool share_block(void *context, size_t block, G_GNUC_UNUSED unsigned thread,
                        G_GNUC_UNUSED GError **error)
{
    struct graph *graph = context;
    for (size_t v = block * BLOCK_VERTICES; v < MIN((block + 1) * BLOCK_VERTICES, graph->vertices);
         v++)
        graph->shares[v] = graph->ranks[v] / (float)MAX(graph->out_degrees[v], 1);
    return true;
}

static bool pull_block(void *context, size_t block, G_GNUC_UNUSED unsigned thread,
                       G_GNUC_UNUSED GError **error)
{
    struct graph *graph = context;
    for (size_t v = block * BLOCK_VERTICES; v < MIN((block + 1) * BLOCK_VERTICES, graph->vertices);
         v++) {
        float sum = 0;
        for (size_t a = graph->starts[v]; a < graph->starts[v + 1]; a++)
            sum += graph->shares[graph->sources[a]];
        graph->ranks[v] = 0.15F / (float)graph->vertices + 0.85F * sum;
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    g_autoptr(GArray) ends = read_ends(argv[1]);
    static struct graph graph;
    graph = build(&g_array_index(ends, uint32_t, 0), ends->len / 2);
    size_t blocks = (graph.vertices + BLOCK_VERTICES - 1) / BLOCK_VERTICES;
    double began = fps_wall_seconds();
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        fps_parallel_for(blocks, THREADS, share_block, &graph, NULL);
        fps_parallel_for(blocks, THREADS, pull_block, &graph, NULL);
    }
    printf("Trial Time: %f\nFirst rank: %g\n", fps_wall_seconds() - began, graph.ranks[0]);
    return EXIT_SUCCESS;
}
