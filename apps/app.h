/* The interface that an app implements. An app is an algorithm, such as PageRank: it fills in the
 * hooks of a struct fps_app, and knows nothing of sockets, workers or failures.
 *
 * A job's parameters are in *tables*, and its data is split into *units*. In each *round*, workers
 * update units as the round's *step* says, and the engine commits their contributions to the
 * tables. The *plan* lists the job's units and tables. The main hooks, in the order of a job:
 *
 *     runs on      hook         does
 *     client       prepare      splits the input's records into units
 *     client       start        adds the tables, with their initial rows
 *     coordinator  next_round   chooses the next step from the last round's totals, or stops
 *     worker       update       computes one unit's contribution from the tables
 *     client       write        saves the final tables as files
 *     client       predict      applies those files to new records
 *
 * A hook that takes `error` fails by setting it and returning false or NULL. The same job gives the
 * same model, bit for bit, as long as `update` depends on nothing but its arguments.
 * docs/architecture.md lists the steps to add an app, and tests/sim/toy.c is a small example. */
#pragma once

#include "apps/api/contribution.h"
#include "apps/api/driver.h"
#include "apps/api/job.h"
#include "apps/api/memory_needs.h"
#include "apps/api/plan_builder.h"
#include "apps/api/stage_meter.h"
#include "apps/plugin/access.h"
#include "common/base/random.h"

#include <stdatomic.h>
#include <stdio.h>

/* The worker's resources, as the hook `open` gets them. */
struct fps_worker_env {
    /* How many updates may run at once. */
    unsigned threads;

    const char *plugin_dir;        /* NULL if the worker has none */
    const atomic_bool *stopping;   /* once set, an update that could take long should fail */
    uint64_t memory_bytes;         /* the run's own; see fps_worker_memory. 0 for no limit */
    struct fps_stage_meter *meter; /* takes CPU time by stage, for the run's reports */
    struct fps_plugin_access plugin_access;
};

/* What the hook `open` fills in: the app's state on one worker, such as scratch space, for the
 * length of a run. It must not affect results. */
struct fps_worker_state {
    /* The app's own. Each update gets it as `state_on_worker`, and `close` frees it. */
    void *self;
    /* Optional: the names of the metrics, separated by spaces, for an app whose metrics only
     * workers can know. The engine frees the string. */
    char *metric_names;
    struct fps_digest plugin; /* digest of the plug-in file that updates run, if any */
};

/* The input of one call of the hook `update`: one unit, in one round. */
struct fps_update {
    const struct fps_job *job;
    const struct fps_plan *plan;
    const struct fps_step *step;
    void *state_on_worker; /* fps_worker_state.self, as `open` set it */
    /* An index below fps_worker_env.threads. Updates that run at once have different ones. It is
     * also below the number of units in the task, so a job of few units needs little scratch space.
     */
    unsigned thread;
    uint64_t round;
    uint64_t unit;
    /* The unit's blob, 16-byte aligned, which check_unit has accepted. It may be freed after the
     * call, so `state` must not point into it. */
    const void *input;
    size_t input_bytes;
    /* The cells of each table that the step reads, as of the round's start and 64-byte aligned. If
     * the app has the hook `reads`, only the rows that it named are valid. A table of type
     * FPS_COUNTS is an array of struct fps_count_row. */
    const void *tables[FPS_MAX_TABLES];
    /* Whether a table has instead just the rows that the hook `keys` named, in that order, and
     * aligned only for their type. A sparse table always has. */
    bool is_gathered[FPS_MAX_TABLES];
    GBytes *state; /* what the unit's last committed update left, or NULL */
    /* If the step has `takes_batch`, the batch that the client sent: unchecked bytes, at any
     * alignment. Otherwise it may be NULL. */
    GBytes *batch;
    struct fps_random random; /* keyed by seed, round and unit */
    /* The fraction of its usual work that the update should do; 1 unless the step is `sampled`. */
    double work_fraction;
    /* Once set, the result is not wanted, so `update` may fail early. */
    const atomic_bool *cancelled;
};

/* The rows of one table that a worker must pull for its units: a flag for each block of 2^shift
 * rows. The hook `reads` fills it with fps_read_set_add. */
struct fps_read_set {
    uint8_t *blocks;
    unsigned shift;
};

static inline void fps_read_set_add(struct fps_read_set read_set, uint64_t row)
{
    read_set.blocks[row >> read_set.shift] |= 1;
}

#define FPS_ANY_KEYS SIZE_MAX

