/* What a graph's file says about the graph in its leading comments. */
#pragma once

#include "common/input/text/lines.h"

struct fps_graph_declarations {
    bool is_undirected; /* KONECT's "% sym", or SNAP's "# Undirected graph" */
    bool is_bipartite;  /* KONECT's "% bip": sources and targets are numbered apart */
};

struct fps_graph_declarations fps_graph_declarations_of(const struct fps_text_block *preamble);
