/* Daemons die, freeze and compete for an address or a state folder, and jobs still end on the same
 * model. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include "proto/net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A job may end before a fault reaches it, so tests double this until one was caught running. */
enum {
    FIRST_ITERATIONS = 600
};

static void (*const faults[])(struct command *) = {command_kill, command_stop, command_freeze};

START_TEST(losing_a_worker_mid_job_changes_nothing)
{
    struct cluster cluster = cluster_start(1, "\"lease_seconds\": 1.5");
    bool caught = false;
    for (unsigned iterations = FIRST_ITERATIONS; !caught; iterations *= 2) {
        struct command *victim = cluster_start_worker(&cluster, 1, NULL);
        command_await_text(victim, "joined");
        const char *id =
            cluster_submit(&cluster, test_format("%s --set balance=static", job_ring(iterations)));
        cluster_await_rounds(&cluster, id, 1);
        faults[_i](victim);
        const char *digest = summary_digest(ctl_json(&cluster, "wait %s", id));
        ck_assert_str_eq(digest, cluster_digest(&cluster, job_ring(iterations)));
        caught = cluster_event(&cluster, id, "job_lost_worker") != NULL;
    }
}
END_TEST

START_TEST(a_worker_declared_dead_rejoins_its_job)
{
    struct cluster cluster = cluster_start(1, "\"lease_seconds\": 1");
    const char *id = cluster_submit(&cluster, job_endless());
    cluster_await_rounds(&cluster, id, 1);
    command_freeze(cluster.workers[0]);
    AWAIT(system_json_find(ctl_json(&cluster, "workers"), "state", "dead") != NULL);
    AWAIT(g_strrstr(ctl_run(&cluster, 0, "jobs")->out, "none is connected") != NULL);
    double rounds = fps_json_number_at(ctl_json(&cluster, "show %s", id), "rounds");
    command_thaw(cluster.workers[0]);
    cluster_await_rounds(&cluster, id, rounds + 10);
}
END_TEST

START_TEST(a_restarted_server_resumes_its_job_and_serves_old_ones)
{
    struct cluster cluster = cluster_start(2, NULL);
    ctl_run(&cluster, 0, "run %s", job_tiny());
    bool caught = false;
    for (unsigned iterations = FIRST_ITERATIONS; !caught; iterations *= 2) {
        const char *name = test_format("ring%u", iterations);
        struct command *run =
            ctl_start(&cluster, "run %s --set name=%s --json", job_ring(iterations), name);
        cluster_await_rounds(&cluster, name, 1);
        faults[_i](cluster.server);
        cluster_start_server(&cluster);
        const char *digest = summary_digest(system_json(command_finish(run, 0)->out));
        ck_assert_str_eq(digest, cluster_digest(&cluster, job_ring(iterations)));
        g_autoptr(json_t) rounds =
            fps_json_from_lines(test_read(test_format("%s-out/rounds.jsonl", name)));
        ck_assert_uint_eq(json_array_size(rounds), iterations);
        caught = cluster_event(&cluster, name, "job_restarted") != NULL;
    }
    ctl_run(&cluster, 0, "fetch tiny --output again");
    assert_tiny_ranks("again");
}
END_TEST

START_TEST(a_daemon_stops_while_its_peer_is_frozen)
{
    struct cluster cluster = cluster_start(1, NULL);
    cluster_await_rounds(&cluster, cluster_submit(&cluster, job_endless()), 1);
    struct command *pair[] = {cluster.server, cluster.workers[0]};
    command_freeze(pair[_i]);
    command_stop(pair[1 - _i]);
}
END_TEST

/* Each stop has a small chance of falling in the middle of a message. */
START_TEST(busy_workers_always_stop)
{
    struct cluster cluster = cluster_start(0, NULL);
    for (int job = 0; job < 3; job++)
        cluster_submit(&cluster, job_endless());
    double rounds = 0;
    while (cluster.worker_count < CLUSTER_MAX_WORKERS) {
        struct command *worker = cluster_start_worker(&cluster, 1, NULL);
        rounds = fps_json_number_at(cluster_await_rounds(&cluster, "ring", rounds + 10), "rounds");
        command_stop(worker);
    }
}
END_TEST

