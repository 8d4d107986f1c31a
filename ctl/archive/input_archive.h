/* The input archive: a compressed copy of a run's input in the store, for `reproduce`. Each file is
 * a series of zstd frames, one to a blob. */
#pragma once

#include "apps/api/job.h"
#include "ctl/ctl.h"

#define FPS_MAX_ARCHIVED_FILES 100000

/* Adds a record of each source to the submission. With `copy`, it stores the files too. */
bool fps_input_archive_store(fps_ctl *ctl, const struct fps_data *data, bool copy,
                             struct fps_submission *submission, GError **error);

/* Whether an archived file may have this name. A valid name cannot lead out of a folder. */
bool fps_input_archive_name_is_valid(const char *name);

/* Receives archived files, still compressed. `name` is KEY/FILE. */
struct fps_input_archive_sink {
    bool (*begin)(void *self, const char *name, uint64_t packed_bytes, GError **error);
    bool (*add)(void *self, const void *data, size_t size_bytes, GError **error);
    void *self;
};

/* Gives the sink each file of an archived input. */
bool fps_input_archive_read(fps_ctl *ctl, const struct fps_input_record *input,
                            const struct fps_input_archive_sink *sink, GError **error);
