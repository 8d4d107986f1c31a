/* The checkpoint format, of jobs and of named tables. It does no I/O of its own.
 *
 * A checkpoint is a msgpack map with its version, and then records: a head, the images of a
 * snapshot, and the head again with the list of those images. A *base*
 * has all rows, and a *delta* those that have changed since its parent. A chunk says where its rows
 * belong, so any number of servers can restore them. */
#pragma once

#include "server/round/run.h"
#include "server/table/control/table_client.h"

/* What was kept of one run of a named table. */
struct fps_saved_run {
    uint64_t run, version;
};

struct fps_table_record {
    uint64_t id; /* 0 if there is no table */
    struct flexps_spec spec;
    bool has_default_limit; /* which grows with the cluster */
    bool is_open;           /* it may have changed after this checkpoint */
    uint64_t rows, servers;
    char *saved;                         /* the time */
    FPS_LIST(struct fps_saved_run) runs; /* the latest first */
};

struct fps_job_checkpoint {
    struct fps_digest plan;
    struct fps_checkpoint_meta meta;
};

typedef struct fps_checkpoint_head {
    uint64_t version, round;
    struct fps_digest parent; /* unset in a base */
    struct fps_job_checkpoint job;
    struct fps_table_record table;
    bool is_end;               /* it is the copy that follows the images */
    FPS_LIST(uint64_t) shards; /* in that copy, of each image */
} fps_checkpoint_head;

void fps_checkpoint_head_clear(fps_checkpoint_head *head);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_checkpoint_head, fps_checkpoint_head_clear)

/* Sets the head's version and round. */
bool fps_checkpoint_write(fps_checkpoint_head *head, fps_table_client *client,
                          const fps_table_snapshot *snapshot, struct fps_byte_sink sink,
                          GError **error);

/* Fills the zeroed `head`, which the caller clears. FPS_UNSUPPORTED for a newer format. */
bool fps_checkpoint_read_head(GBytes *checkpoint, fps_checkpoint_head *head, GError **error);

/* Loads the rows into shards that are open: a base first, and then its deltas in order. */
bool fps_checkpoint_load(GBytes *checkpoint, fps_table_client *client, GError **error);

/* These two are for a file that may be damaged, and use only its intact records. The second sets
 * `lost` for each shard of which it missed one. It cannot tell that unless the file `has_end`. */
bool fps_checkpoint_salvage_head(GBytes *checkpoint, fps_checkpoint_head *head);
bool fps_checkpoint_salvage(GBytes *checkpoint, fps_table_client *client, uint8_t *lost,
                            bool *has_end, GError **error);

/* format_1.c: what flexps 0.1.0 stored */

/* Adds the chunks of the next message in a job's checkpoint. */
bool fps_format_1_read_batch(GBytes *checkpoint, size_t *offset,
                             const struct fps_shardings *shardings, struct fps_chunks *chunks,
                             GError **error);

/* A named table's folder had a manifest, and a store of its shards. Fills the zeroed `record`.
 * FPS_NOT_FOUND if there is no manifest. */
bool fps_format_1_read_record(const char *folder, struct fps_table_record *record, GError **error);

/* Loads the shards that are intact, and appends the others to `losses`. */
bool fps_format_1_load_table(const char *folder, fps_table_client *client, GString *losses,
                             GError **error);

/* Keeps the shards that are damaged. */
void fps_format_1_remove_table(const char *folder);
