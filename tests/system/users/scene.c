#include "tests/system/users/scene.h"

#include "tests/support/system/jobs.h"

enum {
    TABLE_ROWS = 1 << 20 /* enough for a shard on each server */
};

static void call(fps_channel *channel, enum fps_method method, const void *request, void *reply)
{
    const struct fps_wire_schema *schema = fps_methods[method].reply;
    g_autofree void *unused =
        reply == NULL && schema != NULL ? g_malloc0(schema->size_bytes) : NULL;
    g_autoptr(GError) error = NULL;
    if (!fps_channel_call(channel, method, request, reply != NULL ? reply : unused, FPS_BULK_MS,
                          &error))
        ck_abort_msg("%s: %s", fps_methods[method].name, error->message);
    if (unused != NULL)
        fps_wire_clear(schema, unused);
}

static void share(const struct scene *scene, const char *object)
{
    for (enum caller user = READER; user <= WRITER; user <<= 1)
        call(scene->owner, FPS_USERS_SHARE,
             &(struct fps_share_request){(char *)object, (char *)caller_name(user),
                                         .write = user == WRITER},
             NULL);
}

static char *submit(const struct scene *scene, const char *job)
{
    struct cluster ada = identity_view(&scene->callers.cluster, "ada");
    const char *id = cluster_submit(&ada, job);
    share(scene, id);
    return (char *)id;
}

static void await_state(const struct scene *scene, const char *id, const char *state)
{
    AWAIT(strcmp(fps_json_text_at(ctl_json(&scene->callers.cluster, "show %s", id), "state"),
                 state) == 0);
}

/* Sets the scene's run and plan, once the worker has been given that job. */
static bool find_run(struct scene *scene, const char *id)
{
    struct fps_heartbeat_reply reply = {0};
    call(scene->worker, FPS_WORKER_HEARTBEAT, &scene->heartbeat, &reply);
    scene->worker_id = reply.id;
    scene->run = 0;
    FPS_EACH (run, reply.runs) {
        struct fps_run_description described = {0};
        g_autoptr(GError) is_over = NULL;
        if (fps_channel_call(scene->worker, FPS_RUN_DESCRIBE,
                             &(struct fps_run_query){*run, .worker = reply.id}, &described,
                             FPS_BULK_MS, &is_over) &&
            strcmp(described.submission.id, id) == 0) {
            scene->run = *run;
            scene->plan = described.submission.plan;
        }
        fps_wire_clear(&fps_run_description_schema, &described);
    }
    fps_wire_clear(&fps_heartbeat_reply_schema, &reply);
    return scene->run != 0;
}

static void name_next_worker(struct scene *scene)
{
    uint64_t number = scene->heartbeat.incarnation + 1;
    scene->heartbeat =
        (struct fps_heartbeat_request){(char *)test_format("w%u", (unsigned)number), number,
                                       .threads = 1, .limits = fps_memory_limits_local(0)};
}

void scene_replace_worker(struct scene *scene)
{
    call(scene->admin, FPS_WORKER_LEAVE, &scene->heartbeat, NULL);
    name_next_worker(scene);
    AWAIT(find_run(scene, scene->running));
}

void scene_replace_running_job(struct scene *scene)
{
    scene->running = submit(scene, job_endless());
    AWAIT(find_run(scene, scene->running));
}

void scene_replace_failed_job(struct scene *scene)
{
    if (scene->failed == NULL)
        scene->failed = submit(scene, job_endless());
    AWAIT(find_run(scene, scene->failed));
    struct fps_prefetch_reply reply = {0};
    g_autoptr(GError) is_over = NULL;
    fps_channel_call(scene->worker, FPS_UNIT_NEXT,
                     &(struct fps_prefetch_request){scene->run, scene->worker_id,
                                                    .error = (char *)"the test fails it"},
                     &reply, FPS_BULK_MS, &is_over);
    fps_list_clear(reply.units);
    await_state(scene, scene->failed, "failed");
    AWAIT(find_run(scene, scene->running));
}

uint64_t scene_shard_on(const struct scene *scene, enum target server)
{
    const struct fps_shard_map *map = &scene->table.map;
    const uint8_t *owners = fps_data_of(map->owners);
    size_t shard = 0;
    while (shard < fps_size_of(map->owners) &&
           (*map->servers.at[owners[shard]].url == '\0') != (server == COORDINATOR))
        shard++;
    ck_assert_uint_lt(shard, fps_size_of(map->owners));
    return shard;
}

static void stage_push(const struct scene *scene, enum target server)
{
    g_autoptr(fps_channel) channel = callers_connect(&scene->callers, OWNER, server);
    g_autoptr(GBytes) value = g_bytes_new(&(float){1}, sizeof(float));
    struct fps_chunk chunk = {.shard = scene_shard_on(scene, server), .count = 1, .data = value};
    call(channel, FPS_TABLE_PUSH,
         &(struct fps_push){scene->table.run, .any_round = true, .chunks = {&chunk, 1},
                            .head = {SCENE_SENDER, 1, .mode = FPS_AWAIT_SENDER}},
         NULL);
    fps_channel_close(channel);
}

