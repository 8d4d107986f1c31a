/* The messages of backup.*. A connection has at most one snapshot of the coordinator's state
 * folder, from backup.begin to backup.end. Paths are relative to that folder, which is "" itself.
 */
#pragma once

#include "proto/wire/messages.h"

enum {
    FPS_BACKUP_BUCKETS = 256,   /* that a folder's files are hashed into, to compare it in parts */
    FPS_BACKUP_GROUP_PAGES = 64 /* of the catalog, that share one digest in a snapshot */
};

struct fps_backup_begin {
    struct fps_digest catalog;          /* the digest of the group digests of the copy's catalog */
    FPS_LIST(struct fps_digest) newest; /* the copy's newest checkpoint file in each folder */
    bool pins_store;                    /* prune must wait until the snapshot ends */
};

struct fps_backup_folder {
    char *path;
    uint64_t sum; /* of its files' hashes */
};

struct fps_backup_damage {
    char *path, *why;
};

struct fps_backup_snapshot {
    struct fps_digest cluster;
    uint64_t term;
    double restored; /* the time of the backup that the folder began as, or 0 */
    FPS_LIST(struct fps_backup_folder) folders;
    FPS_LIST(struct fps_backup_damage) damaged; /* files that the copy must not follow */
    uint64_t page_bytes, pages;                 /* of the catalog */
    FPS_LIST(struct fps_digest) groups;         /* none if the copy's catalog is the same */
};

struct fps_backup_list {
    char *path;
    uint64_t sums[FPS_BACKUP_BUCKETS]; /* of the copy's files */
    uint64_t first;                    /* bucket */
};

struct fps_backup_file {
    char *name;
    GBytes *content; /* unless the name has the file's digest */
    uint64_t hash;   /* of both; does not travel */
};

/* All files of the `buckets` whose sums differ, among those before `next`. */
struct fps_backup_files {
    FPS_LIST(uint8_t) buckets;
    FPS_LIST(struct fps_backup_file) files;
    uint64_t next;
};

/* A request has the `path` and `offset`, and its reply the rest. */
struct fps_backup_piece {
    char *path;
    uint64_t offset;
    GBytes *data;
    bool ends_file;
    bool is_gone;  /* the file has been removed since the snapshot */
    char *failure; /* why it cannot be read */
};

/* A reply answers the first so many pieces, and only its last may stop before the file's end. */
struct fps_backup_pieces {
    FPS_LIST(struct fps_backup_piece) pieces;
};

/* A request has the numbers of some groups, and the digest of each of their pages in the copy. Its
 * reply has the numbers of the pages that differ, from 0, and their `data`. A request for no groups
 * says that the catalog is no longer needed. */
struct fps_backup_pages {
    FPS_LIST(uint64_t) numbers;
    FPS_LIST(struct fps_digest) digests;
    GBytes *data;
    char *failure; /* why they cannot be read */
};

struct fps_backup_end {
    bool is_complete; /* the copy has all of the snapshot */
};

extern const struct fps_wire_schema fps_backup_begin_schema, fps_backup_snapshot_schema,
    fps_backup_list_schema, fps_backup_files_schema, fps_backup_pieces_schema,
    fps_backup_pages_schema, fps_backup_end_schema;

static inline uint64_t fps_backup_group_count(uint64_t pages)
{
    return (pages + FPS_BACKUP_GROUP_PAGES - 1) / FPS_BACKUP_GROUP_PAGES;
}

static inline uint64_t fps_backup_pages_in_group(uint64_t pages, uint64_t group)
{
    return MIN(pages - group * FPS_BACKUP_GROUP_PAGES, FPS_BACKUP_GROUP_PAGES);
}

/* How many groups one request may name. */
static inline uint64_t fps_backup_max_groups(uint64_t page_bytes)
{
    return MAX(FPS_MAX_PAYLOAD_BYTES / (page_bytes * FPS_BACKUP_GROUP_PAGES), 1);
}

/* The digest of a group, from those of its pages, or of the catalog, from those of its groups. */
static inline struct fps_digest fps_backup_digest_of_all(const struct fps_digest *digests,
                                                         size_t count)
{
    return count > 0 ? fps_digest_of(digests, count * sizeof *digests) : (struct fps_digest){0};
}
