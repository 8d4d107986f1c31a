/* The plan builder: a job's plan with access to its blobs. Apps add units, tables and artifacts to
 * it, and read them back. */
#pragma once

#include "apps/api/cluster_capacity.h"
#include "apps/api/memory.h"
#include "common/base/json.h"
#include "common/model/plan.h"

/* A blob store. Both functions are called from many threads at once. */
struct fps_blobs {
    bool (*put)(void *self, GBytes *blob, struct fps_digest *digest, GError **error);
    GBytes *(*get)(void *self, const struct fps_digest *digest, GError **error);
    void *self;
};

/* What an app may ask about the cluster while it builds a plan. Each function is optional. */
struct fps_cluster_info {
    void *self;
    /* Looks up a ref: whether an earlier job has left a blob under this key. */
    bool (*get_ref)(void *self, const struct fps_digest *key, struct fps_digest *digest);
    /* Adds the workers that would run the job, as far as they are known. */
    void (*add_workers)(void *self, struct fps_cluster_capacity *cluster);
};

typedef struct fps_plan_builder {
    struct fps_plan plan;
    struct fps_blobs blobs;
    struct fps_cluster_info cluster_info;
    GHashTable *artifacts;            /* a cache of their blobs, by name */
    GHashTable *blobs_in_memory;      /* by digest; only for fps_plan_builder_new_in_memory */
    GMutex lock;                      /* guards `blobs_in_memory` */
    struct fps_mem_budget mem_budget; /* that the job must fit in */
    GBytes *first_unit;               /* the input of unit 0, if it was set here */
    json_t *choices; /* the keys that `start` has chosen, for fps_job_with; or NULL */
} fps_plan_builder;

fps_plan_builder *fps_plan_builder_new(struct fps_blobs blobs);
fps_plan_builder *fps_plan_builder_new_in_memory(void);
void fps_plan_builder_free(fps_plan_builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_plan_builder, fps_plan_builder_free)

/* Reserves `count` units, all of which must then be set. */
void fps_plan_builder_reserve_units(fps_plan_builder *builder, size_t count);

/* The same for a federated job: the first FPS_MAX_SITES units are placeholders for sites, and
 * `count` more must be set. */
void fps_plan_builder_reserve_sites(fps_plan_builder *builder, size_t count);

/* Stores a unit's input. struct fps_unit explains `group` and `moments`. Threads may set different
 * units at once. */
bool fps_plan_builder_set_unit(fps_plan_builder *builder, size_t index, uint64_t group,
                               const double moments[FPS_MOMENTS], GBytes *input, GError **error);

/* Stores a named blob for `start` and `write` to read. Artifacts are part of the model's digest. */
bool fps_plan_builder_add_artifact(fps_plan_builder *builder, const char *name, GBytes *blob,
                                   GError **error);

/* Drops the artifact of this name, if there is one. */
void fps_plan_builder_remove_artifact(fps_plan_builder *builder, const char *name);

/* An artifact's blob, fetched if need be. The builder owns the result. */
GBytes *fps_plan_builder_artifact(fps_plan_builder *builder, const char *name, GError **error);

/* Adds a table of zeros, with a copy of `name`. Fails, with the estimate, if the job no longer
 * fits in memory, so add every table before allocating anything of their size. */
bool fps_plan_builder_add_table(fps_plan_builder *builder, const char *name, struct fps_table shape,
                                GError **error);

/* Sets the initial cells of a dense table. */
bool fps_plan_builder_fill_table(fps_plan_builder *builder, size_t table, GBytes *cells,
                                 GError **error);

/* The input of a unit, for the caller to unref. */
GBytes *fps_plan_builder_unit(fps_plan_builder *builder, size_t index, GError **error);

/* Looks up a ref. Returns false, with `digest` unset, unless the store has a blob under `key`. */
bool fps_plan_builder_get_ref(const fps_plan_builder *builder, const struct fps_digest *key,
                              struct fps_digest *digest);

/* The capacity of the cluster's workers. If none is known, that of one thread of this machine,
 * whose calibration is `local`. */
struct fps_cluster_capacity fps_plan_builder_cluster_capacity(const fps_plan_builder *builder,
                                                              struct fps_calibration local);

/* Chooses a value for a dotted key of the job, and takes ownership of `value`. `by_speed` says that
 * the choice depends on measured speeds. */
void fps_plan_builder_choose(fps_plan_builder *builder, const char *key, json_t *value,
                             bool by_speed);
