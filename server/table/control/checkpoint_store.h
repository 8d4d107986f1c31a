/* Checkpoint files on the coordinator's disk: FOLDER/ROUND-DIGEST, where the digest is that of the
 * file. A job's folder is STATE/checkpoints/JOB, and a named table's STATE/tables/NAME. The newest
 * two checkpoints are kept, with the files that they build on. One call at a time for each folder.
 */
#pragma once

#include "server/table/control/checkpoint.h"

/* The newest checkpoint: a base and its deltas. All zeros if there is none to build on. */
struct fps_checkpoint_chain {
    struct fps_digest last;
    uint64_t round, base_round;
    uint64_t base_bytes, delta_bytes, deltas;
};

/* The version from which the next checkpoint needs the changes. If it `may_compact`, that is 0, for
 * a new base, once the deltas have grown large beside the old one. */
uint64_t fps_checkpoint_chain_since(const struct fps_checkpoint_chain *chain, bool may_compact);

/* Writes a snapshot that was taken with that version, and extends the chain. After a failure or a
 * crash at any point, the newest checkpoint is either this one or the previous one. */
bool fps_checkpoint_store_write(const char *folder, struct fps_checkpoint_chain *chain,
                                fps_checkpoint_head *head, fps_table_client *client,
                                const fps_table_snapshot *snapshot, uint64_t *size_bytes,
                                GError **error);

typedef struct fps_found_checkpoint {
    GPtrArray *paths; /* from the base on; NULL if there is no checkpoint */
    fps_checkpoint_head head;
    struct fps_checkpoint_chain chain;
    uint64_t damaged_round; /* of the newest damaged checkpoint, or 0 */
} fps_found_checkpoint;

void fps_found_checkpoint_clear(fps_found_checkpoint *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_found_checkpoint, fps_found_checkpoint_clear)

/* Finds the newest checkpoint whose files are all intact. If it `falls_back` to that one, the newer
 * files are set aside. */
bool fps_checkpoint_store_find(const char *folder, bool falls_back, fps_found_checkpoint *found,
                               GError **error);

/* Opens the shards on the servers, and fills them. */
bool fps_checkpoint_store_restore(const fps_found_checkpoint *found, fps_table_client *client,
                                  GError **error);

/* The folder of a job's checkpoints. */
char *fps_checkpoint_store_folder(const char *state_dir, const char *job);
void fps_checkpoint_store_erase(const char *folder);