START_TEST(a_worker_stops_while_it_dials_a_frozen_server)
{
    struct cluster cluster = cluster_start(0, NULL);
    command_freeze(cluster.server);
    struct command *worker = cluster_start_worker(&cluster, 1, NULL);
    AWAIT(g_file_test("cache-w1/format", G_FILE_TEST_EXISTS));
    command_stop(worker);
}
END_TEST

START_TEST(a_killed_workers_name_passes_to_its_successor)
{
    struct cluster cluster = cluster_start(1, NULL);
    command_kill(cluster.workers[0]);
    command_await_text(command_start("%s", cluster.workers[0]->line), "joined");
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "workers")), 1);
    ctl_run(&cluster, 0, "run %s", job_tiny());
}
END_TEST

static void assert_answers_everywhere(const struct cluster *cluster)
{
    ctl_run(cluster, 0, "status");
    command_run(0, "flexpsctl status --server %s --token-file %s/user.token", cluster->tcp_url,
                cluster->state_dir);
}

START_TEST(a_second_server_does_not_disturb_the_first)
{
    struct cluster cluster = cluster_start(1, NULL);
    assert_refused(1, "another server is using the state folder",
                   "flexps-server --state-dir %s --listen ipc://other.sock", cluster.state_dir);
    assert_refused(1, "another server is using the state folder",
                   "flexpsctl run %s --local --state-dir %s", job_tiny(), cluster.state_dir);
    const char *taken[] = {cluster.tcp_url, cluster.url};
    for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
        assert_refused(1, test_format("cannot listen on %s: Address in use", taken[i]),
                       "flexps-server --state-dir other --listen %s", taken[i]);
    assert_answers_everywhere(&cluster);
    ctl_run(&cluster, 0, "run %s", job_tiny());
}
END_TEST

/* Hangs up before the greeting, as a health check does. */
static void probe(const void *address, socklen_t size_bytes)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_ge(fd, 0);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    if (connect(fd, address, size_bytes) == 0 || errno == EINPROGRESS)
        shutdown(fd, SHUT_WR);
    close(fd);
}

START_TEST(the_server_still_accepts_after_health_probes)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *id = cluster_submit(&cluster, job_endless());
    struct sockaddr_un ipc = {.sun_family = AF_UNIX};
    g_strlcpy(ipc.sun_path, cluster.socket_path, sizeof ipc.sun_path);
    struct sockaddr_in tcp = {.sin_family = AF_INET,
                              .sin_port = htons((uint16_t)fps_address_port(cluster.tcp_url)),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    /* While frozen the server cannot accept, so it sees each connection only after it was
     * closed. */
    command_freeze(cluster.server);
    for (int i = 0; i < 3; i++) {
        probe(&ipc, sizeof ipc);
        probe(&tcp, sizeof tcp);
    }
    command_thaw(cluster.server);
    assert_answers_everywhere(&cluster);
    double rounds = fps_json_number_at(ctl_json(&cluster, "show %s", id), "rounds");
    cluster_await_rounds(&cluster, id, rounds + 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("faults");
    TCase *workers = system_case(suite, "workers");
    tcase_add_loop_test(workers, losing_a_worker_mid_job_changes_nothing, 0, G_N_ELEMENTS(faults));
    tcase_add_test(workers, a_worker_declared_dead_rejoins_its_job);
    tcase_add_test(workers, a_killed_workers_name_passes_to_its_successor);

    TCase *server = system_case(suite, "server");
    tcase_add_loop_test(server, a_restarted_server_resumes_its_job_and_serves_old_ones, 0, 2);
    tcase_add_test(server, a_second_server_does_not_disturb_the_first);
    tcase_add_test(server, the_server_still_accepts_after_health_probes);

    TCase *stopping = system_case(suite, "stopping");
    tcase_add_loop_test(stopping, a_daemon_stops_while_its_peer_is_frozen, 0, 2);
    tcase_add_test(stopping, busy_workers_always_stop);
    tcase_add_test(stopping, a_worker_stops_while_it_dials_a_frozen_server);
    return suite;
}
