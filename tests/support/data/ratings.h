/* Generated ratings and matrix factorization (mf) jobs for tests. JSON is written with single
 * quotes, and strings last until the test ends. */
#pragma once

#include "apps/mf/generate.h"
#include "tests/support/app_runner.h"
#include "tests/support/support.h"

#define HOLDOUT "'test': {'holdout_every': 10}"
#define PLANTED_NOISE 0.5

/* Writes generated ratings of rank 4, and returns their path. */
const char *ratings_generate(const char *name, uint64_t users, uint64_t items, uint64_t ratings);

/* A job for this input. `rest` is further members, or "". */
const char *ratings_job(const char *path, const char *rest);

/* Runs ratings_job() and writes the model into a temporary folder. The job must succeed. */
app_runner *ratings_train(const char *path, const char *rest, const char *folder);

/* The job must fail with this status, and with `part` in the message. */
void ratings_refuse(const char *path, const char *rest, enum fps_status status, const char *part);

/* What `predict` prints for a file of this text, or NULL. */
const char *ratings_predict(const app_runner *run, const char *folder, const char *text,
                            uint64_t top, GError **error);

/* Lines 10, 20 and so on of `text`, or all the others. */
const char *ratings_tenth(const char *text, bool held_out);

/* The lines of `text`, which must end with a newline. */
GStrv ratings_lines(const char *text);

/* The contents of users.tsv and items.tsv in a temporary folder, as one text. */
const char *ratings_model(const char *folder);
