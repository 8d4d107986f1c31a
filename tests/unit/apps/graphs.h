/* Support for the PageRank tests: graphs, jobs, and a reference implementation to compare with. */
#pragma once

#include "common/input/formats/graph/graph.h"
#include "tests/support/app_runner.h"
#include "tests/support/support.h"

/* A graph is an array of fps_weighted_arc. Its ids are the numbers from 0, and all appear. */
GArray *graph_new(void);
void graph_add(GArray *graph, uint32_t source, uint32_t target, float weight);

/* Skewed degrees, with loops, repeated arcs, zero weights and dangling vertices. */
GArray *graph_random(uint32_t vertices, uint32_t arcs, uint64_t seed);

/* Writes "source target weight" lines to a temporary file, and returns its path. */
const char *graph_write(const GArray *graph, const char *name);

struct reference_options {
    double damping;
    unsigned iterations;
    bool weighted;
    const double *teleport; /* by id; NULL for uniform */
};

/* The textbook power iteration in double precision, as a table like that of ranks_read. */
GHashTable *graph_ranks(const GArray *graph, struct reference_options options);

/* A table of id, as written, to a double. A first line that has no rank is skipped. */
GHashTable *ranks_read(const char *path);
double ranks_get(GHashTable *ranks, const char *id);

/* The L1 distance between the ranks in the temporary folder "out" and `expected`. */
double distance_from(GHashTable *expected);

/* `keys` are further members of the job file, with ' for ". */
const char *job_text(const char *input_path, const char *keys);
app_runner *job_new(const char *input_path, const char *keys);

/* Runs job_new() to its end, into the temporary folder "out". */
app_runner *job_run(const char *input_path, const char *keys);

/* The error with which the job is refused. The test fails if the job is accepted. */
GError *job_refusal(const char *input_path, const char *keys);
