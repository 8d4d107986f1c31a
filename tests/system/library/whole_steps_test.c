/* Barrier mode through restarts of the coordinator and of clients: a step counts for all clients or
 * for none, and the group carries on. */
#include "tests/support/system/client.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    CLIENTS = 3,
    ROWS = 600,
    STOP_COLUMN = CLIENTS, /* rank 0 sets it, so that all clients stop at the same step */
    WIDTH,
};

/* In each step it adds 1 to its own column of every row. */
struct stepper {
    flexps_table *table;
    uint64_t rank;
    atomic_uint steps;
    atomic_bool stopping;
    GString *lost_at; /* the steps that ended with FLEXPS_LOST */
    GThread *thread;
};

static void assert_whole_steps(float (*rows)[WIDTH])
{
    for (size_t row = 0; row < ROWS; row++)
        if (rows[row][0] != rows[row][1] || rows[row][0] != rows[row][2])
            ck_abort_msg("row %zu has %g, %g and %g", row, rows[row][0], rows[row][1],
                         rows[row][2]);
}

static void *keep_stepping(void *data)
{
    struct stepper *stepper = data;
    flexps_table *table = stepper->table;
    g_autofree uint64_t *keys = client_keys(ROWS);
    float pushed[ROWS][WIDTH] = {{0}}, pulled[ROWS][WIDTH] = {{0}};
    for (size_t row = 0; row < ROWS; row++)
        pushed[row][stepper->rank] = 1;
    MUST(flexps_join(table, stepper->rank, CLIENTS, NULL));
    for (; pulled[0][STOP_COLUMN] == 0; stepper->steps++) {
        pushed[0][STOP_COLUMN] = stepper->stopping ? 1 : 0;
        MUST(flexps_push(table, KEYS(table, keys, ROWS), pushed, NULL));
        flexps_status status = flexps_clock(table, NULL);
        if (status == FLEXPS_LOST)
            g_string_append_printf(stepper->lost_at, "%u ", stepper->steps);
        else
            MUST(status);
        MUST(flexps_pull(table, KEYS(table, keys, ROWS), pulled, NULL));
        assert_whole_steps(pulled);
    }
    return NULL;
}

static void start_steppers(const struct cluster *cluster, struct stepper *steppers)
{
    struct flexps_spec spec = {WIDTH, .sync = FLEXPS_BARRIER, .checkpoint_seconds = 0.1};
    for (uint64_t rank = 0; rank < CLIENTS; rank++) {
        steppers[rank] = (struct stepper){client_create(cluster, "t", spec), rank,
                                          .lost_at = g_string_new(NULL)};
        steppers[rank].thread = g_thread_new("stepper", keep_stepping, &steppers[rank]);
    }
}

static void await_steps(const struct stepper *steppers)
{
    unsigned before = steppers[0].steps;
    AWAIT(steppers[0].steps > before + 10);
}

/* Returns whether they were told of lost steps. */
static bool stop_steppers(struct stepper *steppers)
{
    steppers[0].stopping = true;
    for (size_t rank = 0; rank < CLIENTS; rank++)
        g_thread_join(steppers[rank].thread);
    const char *lost_at = test_format("%s", steppers[0].lost_at->str);
    for (size_t rank = 0; rank < CLIENTS; rank++) {
        ck_assert_uint_eq(steppers[rank].steps, steppers[0].steps);
        ck_assert_str_eq(steppers[rank].lost_at->str, lost_at);
        g_string_free(steppers[rank].lost_at, TRUE);
        flexps_close(steppers[rank].table);
    }
    return *lost_at != '\0';
}

/* Saves the table, and returns the count of steps that every client's cell in the file must have.
 */
static double saved_steps(const struct cluster *cluster)
{
    char *line = strchr(ctl_run(cluster, 0, "tables save t -")->out, '\n');
    double steps = NAN;
    for (size_t row = 0; row < ROWS; row++, line = strchr(line, '\n')) {
        line = strchr(line, '\t');
        for (size_t rank = 0; rank < CLIENTS; rank++) {
            double cell = g_ascii_strtod(line, &line);
            steps = row + rank == 0 ? cell : steps;
            if (cell != steps)
                ck_abort_msg("row %zu, rank %zu: %g steps, not %g", row, rank, cell, steps);
        }
    }
    return steps;
}

START_TEST(a_step_counts_for_all_clients_or_none_across_restarts)
{
    bool kills = _i == 1;
    struct cluster cluster = client_cluster(2, NULL);
    struct stepper steppers[CLIENTS];
    start_steppers(&cluster, steppers);
    for (int restarts = 0; restarts < 4; restarts++) {
        await_steps(steppers);
        (kills ? command_kill : command_stop)(cluster.server);
        cluster_start_server(&cluster);
    }
    await_steps(steppers);
    if (stop_steppers(steppers)) {
        ck_assert_msg(kills, "SIGTERM lost steps");
        ck_assert_double_lt(saved_steps(&cluster), steppers[0].steps);
    } else {
        ck_assert_double_eq(saved_steps(&cluster), steppers[0].steps);
    }
}
END_TEST

