/* Reads graphs, in the formats `edges`, `mtx` and `adjacency`. */
#pragma once

#include "common/input/ids/ids.h"
#include "common/input/source/spool.h"

struct fps_arc {
    uint32_t source, target;
};

struct fps_weighted_arc {
    uint32_t source, target;
    float weight; /* finite and not negative */
};

struct fps_graph_options {
    bool weighted; /* read a weight for each record */
    /* Whether each record also gives the opposite arc, unless it is a loop. If it is not set, the
     * file says. */
    struct fps_optional undirected;
};

struct fps_graph {
    fps_ids *ids;    /* in canonical order, whatever the order of the records or the threads */
    fps_spool *arcs; /* blocks of fps_arc, or of fps_weighted_arc if weighted, in no set order */
    uint64_t arc_count;
};

/* Reads all of `source` in its input's format. Sets the record counts of `plan`, and adds a note
 * for each thing that it detected. */
bool fps_graph_read(fps_source *source, const struct fps_graph_options *options,
                    struct fps_graph *graph, struct fps_plan *plan, GError **error);

void fps_graph_clear(struct fps_graph *graph);
