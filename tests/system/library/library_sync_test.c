/* Clocks and barriers among real clients. */
#include "common/base/random.h"
#include "tests/support/system/client.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    CLIENTS = 3,
    STEPS = 12,
    KEY_COUNT = 50,
};

struct trainer {
    flexps_table *table;
    uint64_t rank;
};

/* The gradients depend on the rows, so a step that saw too much or too little would show. */
static void *train(void *data)
{
    struct trainer *trainer = data;
    flexps_table *table = trainer->table;
    struct fps_random random = {trainer->rank};
    MUST(flexps_join(table, trainer->rank, CLIENTS, NULL));
    for (uint64_t step = 0; step < STEPS - trainer->rank; step++) {
        uint64_t keys[KEY_COUNT];
        float values[KEY_COUNT];
        for (size_t i = 0; i < KEY_COUNT; i++)
            keys[i] = fps_random_below(&random, KEY_COUNT);
        g_usleep((gulong)g_random_int_range(0, 2000));
        MUST(flexps_pull(table, KEYS(table, keys, KEY_COUNT), values, NULL));
        for (size_t i = 0; i < KEY_COUNT; i++)
            values[i] -= (float)fps_random_real(&random);
        MUST(flexps_push_pull(table, KEYS(table, keys, KEY_COUNT), values, values, NULL));
    }
    MUST(flexps_barrier(table, NULL));
    return NULL;
}

static void train_together(const struct cluster *cluster, const char *name, float *model)
{
    struct flexps_spec spec = {1, .optimizer = FLEXPS_ADAM, .learning_rate = 0.05,
                               .sync = FLEXPS_BARRIER};
    struct trainer trainers[CLIENTS];
    GThread *threads[CLIENTS];
    for (uint64_t rank = 0; rank < CLIENTS; rank++) {
        trainers[rank] = (struct trainer){client_create(cluster, name, spec), rank};
        threads[rank] = g_thread_new("trainer", train, &trainers[rank]);
    }
    for (uint64_t rank = 0; rank < CLIENTS; rank++)
        g_thread_join(threads[rank]);
    for (uint64_t key = 0; key < KEY_COUNT; key++)
        model[key] = client_get(trainers[0].table, key);
    for (uint64_t rank = 0; rank < CLIENTS; rank++) {
        struct flexps_progress progress;
        MUST(flexps_progress_of(trainers[rank].table, &progress));
        ck_assert_uint_eq(progress.clock, STEPS);
        flexps_close(trainers[rank].table);
    }
}

START_TEST(barrier_mode_gives_the_same_bits_on_any_number_of_servers)
{
    float alone[KEY_COUNT], spread[KEY_COUNT];
    struct cluster cluster = client_cluster(1, NULL);
    train_together(&cluster, "alone", alone);
    cluster_start_shard_server(&cluster);
    cluster_start_shard_server(&cluster);
    train_together(&cluster, "spread", spread);
    ck_assert_float_gt(alone[0], 0.1F);
    ck_assert_mem_eq(alone, spread, sizeof alone);
}
END_TEST

static void open_pair(const struct cluster *cluster, struct flexps_spec spec, flexps_table **pair)
{
    for (int rank = 0; rank < 2; rank++)
        pair[rank] = client_create(cluster, "t", spec);
    client_join_all(pair, 2);
}

START_TEST(a_client_leads_by_no_more_than_the_staleness)
{
    struct cluster cluster = client_cluster(1, NULL);
    flexps_close(client_create(&cluster, "t",
                               (struct flexps_spec){1, .sync = FLEXPS_STALE, .staleness = 2}));
    g_autoptr(flexps_table) fast =
        client_open((struct flexps_options){cluster.url, .wait_seconds = 0.05}, "t");
    g_autoptr(flexps_table) slow = client_open((struct flexps_options){.server = cluster.url}, "t");
    assert_status(flexps_join(fast, 0, 2, NULL), FLEXPS_TIMEOUT, "still waiting for rank 1");
    MUST(flexps_join(slow, 1, 2, NULL));
    MUST(flexps_join(fast, 0, 2, NULL));
    MUST(flexps_clock(fast, NULL));
    MUST(flexps_clock(fast, NULL));
    assert_status(flexps_clock(fast, NULL), FLEXPS_TIMEOUT, "still waiting for rank 1");
    assert_status(flexps_barrier(fast, NULL), FLEXPS_INVALID, "repeat that first");
    MUST(flexps_clock(slow, NULL));
    MUST(flexps_clock(fast, NULL));
    struct flexps_progress progress;
    MUST(flexps_progress_of(fast, &progress));
    ck_assert(progress.clock == 3 && progress.slowest == 1 && progress.clients == 2);
}
END_TEST

START_TEST(a_step_counts_beside_an_assignment_and_after_a_longer_client_has_left)
{
    struct cluster cluster = client_cluster(1, NULL);
    flexps_table *pair[2];
    flexps_ticket *ticket = NULL;
    open_pair(&cluster, (struct flexps_spec){1, .sync = FLEXPS_BARRIER, .memory_bytes = 48}, pair);
    MUST(client_add(pair[0], 1, 1));
    MUST(client_add(pair[1], 1, 10));
    MUST(flexps_assign(pair[1], KEYS(pair[1], &(uint64_t){2}, 1), &(float){9}, NULL));
    MUST(flexps_barrier(pair[0], &ticket));
    for (int step = 0; step < 3; step++)
        MUST(flexps_clock(pair[1], NULL));
    flexps_close(pair[1]);
    MUST(flexps_wait(ticket));
    MUST(client_add(pair[0], 1, 100));
    MUST(flexps_clock(pair[0], NULL));
    ck_assert_float_eq(client_get(pair[0], 1), 111);
    flexps_close(pair[0]);
}
END_TEST

