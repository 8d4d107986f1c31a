/* Deals records into units, like cards, so that each unit is a fair sample of them. */
#pragma once

#include "apps/tabular/build.h"

enum {
    FPS_UNIT_ENTRIES = 1 << 20 /* of a unit of a large input */
};

struct fps_hand {
    const fps_rows *rows; /* or NULL */
    const fps_mapping *mapping;
};

struct fps_deal {
    const fps_tabular_schema *schema;
    struct fps_hand input, test;
    uint64_t holdout_every;
    size_t units;
    const struct fps_resources *resources;
    /* Called once for each unit, on any thread. */
    bool (*take)(void *context, size_t unit, GBytes *blob, GError **error);
    void *context;
};

/* How many units suit these many records and entries. `asked` is the job's wish, or 0. If the work
 * `is_light`, a small input gets few, since storing one would take longer than all its rounds. */
size_t fps_deal_units(uint64_t asked, uint64_t records, uint64_t entries, bool is_light);

/* Units do not depend on the resources. */
bool fps_deal(const struct fps_deal *deal, GError **error);
