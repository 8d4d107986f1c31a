/* A plan as the client holds it, together with the way to its blobs. */
#pragma once

#include "apps/gauge.h"
#include "common/json.h"
#include "common/plan.h"

/* Where blobs go and come from. Both are called from many threads at once. */
struct fps_blobs {
    bool (*put)(void *self, GBytes *blob, struct fps_digest *digest, GError **error);
    GBytes *(*get)(void *self, const struct fps_digest *digest, GError **error);
    void *self;
};

/* What a plan may ask about the cluster. Each is optional. */
struct fps_advisor {
    void *self;
    /* Whether an earlier job has left a blob under this key. */
    bool (*follow)(void *self, const struct fps_digest *key, struct fps_digest *digest);
    /* Adds the workers that would run the job, as far as they are known. */
    void (*muster)(void *self, struct fps_workforce *force);
};

typedef struct fps_draft {
    struct fps_plan plan;
    struct fps_blobs blobs;
    struct fps_advisor advisor;
    GHashTable *attachments; /* by name, those already at hand */
    GHashTable *kept;        /* the blobs of a draft in memory, by digest */
    GMutex lock;             /* guards them */
    struct fps_room room;    /* where the job must fit */
    GBytes *first_unit;      /* if it is at hand */
    json_t *choices;         /* for fps_job_with: how `start` has completed the job; or NULL */
} fps_draft;

fps_draft *fps_draft_new(struct fps_blobs blobs);
fps_draft *fps_draft_new_in_memory(void);
void fps_draft_free(fps_draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_draft, fps_draft_free)

/* Makes room for `count` units, all of which must then be set. */
void fps_draft_reserve_units(fps_draft *draft, size_t count);

/* The same for a federated job: the first FPS_MOST_SITES units are the places of sites, and `count`
 * more must be set. */
void fps_draft_reserve_sites(fps_draft *draft, size_t count);

/* Stores a unit's input. Threads may set different units at once. */
bool fps_draft_set_unit(fps_draft *draft, size_t index, uint64_t group,
                        const double moments[FPS_MOMENTS], GBytes *input, GError **error);

/* Stores a blob for `start` and `write`. Attachments are part of the model's digest. */
bool fps_draft_attach(fps_draft *draft, const char *name, GBytes *blob, GError **error);

/* Drops the attachment of this name, if there is one. */
void fps_draft_detach(fps_draft *draft, const char *name);

/* An attachment, fetched if need be. The draft keeps it. */
GBytes *fps_draft_attachment(fps_draft *draft, const char *name, GError **error);

/* Adds a table of zeros, with a copy of `name`. Fails, with the estimate, if the job no longer
 * fits in memory, so add every table before allocating anything of their size. */
bool fps_draft_add_table(fps_draft *draft, const char *name, struct fps_table shape,
                         GError **error);

/* Gives a dense table its first rows. */
bool fps_draft_fill_table(fps_draft *draft, size_t table, GBytes *cells, GError **error);

/* The input of a unit. */
GBytes *fps_draft_unit(fps_draft *draft, size_t index, GError **error);

/* Leaves `digest` unset unless the store has a blob under `key`. */
bool fps_draft_follow(const fps_draft *draft, const struct fps_digest *key,
                      struct fps_digest *digest);

/* Its workers, or else a single thread of this machine, which `own` is the gauge of. */
struct fps_workforce fps_draft_workforce(const fps_draft *draft, struct fps_gauge own);

/* Gives a key of the job a value, which it takes. */
void fps_draft_choose(fps_draft *draft, const char *key, json_t *value, bool by_speed);
