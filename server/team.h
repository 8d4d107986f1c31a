/* A team: the servers of one run, and the errands that control sends them on. An errand may block
 * for long, so it has a thread of its own, and its outcome comes back on the control lane. */
#pragma once

#include "server/fleet.h"
#include "server/settlement.h"

typedef struct fps_team fps_team;

enum fps_errand {
    FPS_OPEN,
    FPS_COMMIT,
    FPS_FREEZE,
    FPS_CHECKPOINT,
    FPS_SAVE,
    FPS_SETTLE,
};

struct fps_outcome {
    uint64_t run;
    enum fps_errand errand;
    GError *error; /* FPS_UNREACHABLE if a shard server is lost */
    bool mendable; /* the error is the disk's, and the errand may be tried again */
    uint64_t round;
    double seconds;

    struct fps_mark mark;     /* of the checkpoint that was opened; zeros without one */
    uint64_t damaged_round;   /* of a later one that could not be, or 0 */
    uint64_t size_bytes;      /* of the checkpoint that was written */
    struct fps_result result; /* and model_digest: of a save */
    struct fps_digest model_digest;
    struct fps_measures measures; /* of a commit */
    fps_order *settled;           /* which the catalog has too */
};

typedef void fps_outcome_fn(void *self, const struct fps_outcome *outcome);

/* Takes `members`, from fps_fleet_choose. Has them make the run's shards, and fills those from the
 * job's newest checkpoint, or else with their first rows. */
fps_team *fps_team_open(fps_server *server, fps_order *order, uint64_t run, GPtrArray *members,
                        fps_outcome_fn *done, void *self);

/* Errands under way fail, the shards are dropped, and the team must not be used again. */
void fps_team_disband(fps_team *team);

/* Of struct fps_fleet_member. */
const GPtrArray *fps_team_members(const fps_team *team);
bool fps_team_includes(const fps_team *team, uint64_t server);

/* Takes `surveys`. See fps_settle. */
void fps_team_settle(fps_team *team, GArray *surveys);

/* Takes the commits out of `actions`. */
void fps_team_commit(fps_team *team, struct fps_actions *actions);
void fps_team_freeze(fps_team *team, uint64_t round);

/* Writes what was frozen, once the desk has all that it was sent before. */
void fps_team_checkpoint(fps_team *team, struct fps_mark mark);

/* Writes the model's tables to the store. `round` is the one after the last. */
void fps_team_save(fps_team *team, uint64_t round);

/* For a job that has ended, if the desk could record that. Otherwise the desk sees to it. */
void fps_erase_checkpoints(fps_server *server, fps_order *order);
