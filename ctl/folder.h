/* Output folders. The files are written out of the way, and moved in once all are whole. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* A folder's summary.json, or NULL if it has none that parses. */
json_t *fps_folder_summary(const char *path);

/* Refuses a folder that a newer flexps wrote in a format that this one does not know. */
bool fps_folder_check_format(const char *path, GError **error);

/* Refuses anything but a whole output folder of a format that this flexps knows. */
bool fps_folder_check_readable(const char *path, GError **error);

/* Refuses a place that holds something flexps did not write, or that cannot be written. */
bool fps_folder_check(const char *path, GError **error);

typedef struct fps_folder fps_folder;

fps_folder *fps_folder_begin(const char *path, GError **error);

/* Where the files go until the folder is finished. */
const char *fps_folder_staging(const fps_folder *folder);
bool fps_folder_write(fps_folder *folder, const char *name, const char *text, GError **error);

/* Writes summary.json, with the list of files added to `summary`, and moves everything
 * into place. Files that a user has put into an earlier folder stay. */
bool fps_folder_finish(fps_folder *folder, json_t *summary, GError **error);

/* Removes what is left in the staging place. */
void fps_folder_free(fps_folder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_folder, fps_folder_free)
