/* Tests that shards move while jobs and clients use them, whatever crashes at whichever step, and
 * what servers' links and memory allow. */
#include "tests/sim/sim.h"
#include "tests/sim/toy.h"
#include "tests/support/support.h"

#include <inttypes.h>

enum {
    CLIENTS = 3,
    STEPS = 6,
    SEEDS = 60,
};

#define SLOW_LINK                                                                                  \
    2e6 /* bytes a second, so that a move's messages queue behind pulls and pushes                 \
         */

static const char *const jobs[] = {"\"width\": 9000", "\"width\": 60, \"keyed\": true"};
static const struct flexps_spec tables[] = {
    {CLIENTS, .rows = 4000},
    {CLIENTS, .rows = 0},
    {CLIENTS, .rows = 4000, .sync = FLEXPS_BARRIER},
    {CLIENTS, .rows = 0, .sync = FLEXPS_BARRIER},
};

enum {
    JOBS = G_N_ELEMENTS(jobs),
    USERS = JOBS + G_N_ELEMENTS(tables),
};

/* A job or a named table, and what it must end on. */
struct user {
    app_runner *job;
    const char *digest;
    struct flexps_spec spec;
};

static sim *cluster_of(const struct user *user, size_t servers, struct sim_options options)
{
    sim *cluster =
        user->job != NULL ? sim_new(user->job, options) : sim_new_table(user->spec, STEPS, options);
    for (size_t w = 0; user->job != NULL && w < 2; w++)
        sim_add_worker(cluster, 1, 1);
    for (size_t s = 1; s < servers; s++)
        sim_add_server(cluster);
    return cluster;
}

static struct user user_of(int index)
{
    if (index >= JOBS)
        return (struct user){.spec = tables[index - JOBS]};
    struct user user = {
        .job = toy_job(
            "toy", test_format("\"units\": 4, \"iterations\": 6, \"params\": {%s}", jobs[index]))};
    g_autoptr(sim) cluster = cluster_of(&user, 1, (struct sim_options){0});
    sim_run_to_end(cluster);
    user.digest = sim_model_digest(cluster);
    return user;
}

/* Steps that a rollback loses in barrier mode are lost for all clients and rows alike. */
static bool has_exact_sums(const sim *cluster, const struct flexps_spec *spec)
{
    g_autoptr(GBytes) table = sim_table(cluster, 0);
    const int64_t *cells = fps_data_of(table);
    size_t stride = CLIENTS + (spec->rows == 0);
    bool may_lose = spec->sync == FLEXPS_BARRIER && sim_history(cluster)->restarts > 0;
    if (spec->rows == 0 && fps_size_of(table) != SIM_KEYS * stride * sizeof *cells)
        return may_lose && fps_size_of(table) == 0;
    int64_t steps = may_lose ? cells[stride - 1] : STEPS;
    for (size_t i = 0; i < (size_t)SIM_KEYS * CLIENTS; i++) {
        size_t row = spec->rows == 0 ? i / CLIENTS : sim_key(cluster, i / CLIENTS);
        if (cells[(row + 1) * stride - 1 - i % CLIENTS] != steps)
            return false;
    }
    return steps <= STEPS;
}

static void finish(sim *cluster, const struct user *user, const char *what, uint64_t number)
{
    sim_run_to_end(cluster);
    if (user->job != NULL ? strcmp(sim_model_digest(cluster), user->digest) != 0
                          : !has_exact_sums(cluster, &user->spec))
        ck_abort_msg("%s %" PRIu64 ": another result", what, number);
}

static void run_until_checkpoint(sim *cluster)
{
    while (sim_history(cluster)->checkpoints == 0)
        sim_run_events(cluster, 1);
}

/* Server 1 is the source, and hands its shards to the coordinator and to server 2, which is new. */
START_TEST(a_crash_at_any_step_of_a_move_leaves_the_result_right)
{
    struct user user = user_of(_i % USERS);
    size_t victim = (size_t)_i / USERS;
    struct sim_options options = {.checkpoint_rounds = 2, .server_bytes_per_second = SLOW_LINK};
    unsigned failed_moves = 0, unharmed = 0;
    for (uint64_t step = 1, moves = 0; moves < 3 && step < 2000; step++) {
        g_autoptr(sim) cluster = cluster_of(&user, 2, options);
        run_until_checkpoint(cluster);
        sim_add_server(cluster);
        sim_drain_server(cluster, 1);
        uint64_t until = sim_history(cluster)->steps + step;
        sim_inject(cluster, step, sim_kill_server, victim);
        while (!sim_has_ended(cluster) && sim_history(cluster)->steps < until)
            sim_run_events(cluster, 1);
        moves = sim_has_ended(cluster) ? UINT64_MAX : sim_history(cluster)->moves;
        finish(cluster, &user, "step", step);
        failed_moves += sim_history(cluster)->failed_moves;
        unharmed += sim_history(cluster)->restarts == 0;
    }
    ck_assert_uint_gt(failed_moves, 10);
    ck_assert(victim != 2 || unharmed > 0); /* a target that has no shards yet takes none along */
    g_clear_pointer(&user.job, app_runner_free);
}
END_TEST

static void change_servers(sim *cluster, struct fps_random *random, bool kills)
{
    for (size_t servers = 2, turn = 0; turn < 6; turn++) {
        sim_run_events(cluster, 1 + fps_random_below(random, 150));
        uint64_t choice = fps_random_below(random, kills ? 3 : 2);
        if (choice == 0)
            servers = sim_add_server(cluster) + 1;
        else
            (choice == 1 ? sim_drain_server : sim_kill_server)(cluster,
                                                               fps_random_below(random, servers));
    }
}

