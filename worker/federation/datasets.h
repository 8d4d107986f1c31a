/* The data that a worker holds as a federated site, by name. */
#pragma once

#include "common/base/list.h"
#include "common/base/settings.h"

struct fps_dataset {
    char *name, *path;
    char **columns; /* the only ones that jobs may use; NULL for all */
};

struct fps_datasets {
    FPS_LIST(struct fps_dataset) all;
    char *names; /* separated by spaces; NULL for none */
};

/* From a list of NAME=PATH, or an object by name whose values are paths, or objects with `path` and
 * `columns`. */
extern const struct fps_setting_type fps_type_datasets;

/* NULL if there is none of that name. */
const struct fps_dataset *fps_datasets_find(const struct fps_datasets *datasets, const char *name);

/* Fails if a file that is there already lacks a listed column. */
bool fps_datasets_check(const struct fps_datasets *datasets, GError **error);
