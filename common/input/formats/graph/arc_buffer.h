/* What the graph formats share: the reader's context, and a buffer of arcs for each thread. */
#pragma once

#include "common/input/formats/graph/graph.h"
#include "common/input/ids/dictionary.h"
#include "common/input/reader/reader.h"
#include "common/input/text/cell.h"

/* Buffers one thread's arcs for the spool. It is the state of a format's record handler. */
struct fps_arc_buffer {
    const struct fps_input *input;
    const void *context; /* the format's own */
    bool weighted;
    bool both_directions; /* each non-loop arc is also reversed; flush before changing */

    uint32_t *block, *next, *end; /* arcs as words: source, target and perhaps weight */
    fps_spool *spool;
    uint64_t count;
    struct fps_lookups lookups;
    GStringChunk *texts; /* ids that are not slices of the current block; or NULL */
};

static inline size_t fps_arc_words(bool weighted)
{
    return (weighted ? sizeof(struct fps_weighted_arc) : sizeof(struct fps_arc)) / sizeof(uint32_t);
}

/* Hands the arcs so far to the spool. */
bool fps_arc_buffer_flush(struct fps_arc_buffer *arcs, GError **error);

/* Flushes, and starts another block. */
bool fps_arc_buffer_next_block(struct fps_arc_buffer *arcs, GError **error);

/* The end_block of a format's record handler. */
void fps_arc_buffer_end_block(void *state);

/* Adds an arc and gives the two words for its source and target, or NULL. */
static inline uint32_t *fps_arc_buffer_add(struct fps_arc_buffer *arcs, float weight,
                                           GError **error)
{
    if (arcs->next == arcs->end && !fps_arc_buffer_next_block(arcs, error))
        return NULL;
    uint32_t *arc = arcs->next;
    arcs->next += fps_arc_words(arcs->weighted);
    if (arcs->weighted)
        memcpy(&arc[2], &weight, sizeof weight);
    return arc;
}

/* Adds an arc between two of the input's ids. */
static inline bool fps_arc_buffer_add_ids(struct fps_arc_buffer *arcs, struct fps_field source,
                                          struct fps_field target, float weight, GError **error)
{
    uint32_t *arc = fps_arc_buffer_add(arcs, weight, error);
    if (arc == NULL)
        return false;
    fps_lookups_add(&arcs->lookups, source, &arc[0]);
    fps_lookups_add(&arcs->lookups, target, &arc[1]);
    return true;
}

/* Takes the value of a cell as a weight, which is not negative and fits in a float. */
bool fps_cell_weight(struct fps_cell cell, double value, float *weight, GError **error);

/* What a format reads from and into. */
struct fps_graph_reader {
    const fps_source *source;
    const struct fps_graph_options *options;
    fps_reader *reader;
    void *const *arcs; /* a struct fps_arc_buffer for each thread */
    unsigned threads;
    /* Set by a format that numbers vertices itself, from 0, and looks no id up. */
    uint32_t declared_vertices;
};

/* Prepares each thread's buffer for a file. `context` is the format's own. */
bool fps_arc_buffers_begin_file(const struct fps_graph_reader *ctx, const void *context,
                                bool both_directions, GError **error);

/* Whether a file's edges link both ways: as the job says, or else as the file does. Adds the
 * decision. */
bool fps_graph_is_undirected(const struct fps_graph_reader *ctx, bool is_declared);

bool fps_edges_read(struct fps_graph_reader *ctx, GError **error);
bool fps_mtx_read(struct fps_graph_reader *ctx, GError **error);
bool fps_adjacency_read(struct fps_graph_reader *ctx, GError **error);
