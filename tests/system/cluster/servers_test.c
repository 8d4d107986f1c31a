/* Shard servers: their names, `flexpsctl servers`, and jobs whose shards move while they run. */
#include "tests/support/system/client.h"
#include "tests/support/system/jobs.h"

#define NAMED_HEAD "\"name\": \"head\""

enum {
    SPARSE_SGD = JOB_APPS
};

static const char *job_of(int kind, unsigned length)
{
    if (kind != SPARSE_SGD)
        return job_checkpointed((enum job_app)kind, length);
    command_run(0, "flexpsctl generate table --records 4000 --features 1000000 --nonzeros 30 "
                   "--classes 8 --output clicks.libsvm"); /* large enough for a lazy table */
    test_write("clicks.json",
               "{\"app\": \"linear\", \"input\": {\"path\": \"clicks.libsvm\"}, \"params\": "
               "{\"solver\": \"sgd\"}, \"units\": 8, \"checkpoint_seconds\": 0.02}");
    return test_format("clicks.json --set iterations=%u", 20 * length);
}

static bool has_ended(const struct cluster *cluster, const char *id)
{
    return *fps_json_text_at(cluster_await_rounds(cluster, id, 0), "model_digest") != '\0';
}

/* These two also return once the job has ended. */
static void await_shards(const struct cluster *cluster, const char *id, const char *server)
{
    AWAIT(fps_json_number_at(cluster_server_status(cluster, server), "shards") > 0 ||
          has_ended(cluster, id));
}

static void await_more_rounds(const struct cluster *cluster, const char *id)
{
    double before = fps_json_number_at(cluster_await_rounds(cluster, id, 0), "rounds");
    AWAIT(fps_json_number_at(cluster_await_rounds(cluster, id, 0), "rounds") > before ||
          has_ended(cluster, id));
}

/* Submits ever longer jobs until one outlasts `disturb`, and returns its id. */
static const char *submit_and_disturb(const struct cluster *cluster, int kind, const char **job,
                                      void (*disturb)(const struct cluster *, const char *id))
{
    for (unsigned length = 1;; length *= 2) {
        const char *id = cluster_submit(cluster, *job = job_of(kind, length));
        cluster_await_checkpoint(cluster, id, 0);
        disturb(cluster, id);
        if (!has_ended(cluster, id))
            return id;
        ctl_run(cluster, 0, "undrain w1");
    }
}

static void assert_ends_undisturbed(const struct cluster *cluster, const char *id, const char *job)
{
    const char *digest = summary_digest(ctl_json(cluster, "wait %s", id));
    ck_assert_str_eq(digest,
                     cluster_digest(cluster, test_format("%s --set checkpoint_seconds=1000", job)));
}

/* Every shard leaves the coordinator, and comes back. */
static void join_and_drain(const struct cluster *cluster, const char *id)
{
    static unsigned joined;
    const char *name = test_format("s%u", ++joined);
    cluster_start_named_server(cluster, name);
    AWAIT(cluster_server_status(cluster, name) != NULL);
    await_shards(cluster, id, name);
    assert_number(ctl_json(cluster, "drain head"), "shards", 0);
    await_more_rounds(cluster, id);
    ctl_run(cluster, 0, "undrain head");
    assert_number(ctl_json(cluster, "drain %s", name), "shards", 0);
}

START_TEST(a_job_keeps_its_digest_and_never_restarts_while_servers_join_and_drain)
{
    struct cluster cluster = cluster_start(2, NAMED_HEAD);
    const char *job = NULL, *id = submit_and_disturb(&cluster, _i, &job, join_and_drain);
    assert_ends_undisturbed(&cluster, id, job);
    ck_assert_ptr_nonnull(cluster_event(&cluster, id, "shards_moved"));
    ck_assert_ptr_null(cluster_event(&cluster, id, "job_restarted"));
}
END_TEST

static void await_state(const struct cluster *cluster, const char *name, const char *state)
{
    AWAIT(strcmp(fps_json_text_at(cluster_server_status(cluster, name), "state"), state) == 0);
}

static void drain_the_worker(const struct cluster *cluster, G_GNUC_UNUSED const char *id)
{
    ctl_run(cluster, 0, "drain w1");
}

/* The source has every shard, and the target is frozen, so the move between them stalls. Without a
 * worker, the job cannot end meanwhile. */
START_TEST(a_job_keeps_its_digest_when_a_server_dies_during_a_move)
{
    static const int kinds[] = {JOB_PAGERANK, JOB_LDA, SPARSE_SGD};
    bool kills_source = _i % 2 == 1;
    struct cluster cluster = cluster_start(1, NAMED_HEAD ", \"lease_seconds\": 3");
    struct command *source = cluster_start_named_server(&cluster, "source");
    struct command *target = cluster_start_named_server(&cluster, "target");
    cluster_await_servers(&cluster, 3);
    ctl_run(&cluster, 0, "drain head");
    ctl_run(&cluster, 0, "drain target");
    const char *job = NULL,
               *id = submit_and_disturb(&cluster, kinds[_i / 2], &job, drain_the_worker);
    command_freeze(target);
    ctl_run(&cluster, 0, "undrain target");
    AWAIT(cluster_event(&cluster, "", "server_suspect") != NULL);
    command_kill(kills_source ? source : target);
    if (kills_source)
        command_thaw(target);
    AWAIT(cluster_event(&cluster, "", "server_dead") != NULL);
    ctl_run(&cluster, 0, "undrain w1");
    assert_ends_undisturbed(&cluster, id, job);
    ck_assert((cluster_event(&cluster, id, "job_restarted") != NULL) == kills_source);
}
END_TEST

