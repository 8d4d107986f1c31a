/* Random units and networks, and a reference implementation of their outputs, losses and
 * gradients. */
#pragma once

#include "apps/learn/net/net.h"

enum test_layout {
    TEST_ONES,
    TEST_SPARSE,
    TEST_DENSE,
    TEST_BYTES,
    TEST_LAYOUTS,
};

struct test_shape {
    enum test_layout layout;
    struct fps_learner_params params;
    uint32_t classes, columns, records;
};

typedef struct test_net {
    struct fps_net net;
    struct fps_examples examples; /* with TEST_HELD_OUT records to test on */
    size_t cells;
    double *local;    /* random, with values that a float can hold */
    float *floats;    /* `local` as floats */
    double *matrix;   /* the records, dense */
    double *labels;   /* those of `examples` */
    GPtrArray *owned; /* all of these arrays */
} test_net;

enum {
    TEST_HELD_OUT = 21,
    TEST_LOSSES = 7, /* each loss, with two classes and with more where it can have them */
};

/* One of TEST_LOSSES × TEST_LAYOUTS shapes, without hidden layers. */
struct test_shape test_shape_of(int variant);

test_net test_net_new(struct test_shape shape);
void test_net_clear(test_net *t);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(test_net, test_net_clear)

/* The outputs of one record under `t->local`. The caller frees them. */
double *test_net_outputs(const test_net *t, size_t record);

/* The score that the kernels should give for the records from `first` up to `end`. */
struct fps_score test_net_score(const test_net *t, size_t first, size_t end, double smoothing);

/* The finite-difference derivative of the summed smooth loss of the training records by a cell of
 * `t->local`. */
double test_net_slope(const test_net *t, size_t cell, double smoothing);

#define assert_near(value, expected, tolerance)                                                    \
    ck_assert_double_eq_tol((value), (expected), (tolerance) * (1 + fabs(expected)))
