/* An app is an algorithm. It knows nothing of sockets, workers or failures.
 *
 *     client       prepare, start      records to units; the tables' first rows
 *     coordinator  next_round          the totals of a round to the next step, or the end
 *     worker       update              a unit and the rows to a contribution
 *     client       write               the final tables to files
 *     client       predict             those files and new records to predictions
 *
 * The same job gives the same model, bit for bit, as long as `update` depends on
 * nothing but what it is handed. docs/architecture.md says how to add an app. */
#pragma once

#include "apps/api/contribution.h"
#include "apps/api/driver.h"
#include "apps/api/job.h"
#include "apps/api/plan_builder.h"
#include "apps/api/stage_meter.h"
#include "common/base/random.h"

#include <stdatomic.h>
#include <stdio.h>

/* What a worker offers an app. */
struct fps_worker_env {
    unsigned threads;

    const char *plugin_dir;        /* NULL if the worker has none */
    const atomic_bool *stopping;   /* once set, an update that could take long should fail */
    uint64_t memory_bytes;         /* 0 for no limit */
    struct fps_stage_meter *meter; /* the engine sets it, for the reports of one run */
};

/* What an app keeps on a worker for the length of a run. It must not affect results. */
struct fps_worker_state {
    void *self;
    /* Separated by spaces, if only workers can know them. The engine frees it. */
    char *metric_names;
    struct fps_digest plugin; /* of the file that updates run, if any */
};

/* What one update is handed. */
struct fps_update {
    const struct fps_job *job;
    const struct fps_plan *plan;
    const struct fps_step *step;
    void *state_on_worker; /* fps_worker_state.self */
    unsigned thread; /* below fps_worker_env.threads; no two updates that run at once share one */
    uint64_t round;
    uint64_t unit;
    const void *input; /* the unit's blob, 16-byte aligned; check_unit has accepted it */
    size_t input_bytes;
    /* Each table that the step reads, as of the round's start and 64-byte aligned. Only the rows
     * that `reads` named are valid. One of FPS_COUNTS is an array of struct fps_count_row. */
    const void *tables[FPS_MAX_TABLES];
    GBytes *state; /* what the unit's last committed update left, or NULL */
    GBytes *batch; /* of a step that is fed: any bytes, at any alignment; otherwise perhaps NULL */
    struct fps_random random; /* keyed by seed, round and unit */
    double work_fraction;     /* the part of its usual work that it is to do; 1 unless sampled */
    const atomic_bool *cancelled; /* once set, its result is not wanted, so it may fail early */
};

/* The rows of one table that a worker's units read. */
struct fps_read_set {
    uint8_t *blocks;
    unsigned shift;
};

static inline void fps_read_set_add(struct fps_read_set needs, uint64_t row)
{
    needs.blocks[row >> needs.shift] |= 1;
}

/* A finished job. */
struct fps_model {
    const struct fps_job *job;
    fps_plan_builder *builder;      /* the plan, and its attachments */
    GBytes *tables[FPS_MAX_TABLES]; /* those that are `in_model` */
    unsigned threads;               /* that `write` may use */
};

/* A call of `flexpsctl predict`. */
struct fps_predict_request {
    const struct fps_job *job; /* from the output folder */
    const char *folder;
    fps_source *source; /* the records to predict, with the job's input settings */
    uint64_t top;       /* 0 unless --top was given */
    bool header;        /* print a line of column names first */
    bool probabilities;
    FILE *out;
};

/* What one site says of its data. */
struct fps_site_profile {
    const char *site;
    GBytes *description;
    char *mismatch; /* why it cannot take part, as `settle` finds; the engine frees it */
};

/* A site's records, as the one unit that it runs. */
struct fps_site_unit {
    GBytes *input;    /* 16-byte aligned */
    uint64_t records; /* to train on */
};

/* What a federated job needs of its app. At a site, `data` has only the site's own input. The
 * message of an FPS_CONFLICT is sent to the server, so it may name columns and classes but quote no
 * record. Any other stays in the site's log. */
struct fps_site_hooks {
    /* At each site: describes its data, without any record. */
    GBytes *(*profile)(const struct fps_job *job, const struct fps_data *data, GError **error);

    /* On the coordinator: completes the client's draft, tables included, from surveys that are
     * sorted by site. At least one of them must fit. */
    bool (*merge_profiles)(const struct fps_job *job, struct fps_site_profile *profiles,
                           size_t count, fps_plan_builder *builder, GError **error);

    /* At each site, latecomers too: reads its data under the attachment `agreement`. */
    bool (*load)(const struct fps_job *job, const struct fps_data *data, GBytes *agreement,
                 struct fps_site_unit *unit, GError **error);
    const char *schema_artifact;

