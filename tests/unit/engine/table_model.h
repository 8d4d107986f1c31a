/* A plain model of a client's table of sums, and seeded random pushes to both. All values of a row
 * are the same small whole number, so every sum is exact. */
#pragma once

#include "tests/unit/engine/table_fixture.h"

enum {
    MODEL_ROWS = 6000,
    MODEL_WIDTH = 4,
    MODEL_SHARDS = 6, /* that have rows; so each has enough of them to keep a change log */
};

/* A copy keeps the table as of that moment. */
struct table_model {
    struct flexps_spec spec;
    struct fps_random random;
    uint64_t sequence; /* of the last push */
    uint64_t keys[MODEL_ROWS];
    float values[MODEL_ROWS];
    bool stored[MODEL_ROWS];
};

void model_init(struct table_model *model, bool sparse, uint64_t seed);

/* One push that adds to, assigns or removes `count` random rows. */
void model_push(struct table_model *model, table_fixture *fixture, size_t count);

/* One push that adds to every row. */
void model_fill(struct table_model *model, table_fixture *fixture);

/* Fails the test unless the table has just the model's rows. */
void model_check(const struct table_model *model, table_fixture *fixture);
