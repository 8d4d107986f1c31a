/* Labelled records for tests: Gaussian blobs, one for each class, that overlap. */
#pragma once

#include "tests/support/app_runner.h"
#include "tests/support/support.h"

enum {
    GAUSSIAN_BLOBS_FEATURES = 8
};

/* Writes a temporary CSV file with the columns f0 to f7 and label, and returns its path. Each
 * character of `classes` is a class, drawn at random. A class has the same centre in every file,
 * and `name` seeds the noise. */
const char *gaussian_blobs_write(const char *name, unsigned records, const char *classes);

/* The text of a job file. `members` are JSON members with ' for ". */
const char *gaussian_blobs_job(const char *app, const char *members);

/* A prepared job on the file at `path`, which holds out every fifth record. */
app_runner *gaussian_blobs_prepare(const char *app, const char *path, const char *members);