START_TEST(servers_come_and_go_on_a_bad_network_and_only_a_death_rolls_back)
{
    struct user user = user_of(_i % USERS);
    bool kills = _i >= USERS;
    struct sim_history all = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct fps_random random = fps_random_stream(seed, 1, 0);
        double rate = 0.1 * fps_random_real(&random) * fps_random_real(&random);
        g_autoptr(sim) cluster =
            cluster_of(&user, 2,
                       (struct sim_options){seed, rate, 3 * rate, rate, .checkpoint_rounds = 2,
                                            .server_bytes_per_second = SLOW_LINK});
        change_servers(cluster, &random, kills);
        finish(cluster, &user, "seed", seed);
        all.moves += sim_history(cluster)->moves;
        all.redirects += sim_history(cluster)->redirects;
        all.restarts += sim_history(cluster)->restarts;
        all.deltas += sim_history(cluster)->deltas;
    }
    ck_assert(all.moves > SEEDS / 2 && all.redirects > SEEDS / 4);
    ck_assert(user.job != NULL || all.deltas > 0);
    ck_assert_int_eq(all.restarts > 0, kills);
    g_clear_pointer(&user.job, app_runner_free);
}
END_TEST

START_TEST(sparse_keys_give_the_sums_of_a_plain_loop)
{
    struct user user = user_of(1);
    g_autoptr(app_runner) job = user.job;
    g_autoptr(sim) cluster = cluster_of(&user, 2, (struct sim_options){0});
    sim_run_to_end(cluster);
    g_autofree double *expected = toy_reference(job);
    g_autoptr(GBytes) table = sim_table(cluster, TOY_WEIGHTS);
    const char *record = fps_data_of(table);
    ck_assert_uint_eq(fps_size_of(table), 60 * (sizeof(uint64_t) + sizeof(float)));
    for (uint64_t cell = 0; cell < 60; cell++, record += sizeof(uint64_t) + sizeof(float)) {
        ck_assert_uint_eq(fps_key_at(record, 0), toy_key(cell));
        ck_assert_double_eq_tol(*(const float *)(record + sizeof(uint64_t)), expected[cell], 1e-5);
    }
}
END_TEST

static sim *dense_cluster(app_runner *job, size_t workers, struct sim_options options)
{
    sim *cluster = sim_new(job, options);
    for (size_t w = 0; w < workers; w++)
        sim_add_worker(cluster, 1, 1);
    return cluster;
}

static double last_round_seconds(const sim *cluster)
{
    return sim_history(cluster)->rounds.at[sim_history(cluster)->rounds.count - 1].seconds;
}

START_TEST(a_server_that_joins_relieves_a_saturated_link)
{
    g_autoptr(app_runner) job =
        toy_job("stateless-toy", "\"units\": 8, \"iterations\": 12, \"balance\": \"static\", "
                                 "\"params\": {\"width\": 40000}");
    g_autoptr(sim) cluster =
        dense_cluster(job, 8, (struct sim_options){.server_bytes_per_second = SLOW_LINK});
    sim_run_rounds(cluster, 3);
    double alone = last_round_seconds(cluster);
    ck_assert_double_gt(alone, (double)sim_history(cluster)->pushed_bytes / 3 / SLOW_LINK);
    sim_add_server(cluster);
    sim_add_server(cluster);
    sim_run_to_end(cluster);
    ck_assert_uint_gt(sim_shards_on(cluster, 2), 0);
    /* The table "latest" is one row, so its share of the traffic stays on one link. */
    ck_assert_double_lt(last_round_seconds(cluster), 0.8 * alone);
    ck_assert_uint_eq(sim_history(cluster)->restarts, 0);
}
END_TEST

START_TEST(large_pushes_take_turns_so_memory_does_not_follow_the_workers)
{
    g_autoptr(app_runner) job =
        toy_job("stateless-toy", "\"units\": 16, \"iterations\": 2, \"balance\": \"static\", "
                                 "\"params\": {\"width\": 600000}");
    g_autoptr(sim) few = dense_cluster(job, 4, (struct sim_options){0});
    g_autoptr(sim) many = dense_cluster(job, 16, (struct sim_options){.seed = 1, .repeat = 0.1});
    sim_run_to_end(few);
    sim_run_rounds(many, 1);
    sim_add_server(many);
    sim_kill(many, 0);
    sim_run_to_end(many);
    ck_assert_str_eq(sim_model_digest(many), sim_model_digest(few));
    ck_assert_uint_gt(sim_history(many)->folds, 4);
    ck_assert_double_lt((double)sim_history(many)->max_server_bytes,
                        1.25 * (double)sim_history(few)->max_server_bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated moves");
    TCase *crashes = test_case(suite, "crashes"), *seeds = test_case(suite, "seeds");
    tcase_add_loop_test(crashes, a_crash_at_any_step_of_a_move_leaves_the_result_right, 0,
                        3 * USERS);
    tcase_add_loop_test(seeds, servers_come_and_go_on_a_bad_network_and_only_a_death_rolls_back, 0,
                        2 * USERS);
    TCase *limits = test_case(suite, "limits");
    tcase_add_test(limits, sparse_keys_give_the_sums_of_a_plain_loop);
    tcase_add_test(limits, a_server_that_joins_relieves_a_saturated_link);
    tcase_add_test(limits, large_pushes_take_turns_so_memory_does_not_follow_the_workers);
    return suite;
}
