/* The checkpoint format: a job's whole state at the start of one round. It does no I/O of its own.
 *
 * A checkpoint is a sequence of msgpack maps: a head, then chunk batches with every shard and every
 * unit's state. A chunk says where its cells belong, so any number of servers can restore them. */
#pragma once

#include "server/round/run.h"
#include "server/table/shard/shard_client.h"

typedef struct fps_checkpoint_head {
    struct fps_digest plan;
    bool has_states;
    struct fps_checkpoint_meta meta;
} fps_checkpoint_head;

static inline void fps_checkpoint_head_clear(fps_checkpoint_head *head)
{
    fps_driver_clear(&head->meta.driver);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_checkpoint_head, fps_checkpoint_head_clear)

/* Takes the checkpoint's bytes, in order. */
struct fps_byte_sink {
    bool (*append)(void *self, GBytes *bytes, GError **error);
    void *self;
};

/* Writes `head`, and then the servers' snapshot of its round. */
bool fps_checkpoint_write(const struct fps_checkpoint_head *head,
                          const struct fps_shard_client *shard_client, struct fps_byte_sink sink,
                          GError **error);

/* Fills the zeroed `head`, which the caller clears. FPS_UNSUPPORTED for a newer format. */
bool fps_checkpoint_read_head(GBytes *checkpoint, struct fps_checkpoint_head *head, GError **error);

/* Opens the shards on the servers, and fills them. */
bool fps_checkpoint_restore(GBytes *checkpoint, struct fps_shard_client *shard_client,
                            GError **error);
