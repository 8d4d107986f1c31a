/* Tests that a snapshot stays as of its moment, and goes once it is read or abandoned. */
#include "tests/unit/engine/table_model.h"

static struct table_model model;

START_TEST(snapshots_are_unchanged_by_later_pushes_and_moves)
{
    static struct table_model moments[4];
    fps_table_snapshot snapshots[G_N_ELEMENTS(moments)];
    model_init(&model, _i % 2, (uint64_t)_i);
    g_autoptr(table_fixture) table = fixture_of_client(model.spec, SERVERS(2));
    for (size_t n = 0; n < G_N_ELEMENTS(moments); n++) {
        snapshots[n] = fixture_snapshot(table, 0);
        moments[n] = model;
        if (n == 2)
            fixture_rebalance(table, 1 << 1 | 1 << 2);
        for (int pushes = 0; pushes < 10; pushes++)
            model_push(&model, table, n % 2 ? 1 : 500);
    }
    for (size_t n = 0; n < G_N_ELEMENTS(moments); n++) {
        g_autoptr(table_fixture) restored = fixture_of_client(model.spec, ONE_SERVER);
        fixture_restore(restored, table, snapshots[n]);
        model_check(&moments[n], restored);
    }
    model_check(&model, table);
}
END_TEST

static const struct {
    struct fps_table table;
    uint64_t combine, optimizer;
} jobs[] = {
    {{.type = FPS_I32}, .combine = FPS_ADD},
    {{.type = FPS_F64}, .combine = FPS_REPLACE},
    {{.type = FPS_F32, .sparse = true}, .combine = FPS_REPLACE},
    {{.type = FPS_F32, .slots = 2}, FPS_APPLY_GRADIENT, FPS_OPTIMIZER_ADAM},
    {{.type = FPS_F32, .slots = 2, .lazy = true}, FPS_APPLY_GRADIENT, FPS_OPTIMIZER_ADAM},
    {{.type = FPS_F32, .slots = 1, .lazy = true, .sparse = true},
     FPS_APPLY_GRADIENT,
     FPS_OPTIMIZER_MOMENTUM},
};

static void run_round(table_fixture *job, size_t kind)
{
    uint64_t round = job->client.round, keys[40];
    int64_t terms[G_N_ELEMENTS(keys)];
    struct fps_random random = {round};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        terms[i] = (int64_t)(keys[i] = fps_random_below(&random, job->table.rows)) - 100;
    fixture_push(job, ATTEMPT(1), TERMS(G_N_ELEMENTS(keys)), keys, terms, NULL);
    struct fps_commit commit = {.accepted = {&(struct fps_accepted){.sender = 1}, 1}};
    commit.step.tables[0].combine = jobs[kind].combine;
    commit.step.optimizer =
        (struct fps_optimizer_step){jobs[kind].optimizer,
                                    UINT32_MAX,
                                    .l2 = 0.1,
                                    .rate = 0.1,
                                    .momentum = 0.9,
                                    round,
                                    .catches_up = job->table.lazy && round % 5 == 4};
    fixture_commit(job, commit, NULL);
}

/* Each snapshot but the first is a delta, and is read only after two more rounds. */
START_TEST(a_jobs_snapshot_outlasts_commits_and_has_the_optimizers_state)
{
    struct fps_table table = jobs[_i].table;
    table.rows = 20000;
    table.width = 1;
    g_autoptr(table_fixture) job = fixture_of_job(table, SERVERS(2));
    g_autoptr(table_fixture) restored = fixture_of_job(table, SERVERS(3));
    for (uint64_t n = 0, since = 0; n < 6; n++) {
        uint64_t hash = fixture_hash(job);
        fps_table_snapshot snapshot = fixture_snapshot(job, since);
        since = snapshot.round + 1;
        run_round(job, (size_t)_i);
        run_round(job, (size_t)_i);
        ck_assert_uint_ne(fixture_hash(job), hash);
        fixture_restore(restored, job, snapshot);
        ck_assert_uint_eq(fixture_hash(restored), hash);
    }
}
END_TEST

/* Returns the shard from which to go on, or 0 if the read is refused. */
static uint64_t read_from(table_fixture *table, uint64_t id, uint64_t shard)
{
    struct fps_image image = {0};
    g_autoptr(GError) error = NULL;
    if (!fixture_serve(table, 0, FPS_TABLE_READ, &(struct fps_read){0, id, .shard = shard}, &image,
                       &error))
        assert_error(error, FPS_NOT_FOUND, "expired");
    uint64_t next_shard = image.next_shard;
    fps_wire_clear(&fps_image_schema, &image);
    return next_shard;
}

START_TEST(a_snapshot_is_released_as_it_is_read_or_once_it_is_abandoned)
{
    g_autoptr(table_fixture) table =
        fixture_of_client((struct flexps_spec){256, .rows = 10000}, ONE_SERVER);
    fps_table_snapshot snapshot = {0};
    ck_assert(fps_table_client_snapshot(&table->client,
                                        (struct fps_snapshot_request){.content = FPS_SNAPSHOT_ROWS},
                                        &snapshot, NULL));
    uint64_t next = read_from(table, snapshot.id, 0);
    ck_assert(next > 0 && next != FPS_END_OF_SNAPSHOT && read_from(table, snapshot.id, 0) == next);
    ck_assert_uint_eq(read_from(table, snapshot.id + 1, 0), 0);
    ck_assert_uint_eq(read_from(table, snapshot.id, next + 1), 0);
    for (int waits = 0; waits < 3; waits++) {
        for (int seconds = 0; seconds < 500; seconds++)
            fps_shard_registry_tick(table->servers[0]);
        ck_assert_uint_gt(read_from(table, snapshot.id, next), next);
    }
    ck_assert_uint_eq(read_from(table, snapshot.id, 0), 0);
    for (int seconds = 0; _i == 1 && seconds < 1000; seconds++)
        fps_shard_registry_tick(table->servers[0]);
    if (_i == 0)
        fps_table_client_release(&table->client, &snapshot);
    ck_assert_uint_eq(read_from(table, snapshot.id, next), 0);
    fps_table_client_release(&table->client, &snapshot);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("snapshots");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, snapshots_are_unchanged_by_later_pushes_and_moves, 0, 4);
    tcase_add_loop_test(all, a_jobs_snapshot_outlasts_commits_and_has_the_optimizers_state, 0,
                        G_N_ELEMENTS(jobs));
    tcase_add_loop_test(all, a_snapshot_is_released_as_it_is_read_or_once_it_is_abandoned, 0, 2);
    return suite;
}
