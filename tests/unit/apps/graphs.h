/* What the PageRank tests share: graphs, jobs, and ranks from a plain loop to compare with. */
#pragma once

#include "common/input/formats/graph/graph.h"
#include "tests/support/app_runner.h"
#include "tests/support/support.h"

/* A graph is an array of fps_weighted_arc. Its ids are the numbers from 0, and all appear. */
GArray *graph_new(void);
void graph_add(GArray *graph, uint32_t source, uint32_t target, float weight);

/* Skewed degrees, with loops, repeated arcs, zero weights and dangling vertices. */
GArray *graph_random(uint32_t vertices, uint32_t arcs, uint64_t seed);

/* Writes "source target weight" lines to a scratch file, and returns its path. */
const char *graph_write(const GArray *graph, const char *name);

struct plain {
    double damping;
    unsigned iterations;
    bool weighted;
    const double *teleport; /* by id; NULL for even */
};

/* The textbook power iteration in double precision, as a table like that of ranks_read. */
GHashTable *graph_ranks(const GArray *graph, struct plain how);

/* A table of id, as written, to a double. A first line that has no rank is skipped. */
GHashTable *ranks_read(const char *path);
double ranks_get(GHashTable *ranks, const char *id);

/* The L1 distance between the ranks in the scratch folder "out" and `expected`. */
double distance_from(GHashTable *expected);

/* `keys` are further members of the job file, with ' for ". */
const char *job_text(const char *input_path, const char *keys);
direct *job_new(const char *input_path, const char *keys);

/* Runs such a job to its end, into the scratch folder "out". */
direct *job_run(const char *input_path, const char *keys);

/* Why such a job is refused. */
GError *job_refusal(const char *input_path, const char *keys);
