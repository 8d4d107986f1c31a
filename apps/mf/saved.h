/* An mf model in an output folder: its file formats, and reading it back for `predict` and
 * `init`. */
#pragma once

#include "apps/mf/model.h"

#define FPS_MF_MODEL_FILE "model.json"
/* For each line of users.tsv a count, then that many ascending lines of items.tsv, numbered from
 * 0. All are 32-bit and little-endian. */
#define FPS_MF_SEEN_FILE "seen.bin"

/* What model.json says. */
struct fps_mf_description {
    uint64_t rank;
    bool implicit;
    struct fps_mf_scale scale;
    uint64_t counts[FPS_SIDES];
};

typedef struct fps_mf_saved {
    struct fps_mf_description description;
    fps_ids *ids[FPS_SIDES];
    float *rows[FPS_SIDES]; /* with the row of unknown ids */
    GMappedFile *seen_file;
    const uint32_t **seen; /* by user: a count, then the items; the unknown user has none */
} fps_mf_saved;

bool fps_mf_description_write(const struct fps_mf_description *description, const char *folder,
                              GError **error);

/* The first line of users.tsv and items.tsv. */
char *fps_mf_header(uint64_t rank);

/* fps_mf_saved_open reads model.json into the zeroed `saved`, and the other two add to it. Read
 * both sides before the seen items. Errors are FPS_INVALID and name the file, or FPS_UNSUPPORTED
 * for a newer version. */
bool fps_mf_saved_open(fps_mf_saved *saved, const char *folder, GError **error);
bool fps_mf_saved_read_side(fps_mf_saved *saved, const char *folder, size_t side, GError **error);
bool fps_mf_saved_read_seen(fps_mf_saved *saved, const char *folder, GError **error);

void fps_mf_saved_clear(fps_mf_saved *saved);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_mf_saved, fps_mf_saved_clear)

static inline const float *fps_mf_saved_row(const fps_mf_saved *saved, size_t side, size_t row)
{
    return saved->rows[side] + row * (saved->description.rank + 1);
}
