/* Reads a graph as a job would, and formats the result as text to compare. */
#pragma once

#include "common/input/formats/graph/graph.h"
#include "tests/support/support.h"

struct read_options {
    const char *settings; /* the inside of the `input` object, with ' for ", and without `path` */
    struct fps_graph_options graph;
    unsigned threads;      /* 2 if zero */
    uint64_t memory_bytes; /* plenty if zero */
};

/* Strings last until the test ends. */
struct read_result {
    const char *arcs;      /* "a>b c>d", or "a>b:0.5" if weighted, by source and then target */
    const char *ids;       /* in their order, between spaces */
    const char *notes;     /* one on each line */
    const char *decisions; /* those of the notes that `run` prints */
    const char *error;     /* NULL if it worked; the status was FPS_INVALID otherwise */
    uint64_t read, skipped;
};

/* The caller clears `input`. Returns the message of a refusal, or NULL. */
const char *parse_input(const char *path, const char *settings, struct fps_input *input);

/* The decisions among the notes of a plan, each after and before a line end. */
const char *show_decisions(const struct fps_plan *plan);

struct read_result read_path(const char *path, struct read_options options);

/* Reads `text` from a file named g.txt. */
struct read_result read_text(const char *text, struct read_options options);

#define assert_arcs(result, expected)                                                              \
    do {                                                                                           \
        struct read_result got = (result);                                                         \
        ck_assert_msg(got.error == NULL, "refused: %s", got.error);                                \
        ck_assert_str_eq(got.arcs, (expected));                                                    \
    } while (0)

#define assert_refused(result, part)                                                               \
    do {                                                                                           \
        struct read_result got = (result);                                                         \
        ck_assert_msg(got.error != NULL, "read as %.200s", got.arcs);                              \
        assert_contains(got.error, (part));                                                        \
    } while (0)