/* The result of a finished job, as the hook `write` gets it. */
struct fps_model {
    const struct fps_job *job;
    fps_plan_builder *builder;      /* the plan, and its artifacts */
    GBytes *tables[FPS_MAX_TABLES]; /* the cells of each table that is `in_model` */
    unsigned threads;               /* how many `write` may use */
};

/* The arguments of `flexpsctl predict`, as the hook `predict` gets them. */
struct fps_predict_request {
    const struct fps_job *job; /* the job that trained the model, read from `folder` */
    const char *folder;
    fps_source *source; /* the records to predict, with the job's input settings */
    uint64_t top;       /* 0 unless --top was given */
    bool header;        /* print a line of column names first */
    bool probabilities;
    FILE *out;
};

/* One site's description of its data, for the hook `merge_profiles`. */
struct fps_site_profile {
    const char *site;
    /* What the hook `profile` returned at that site. */
    GBytes *description;
    /* `merge_profiles` sets this to the reason if the site cannot take part. The engine frees
     * it. */
    char *mismatch;
};

/* A site's records, as the one unit that it runs. */
struct fps_site_unit {
    GBytes *input;    /* 16-byte aligned */
    uint64_t records; /* how many of them are for training */
};

/* The further hooks that federated learning needs. At a site, `data` has only the site's own input.
 *
 * The message of an FPS_CONFLICT error is sent to the server, so it may name columns and classes
 * but must not quote a record. Any other error's message stays in the site's log. */
struct fps_site_hooks {
    /* At each site: describes the site's data. The result must contain no record. */
    GBytes *(*profile)(const struct fps_job *job, const struct fps_data *data, GError **error);

    /* On the coordinator: completes the plan that the client began, tables included, from the
     * sites' profiles, which are sorted by site. At least one profile must be without a
     * mismatch. */
    bool (*merge_profiles)(const struct fps_job *job, struct fps_site_profile *profiles,
                           size_t count, fps_plan_builder *builder, GError **error);

    /* At each site, also one that joins late: reads the site's data into `unit`, following the
     * shared schema. */
    bool (*load)(const struct fps_job *job, const struct fps_data *data, GBytes *schema,
                 struct fps_site_unit *unit, GError **error);
    /* The name of the plan's artifact that holds the shared schema. */
    const char *schema_artifact;

    /* At each site of a federation, to vote on a model: the mean loss of `update->tables` on the
     * unit's held-out records. `update->step` is not set. */
    bool (*evaluate)(const struct fps_update *update, double *loss, GError **error);
};

/* An app's description and hooks. Each hook is required unless its comment says otherwise. */
struct fps_app {
    /* The value of "app" in a job file. */
    const char *name;
    const char *summary;
    const char *const *formats;  /* the values of input.format, the default first; ends with NULL */
    const char *const *metrics;  /* the names of fps_driver.metrics; ends with NULL */
    uint64_t default_iterations; /* unless `apply_defaults` sets the job's */
    uint64_t layout; /* the format version of its units and artifacts; raise it when they change */
    size_t totals;   /* how many numbers each update adds to the round's totals */
    bool has_state;  /* whether units carry state from round to round */
    bool computes_in_child; /* an update waits for a process, and reports its CPU time */
    /* Whether the app accepts the job's key `test`, and the options --top and --probabilities of
     * `flexpsctl predict`. Each is refused otherwise. */
    bool takes_test, takes_top, takes_probabilities;
    /* Optional: the JSON Schema of one step of a feature pipeline. Without this hook, the job's
     * keys `pipeline`, `optimize` and `cache_bytes` are refused. */
    json_t *(*pipeline_schema)(void);
    /* Whether its contributions are gradients, which may be coded, compressed, late or left out. */
    bool sends_gradients;
    const struct fps_site_hooks *sites; /* NULL unless the app supports federated learning */
    /* The files that `start` reads from the job's `init` folder; ends with NULL. If this is NULL,
     * the key `init` is refused. */
    const char *const *init_files;

    const void *self; /* the app's own data, for hooks that several apps share */

    /* The keys of the job's `params`. They are parsed into fps_job.params, a struct of
     * `params_bytes`. */
    const struct fps_setting *settings;
    size_t params_bytes;
    /* The names of the params that `prepare` reads; ends with NULL. The result of `prepare` is
     * cached: jobs that agree on these params, on `units` and on the data share it. */
    const char *const *preparation_params;
    bool seeds_preparation; /* whether `prepare` reads the seed too */
    /* Optional: a number that is added to the cache key. It must change with anything else in the
     * job that `prepare` depends on. */
    uint64_t (*preparation_traits)(const struct fps_job *job);

