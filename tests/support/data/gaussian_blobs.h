/* Labelled records for tests: an overlapping cloud of points for each class. */
#pragma once

#include "tests/support/app_runner.h"
#include "tests/support/support.h"

enum {
    CLOUD_FEATURES = 8
};

/* Writes a scratch CSV file with the columns f0 to f7 and label, and returns its path. Each
 * character of `classes` is a class, drawn at random; a class has the same cloud in every file. */
const char *clouds_write(const char *name, unsigned records, const char *classes);

/* The text of a job file. `members` are JSON members with ' for ". */
const char *clouds_job(const char *app, const char *members);

/* A job on one such file, prepared. */
direct *clouds_prepare(const char *app, const char *path, const char *members);
