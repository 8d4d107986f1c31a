/* Runs an app's hooks in one process, with blobs in memory and no engine.
 * Steps may assign rows, but not sum them. */
#pragma once

#include "apps/app.h"

typedef struct direct {
    fps_job *job;
    struct fps_resources resources; /* may be changed before direct_prepare */
    fps_draft *draft;
    struct fps_driver driver;
    void *tables[FPS_MOST_TABLES];
    GString *headline;

    GHashTable *blobs; /* by the text of their digests */
    GPtrArray *states; /* of each unit */
    GMutex lock;       /* guards `blobs` */
} direct;

/* Takes a job file's text. */
direct *direct_new(const char *job_text, GError **error);
void direct_free(direct *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(direct, direct_free)

/* prepare and start, then the checks that daemons make of the plan and of each unit. */
bool direct_prepare(direct *run, GError **error);

/* Asks for the first step if need be, then runs one round, unless the app has stopped. */
bool direct_round(direct *run, GError **error);

/* Creates `folder` and writes the model into it. */
bool direct_write(direct *run, const char *folder, GError **error);

/* All of the above, with rounds until the app stops. */
bool direct_run(direct *run, const char *folder, GError **error);

/* The run keeps it. */
GBytes *direct_unit(direct *run, size_t unit);
