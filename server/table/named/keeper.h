/* The coordinator's manager (keeper) of one named table: its checkpoint, its run, and its group.
 *
 * Calls block, so they belong on the blocking queue. Locks are taken in the order `life`, a run's
 * `turn`, `lock`. */
#pragma once

#include "server/server.h"
#include "server/table/named/group.h"
#include "server/table/named/manifest.h"

#include <stdatomic.h>

/* A table's time on one set of servers. It is counted, and the last to let go closes it. */
typedef struct fps_table_run {
    fps_server *server;
    uint64_t id;
    GPtrArray *members;                     /* of struct fps_server_entry */
    atomic_bool ended;                      /* it takes no more clients */
    atomic_bool broken;                     /* nor can it be saved */
    GMutex turn;                            /* a view never falls within the end of a round */
    uint64_t saved_epochs[FPS_MAX_SERVERS]; /* under `life` */
    struct fps_cohort cohort;               /* under `lock` */
    bool ends_round;                        /* likewise: a thread is at it */
} fps_table_run;

typedef struct fps_keeper {
    fps_server *server;
    char *name, *folder;

    GMutex life; /* held to create, open, save or drop the table */
    fps_store *store;
    int64_t save_began_us; /* of the last that succeeded */
    bool save_fails;

    GMutex lock;
    GCond changed;
    struct fps_manifest manifest; /* replaced under both locks; its id is 0 if there is no table */
    GError *damage;               /* why it could not be read */
    fps_table_run *run;           /* or NULL */
    int64_t save_due_us, checked_us;
    atomic_bool stopping;
} fps_keeper;

/* table_run.c */

/* Makes portions on every usable server, and loads the checkpoint. The caller holds `life`. */
fps_table_run *fps_table_run_open(fps_keeper *keeper, const struct flexps_spec *spec,
                                  GError **error);
void fps_table_run_unref(fps_table_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_table_run, fps_table_run_unref)

/* Each breaks the run if a server has lost its portion. */
bool fps_table_run_call(fps_table_run *run, size_t server, enum fps_method method, void *request,
                        void *reply, GError **error);
bool fps_table_run_end_round(fps_table_run *run, struct fps_round_end *end, GError **error);

/* Has the portions refuse their clients, as far as the servers can be reached. */
void fps_table_run_seal(fps_table_run *run);

/* False if a server does not say at once. */
bool fps_table_run_count_rows(fps_table_run *run, uint64_t *rows);
bool fps_table_run_includes(const fps_table_run *run, uint64_t member);

/* saving.c */

/* Takes a checkpoint, the last of the run if it is to `seal`. The caller holds `life`. */
bool fps_keeper_save(fps_keeper *keeper, fps_table_run *run, bool seal, GError **error);

/* Writes `next` and makes it the keeper's. Takes it. The caller holds `life`. */
bool fps_keeper_record(fps_keeper *keeper, struct fps_manifest *next, GError **error);

/* keeper.c */

/* Reads what the folder holds, which may be nothing. */
fps_keeper *fps_keeper_new(fps_server *server, const char *name);
void fps_keeper_free(fps_keeper *keeper); /* once it has no run */
bool fps_keeper_exists(fps_keeper *keeper);

/* The run that takes clients, or NULL. The caller holds `lock`. */
fps_table_run *fps_keeper_run(const fps_keeper *keeper);

/* Fails unless the table has this id, or 0, and for fps_keeper_check_run is in this run. The
 * caller holds `lock`. */
bool fps_keeper_check(const fps_keeper *keeper, uint64_t id, GError **error);
bool fps_keeper_check_run(const fps_keeper *keeper, uint64_t id, uint64_t run, GError **error);

bool fps_keeper_open(fps_keeper *keeper, const struct fps_table_query *query,
                     struct fps_table_description *description, GError **error);
bool fps_keeper_flush(fps_keeper *keeper, const struct fps_table_query *query, int64_t asked_us,
                      GError **error);
bool fps_keeper_drop(fps_keeper *keeper, uint64_t id, GError **error);

/* A checkpoint that nobody waits for. */
void fps_keeper_save_in_passing(fps_keeper *keeper);

/* Saves the run unless it is broken, and lets it go, if it has ended. */
void fps_keeper_put_away(fps_keeper *keeper);

/* gathering.c */

/* Holds a member's call until its wait is over, or `until_us`. */
bool fps_keeper_gather(fps_keeper *keeper, const struct fps_sync_request *member, int64_t asked_us,
                       int64_t until_us, struct fps_sync_reply *news, GError **error);
void fps_keeper_leave(fps_keeper *keeper, const struct fps_sync_request *member);

/* Ends the leases that have run out. The caller holds `lock`. */
void fps_keeper_check_leases(fps_keeper *keeper, int64_t now_us);

/* listing.c */

/* NULL if there is no table. */
json_t *fps_keeper_json(fps_keeper *keeper);

/* Records an event: "table NAME `news`". */
void fps_keeper_announce(const fps_keeper *keeper, const char *type, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
