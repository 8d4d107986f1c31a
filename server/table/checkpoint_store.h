/* A job's checkpoint files on the coordinator's disk: STATE/checkpoints/JOB/ROUND-DIGEST, where the
 * digest is that of the file. The newest two are kept. One call at a time for each job. */
#pragma once

#include "server/table/checkpoint.h"

/* The folder of a job's checkpoints. */
char *fps_checkpoint_store_folder(const char *state_dir, const char *job);

/* Writes the servers' snapshot. After a failure or a crash at any point, the newest checkpoint is
 * either this one or the previous one. */
bool fps_checkpoint_store_write(const char *folder, const struct fps_checkpoint_head *head,
                                const struct fps_shard_client *shard_client, uint64_t *size_bytes,
                                GError **error);

struct fps_checkpoint_store_find {
    GBytes *checkpoint;              /* NULL if there is none */
    struct fps_checkpoint_head head; /* the caller clears it */
    uint64_t damaged_round;          /* of the newest damaged checkpoint, or 0 */
};

/* Finds the newest intact checkpoint of a plan, and removes any damaged ones after it. */
bool fps_checkpoint_store_find(const char *folder, const struct fps_digest *plan,
                               struct fps_checkpoint_store_find *found, GError **error);

void fps_checkpoint_store_erase(const char *folder);

/* Erases the checkpoints of all jobs but these. */
void fps_checkpoint_store_gc(const char *state_dir, const char *const *jobs);
