/* The plan of a job: its units and tables. It follows from the data and the job
 * file, never from the cluster, and is the same in every process. */
#pragma once

#include "common/base/digest.h"
#include "common/base/error.h"
#include "common/base/list.h"

enum {
    FPS_MOMENTS = 4,
    FPS_MAX_UNITS = 65536,
    FPS_MAX_TABLES = 32,
    FPS_MAX_GROUPS = 8,
    FPS_MAX_SITES = 1000,
    FPS_MAX_SLOTS = 128,
};

/* Stored and sent, so the numbers never change. */
enum fps_cell_type {
    FPS_F32 = 0,
    FPS_F64 = 1,
    FPS_I32 = 2,
    FPS_COUNTS = 3, /* int32, stored sparsely: see counts.h */
    /* In no plan: */
    FPS_I64 = 4,
    FPS_STATES = 5, /* of units */
};

struct fps_unit {
    struct fps_digest digest; /* of its input, a blob in the store */
    uint64_t size_bytes;
    uint64_t group; /* a round runs the units of one group */
    bool at_site;   /* reserved for a federated site; it has no input in the store */
    /* Over its parameters, with x the records bound to each: count, Σx, Σx², Σx³. */
    double moments[FPS_MOMENTS];
};

/* Rows of `width` cells. Cell number row × width + column addresses one value. */
struct fps_table {
    char *name;
    uint64_t type; /* enum fps_cell_type */
    uint64_t rows;
    uint64_t width;
    struct fps_digest initial; /* a blob with every cell; unset means zeros */
    bool in_model;             /* kept at the end, and part of the model's digest */
    uint64_t max_counts;       /* of FPS_COUNTS: how many cells can be non-zero at once */
    uint64_t slots;            /* values of optimizer state for each cell */
    /* If set, the table is stored at the end, and later jobs find it under this key. */
    struct fps_digest key;
    /* Rows have 64-bit keys, and are zeros until something is added to them. `rows` is then an
     * estimate, for memory. The store keeps each row after its key, in the order of the keys. */
    bool sparse;
    /* The optimizer steps only the rows that have a gradient. The others catch up on penalties and
     * momentum when they next have one, or at a step with `catches_up`. */
    bool lazy;
};

/* A row of the first table whose cells are not the model's weights themselves, because a learner
 * has changed variables. Penalties apply to `factor` times each cell. */
struct fps_row_scale {
    uint64_t row;
    double factor;
    double coupling; /* for the app: see apps/learn/solvers/pivot.h */
};

/* A blob that only the client reads, such as the input's own ids. */
struct fps_artifact {
    char *name;
    struct fps_digest digest;
};

/* Starts the name of an artifact that is no part of the model's digest. It holds what the app's
 * `write` would read from the units, which leave the store under keep_input: false. */
#define FPS_EXTRACT_PREFIX "."

/* Starts the name of metadata that is not shown to users. */
#define FPS_META_HIDDEN_PREFIX "."

/* Starts the name of metadata that counts the test values that training lacks, for the summary. */
#define FPS_META_UNKNOWN_IN_TEST_PREFIX ".unknown_in_test."

/* A named number that an app found in the data. */
struct fps_metadata {
    char *name;
    double value;
};

struct fps_note {
    char *text;
    bool is_decision; /* one of the few choices that shape the model */
};

struct fps_plan {
    uint64_t records_read;
    uint64_t records_skipped;
    uint64_t state_bytes;   /* that all units together carry from round to round */
    uint64_t initial_sites; /* sites that set a federated job's schema; 0 until then */
    bool is_streaming;      /* a client supplies each round's batch, for as long as it likes */
    bool by_speed;          /* some settings were chosen from measured speed */
    bool is_format_1;       /* flexps 0.1.0 made it, and it is encoded as it was */
    char *explain;          /* JSON for a summary's `plan`; NULL if there was nothing to plan */
    FPS_LIST(struct fps_note) notes; /* `check` prints all, and `run` the decisions */
    FPS_LIST(struct fps_metadata) metadata;
    FPS_LIST(struct fps_artifact) artifacts;
    FPS_LIST(struct fps_unit) units;
    FPS_LIST(struct fps_table) tables;
    FPS_LIST(struct fps_row_scale) row_scales; /* in ascending order of row */
};

void fps_plan_clear(struct fps_plan *plan);

/* Refuses a plan that is past a limit or contradicts itself. */
bool fps_plan_check(const struct fps_plan *plan, GError **error);

void fps_plan_set_metadata(struct fps_plan *plan, const char *name, double value);

/* Zero if the plan has no metadata of this name. */
double fps_plan_metadata(const struct fps_plan *plan, const char *name);

/* The index of the named table, or FPS_MAX_TABLES. */
size_t fps_plan_find_table(const struct fps_plan *plan, const char *name);

void fps_plan_add_note(struct fps_plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds a note that `run` prints too, and that the summary keeps: the roles or types of columns,
 * the direction of a graph, or a count of dropped lines. */
void fps_plan_add_decision(struct fps_plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The digest of a model: that of its artifacts' digests, then its tables'. `tables` has one for
 * each table of the plan. */
struct fps_digest fps_plan_model_digest(const struct fps_plan *plan,
                                        const struct fps_digest *tables);

static inline bool fps_plan_is_federated(const struct fps_plan *plan)
{
    return plan->units.count > 0 && plan->units.at[0].at_site;
}

/* Whether a federated plan has no tables yet, since their shapes depend on the sites' data. */
static inline bool fps_plan_awaits_sites(const struct fps_plan *plan)
{
    return fps_plan_is_federated(plan) && plan->initial_sites == 0;
}

/* The count of units, without the site units that no initial site occupies. */
static inline size_t fps_plan_units_in_use(const struct fps_plan *plan)
{
    return plan->units.count -
           (fps_plan_is_federated(plan) ? FPS_MAX_SITES - plan->initial_sites : 0);
}

/* Counts one parameter with `records` bound to it. */
static inline void fps_moments_add(double moments[FPS_MOMENTS], double records)
{
    moments[0] += 1;
    moments[1] += records;
    moments[2] += records * records;
    moments[3] += records * records * records;
}

/* The records bound to a unit. One that has none counts as having one. */
static inline double fps_unit_records(const struct fps_unit *unit)
{
    return MAX(unit->moments[1], 1);
}

static inline size_t fps_type_bytes(uint64_t type)
{
    return type == FPS_F64 || type == FPS_I64 ? 8 : 4;
}

static inline size_t fps_cell_bytes(const struct fps_table *table)
{
    return fps_type_bytes(table->type);
}

static inline uint64_t fps_table_cells(const struct fps_table *table)
{
    return table->rows * table->width;
}

static inline bool fps_table_same_shape(const struct fps_table *a, const struct fps_table *b)
{
    return a->type == b->type && a->rows == b->rows && a->width == b->width &&
           a->slots == b->slots && a->sparse == b->sparse;
}

/* For FPS_COUNTS an upper bound, and for a sparse table an estimate. */
static inline uint64_t fps_table_bytes(const struct fps_table *table)
{
    if (table->type == FPS_COUNTS)
        return 8 * (table->rows + MIN(table->max_counts, fps_table_cells(table)));
    return fps_table_cells(table) * fps_cell_bytes(table) + table->sparse * table->rows * 8;
}

/* Whether `cells` is a complete table of this shape, in the form that the store keeps. */
bool fps_table_accepts(const struct fps_table *table, GBytes *cells);

/* Refuses, with the estimate, a job that needs more memory than there is `where`. */
bool fps_check_memory(uint64_t needed_bytes, const char *where, uint64_t memory_bytes,
                      GError **error);
