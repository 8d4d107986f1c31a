#include "tests/system/users/rules.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

enum {
    OWNERS = OWNER | ADMIN,
    WRITERS = OWNERS | WRITER,
    READERS = WRITERS | READER,
    USERS = READERS | OTHER,
    WORKERS = WORKER | OTHER_WORKER | ADMIN,
    ALL = NOBODY | USERS | WORKERS | MEMBER,
    SERVERS = COORDINATOR | SHARD_SERVER,
};

static void remove_extra_server(struct scene *scene)
{
    ck_assert(fps_channel_call(scene->admin, FPS_SERVER_LEAVE,
                               &(struct fps_heartbeat_request){(char *)"extra", 1}, NULL,
                               FPS_BULK_MS, NULL));
}

/* NOLINTNEXTLINE(readability-function-size): it is one table, which needs the scene's values */
void rules_apply(const struct trial *trial,
                 void (*run)(const struct trial *trial, const struct rule *rule))
{
    const struct scene *scene = trial->scene;
    const struct fps_table_description *table = &scene->table;
    uint64_t shard =
        scene_shard_on(scene, trial->target == SHARD_SERVER ? SHARD_SERVER : COORDINATOR);
    g_autoptr(GBytes) value = g_bytes_new(&(float){1}, sizeof(float));
    struct fps_chunk row = {.shard = shard, .count = 1};
    struct fps_chunk new_row = {.shard = shard, .count = 1, .data = value};
    struct fps_heartbeat_request server = {(char *)"extra", 1, 1, scene->heartbeat.limits,
                                           .url = (char *)"ipc://extra.sock"};
    struct fps_run_query job_run = {scene->run, scene->worker_id};
    struct fps_job_query finished = {scene->finished};
    struct fps_stream_batch batch = {scene->running};
    struct fps_table_query by_name = {(char *)SCENE_TABLE};
    struct fps_sync_request member = {(char *)SCENE_TABLE, table->id,    table->run,
                                      SCENE_SENDER,        .clients = 1, .awaits = FPS_AWAIT_ALL};
    struct fps_submission copy = scene->record.submission;
    copy.id = (char *)test_format("%012x", trial->caller);
    struct fps_digest plan = copy.plan;

    /* clang-format off */
    const struct rule rules[FPS_METHOD_COUNT] = {
        [FPS_AUTH_HELLO] = {SERVERS | REPLICA, ALL},
        [FPS_AUTH_PROVE] = {SERVERS | REPLICA, 0, &(struct fps_handshake){plan, plan}},

        [FPS_SERVER_STATUS] = {COORDINATOR, USERS},
        [FPS_SERVER_TERM] = {COORDINATOR, USERS | WORKERS, &(struct fps_signed_term){9, plan}},
        [FPS_SERVER_VERIFY] = {COORDINATOR, ADMIN, &(struct fps_verify_request){true}},
        [FPS_SERVER_LIST] = {COORDINATOR, USERS},
        [FPS_SERVER_HEARTBEAT] = {COORDINATOR, ADMIN, &server, .restore = remove_extra_server},
        [FPS_SERVER_RETIRE] = {COORDINATOR, ADMIN, &server},
        [FPS_SERVER_LEAVE] = {COORDINATOR, ADMIN, &server},

        /* A heartbeat has the worker's incarnation, which only the worker knows. */
        [FPS_WORKER_LIST] = {COORDINATOR, USERS},
        [FPS_WORKER_HEARTBEAT] = {COORDINATOR, WORKERS, &scene->heartbeat,
            .restore = scene_replace_worker},
        [FPS_WORKER_RETIRE] = {COORDINATOR, WORKERS, &scene->heartbeat,
            .restore = scene_replace_worker},
        [FPS_WORKER_LEAVE] = {COORDINATOR, WORKERS, &scene->heartbeat,
            .restore = scene_replace_worker},
        [FPS_WORKER_DRAIN] = {COORDINATOR, ADMIN, &(struct fps_drain){scene->heartbeat.name},
            .restore = scene_replace_worker},
        [FPS_WORKER_CALIBRATE] = {COORDINATOR, USERS},
        [FPS_WORKER_CALIBRATED] = {COORDINATOR, WORKERS,
            &(struct fps_calibration_report){scene->heartbeat, {.flops = 1e9}}},

        [FPS_RUN_DESCRIBE] = {COORDINATOR, WORKER | ADMIN, &job_run,
            .mark = scene->running, .marked = ALL},
        [FPS_RUN_MAP] = {COORDINATOR, WORKER | ADMIN, &job_run},
        [FPS_TASK_NEXT] = {COORDINATOR, WORKER | ADMIN,
            &(struct fps_task_request){scene->run, scene->worker_id}},
        [FPS_UNIT_NEXT] = {COORDINATOR, WORKER | ADMIN,
            &(struct fps_prefetch_request){scene->run, scene->worker_id}},
        [FPS_TASK_RESERVE] = {COORDINATOR, WORKER | ADMIN,
            &(struct fps_reservation){scene->run, scene->worker_id, 1, 1}},

        [FPS_TABLE_PULL] = {SERVERS, READERS,
            &(struct fps_pull){table->run, 0, true, {&row, 1}}, .told_stale = WORKERS},
        [FPS_TABLE_PUSH] = {SERVERS, WRITERS,
            &(struct fps_push){table->run, 0, true, {&new_row, 1}, {trial->caller, 1}},
            .told_stale = WORKERS},
        [FPS_TABLE_APPLY] = {SERVERS, WRITERS,
            &(struct fps_apply){table->run, table->map.version, SCENE_SENDER, 1}},
        [FPS_TABLE_READ] = {SERVERS, READERS,
            &(struct fps_read){table->run, table->snapshot}, .restore = scene_replace_table},
        [FPS_TABLE_OPEN] = {SHARD_SERVER, ADMIN, &(struct fps_open){table->run}},
        [FPS_TABLE_LOAD] = {SHARD_SERVER, ADMIN, &(struct fps_image){table->run, 1, {&new_row, 1}},
            .restore = scene_replace_table},
        [FPS_TABLE_COMMIT] = {SHARD_SERVER, ADMIN, &(struct fps_commit){table->run},
            .restore = scene_replace_table},
        [FPS_TABLE_SNAPSHOT] = {SHARD_SERVER, ADMIN,
            &(struct fps_snapshot_request){table->run, 0, table->map.owners}},

        [FPS_TABLES_OPEN] = {COORDINATOR, READERS, &by_name},
        [FPS_TABLES_SNAPSHOT] = {COORDINATOR, READERS, &by_name},
        [FPS_TABLES_FLUSH] = {COORDINATOR, WRITERS,
            &(struct fps_table_query){by_name.name, table->id, .run = table->run}},
        [FPS_TABLES_DROP] = {COORDINATOR, OWNERS, &by_name, .restore = scene_replace_table},
        [FPS_TABLES_LIST] = {COORDINATOR, USERS, .mark = "weights", .marked = READERS},
        [FPS_GROUP_WAIT] = {COORDINATOR, WRITERS, &member, .restore = scene_replace_table},
        [FPS_GROUP_LEAVE] = {COORDINATOR, WRITERS, &member},

        [FPS_STORE_GET] = {COORDINATOR, READERS | WORKER, &(struct fps_blob_chunk){scene->plan}},
        [FPS_STORE_PUT] = {COORDINATOR, USERS,
            &(struct fps_blob_chunk){fps_digest_of_bytes(value), sizeof(float), 0, value, 1}},
        /* To those who have not stored it, it is missing. A worker asks what has been pruned. */
        [FPS_STORE_MISSING] = {COORDINATOR, USERS | WORKERS, &(struct fps_blob_query){{&plan, 1}},
            .marking_digest = &plan, .marked = OTHER | READER | WRITER},
        [FPS_STORE_SET_REF] = {COORDINATOR, OWNERS, &(struct fps_ref){plan, plan}},
        [FPS_STORE_GET_REF] = {COORDINATOR, USERS, &(struct fps_ref){scene->ref.key},
            .marking_digest = &plan, .marked = OWNER},
        [FPS_STORE_PIN] = {COORDINATOR, USERS, &(struct fps_pin){true}},
        [FPS_STORE_PRUNE] = {COORDINATOR, ADMIN,
            &(struct fps_prune_request){.limited = true, .unfetched = true}},

        [FPS_JOB_SUBMIT] = {COORDINATOR, OWNERS, &copy},
        [FPS_JOB_SHOW] = {COORDINATOR, READERS, &finished},
        [FPS_JOB_CANCEL] = {COORDINATOR, WRITERS, &(struct fps_job_query){scene->running},
            .restore = scene_replace_running_job},
        [FPS_JOB_RESUME] = {COORDINATOR, WRITERS, &(struct fps_job_query){scene->failed},
            .restore = scene_replace_failed_job},
        [FPS_JOB_FETCHED] = {COORDINATOR, READERS, &finished},
        [FPS_JOB_LIST] = {COORDINATOR, USERS, .mark = "model_digest", .marked = READERS},
        [FPS_JOB_ROUNDS] = {COORDINATOR, READERS, &(struct fps_page_query){scene->finished}},
        [FPS_EVENT_LIST] = {COORDINATOR, USERS, .mark = scene->finished, .marked = READERS},
        [FPS_JOB_IMPORT] = {LOCAL_SERVER, ADMIN,
            &(struct fps_import){{.submission.id = scene->finished}, .events = (char *)"{}"}},
        /* The job is no stream, which only those who are served learn. */
        [FPS_JOB_SEND_BATCH] = {COORDINATOR, WRITERS, &batch, FPS_NOT_FOUND},
        [FPS_JOB_ASK] = {COORDINATOR, READERS, &batch, FPS_NOT_FOUND},

        [FPS_USERS_LIST] = {COORDINATOR, USERS, .mark = SCENE_QUOTA, .marked = OWNERS},
        [FPS_USERS_ADD] = {COORDINATOR, ADMIN,
            &(struct fps_user_addition){(char *)"eve", (char *)"admin", true, 61999}},
        [FPS_USERS_SET] = {COORDINATOR, ADMIN, &(struct fps_user_change){(char *)"ada", 3}},
        [FPS_USERS_REVOKE] = {COORDINATOR, ADMIN, &(struct fps_user_change){(char *)"user"}},
        [FPS_USERS_SHARE] = {COORDINATOR, OWNERS,
            &(struct fps_share_request){scene->running, (char *)"reader", true}},

        [FPS_BACKUP_BEGIN] = {COORDINATOR, ADMIN},
        [FPS_BACKUP_LIST] = {COORDINATOR, ADMIN, .needs_backup = true},
        [FPS_BACKUP_READ] = {COORDINATOR, ADMIN,
            &(struct fps_backup_pieces){{&(struct fps_backup_piece){
                (char *)test_format("store/blobs/%s", fps_digest_text(&scene->plan).hex)}, 1}},
            .needs_backup = true},
        [FPS_BACKUP_PAGES] = {COORDINATOR, ADMIN, .needs_backup = true},
        [FPS_BACKUP_LOST] = {COORDINATOR, ADMIN, &(struct fps_blob_query){{&plan, 1}}},
        [FPS_BACKUP_END] = {COORDINATOR, ADMIN, &(struct fps_backup_end){true}},

        /* Members have no secrets from each other, and the replica has no job. */
        [FPS_FEDERATION_SUBMIT] = {REPLICA, MEMBER, &(struct fps_inline_blob){value}, FPS_INVALID},
        [FPS_FEDERATION_JOBS] = {REPLICA, MEMBER},
        [FPS_FEDERATION_FOLLOW] = {REPLICA, MEMBER, NULL, FPS_NOT_FOUND},
        [FPS_FEDERATION_PUT_STATEMENT] = {REPLICA, MEMBER, NULL, FPS_NOT_FOUND},
        [FPS_FEDERATION_GET] = {REPLICA, MEMBER, NULL, FPS_NOT_FOUND},
    };
    /* clang-format on */
    run(trial, &rules[trial->method]);
}
