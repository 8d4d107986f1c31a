/* Splits records round-robin into units, so that each unit is a fair sample. */
#pragma once

#include "apps/learn/tabular/build.h"

enum {
    FPS_UNIT_ENTRIES = 1 << 20 /* the size beyond which a unit does not grow */
};

struct fps_mapped_records {
    const fps_labelled_data *records; /* or NULL */
    const fps_mapping *mapping;
};

struct fps_round_robin {
    const fps_tabular_schema *schema;
    struct fps_mapped_records input, test;
    uint64_t holdout_every;
    size_t units;
    const struct fps_resources *resources;
    /* Called once for each unit, on any thread. */
    bool (*handle_unit)(void *context, size_t unit, GBytes *blob, GError **error);
    void *context;
};

/* The number of units for this many records, entries and features. `requested` is the job's
 * `units`, or 0. If the work `is_light`, a small input gets few units, since storing a unit would
 * take longer than all its rounds, and a large input gets small units. Otherwise a large input's
 * units have FPS_UNIT_ENTRIES: their size sets the local steps of SGD, and a pipeline's fixed cost
 * for a unit is not known yet. */
size_t fps_round_robin_unit_count(uint64_t requested, uint64_t records, uint64_t entries,
                                  uint64_t features, bool is_light);

/* The resulting units do not depend on `resources`. */
bool fps_round_robin(const struct fps_round_robin *split, GError **error);
