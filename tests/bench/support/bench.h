/* What the benchmarks share. They time real programs, print each result as a ratio to a
 * peer or a limit measured in the same run, and end at the first error. */
#pragma once

#include "common/base/json.h"
#include "common/base/list.h"
#include "tests/support/process.h"

/* A command line, as in ARGV("flexpsctl", "jobs"). */
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Confines the benchmark to two cores, puts the built programs first in PATH, and
 * moves into a scratch folder, which is removed at exit. */
void bench_start(const char *title);

G_NORETURN void bench_die(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Strings from here last until exit. */
const char *bench_format(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *bench_read(const char *path);
void bench_write(const char *path, const char *text);
void bench_remove(const char *path);

/* The absolute path of something in the build folder. */
const char *bench_build_path(const char *name);

/* The absolute path in an environment variable that names a peer or data, or NULL if unset. */
const char *bench_env_path(const char *variable);

/* Runs a program that must succeed. Returns its wall seconds, and its stdout unless `output` is
 * NULL. */
double bench_run(const char *const *argv, const char **output);

/* bench_daemon starts a program. bench_stop signals it, waits for it to end, and frees it. */
test_process *bench_daemon(struct test_launch launch);
void bench_stop(test_process **daemon, int signal_number);

/* Polls until the condition holds. */
#define BENCH_AWAIT(condition) for (int polls = 0; !(condition); bench_pause(#condition, &polls))
void bench_pause(const char *what, int *polls);

/* Runs flexpsctl with these arguments and --json. */
json_t *bench_flexpsctl(const char *const *arguments, double *wall_seconds);

/* Runs a program, and returns the sum of the peak resident sizes of it and all its descendants. */
double bench_peak_bytes(const char *const *argv);

/* The resident size of a running program: now, and at its highest so far. */
double bench_resident_bytes(const test_process *process);
double bench_peak_resident_bytes(const test_process *process);

/* The number that follows the last `label` in a program's output. */
double bench_number_after(const char *output, const char *label);

struct bench_samples {
    FPS_LIST(double) values;
};

void bench_add(struct bench_samples *samples, double value);

/* These empty the samples. */
double bench_quantile(struct bench_samples *samples, double share);
double bench_median(struct bench_samples *samples);

/* One row: our figure, the other, their ratio, and whether that is at most `target`. */
void bench_report(const char *what, const char *unit, double ours, double other, double target);
