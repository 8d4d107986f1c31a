/* Listings of the folders of a state folder or of its copy. Two listings are compared by sums of
 * their files' hashes, first whole and then bucket by bucket, so that few names travel. */
#pragma once

#include "proto/backup/layout.h"
#include "proto/wire/backup.h"

/* Never changes once made. */
typedef struct fps_folder_listing {
    char *path;
    FPS_LIST(struct fps_backup_file) files; /* by name, if any is a checkpoint */
    bool has_checkpoints;
    GPtrArray *subfolders; /* their paths */
    FPS_LIST(struct fps_backup_damage) unreadable;
    uint64_t sum, sums[FPS_BACKUP_BUCKETS];

    int64_t modified_ns, modified_seen_us; /* the folder's time, and when it was first seen */
    bool is_reusable;                      /* for as long as the folder has that time */
} fps_folder_listing;

fps_folder_listing *fps_listing_ref(fps_folder_listing *listing);
void fps_listing_unref(fps_folder_listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_folder_listing, fps_listing_unref)

/* Lists the folder `path` under `root`. One that does not exist is empty. Returns a reference to
 * the `earlier` listing, which may be NULL, if the folder cannot have changed since. */
fps_folder_listing *fps_listing_read(const char *root, const char *path,
                                     fps_folder_listing *earlier, GError **error);

/* Its lowest byte is the file's bucket, which depends on the name alone. */
uint64_t fps_listing_hash_of(const struct fps_backup_file *file);

/* A tree is a table of listings by path. */
GHashTable *fps_listing_tree_new(void);

/* Takes `listing`, and replaces any other of its path. */
void fps_listing_tree_put(GHashTable *tree, fps_folder_listing *listing);

/* Adds the listings of `path` and of all folders under it to `tree`. */
bool fps_listing_tree_read(GHashTable *tree, const char *root, const char *path,
                           GHashTable *earlier, GError **error);

/* The listings in the order of their paths. The caller unrefs the array, and the tree keeps its
 * items. */
GPtrArray *fps_listing_tree_sorted(GHashTable *tree);
