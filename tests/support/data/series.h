/* Generated time series and forecast jobs for tests. JSON is written with single quotes, and
 * strings last until the test ends. */
#pragma once

#include "apps/forecast/generate.h"
#include "tests/support/app_runner.h"
#include "tests/support/support.h"

/* Params of a model that is quick to train. */
#define SMALL_PARAMS "'lags': 6, 'hidden': 8, 'window': 20, 'steps': 10, 'backlog': 2"

/* The lines of a text, and of a generated series, whose header is the first. */
const char **series_lines(const char *text);
const char **series_generate(uint64_t records, enum fps_drift drift);
size_t series_count(const char *const *lines);

/* Joins the lines from `first` to before `end` into a text. */
const char *series_join(const char *const *lines, size_t first, size_t end);

/* Writes the first `history` records to history.csv, and the others to test.csv. */
void series_split(const char *const *lines, size_t history);

/* A job for history.csv. `input` and `rest` are further members, each with a comma before it. */
const char *series_job(const char *input, const char *rest);

/* Runs series_job() on test.csv, into the temporary folder "out". NULL if the job fails. */
app_runner *series_backtest(const char *input, const char *rest, GError **error);

/* A field of a tab-separated line, from 0. */
const char *series_field(const char *line, size_t index);
double series_number(const char *line, size_t index);
