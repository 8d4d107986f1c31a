#include "apps/pagerank/generate.h"

#include "apps/lib/sort.h"
#include "apps/lib/tsv.h"
#include "common/base/parallel.h"
#include "common/base/random.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum {
    MAX_SCALE = 31,
    BATCH_EDGES = 1 << 16, /* drawn from one random stream */

    /* An edge picks a quadrant of the adjacency matrix once for each bit of an id, with chances
     * of 57, 19, 19 and 5%. These are the running sums, out of 2^16. */
    TOP_LEFT = 65536 * 57 / 100,
    TOP_RIGHT = 65536 * 76 / 100,
    BOTTOM_LEFT = 65536 * 95 / 100,
};

enum stream {
    STREAM_IDS,
    STREAM_EDGES,
};

struct generator {
    const struct fps_graph_generator *spec;
    size_t edges;
    const uint32_t *ids; /* shuffled, or else an id would give away its degree */
    uint64_t *arcs;      /* source × 2^32 + target */
};

static void shuffle_ids(uint32_t *ids, size_t count, uint64_t seed)
{
    struct fps_random random = fps_random_stream(seed, STREAM_IDS, 0);
    for (size_t i = 0; i < count; i++) {
        size_t other = fps_random_below(&random, i + 1);
        ids[i] = (uint32_t)i;
        ids[i] = ids[other];
        ids[other] = (uint32_t)i;
    }
}

static uint64_t draw_arc(const struct generator *generator, struct fps_random *random)
{
    uint32_t row = 0;
    uint32_t column = 0;
    uint64_t bits = 0;
    for (uint64_t level = 0; level < generator->spec->scale; level++) {
        bits = level % 4 == 0 ? fps_random_next(random) : bits >> 16;
        uint16_t draw = (uint16_t)bits;
        unsigned quadrant = 0U + (draw >= TOP_LEFT) + (draw >= TOP_RIGHT) + (draw >= BOTTOM_LEFT);
        row = row * 2 + quadrant / 2;
        column = column * 2 + quadrant % 2;
    }
    return (uint64_t)generator->ids[row] << 32 | generator->ids[column];
}

static uint64_t reversed(uint64_t arc)
{
    return arc << 32 | arc >> 32;
}

static bool draw_batch(void *context, size_t batch, G_GNUC_UNUSED unsigned thread,
                       G_GNUC_UNUSED GError **error)
{
    const struct generator *generator = context;
    struct fps_random random = fps_random_stream(generator->spec->seed, STREAM_EDGES, batch);
    size_t end = MIN((batch + 1) * BATCH_EDGES, generator->edges);
    for (size_t edge = batch * BATCH_EDGES; edge < end; edge++) {
        generator->arcs[edge] = draw_arc(generator, &random);
        if (!generator->spec->directed)
            generator->arcs[generator->edges + edge] = reversed(generator->arcs[edge]);
    }
    return true;
}

static size_t drop_loops_and_repeats(uint64_t *sorted, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (sorted[i] != reversed(sorted[i]) && (kept == 0 || sorted[i] != sorted[kept - 1]))
            sorted[kept++] = sorted[i];
    return kept;
}

static void format_lines(const void *context, size_t first, size_t end, GString *text)
{
    const uint64_t *arcs = context;
    g_string_set_size(text, (end - first) * 2 * FPS_NUMBER_BYTES);
    char *next = text->str;
    for (size_t i = first; i < end; i++) {
        next = fps_format_count(next, arcs[i] >> 32);
        *next++ = ' ';
        next = fps_format_count(next, (uint32_t)arcs[i]);
        *next++ = '\n';
    }
    g_string_truncate(text, (size_t)(next - text->str));
}

/* Allocates space for the arcs twice over, as the sort needs. */
static uint64_t *allocate_arcs(const struct fps_graph_generator *spec, GError **error)
{
    double arcs = ldexp((double)spec->degree, (int)spec->scale) * (spec->directed ? 1 : 2);
    double needed_bytes = 2 * arcs * sizeof(uint64_t);
    double machine_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    uint64_t *space =
        needed_bytes < 0.8 * machine_bytes ? g_try_malloc((size_t)needed_bytes) : NULL;
    if (space == NULL)
        fps_set_error(error, FPS_INVALID,
                      "scale %" PRIu64 " with degree %" PRIu64 " needs %.1f GiB of memory, more "
                      "than this machine can spare; each step down in scale halves that",
                      spec->scale, spec->degree, needed_bytes / 0x1p30);
    return space;
}

bool fps_generate_graph(const struct fps_graph_generator *spec, FILE *out, uint64_t *arcs,
                        GError **error)
{
    if (spec->scale < 1 || spec->scale > MAX_SCALE)
        return fps_fail(error, FPS_INVALID, "the scale must be from 1 to %d", MAX_SCALE);
    if (spec->degree < 1)
        return fps_fail(error, FPS_INVALID, "the degree must be at least 1");
    g_autofree uint64_t *space = allocate_arcs(spec, error);
    if (space == NULL)
        return false;

    size_t edges = spec->degree << spec->scale;
    size_t count = spec->directed ? edges : 2 * edges;
    void *scratch = space + count; /* holds the ids until the sort needs it */
    shuffle_ids(scratch, (size_t)1 << spec->scale, spec->seed);
    struct generator generator = {spec, edges, scratch, space};
    unsigned threads = fps_core_count();
    fps_parallel_for((edges + BATCH_EDGES - 1) / BATCH_EDGES, threads, draw_batch, &generator,
                     NULL);

    uint64_t *sorted = fps_sort(space, scratch, count, sizeof *space);
    *arcs = drop_loops_and_repeats(sorted, count);
    return fps_tsv_lines_write(&(struct fps_tsv_lines){*arcs, format_lines, sorted, threads},
                               out) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write the graph");
}
