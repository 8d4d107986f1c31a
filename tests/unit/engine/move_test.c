/* Tests which shards move, and that they take their rows and staged pushes along. */
#include "tests/unit/engine/table_model.h"

enum {
    MAX_TARGETS = 9
};

static void check_shares(const fps_table_client *client, const bool *targets)
{
    for (size_t t = 0; t < client->shardings.count; t++) {
        const struct fps_sharding *sharding = &client->shardings.at[t];
        size_t counts[MAX_TARGETS] = {0}, min = SIZE_MAX, max = 0;
        for (uint64_t s = 0; s < sharding->shards; s++)
            counts[client->owners[sharding->first_shard + s]]++;
        for (size_t server = 0; server < MAX_TARGETS; server++) {
            g_assert(targets[server] || counts[server] == 0);
            min = targets[server] ? MIN(min, counts[server]) : min;
            max = MAX(max, counts[server]);
        }
        g_assert_cmpuint(max, <=, min + 1);
    }
}

START_TEST(moves_reach_equal_shares_and_empty_a_server_that_is_no_target)
{
    struct fps_random random = {(uint64_t)_i};
    struct fps_table tables[3];
    for (size_t t = 0; t < G_N_ELEMENTS(tables); t++)
        tables[t] =
            (struct fps_table){(char *)"t", .rows = 1 + fps_random_below(&random, 20000 << 2 * t),
                               .width = 1, .sparse = t == 1 && _i % 2};
    struct fps_plan plan = {.tables = {tables, G_N_ELEMENTS(tables)}};
    fps_table_client client = {0};
    fps_table_client_init_job(&client, 0, &plan, false, 1 + fps_random_below(&random, MAX_TARGETS));
    for (int changes = 0; changes < 100; changes++) {
        bool targets[FPS_MAX_SERVERS] = {0};
        for (uint64_t n = 1 + fps_random_below(&random, 12); n > 0; n--)
            targets[fps_random_below(&random, MAX_TARGETS)] = true;
        size_t moved = 0;
        for (struct fps_shard_move move; fps_plan_shard_move(&client, targets, &move);) {
            g_autoptr(GBytes) shards = move.shards;
            const uint8_t *moving = fps_data_of(shards);
            g_assert(move.count > 0 && targets[move.to]);
            for (size_t s = 0; s < client.shardings.shards; s++) {
                g_assert(!moving[s] || client.owners[s] == move.from);
                client.owners[s] = moving[s] ? (uint8_t)move.to : client.owners[s];
            }
            /* Only what evens out the remainders of a table's shares moves twice. */
            g_assert_cmpuint(moved += move.count, <=,
                             client.shardings.shards + G_N_ELEMENTS(tables) * MAX_TARGETS);
        }
        check_shares(&client, targets);
    }
    fps_table_client_clear(&client);
}
END_TEST

static struct table_model model;
static struct {
    int countdown; /* the call at which it reaches 0 fails */
    bool arrives;  /* that call is served, and only its reply is lost */
    bool is_paused;
} network;

/* Sends each call twice, with pushes in between for as long as the source takes them. */
static bool disturb(table_fixture *table, size_t server, enum fps_method method,
                    const void *request, void *reply, GError **error)
{
    const struct fps_open *open = request;
    if (method == FPS_TABLE_OPEN)
        network.is_paused |=
            memchr(fps_data_of(open->roles), FPS_SHARD_PAUSED, fps_size_of(open->roles)) != NULL;
    bool fails = --network.countdown == 0;
    for (int repeats = 0; repeats < 2 && (!fails || network.arrives); repeats++) {
        if (!network.is_paused)
            model_push(&model, table, 40);
        if (repeats > 0 && reply != NULL)
            fps_wire_clear(fps_methods[method].reply, reply);
        fixture_serve(table, server, method, request, reply, NULL);
    }
    return !fails || fps_fail(error, FPS_UNREACHABLE, "the call was lost");
}

START_TEST(a_move_that_fails_at_any_call_loses_no_push_and_can_be_made_again)
{
    for (int n = 1, done = 0; !done; n++) {
        model_init(&model, _i % 2, (uint64_t)n);
        g_autoptr(table_fixture) table = fixture_of_client(model.spec, ONE_SERVER);
        model_fill(&model, table);
        struct fps_shard_move move;
        ck_assert(fps_plan_shard_move(&table->client, (bool[FPS_MAX_SERVERS]){true, true}, &move));
        g_autoptr(GBytes) shards = move.shards;
        g_autoptr(GError) error = NULL;
        network = (__typeof__(network)){n, .arrives = _i / 2};
        table->intercept = disturb;
        bool moved = fps_table_client_move(&table->client, &move, &error);
        table->intercept = NULL;
        done = network.countdown > 0;
        ck_assert(table->client.owners[0] == moved && (moved || !done));
        if (table->client.is_broken)
            continue;
        model_push(&model, table, 40);
        model_check(&model, table);
        fixture_rebalance(table, 1 << 1);
        model_check(&model, table);
        ck_assert_uint_eq(fps_shard_registry_bytes(table->servers[0]), 0);
    }
}
END_TEST

