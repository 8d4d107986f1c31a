/* A job file: loading, validation, defaults, its JSON Schema, and opening the data that it
 * names. */
#pragma once

#include "apps/api/federation_settings.h"
#include "apps/api/policies.h"
#include "common/input/source/source.h"

#define FPS_MAX_JOB_NAME_BYTES 200
#define FPS_MAX_ITERATIONS 1e9

struct fps_app;

/* The section `test`. At most one of `path` and `holdout_every` is set. */
struct fps_test {
    char **path;
    char *labels_file;      /* of `path` */
    uint64_t holdout_every; /* records N, 2N, 3N and so on of the input, counted from 1 */
};

enum fps_optimize {
    FPS_OPTIMIZE_FULL,
    FPS_OPTIMIZE_OPERATORS,
    FPS_OPTIMIZE_NONE,
};

typedef struct fps_job {
    const struct fps_app *app;
    void *params; /* the app's own struct */

    char *name;
    uint64_t version;
    struct fps_input input;
    struct fps_test test;
    char *init;   /* an earlier output folder, or NULL */
    char *output; /* NULL means ./NAME-out */
    uint64_t iterations;
    uint64_t seed;
    uint64_t units; /* 0 leaves the number to the app */
    uint64_t min_workers;
    int64_t priority;
    char *balance;
    struct fps_sync sync;
    struct fps_select select;
    struct fps_compress compress;
    struct fps_aggregate aggregate;
    struct fps_federation federation;
    double checkpoint_seconds;
    bool keep_input;
    json_t *pipeline;  /* a list of steps with all their settings; NULL if there are none */
    unsigned optimize; /* enum fps_optimize */
    struct fps_optional cache_bytes;

    /* As written; `app` and `params` are made from them. */
    char *app_name;
    json_t *params_json;
    char *schema;
} fps_job;

/* Reads a job file and applies `overrides`, each KEY=VALUE, ending with NULL.
 * Errors are FPS_INVALID and name the file and the key. */
fps_job *fps_job_load(const char *path, const char *const *overrides, GError **error);

/* Reads JSON text, such as fps_job_resolved gives. Opens no file. */
fps_job *fps_job_parse(const char *text, GError **error);

/* As fps_job_parse, with overrides as for fps_job_load. */
fps_job *fps_job_amend(const json_t *given, const char *const *overrides, GError **error);

/* A copy of `job` with overrides. `choices` maps dotted keys to values, and may be NULL. */
fps_job *fps_job_with(const fps_job *job, const json_t *choices, GError **error);

/* The job as JSON text with nothing left to a default. */
char *fps_job_resolved(const fps_job *job);

void fps_job_free(fps_job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_job, fps_job_free)

/* The keys of a job that name files to read. */
enum fps_input_kind {
    FPS_INPUT_TRAINING,
    FPS_INPUT_TEST,
    FPS_INPUT_VOCABULARY,
    FPS_INPUT_INIT,
    FPS_INPUT_LABELS,
    FPS_INPUT_TEST_LABELS,
    FPS_INPUT_KINDS,
};

/* The dotted key of each kind, and then NULL. */
extern const char *const fps_input_kind_keys[FPS_INPUT_KINDS + 1];

/* A job's files, opened. Starts as zeros, and must not be moved. */
struct fps_data {
    union {
        fps_source *sources[FPS_INPUT_KINDS]; /* NULL where the job names none */
        struct {
            fps_source *input, *test, *vocabulary, *init, *labels, *test_labels;
        };
    };
    struct fps_resources resources;
    struct fps_input inputs[FPS_INPUT_KINDS];
};

bool fps_job_open_data(const fps_job *job, struct fps_resources resources, struct fps_data *data,
                       GError **error);
bool fps_data_check_unchanged(const struct fps_data *data, GError **error);
/* As fps_source_blame_damage. */
void fps_data_blame_damage(const struct fps_data *data, GError **error);
void fps_data_clear(struct fps_data *data);

/* The cache key for the result of the app's `prepare` on this job and data. Reads the data to its
 * end. */
bool fps_job_preparation_key(const fps_job *job, const struct fps_data *data,
                             struct fps_digest *key, GError **error);

/* The JSON Schema of job files. */
json_t *fps_job_schema(void);
