/* The shell around the shards: pulls and pushes from workers, and errands from
 * control. Errands may be sent from any thread, and are answered on the control lane. */
#pragma once

#include "server/order.h"
#include "server/server.h"
#include "server/shard/shards.h"

typedef struct fps_tables fps_tables;

struct fps_outcome {
    uint64_t run;
    GError *error;
    uint64_t round;           /* of a commit */
    struct fps_result result; /* and model_digest: of a save */
    struct fps_digest model_digest;
};

typedef void fps_outcome_fn(void *self, const struct fps_outcome *outcome);

fps_tables *fps_tables_new(fps_server *server);

/* Once the lanes have finished. */
void fps_tables_free(fps_tables *tables);

/* Makes a run's shards and fills them with their first rows. */
void fps_tables_open(fps_tables *tables, uint64_t run, fps_order *order, fps_outcome_fn *done,
                     void *self);

/* Takes the contents of `commit`. */
void fps_tables_commit(fps_tables *tables, uint64_t run, struct fps_commit *commit,
                       fps_outcome_fn *done, void *self);

/* Writes the model's tables to the store, and closes the run. */
void fps_tables_save(fps_tables *tables, uint64_t run, fps_outcome_fn *done, void *self);

/* Does nothing if the run is not open. */
void fps_tables_close(fps_tables *tables, uint64_t run);
