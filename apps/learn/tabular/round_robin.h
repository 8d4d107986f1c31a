/* Deals records into units, like cards, so that each unit is a fair sample of them. */
#pragma once

#include "apps/learn/tabular/build.h"

enum {
    FPS_UNIT_ENTRIES = 1 << 20 /* of a unit of a large input */
};

struct fps_mapped_records {
    const fps_labelled_data *rows; /* or NULL */
    const fps_mapping *mapping;
};

struct fps_round_robin {
    const fps_tabular_schema *schema;
    struct fps_mapped_records input, test;
    uint64_t holdout_every;
    size_t units;
    const struct fps_resources *resources;
    /* Called once for each unit, on any thread. */
    bool (*take)(void *context, size_t unit, GBytes *blob, GError **error);
    void *context;
};

/* How many units suit these many records and entries. `asked` is the job's wish, or 0. If the work
 * `is_light`, a small input gets few, since storing one would take longer than all its rounds. */
size_t fps_round_robin_unit_count(uint64_t asked, uint64_t records, uint64_t entries,
                                  bool is_light);

/* Units do not depend on the resources. */
bool fps_round_robin(const struct fps_round_robin *deal, GError **error);
