/* Trains a learner in this process, and reads back what it wrote. Strings and arrays last until the
 * test ends, and settings have ' for ". */
#pragma once

#include "tests/support/data/gaussian_blobs.h"

typedef struct trained {
    app_runner *run;
    const char *folder;
} trained;

void trained_clear(trained *model);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trained, trained_clear)

/* `members` are those of the job besides `app` and `input`. Each model gets a folder of its own. */
trained trained_new(const char *app, const char *path, const char *members);

/* Sets `values` to the last field of each of the `count` lines that predict prints for the file. */
void trained_predict(const trained *model, const char *path, bool probabilities, double *values,
                     size_t count);

/* The first number in the row of weights.tsv or the like that starts with `name`; 0 if none does.
 */
double trained_number(const trained *model, const char *file, const char *name);