void scene_replace_table(struct scene *scene)
{
    struct fps_table_query query = {(char *)SCENE_TABLE, .create = true,
                                    .spec = {1, TABLE_ROWS, .checkpoint_seconds = 3600}};
    g_autoptr(GError) is_gone = NULL;
    fps_channel_call(scene->owner, FPS_TABLES_DROP, &(struct fps_table_query){.name = query.name},
                     NULL, FPS_BULK_MS, &is_gone);
    fps_wire_clear(&fps_table_description_schema, &scene->table);
    call(scene->owner, FPS_TABLES_OPEN, &query, NULL);
    call(scene->owner, FPS_TABLES_SNAPSHOT, &(struct fps_table_query){.name = query.name},
         &scene->table);
    share(scene, SCENE_TABLE);
    stage_push(scene, COORDINATOR);
    stage_push(scene, SHARD_SERVER);
}

static void finish_job(struct scene *scene)
{
    struct command *worker = identity_start_worker(&scene->callers.cluster, "real", "worker", "");
    scene->finished = submit(scene, job_tiny());
    await_state(scene, scene->finished, "succeeded");
    command_stop(worker);
    call(scene->owner, FPS_JOB_SHOW, &(struct fps_job_query){.id = scene->finished},
         &scene->record);
    scene->ref = (struct fps_ref){fps_digest_of("key", 3), scene->record.submission.plan};
    call(scene->owner, FPS_STORE_SET_REF, &scene->ref, NULL);
}

void scene_start(struct scene *scene, bool by_uid)
{
    *scene = (struct scene){.callers = callers_start(by_uid)};
    scene->admin = callers_connect(&scene->callers, ADMIN, COORDINATOR);
    scene->owner = callers_connect(&scene->callers, OWNER, COORDINATOR);
    scene->worker = callers_connect(&scene->callers, WORKER, COORDINATOR);
    ctl_run(&scene->callers.cluster, 0, "users set ada --max-jobs " SCENE_QUOTA);
    finish_job(scene);
    name_next_worker(scene);
    scene_replace_running_job(scene);
    scene_replace_failed_job(scene);
    await_state(scene, scene->running, "running");
    scene_replace_table(scene);
}

/* The servers could not stop while a job waits for the test's worker. */
void scene_clear(struct scene *scene)
{
    const struct cluster *cluster = &scene->callers.cluster;
    const json_t *jobs = ctl_json(cluster, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        call(scene->admin, FPS_JOB_CANCEL,
             &(struct fps_job_query){.id = (char *)fps_json_text_at(json_array_get(jobs, i), "id")},
             NULL);
    ctl_run(cluster, 0, "tables drop " SCENE_TABLE);
    call(scene->admin, FPS_WORKER_LEAVE, &scene->heartbeat, NULL);
    fps_channel *channels[] = {scene->admin, scene->owner, scene->worker};
    for (size_t i = 0; i < G_N_ELEMENTS(channels); i++) {
        fps_channel_close(channels[i]);
        fps_channel_unref(channels[i]);
    }
    fps_wire_clear(&fps_job_record_schema, &scene->record);
    fps_wire_clear(&fps_table_description_schema, &scene->table);
}

/* Appends these members of each item in the reply to a listing method. */
static void add_listing(const struct scene *scene, enum fps_method method, const char *keys,
                        GString *state)
{
    bool is_paged = fps_methods[method].reply == &fps_page_schema;
    struct fps_page page = {0};
    struct fps_json_reply reply = {0};
    call(scene->admin, method, NULL, is_paged ? (void *)&page : &reply);
    g_autoptr(json_t) items =
        is_paged ? fps_json_from_lines(page.text) : json_loads(reply.json, 0, NULL);
    g_auto(GStrv) names = g_strsplit(keys, " ", -1);
    for (size_t i = 0; i < json_array_size(items); i++) {
        for (char **name = names; *name != NULL; name++) {
            g_autofree char *value =
                fps_json_line(json_pack("[O*]", json_object_get(json_array_get(items, i), *name)));
            g_string_append(state, value);
        }
        g_string_append_c(state, '\n');
    }
    g_free(page.text);
    g_free(reply.json);
}

static void add_first_row(const struct scene *scene, enum target server, GString *state)
{
    g_autoptr(fps_channel) channel = callers_connect(&scene->callers, ADMIN, server);
    struct fps_chunk chunk = {.shard = scene_shard_on(scene, server), .count = 1};
    struct fps_rows_reply rows = {0};
    call(channel, FPS_TABLE_PULL,
         &(struct fps_pull){scene->table.run, .any_round = true, .chunks = {&chunk, 1}}, &rows);
    g_string_append_printf(state, "round %u, value %g\n", (unsigned)rows.round,
                           *(const fps_loose_f32 *)fps_data_of(rows.chunks.at->data));
    fps_chunks_clear(&rows.chunks);
    fps_channel_close(channel);
}

char *scene_state(const struct scene *scene)
{
    GString *state = g_string_new(NULL);
    add_listing(scene, FPS_JOB_LIST, "id state", state);
    add_listing(scene, FPS_EVENT_LIST, "message", state);
    add_listing(scene, FPS_USERS_LIST, "name role weight revoked used_bytes", state);
    add_listing(scene, FPS_TABLES_LIST, "name clients shares", state);
    add_listing(scene, FPS_WORKER_LIST, "name state gauge", state);
    add_listing(scene, FPS_SERVER_LIST, "name state", state);
    add_first_row(scene, COORDINATOR, state);
    add_first_row(scene, SHARD_SERVER, state);
    const char *folder = scene->callers.cluster.state_dir;
    g_string_append_printf(state, "%u blobs, %u refs\n",
                           folder_count(test_format("%s/store/blobs", folder)),
                           folder_count(test_format("%s/store/links", folder)));
    return g_string_free(state, FALSE);
}
