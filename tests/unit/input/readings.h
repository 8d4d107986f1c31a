/* A file, and what one of the readers must make of it. Settings have ' for ". */
#pragma once

#include "tests/support/data/tabular.h"
#include "tests/unit/input/graph_fixture.h"

/* Tables of readings leave out the members that they do not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* Each with the form in which it shows its records. */
enum reader {
    TABLE,    /* "cat a:1 c=red:1 | dog a:2", as show_unit() */
    EDGES,    /* "a>b c>d", by source and then target */
    WEIGHTED, /* "a>b:0.5 c>d:2" */
    RATINGS,  /* "ann>tea:4 bo>jam:2", in the order of the file */
    IMPLICIT, /* the same, from a file that need not have ratings */
};

struct reading {
    enum reader reader;
    const char *text;     /* with NEXT_FILE between parts */
    const char *expected; /* the records, or "!" and a part of the message that refuses them */
    const char *input;    /* members of the job's input, besides the path and the format */
    const char *without;  /* if set, a part of the message that refuses the file without `input` */
    const char *decided;  /* a part of the decisions, which show_decisions() formats */
    const char *test;     /* for a TABLE, the text of test.path */
    struct fps_optional undirected;
};

struct outcome {
    const char *records, *decisions; /* unless there is an error */
    const char *error;
    uint64_t read;
};

/* Reads the text with its `input`, and checks nothing. Strings last until the test ends. */
struct outcome reading_try(const struct reading *reading);

/* Asserts all that `reading` states. */
void reading_check(const struct reading *reading);

/* Defines a loop test that checks each reading of an array, and adds it to a test case. */
#define READINGS_TEST(name, readings)                                                              \
    START_TEST(name)                                                                               \
    {                                                                                              \
        reading_check(&(readings)[_i]);                                                            \
    }                                                                                              \
    END_TEST
#define add_readings(tcase, name, readings)                                                        \
    tcase_add_loop_test(tcase, name, 0, G_N_ELEMENTS(readings))

/* `count` times the text. */
const char *repeat(const char *text, unsigned count);
