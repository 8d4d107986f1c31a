/* What the requests of methods_test.c name: ada's jobs, blob, ref and table, each shared with the
 * reader and the writer. The test itself is the only worker, and never finishes a round, so nothing
 * changes unless a call changes it. */
#pragma once

#include "tests/system/users/callers.h"

#define SCENE_TABLE "ada/weights"
#define SCENE_QUOTA "7654321" /* ada's --max-jobs */

enum {
    SCENE_SENDER = 77 /* whose first push is staged on both servers */
};

struct scene {
    struct callers callers;
    fps_channel *admin, *owner, *worker; /* to the coordinator */

    char *finished, *failed, *running; /* the jobs' ids */
    struct fps_job_record record;      /* of the finished job */
    struct fps_ref ref;                /* to that job's plan */

    struct fps_heartbeat_request heartbeat;
    uint64_t worker_id, run;
    struct fps_digest plan; /* of the running job */

    struct fps_table_description table; /* with a snapshot */
};

void scene_start(struct scene *scene, bool by_uid);
void scene_clear(struct scene *scene);

/* A shard of the table that this server holds. */
uint64_t scene_shard_on(const struct scene *scene, enum target server);

/* These make up for a call that was served. */
void scene_replace_worker(struct scene *scene);
void scene_replace_running_job(struct scene *scene);
void scene_replace_failed_job(struct scene *scene);
void scene_replace_table(struct scene *scene);

/* All that a refused call must leave as it is. The caller frees it. */
char *scene_state(const struct scene *scene);
