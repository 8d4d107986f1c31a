/* Reads an mf job's training and test ratings, in no set order, and counts them by user and
 * item. */
#pragma once

#include "apps/mf/model.h"

/* Set in the user id of a test rating. */
#define FPS_MF_TEST_BIT (UINT32_C(1) << 31)

struct fps_mf_side_counts {
    fps_ids *ids;     /* those with training ratings, by row */
    uint64_t *counts; /* of training ratings, by row */
    /* By the id number in a record; one past the last row for an id without training ratings. */
    uint32_t *rows;
    struct fps_excerpt
        unknown_example; /* an id of a test rating that has no row, if there is one */
};

typedef struct fps_mf_dataset {
    fps_spool *records; /* blocks of struct fps_rating */
    uint64_t training_count, test_count;
    struct fps_mf_side_counts sides[FPS_SIDES];
} fps_mf_dataset;

/* Fills the zeroed `dataset`, which must be cleared either way, and the counts and notes of
 * `plan`. */
bool fps_mf_dataset_read(fps_mf_dataset *dataset, const fps_job *job, const struct fps_data *data,
                         struct fps_plan *plan, GError **error);

void fps_mf_dataset_clear(fps_mf_dataset *dataset);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_mf_dataset, fps_mf_dataset_clear)
