/* The data that a worker holds as a federated site, by name. */
#pragma once

#include "common/base/list.h"
#include "common/base/settings.h"

struct fps_dataset {
    char *name, *path;
};

struct fps_datasets {
    FPS_LIST(struct fps_dataset) all;
    char *names; /* separated by spaces; NULL for none */
};

/* From an object of names and paths, or a list of NAME=PATH. */
extern const struct fps_setting_type fps_type_datasets;

/* The dataset's path, or NULL. */
const char *fps_datasets_find(const struct fps_datasets *datasets, const char *name);