START_TEST(a_step_counts_for_all_clients_or_none_when_a_shard_server_dies)
{
    struct cluster cluster = client_cluster(2, NULL);
    struct command *doomed = cluster_start_shard_server(&cluster);
    struct stepper steppers[CLIENTS];
    start_steppers(&cluster, steppers);
    await_steps(steppers);
    command_kill(doomed);
    await_steps(steppers);
    bool has_lost = stop_steppers(steppers);
    ck_assert(has_lost == (saved_steps(&cluster) < steppers[0].steps));
}
END_TEST

START_TEST(a_table_that_is_saved_during_pushes_is_as_of_one_step)
{
    struct cluster cluster = client_cluster(2, NULL);
    struct stepper steppers[CLIENTS];
    start_steppers(&cluster, steppers);
    await_steps(steppers);
    for (int saves = 0; saves < 150; saves++) {
        unsigned before = steppers[0].steps;
        ck_assert_double_ge(saved_steps(&cluster), before);
    }
    ck_assert(!stop_steppers(steppers));
}
END_TEST

enum {
    FATAL_STEP = 5,
    STEPS_TOGETHER = 20,
};

enum role {
    SURVIVOR,
    VICTIM,
    REPLACEMENT, /* has the victim's rank */
};

/* Where the victim dies and the survivor lingers, in the fatal step. */
static const struct crash {
    size_t before_table;
    bool lingers; /* until the replacement has joined both tables */
} crashes[] = {{0, false}, {1, false}, {0, true}, {1, true}};

static void meet_fate(enum role role, const struct crash *crash)
{
    if (role == VICTIM)
        raise(SIGKILL);
    AWAIT(role != SURVIVOR || !crash->lingers || g_file_test("rejoined", G_FILE_TEST_EXISTS));
}

/* Adds 1 to the row of its role in two tables, until the replacement has taken enough steps. */
static void train_two_tables(const struct cluster *cluster, enum role role,
                             const struct crash *crash)
{
    flexps_table *tables[2];
    for (size_t t = 0; t < 2; t++) {
        tables[t] = client_open((struct flexps_options){cluster->url, .wait_seconds = 30},
                                t == 0 ? "a" : "b");
        MUST(flexps_join(tables[t], role != SURVIVOR, 2, NULL));
    }
    if (role == REPLACEMENT)
        test_write("rejoined", "");
    for (int step = 0; client_get(tables[1], REPLACEMENT) < STEPS_TOGETHER; step++)
        for (size_t t = 0; t < 2; t++) {
            MUST(client_add(tables[t], role, 1));
            if (step == FATAL_STEP && t == crash->before_table)
                meet_fate(role, crash);
            MUST(flexps_clock(tables[t], NULL));
        }
    flexps_close(tables[0]);
    flexps_close(tables[1]);
}

static pid_t fork_client(const struct cluster *cluster, enum role role, const struct crash *crash)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct flexps_spec spec = {1, .sync = FLEXPS_BARRIER};
    flexps_close(client_create(cluster, "a", spec));
    flexps_close(client_create(cluster, "b", spec));
    train_two_tables(cluster, role, crash);
    _exit(0);
}

static int wait_status(pid_t child)
{
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

START_TEST(a_group_on_two_tables_carries_on_when_a_client_is_restarted_within_its_lease)
{
    const struct crash *crash = &crashes[_i];
    struct cluster cluster = client_cluster(1, "\"lease_seconds\": 2");
    pid_t survivor = fork_client(&cluster, SURVIVOR, crash);
    ck_assert_int_eq(wait_status(fork_client(&cluster, VICTIM, crash)), SIGKILL);
    ck_assert_int_eq(wait_status(fork_client(&cluster, REPLACEMENT, crash)), 0);
    ck_assert_int_eq(wait_status(survivor), 0);
    for (size_t t = 0; t < 2; t++) {
        g_autoptr(flexps_table) table =
            client_open((struct flexps_options){.server = cluster.url}, t == 0 ? "a" : "b");
        ck_assert_float_eq(client_get(table, VICTIM), FATAL_STEP + (t < crash->before_table));
        ck_assert_float_eq(client_get(table, REPLACEMENT), STEPS_TOGETHER);
        ck_assert_float_ge(client_get(table, SURVIVOR), FATAL_STEP + STEPS_TOGETHER - 1);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("whole steps");
    TCase *steps = system_case(suite, "steps");
    tcase_add_loop_test(steps, a_step_counts_for_all_clients_or_none_across_restarts, 0, 2);
    tcase_add_test(steps, a_step_counts_for_all_clients_or_none_when_a_shard_server_dies);
    tcase_add_test(steps, a_table_that_is_saved_during_pushes_is_as_of_one_step);
    TCase *rejoining = system_case(suite, "rejoining");
    tcase_add_loop_test(
        rejoining, a_group_on_two_tables_carries_on_when_a_client_is_restarted_within_its_lease, 0,
        G_N_ELEMENTS(crashes));
    return suite;
}
