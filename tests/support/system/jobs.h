/* Job files with their input, and what jobs leave on disk. Each job_ function writes NAME.json
 * into the scratch folder, and returns the arguments that give it to `run` or `check`. */
#pragma once

#include "tests/support/system/command.h"

/* "tiny": five vertices in tiny.txt, which converge on TINY_RANKS. */
const char *job_tiny(void);
#define TINY_EDGES "ada bo\nada cy\nbo cy\ncy ada\ndee cy\ncy eli\n"
#define TINY_RANKS "cy 0.3477339\nada 0.2142011\neli 0.2142011\nbo 0.1574497\ndee 0.0664142\n"

/* "generated": up to 2^scale vertices from `generate graph`, for ten iterations. */
const char *job_generated(unsigned scale);

/* "ring": it mixes so slowly that a round lost or repeated anywhere changes the digest. */
const char *job_ring(unsigned iterations);

/* The ring, for longer than any test. */
const char *job_endless(void);

enum job_app {
    JOB_PAGERANK,
    JOB_MF,
    JOB_LDA,
    JOB_APPS,
};

/* A job of about `length` times 500 short rounds, whose tables have several shards, and which
 * takes checkpoints all the time. */
const char *job_checkpointed(enum job_app app, unsigned length);

struct rank_errors {
    double sum;              /* the L1 distance */
    double largest_relative; /* of one vertex */
};

/* Compares a folder's ranks.tsv, which must be descending and sum to 1, with lines of id and rank
 * for the same vertices. */
struct rank_errors ranks_compare(const char *folder, const char *expected);

#define assert_tiny_ranks(folder) ck_assert_double_lt(ranks_compare((folder), TINY_RANKS).sum, 1e-5)

/* The paths in a folder, sorted, or none if there is no such folder. */
GStrv folder_paths(const char *folder);
unsigned folder_count(const char *folder);
void folder_copy(const char *from, const char *to);
