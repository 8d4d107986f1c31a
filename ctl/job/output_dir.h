/* Output folders. The files are written to a staging folder, and moved in once all are complete. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* A folder's summary.json, or NULL if it has none that parses. */
json_t *fps_output_dir_summary(const char *path);

/* Refuses a folder that a newer flexps wrote in a format that this one does not know. */
bool fps_output_dir_check_format(const char *path, GError **error);

/* Refuses anything but a complete output folder of a format that this flexps knows. */
bool fps_output_dir_check_readable(const char *path, GError **error);

/* Refuses a path that holds something flexps did not write, or that cannot be written. */
bool fps_output_dir_check(const char *path, GError **error);

typedef struct fps_output_dir fps_output_dir;

fps_output_dir *fps_output_dir_begin(const char *path, GError **error);

/* Where the files go until the folder is finished. */
const char *fps_output_dir_staging(const fps_output_dir *folder);
bool fps_output_dir_write(fps_output_dir *folder, const char *name, const char *text,
                          GError **error);

/* Writes summary.json, with the list of files added to `summary`, and moves everything
 * into place. Files that a user has put into an earlier folder stay. */
bool fps_output_dir_finish(fps_output_dir *folder, json_t *summary, GError **error);

/* Removes what is left in the staging folder. */
void fps_output_dir_free(fps_output_dir *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_output_dir, fps_output_dir_free)
