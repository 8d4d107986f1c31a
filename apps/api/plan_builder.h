/* A plan as the client holds it, together with the way to its blobs. */
#pragma once

#include "apps/api/cluster_capacity.h"
#include "common/base/json.h"
#include "common/model/plan.h"

/* Where blobs go and come from. Both are called from many threads at once. */
struct fps_blobs {
    bool (*put)(void *self, GBytes *blob, struct fps_digest *digest, GError **error);
    GBytes *(*get)(void *self, const struct fps_digest *digest, GError **error);
    void *self;
};

/* What a plan may ask about the cluster. Each is optional. */
struct fps_cluster_info {
    void *self;
    /* Whether an earlier job has left a blob under this key. */
    bool (*get_ref)(void *self, const struct fps_digest *key, struct fps_digest *digest);
    /* Adds the workers that would run the job, as far as they are known. */
    void (*add_workers)(void *self, struct fps_cluster_capacity *cluster);
};

typedef struct fps_plan_builder {
    struct fps_plan plan;
    struct fps_blobs blobs;
    struct fps_cluster_info cluster_info;
    GHashTable *artifacts;            /* by name, those already at hand */
    GHashTable *blobs_in_memory;      /* the blobs of a draft in memory, by digest */
    GMutex lock;                      /* guards them */
    struct fps_mem_budget mem_budget; /* where the job must fit */
    GBytes *first_unit;               /* if it is at hand */
    json_t *choices; /* for fps_job_with: how `start` has completed the job; or NULL */
} fps_plan_builder;

fps_plan_builder *fps_plan_builder_new(struct fps_blobs blobs);
fps_plan_builder *fps_plan_builder_new_in_memory(void);
void fps_plan_builder_free(fps_plan_builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_plan_builder, fps_plan_builder_free)

/* Makes room for `count` units, all of which must then be set. */
void fps_plan_builder_reserve_units(fps_plan_builder *builder, size_t count);

/* The same for a federated job: the first FPS_MAX_SITES units are the places of sites, and `count`
 * more must be set. */
void fps_plan_builder_reserve_sites(fps_plan_builder *builder, size_t count);

/* Stores a unit's input. Threads may set different units at once. */
bool fps_plan_builder_set_unit(fps_plan_builder *builder, size_t index, uint64_t group,
                               const double moments[FPS_MOMENTS], GBytes *input, GError **error);

/* Stores a blob for `start` and `write`. Attachments are part of the model's digest. */
bool fps_plan_builder_add_artifact(fps_plan_builder *builder, const char *name, GBytes *blob,
                                   GError **error);

/* Drops the attachment of this name, if there is one. */
void fps_plan_builder_remove_artifact(fps_plan_builder *builder, const char *name);

/* An attachment, fetched if need be. The draft keeps it. */
GBytes *fps_plan_builder_artifact(fps_plan_builder *builder, const char *name, GError **error);

/* Adds a table of zeros, with a copy of `name`. Fails, with the estimate, if the job no longer
 * fits in memory, so add every table before allocating anything of their size. */
bool fps_plan_builder_add_table(fps_plan_builder *builder, const char *name, struct fps_table shape,
                                GError **error);

/* Gives a dense table its first rows. */
bool fps_plan_builder_fill_table(fps_plan_builder *builder, size_t table, GBytes *cells,
                                 GError **error);

/* The input of a unit. */
GBytes *fps_plan_builder_unit(fps_plan_builder *builder, size_t index, GError **error);

/* Leaves `digest` unset unless the store has a blob under `key`. */
bool fps_plan_builder_get_ref(const fps_plan_builder *builder, const struct fps_digest *key,
                              struct fps_digest *digest);

/* Its workers, or else a single thread of this machine, which `own` is the gauge of. */
struct fps_cluster_capacity fps_plan_builder_cluster_capacity(const fps_plan_builder *builder,
                                                              struct fps_calibration own);

/* Gives a key of the job a value, which it takes. */
void fps_plan_builder_choose(fps_plan_builder *builder, const char *key, json_t *value,
                             bool by_speed);
