/* The shards that one server holds for all its runs, behind the methods that concern them: table.*
 * and shard.* for a job's run, and rows.* and portion.* for a named table's. It does no I/O. Any
 * thread may call; the calls for one job take turns. */
#pragma once

#include "proto/methods.h"

typedef struct fps_holdings fps_holdings;

fps_holdings *fps_holdings_new(void);
void fps_holdings_free(fps_holdings *holdings);

/* Sets the memory that named tables may take, which is none at first. Call before serving. */
void fps_holdings_allow(fps_holdings *holdings, uint64_t most_bytes);

/* Call once a second. */
void fps_holdings_age(fps_holdings *holdings);

/* Room for the reply of any of the methods. */
union fps_holdings_reply {
    struct fps_parcel parcel;
    struct fps_commit_reply commit;
    struct fps_rows_reply rows;
    struct fps_portion_view view;
    struct fps_shard_image image;
};

/* May take parts of `request`. The caller clears `reply`, whether or not this succeeded.
 * FPS_STALE if the run is not open here. */
bool fps_holdings_serve(fps_holdings *holdings, enum fps_method method, void *request, void *reply,
                        GError **error);

/* Does nothing if the run is not open. */
void fps_holdings_close(fps_holdings *holdings, uint64_t run);

/* How many runs have ever been opened, and how many are open. */
uint64_t fps_holdings_opened(fps_holdings *holdings);
size_t fps_holdings_count(fps_holdings *holdings);

/* Of the first `opened` runs, closes those that `news` does not list. */
void fps_holdings_prune(fps_holdings *holdings, uint64_t opened, const struct fps_beat_reply *news);