/* Forks a client before this process connects. The client pushes, and stops itself in the middle of
 * a step. */
static pid_t start_victim(const struct cluster *cluster, struct flexps_spec spec)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    flexps *connection = NULL;
    flexps_table *table = NULL;
    if (flexps_connect(&(struct flexps_options){.server = cluster->url}, &connection) ||
        flexps_create(connection, "t", &spec, &table) || flexps_join(table, 1, 2, NULL) ||
        client_add(table, 1, 100))
        _exit(1);
    raise(SIGSTOP);
    _exit(flexps_clock(table, NULL) != FLEXPS_LOST || flexps_join(table, 1, 2, NULL) ||
          client_add(table, 1, 10) || flexps_clock(table, NULL));
}

START_TEST(a_dead_client_blocks_nobody_past_its_lease_and_its_partial_step_is_dropped)
{
    struct cluster cluster = client_cluster(1, "\"lease_seconds\": 2");
    struct flexps_spec spec = {1, .sync = FLEXPS_BARRIER};
    pid_t victim = start_victim(&cluster, spec);
    g_autoptr(flexps_table) table = client_create(&cluster, "t", spec);
    MUST(flexps_join(table, 0, 2, NULL));
    int status = -1;
    ck_assert(waitpid(victim, &status, WUNTRACED) == victim && WIFSTOPPED(status));
    MUST(client_add(table, 1, 1));
    ck_assert_float_eq(client_get(table, 1), 0);
    MUST(flexps_barrier(table, NULL));
    ck_assert_float_eq(client_get(table, 1), 1);
    ck_assert_ptr_nonnull(cluster_event(&cluster, "", "client_dead"));

    kill(victim, SIGCONT);
    AWAIT(fps_json_number_at(client_table_status(&cluster, "t"), "clients") == 2);
    MUST(flexps_clock(table, NULL));
    ck_assert_float_eq(client_get(table, 1), 11);
    ck_assert(waitpid(victim, &status, 0) == victim && status == 0);
}
END_TEST

/* Ends a step of both, and returns its status, which must be the same for both. */
static flexps_status clock_both(flexps_table **pair)
{
    flexps_ticket *ticket = NULL;
    MUST(flexps_clock(pair[0], &ticket));
    flexps_status status = flexps_clock(pair[1], NULL);
    ck_assert_int_eq(flexps_wait(ticket), status);
    return status;
}

START_TEST(a_step_that_a_restart_interrupts_counts_in_full)
{
    struct cluster cluster = client_cluster(1, NULL);
    flexps_table *pair[2];
    flexps_ticket *ticket = NULL;
    open_pair(&cluster, (struct flexps_spec){1, .sync = FLEXPS_BARRIER}, pair);
    for (int step = 1; step <= 2; step++) {
        MUST(client_add(pair[0], 1, 1));
        assert_status(flexps_flush(pair[0], NULL), FLEXPS_INVALID, "call that first");
        cluster_kill_and_restart(&cluster);
        MUST(client_add(pair[1], 1, 10));
        MUST(clock_both(pair));
        MUST(flexps_flush(pair[0], NULL));
        ck_assert_float_eq(client_get(pair[1], 1), 11 * (float)step);
    }
    MUST(flexps_clock(pair[0], &ticket));
    flexps_close(pair[0]);
    flexps_close(pair[1]);
    ck_assert(flexps_ready(ticket, 0));
    flexps_wait(ticket);
}
END_TEST

START_TEST(all_members_learn_of_lost_steps_at_the_same_step_and_only_once)
{
    struct cluster cluster = client_cluster(1, NULL);
    flexps_table *pair[2];
    open_pair(&cluster, (struct flexps_spec){1, .sync = FLEXPS_BARRIER}, pair);
    MUST(client_add(pair[0], 1, 1));
    MUST(clock_both(pair));
    MUST(flexps_flush(pair[0], NULL));
    MUST(client_add(pair[0], 1, 10));
    MUST(clock_both(pair));
    MUST(client_add(pair[0], 1, 100));
    cluster_kill_and_restart(&cluster);
    MUST(client_add(pair[1], 1, 1000));
    assert_status(clock_both(pair), FLEXPS_LOST, "checkpoint");
    ck_assert_float_eq(client_get(pair[1], 1), 1101);
    MUST(clock_both(pair));
    for (int rank = 0; rank < 2; rank++) {
        MUST(flexps_flush(pair[rank], NULL));
        flexps_close(pair[rank]);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("library sync");
    TCase *all = system_case(suite, "library sync");
    tcase_add_test(all, barrier_mode_gives_the_same_bits_on_any_number_of_servers);
    tcase_add_test(all, a_client_leads_by_no_more_than_the_staleness);
    tcase_add_test(all, a_step_counts_beside_an_assignment_and_after_a_longer_client_has_left);
    tcase_add_test(all, a_dead_client_blocks_nobody_past_its_lease_and_its_partial_step_is_dropped);
    tcase_add_test(all, a_step_that_a_restart_interrupts_counts_in_full);
    tcase_add_test(all, all_members_learn_of_lost_steps_at_the_same_step_and_only_once);
    return suite;
}