static void create_table(const struct cluster *cluster)
{
    g_autoptr(flexps_table) table = client_create(cluster, "t", (struct flexps_spec){.width = 1});
    MUST(client_add(table, 1, 5));
    MUST(flexps_flush(table, NULL));
}

static void assert_table_is_whole(const struct cluster *cluster)
{
    g_autoptr(flexps_table) table =
        client_open((struct flexps_options){.server = cluster->url}, "t");
    ck_assert_float_eq(client_get(table, 1), 5);
}

START_TEST(servers_lists_the_coordinator_and_each_server_under_a_name_of_its_own)
{
    struct cluster cluster = client_cluster(3, NULL);
    cluster_start_named_server(&cluster, "rack-7");
    cluster_await_servers(&cluster, 4);
    create_table(&cluster);
    const char *text = ctl_run(&cluster, 0, "servers")->out;
    ck_assert(g_regex_match_simple("^NAME +STATE +SHARDS +MEMORY +SPEED\n\\S+ +coordinator +64 ",
                                   text, 0, 0));
    ck_assert(g_regex_match_simple("\nrack-7 +ready +64 .* of ", text, 0, 0));
    json_t *servers = ctl_json(&cluster, "servers");
    ck_assert_uint_eq(json_array_size(servers), 4);
    for (size_t i = 0; i < 4; i++) {
        json_t *server = json_array_get(servers, i);
        const char *name = fps_json_text_at(server, "name");
        assert_contains(text, test_format("\n%s ", name));
        ck_assert_ptr_eq(system_json_find(servers, "name", name), server);
        ck_assert(json_is_true(fps_json_at(server, "coordinator")) == (i == 0));
        assert_number(server, "shards", 64);
        ck_assert_double_gt(fps_json_number_at(server, "memory_bytes"), 0);
    }
    assert_contains(fps_json_text_at(cluster_server_status(&cluster, "rack-7"), "url"),
                    "/rack-7.sock");
    assert_member(
        ctl_json(&cluster, "drain %s", fps_json_text_at(json_array_get(servers, 1), "name")),
        "state", "drained");
}
END_TEST

START_TEST(a_servers_name_stays_drained_through_restarts)
{
    struct cluster cluster = client_cluster(1, NULL);
    struct command *server = cluster_start_named_server(&cluster, "s1");
    create_table(&cluster);
    cluster_await_shards_on(&cluster, "s1");
    assert_contains(ctl_run(&cluster, 0, "drain s1")->out, "s1 is drained, and can be stopped");
    command_kill(server);
    command_stop(cluster.server);
    cluster_start_server(&cluster);
    cluster_start_named_server(&cluster, "s1");
    await_state(&cluster, "s1", "drained");
    assert_table_is_whole(&cluster);
    assert_number(cluster_server_status(&cluster, "s1"), "shards", 0);
    ck_assert_ptr_null(cluster_event(&cluster, "", "table_rolled_back"));
    assert_contains(ctl_run(&cluster, 0, "undrain s1")->out, "s1 takes shards again");
    cluster_await_shards_on(&cluster, "s1");
    assert_table_is_whole(&cluster);
}
END_TEST

START_TEST(a_drained_coordinator_holds_shards_only_while_no_other_server_can)
{
    struct cluster cluster = client_cluster(1, NAMED_HEAD);
    assert_contains(command_finish(cluster_start_named_server(&cluster, "head"), 1)->err,
                    "its own --name");
    create_table(&cluster);
    assert_refused(5, "still has 256 shards", "%s", ctl_line(&cluster, "drain head --timeout 0.2"));
    struct command *server = cluster_start_named_server(&cluster, "s1");
    assert_contains(ctl_run(&cluster, 0, "drain head")->out, "goes on coordinating");
    AWAIT(cluster_event(&cluster, "", "server_drained") != NULL);
    assert_number(cluster_server_status(&cluster, "s1"), "shards", 256);
    assert_table_is_whole(&cluster);
    command_stop(server);
    assert_number(cluster_server_status(&cluster, "head"), "shards", 256);
    assert_table_is_whole(&cluster);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("servers");
    TCase *names = system_case(suite, "names");
    tcase_add_test(names, servers_lists_the_coordinator_and_each_server_under_a_name_of_its_own);
    tcase_add_test(names, a_servers_name_stays_drained_through_restarts);
    tcase_add_test(names, a_drained_coordinator_holds_shards_only_while_no_other_server_can);
    TCase *moves = system_case(suite, "moves");
    tcase_add_loop_test(moves,
                        a_job_keeps_its_digest_and_never_restarts_while_servers_join_and_drain, 0,
                        SPARSE_SGD + 1);
    TCase *deaths = system_case(suite, "deaths");
    tcase_add_loop_test(deaths, a_job_keeps_its_digest_when_a_server_dies_during_a_move, 0, 6);
    return suite;
}
