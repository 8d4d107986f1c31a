/* The records of a checkpoint of format 3. Each has a marker and a checksum, so that those of a
 * damaged file can still be found and trusted. It does no I/O. */
#pragma once

#include "server/table/control/table_client.h"

#define FPS_HEAD_RECORD UINT32_MAX /* in place of a shard */

struct fps_checkpoint_record {
    uint32_t shard; /* its place among the shards of all tables */
    GBytes *body;   /* one msgpack map: a head, or an image of that shard */
};

bool fps_checkpoint_record_write(struct fps_checkpoint_record record, struct fps_byte_sink sink,
                                 GError **error);

/* The record at `*offset`, whose body the caller unrefs. FPS_STALE if it is damaged, which for a
 * file that has matched its name means that it has changed since. */
bool fps_checkpoint_record_read(GBytes *file, size_t *offset, struct fps_checkpoint_record *record,
                                GError **error);

/* The first intact record from `*offset` on. False if there is none. */
bool fps_checkpoint_record_find(GBytes *file, size_t *offset, struct fps_checkpoint_record *record);
