/* What a stream gives: a line for each forecast, and in the end its errors and perhaps a folder. */
#pragma once

#include "ctl/folder.h"
#include "ctl/stream/edge.h"

#include <stdio.h>

/* The caller sets the first three, and then opens it. */
struct fps_outlet {
    const fps_edge *edge;
    const char *path; /* of an output folder, or NULL */
    bool is_json;

    fps_folder *folder;
    FILE *settled; /* its forecasts.tsv */
    struct fps_misses misses;
    uint64_t forecasts, left_out;
    int64_t began_us;
};

/* Clear it either way. */
bool fps_outlet_open(struct fps_outlet *outlet, GError **error);
void fps_outlet_clear(struct fps_outlet *outlet);

/* Waits until stdout can take a line. False if its reader has gone, or `stop_fd` comes first. */
bool fps_outlet_await(int stop_fd);

/* `age` is how many steps the speed model has not seen. */
bool fps_outlet_print(struct fps_outlet *outlet, const struct fps_row *origin,
                      struct fps_guess guess, double age, GError **error);

/* The outcome of an earlier forecast has come. */
void fps_outlet_settle(struct fps_outlet *outlet, struct fps_guess guess,
                       const struct fps_row *origin, const struct fps_row *outcome);

/* No other thread may change the edge's models any more. */
bool fps_outlet_finish(struct fps_outlet *outlet, GError **error);