START_TEST(a_clients_staged_push_moves_and_is_applied_only_under_the_new_map)
{
    g_autoptr(table_fixture) table =
        fixture_of_client((struct flexps_spec){1, .rows = _i ? 10 : 0}, ONE_SERVER);
    struct fps_apply outdated = {0, table->client.map_version, 1, .sequence = 1};
    fixture_push(table, PUSH(1, .mode = FPS_AWAIT_SENDER), ROWS(1), &(uint64_t){5}, &(float){2},
                 NULL);
    fixture_rebalance(table, 1 << 2);
    g_autoptr(GError) error = NULL;
    fixture_serve(table, 0, FPS_TABLE_APPLY, &outdated, &(struct fps_rows_reply){0}, &error);
    assert_error(error, FPS_MOVED, "another server");
    ck_assert_double_eq(fixture_get(table, 5), 0);
    fixture_apply(table, 1, NULL);
    ck_assert_double_eq(fixture_get(table, 5), 2);
}
END_TEST

/* A server stages a client's push only as raw rows or as a removal, so a move brings no other. */
START_TEST(a_moved_push_that_is_not_in_its_staged_form_is_not_applied)
{
    g_autoptr(table_fixture) table =
        fixture_of_client((struct flexps_spec){1, .rows = 100}, ONE_SERVER);
    g_autoptr(GBytes) data = g_bytes_new("", 1);
    struct fps_slice slice = {PUSH(1, FPS_AWAIT_SENDER, .assign = _i == 0),
                              .chunk =
                                  ROWS(100, .data = data, _i == 2 ? FPS_REMOVAL : FPS_FLOAT16)};
    g_autoptr(GError) error = NULL;
    if (fixture_serve(table, 0, FPS_TABLE_LOAD, &(struct fps_image){.staged = {&slice, 1}}, NULL,
                      &error))
        fixture_apply(table, 1, &error);
    assert_error(error, FPS_INVALID, "");
}
END_TEST

/* Attempt 1 is folded and attempt 2 only staged. Both are sent again after the move. */
START_TEST(a_jobs_staged_and_folded_pushes_move_and_count_once)
{
    g_autoptr(table_fixture) job =
        fixture_of_job((struct fps_table){.rows = 10, .width = 1, .sparse = _i & 1}, ONE_SERVER);
    struct fps_accepted accepted[] = {{.sender = 1}, {.sender = 2}};
    for (unsigned round = 1; round <= 2; round++) {
        for (int sends = 0; sends < (_i & 2 ? 2 : 1); sends++) {
            fixture_push(job, ATTEMPT(1), TERMS(1), &(uint64_t){5}, &(int64_t){1}, NULL);
            fixture_push(job, ATTEMPT(2), TERMS(1), &(uint64_t){5}, &(int64_t){10}, NULL);
            fixture_commit(job, (struct fps_commit){.accepted = {accepted, 1}, .folds = true},
                           NULL);
            fixture_rebalance(job, 1 << round);
        }
        fixture_commit(job,
                       (struct fps_commit){.step.tables = {{.combine = FPS_ADD}},
                                           .accepted = {accepted, 2},
                                           .keeps_all = round == 1},
                       NULL);
        ck_assert_double_eq(fixture_get(job, 5), 11 * round);
    }
}
END_TEST

START_TEST(a_table_that_a_robust_rule_needs_whole_moves_at_once)
{
    g_autoptr(table_fixture) job =
        fixture_of_job((struct fps_table){.rows = 1 << 20, .width = 1}, ONE_SERVER);
    struct fps_shard_move move;
    job->client.is_indivisible = _i;
    ck_assert(fps_plan_shard_move(&job->client, (bool[FPS_MAX_SERVERS]){false, true}, &move));
    ck_assert_int_eq(move.count == job->client.shardings.shards, _i);
    g_bytes_unref(move.shards);
}
END_TEST

START_TEST(a_server_that_has_lost_its_shards_does_not_make_empty_ones)
{
    g_autoptr(table_fixture) table =
        fixture_of_client((struct flexps_spec){.width = 1}, ONE_SERVER);
    g_autoptr(GError) error = NULL;
    fps_shard_registry_close(table->servers[0], 0);
    fps_table_client_seal(&table->client, &error);
    assert_error(error, FPS_STALE, "lost its shards");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shard moves");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, moves_reach_equal_shares_and_empty_a_server_that_is_no_target, 0, 6);
    tcase_add_loop_test(all, a_move_that_fails_at_any_call_loses_no_push_and_can_be_made_again, 0,
                        4);
    tcase_add_loop_test(all, a_clients_staged_push_moves_and_is_applied_only_under_the_new_map, 0,
                        2);
    tcase_add_loop_test(all, a_jobs_staged_and_folded_pushes_move_and_count_once, 0, 4);
    tcase_add_loop_test(all, a_moved_push_that_is_not_in_its_staged_form_is_not_applied, 0, 3);
    tcase_add_loop_test(all, a_table_that_a_robust_rule_needs_whole_moves_at_once, 0, 2);
    tcase_add_test(all, a_server_that_has_lost_its_shards_does_not_make_empty_ones);
    return suite;
}