    /* Optional: refuses params that conflict, and fills in defaults that depend on other keys. */
    bool (*apply_defaults)(struct fps_job *job, GError **error);

    /* On the client: reads the data, and adds the units, artifacts and metadata to `builder`. It is
     * skipped if its result is cached. */
    bool (*prepare)(const struct fps_job *job, const struct fps_data *data,
                    fps_plan_builder *builder, GError **error);

    /* On the client, after `prepare`: adds the tables and their initial rows, which come from the
     * `init` folder if the job has one. It may choose values for keys that the job leaves open,
     * with fps_plan_builder_choose. */
    bool (*start)(const struct fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                  GError **error);

    /* Refuses a plan whose tables are not those that `update` expects for this job. Plans and units
     * come from clients, so daemons call this hook and the next before they use either. */
    bool (*check_plan)(const struct fps_job *job, const struct fps_plan *plan, GError **error);

    /* Refuses a unit's input that would make `update` read or write out of bounds. */
    bool (*check_unit)(const struct fps_job *job, const struct fps_plan *plan, const void *input,
                       size_t input_bytes, GError **error);

    /* On the coordinator, before each round: sets `driver->step`, or `driver->stop_reason` to end
     * the job. `totals` are the last round's, summed in unit order, and NULL before the first
     * round. Must be quick and do no I/O. */
    bool (*next_round)(const struct fps_job *job, const struct fps_plan *plan, const double *totals,
                       struct fps_driver *driver, GError **error);

    /* Optional: whether the job is meant to stop by converging, so that reaching `iterations`
     * leaves it unfinished. Without this hook, `iterations` is the normal end. */
    bool (*tests_convergence)(const struct fps_job *job);

    /* Bounds what the job takes on a worker with `threads`, and what it sends to the servers.
     * Daemons reserve memory by this. The plan has passed `check_plan`, and has its tables. */
    struct fps_memory_needs (*memory)(const struct fps_job *job, const struct fps_plan *plan,
                                      unsigned threads);

    /* Optional: each worker calls `open` before a run's first update, and `close` after its last,
     * with fps_worker_state.self. `env` is valid until then. `close` is called only if `open`
     * succeeded. */
    bool (*open)(const struct fps_job *job, const struct fps_plan *plan,
                 const struct fps_worker_env *env, struct fps_worker_state *worker_state,
                 GError **error);
    void (*close)(void *state);

    /* Optional: lets workers pull only the rows that they need. Adds to `read_set` every row of
     * `table` that any update of the unit may read, or returns false to ask for the whole table.
     * Only the job, the plan, the unit and its input are set in `update`. */
    bool (*reads)(const struct fps_update *update, size_t table, struct fps_read_set read_set);

    /* Optional, but a sparse table needs it: lets workers hold only the rows of a sparse or lazy
     * table that their current units read. Returns how many the unit reads, or FPS_ANY_KEYS, and
     * writes their keys unless `keys` is NULL. `update` is as for `reads`. */
    size_t (*keys)(const struct fps_update *update, size_t table, uint64_t *keys);

    /* On a worker: computes one unit's changes to the tables, and its totals, into `out`. Runs on
     * many threads at once, each with its own `out`. */
    bool (*update)(const struct fps_update *update, fps_contribution *out, GError **error);

    /* Optional, but a streaming job needs it. On the server: replies to a client's request from the
     * tables that are `in_model`, as the last round left them. Runs on many threads at once. */
    GBytes *(*answer)(const struct fps_job *job, const struct fps_plan *plan, GBytes *const *tables,
                      GBytes *request, GError **error);

    /* On the client: writes the model's files into `folder`, which exists. Appends to `headline` a
     * few printable lines that sum up the model for the terminal. */
    bool (*write)(const struct fps_model *model, const char *folder, GString *headline,
                  GError **error);

    /* Optional, on the client: prints tab-separated predictions to `request->out`, in the order of
     * the records. */
    bool (*predict)(const struct fps_predict_request *request, GError **error);
};

/* Every app, as apps/registry.c lists them. Ends with NULL. */
extern const struct fps_app *const fps_apps[];

/* NULL if there is no such app. `name` may be NULL. */
const struct fps_app *fps_app_find(const char *name);

/* The names of all apps, and then NULL. Free only the array. */
const char **fps_app_names(void);