    /* For a vote: the mean loss of the update's tables on the unit's held-out records. It has no
     * step. */
    bool (*evaluate)(const struct fps_update *update, double *loss, GError **error);
};

struct fps_app {
    const char *name;
    const char *summary;
    const char *const *formats; /* the first is the default; ends with NULL */
    const char *const *metrics; /* ends with NULL */
    uint64_t default_iterations;
    uint64_t layout; /* the version of its units and attachments; raise it when they change */
    size_t totals;   /* how many numbers each update adds to the round's totals */
    bool has_state;  /* whether units carry state from round to round */
                     /* Otherwise that key or option is refused. */
    bool takes_test, takes_top, takes_probabilities;
    /* The JSON Schema of one step of a pipeline. Without it, the keys `pipeline`, `optimize` and
     * `cache_bytes` are refused. */
    json_t *(*pipeline_schema)(void);
    /* Its contributions are gradients, which may be coded, compressed, late or left out. */
    bool sends_gradients;
    const struct fps_site_hooks *sites; /* NULL unless it can be federated */
    /* What `start` reads of the folder `init`; ends with NULL. Without any, that key is refused. */
    const char *const *init_files;

    const void *self; /* tells apart the apps that share their hooks */

    const struct fps_setting *settings; /* the job's `params` */
    size_t params_bytes;
    /* The params that `prepare` reads; ends with NULL. Jobs that agree on these, on
     * `units` and on the input share one preparation. */
    const char *const *preparation_params;
    bool seeds_preparation; /* whether `prepare` reads the seed too */
    /* Optional: a number that stands for all else of the job that `prepare` goes by. */
    uint64_t (*preparation_traits)(const struct fps_job *job);

    /* Optional: refuses params that do not go together, and fills in those that follow. */
    bool (*apply_defaults)(struct fps_job *job, GError **error);

    /* Reads the data and gives the draft its units, attachments and facts. */
    bool (*prepare)(const struct fps_job *job, const struct fps_data *data,
                    fps_plan_builder *builder, GError **error);

    /* Adds the tables to a prepared draft, with `init` if the job has one. It may make choices that
     * the job has left open. */
    bool (*start)(const struct fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                  GError **error);

    /* Refuses a plan whose tables are not those that `update` expects for this job.
     * Plans and units come from clients, so daemons check them before use. */
    bool (*check_plan)(const struct fps_job *job, const struct fps_plan *plan, GError **error);

    /* Refuses an input on which `update` would leave its bounds. */
    bool (*check_unit)(const struct fps_job *job, const struct fps_plan *plan, const void *input,
                       size_t input_bytes, GError **error);

    /* Sets the next step or a stop reason. `totals` are summed over units in unit
     * order, and NULL before the first round. Must be quick and free of I/O. */
    bool (*next_round)(const struct fps_job *job, const struct fps_plan *plan, const double *totals,
                       struct fps_driver *driver, GError **error);

    /* Optional: called on each worker before a run's first update, and after its last.
     * `host` lasts until then. `close` is called only if `open` succeeded. */
    bool (*open)(const struct fps_job *job, const struct fps_plan *plan,
                 const struct fps_worker_env *host, struct fps_worker_state *worker_state,
                 GError **error);
    void (*close)(void *state);

    /* Optional: lets workers pull only some rows. Names every row of `table` that any update of
     * the unit may read, or returns false for all of them. Only the job, the plan, the unit and
     * its input are set in `update`. */
    bool (*reads)(const struct fps_update *update, size_t table, struct fps_read_set needs);

    /* Runs on many threads at once, each with a contribution of its own. */
    bool (*update)(const struct fps_update *update, fps_contribution *out, GError **error);

    /* Optional: on the server of a job whose steps are fed, answers a client from the tables that
     * are `in_model`, as the last round has left them. Many threads at once. */
    GBytes *(*answer)(const struct fps_job *job, const struct fps_plan *plan, GBytes *const *tables,
                      GBytes *question, GError **error);

    /* Writes the model's files into `folder`, which exists, and appends a few
     * printable lines for the terminal to `headline`. */
    bool (*write)(const struct fps_model *model, const char *folder, GString *headline,
                  GError **error);

    /* Optional. Prints tab-separated lines, in the order of the records. */
    bool (*predict)(const struct fps_predict_request *query, GError **error);
};

/* Ends with NULL. */
extern const struct fps_app *const fps_apps[];

/* NULL if there is no such app. `name` may be NULL. */
const struct fps_app *fps_app_find(const char *name);

/* Their names, and then NULL. Free only the array. */
const char **fps_app_names(void);
