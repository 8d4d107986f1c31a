/* Series and jobs of forecast for tests. JSON is written with single quotes, and strings last as
 * the test does. */
#pragma once

#include "apps/forecast/generate.h"
#include "tests/support/app_runner.h"
#include "tests/support/support.h"

/* Models that train in a blink. */
#define SMALL_PARAMS "'lags': 6, 'hidden': 8, 'window': 20, 'steps': 10, 'backlog': 2"

/* The lines of a text, and of a generated series, whose header is the first. */
const char **series_lines(const char *text);
const char **series_generate(uint64_t records, enum fps_drift drift);
size_t series_count(const char *const *lines);

/* Those from `first` to before `end`, as a text. */
const char *series_join(const char *const *lines, size_t first, size_t end);

/* Writes history.csv with so many records, and test.csv with the others. */
void series_split(const char *const *lines, size_t history);

/* A job for history.csv. `input` and `rest` are further members, each with a comma before it. */
const char *series_job(const char *input, const char *rest);

/* Runs it on test.csv into the scratch folder "out". NULL if it fails. */
direct *series_backtest(const char *input, const char *rest, GError **error);

/* A field of a tab-separated line, from 0. */
const char *series_field(const char *line, size_t index);
double series_number(const char *line, size_t index);
