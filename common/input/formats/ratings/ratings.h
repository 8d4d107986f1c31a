/* Reads user-item ratings in file order, from the formats `ratings` and `mtx`. */
#pragma once

#include "common/input/ids/ids.h"
#include "common/input/source/spool.h"

enum fps_side {
    FPS_USERS,
    FPS_ITEMS,
    FPS_SIDES,
};

struct fps_rating {
    uint32_t ids[FPS_SIDES];
    float value; /* finite; 1 if none was read */
};

enum fps_rating_values {
    FPS_VALUES_REQUIRED,
    FPS_VALUES_OPTIONAL, /* read from the files that have a column for them */
    FPS_VALUES_IGNORED,
};

struct fps_rating_options {
    enum fps_rating_values values;
    /* If set, the source may also be a list of users, one a line, whose records get a
     * meaningless item. These are the users that such a list is expected to name. */
    fps_ids *listed_users;
    bool keeps_spellings; /* ids such as 27.0 stay as written, for fps_ids_match */
};

/* Consecutive records. Where blocks end depends on the bytes of the file. */
struct fps_rating_block {
    uint64_t first; /* how many good records come before it */
    size_t count;
    size_t file;
    uint64_t line;
    size_t index; /* in the spool */
};

typedef struct fps_ratings {
    fps_ids *ids[FPS_SIDES]; /* in canonical order */
    uint64_t count;
    FPS_LIST(struct fps_rating_block) blocks; /* in file order */
    fps_spool *spool;
} fps_ratings;

/* Reads all of `source` into the zeroed `ratings`, which must be cleared either way. Sets the
 * record counts of `plan`, and adds a note for each thing that it detected. */
bool fps_ratings_read(fps_source *source, const struct fps_rating_options *options,
                      fps_ratings *ratings, struct fps_plan *plan, GError **error);

/* The records of a block, for the caller to free. Once for each block; any thread. */
struct fps_rating *fps_ratings_take(fps_ratings *ratings, size_t block, GError **error);

void fps_ratings_clear(fps_ratings *ratings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_ratings, fps_ratings_clear)
