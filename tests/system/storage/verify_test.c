/* Checking stored data: a running job's checkpoints, and what the health check and metrics show. */
#include "tests/support/system/disk.h"
#include "tests/support/system/events.h"
#include "tests/support/system/filled_table.h"
#include "tests/support/system/http.h"
#include "tests/support/system/jobs.h"

#define METRICS "\"metrics\": \"127.0.0.1:0\""

static double checkpoint_round(const struct cluster *cluster, const char *id)
{
    return fps_json_number_at(ctl_json(cluster, "show %s", id), "checkpoint_round");
}

/* Leaves a running job with one checkpoint, from a restart. No other is due. */
static const char *start_checkpointed_job(struct cluster *cluster)
{
    const char *id = cluster_submit(cluster, test_format("%s --set checkpoint_seconds=3600",
                                                         job_checkpointed(JOB_LDA, 1000000)));
    cluster_await_rounds(cluster, id, 3);
    command_stop(cluster->server);
    cluster_start_server(cluster);
    events_await(cluster, "job_restarted", "going on from the checkpoint");
    AWAIT(checkpoint_round(cluster, id) > 0);
    return id;
}

START_TEST(a_running_jobs_damaged_checkpoint_is_written_anew)
{
    struct cluster cluster =
        cluster_start(1, _i == 0 ? "\"verify_seconds\": 0" : "\"verify_seconds\": 0.2");
    const char *id = start_checkpointed_job(&cluster);
    const char *path = disk_largest_file(test_format("%s/checkpoints", cluster.state_dir));
    double round = checkpoint_round(&cluster, id);
    ck_assert(disk_flip(path, 0.5, 4));
    if (_i == 0)
        assert_contains(ctl_run(&cluster, 0, "verify --repair")->out, path);
    events_await(&cluster, _i == 0 ? "damage_repaired" : "damage_found", path);
    AWAIT(disk_has_set_aside(path));
    cluster_kill_and_restart(&cluster);
    AWAIT(events_count(&cluster, "job_restarted", "") == 2);
    ck_assert_uint_eq(events_count(&cluster, "job_restarted", "going on from the checkpoint"), 2);
    ck_assert_uint_eq(events_count(&cluster, "checkpoint_damaged", ""), 0);
    AWAIT(checkpoint_round(&cluster, id) > round);
}
END_TEST

/* The first sample of a metric, or NAN. */
static double sample(uint16_t port, const char *name)
{
    const char *line = strstr(http_body(port, "/metrics"), test_format("\n%s", name));
    return line != NULL ? g_ascii_strtod(strchr(line, ' '), NULL) : (double)NAN;
}

static const json_t *first_detail(uint16_t port, const char *list)
{
    return json_array_get(fps_json_at(system_json(http_body(port, "/health/details")), list), 0);
}

START_TEST(health_and_metrics_show_damage_until_it_is_repaired)
{
    struct cluster cluster = cluster_start(1, METRICS ", \"verify_seconds\": 0.2");
    uint16_t port = http_port(cluster.server);
    ctl_run(&cluster, 0, "run %s", job_tiny());
    AWAIT(sample(port, "flexps_verify_age_seconds") >= 0);
    assert_contains(http_get(port, "/health"), "HTTP/1.1 200");
    const char *path = test_format("%s/store/blobs%s", cluster.state_dir,
                                   strrchr(disk_largest_file("cache-w1/blobs"), '/'));
    ck_assert(disk_flip(path, 0.5, 1));
    AWAIT(sample(port, "flexps_damaged") == 1);
    assert_contains(http_get(port, "/health"), "HTTP/1.1 503");
    assert_contains(http_body(port, "/health"), "stored data is damaged");
    assert_contains(json_string_value(first_detail(port, "storage.damage")), path);
    ck_assert(disk_flip(path, 0.5, 1));
    AWAIT(sample(port, "flexps_damaged") == 0);
    assert_contains(http_get(port, "/health"), "HTTP/1.1 200");
    ck_assert_uint_eq(events_count(&cluster, "damage_found", path), 1);
}
END_TEST

START_TEST(they_show_a_tables_size_and_the_age_of_its_checkpoint)
{
    struct cluster cluster = client_cluster(1, METRICS);
    uint16_t port = http_port(cluster.server);
    g_autoptr(flexps_table) table = filled_table_create(&cluster, true);
    AWAIT(sample(port, "flexps_table_checkpoint_age_seconds{name=\"t\"}") > 1);
    double flushed_seconds = fps_wall_seconds();
    MUST(flexps_flush(table, NULL));
    AWAIT(sample(port, "flexps_table_rows{name=\"t\"}") == FILLED_ROWS);
    const json_t *details = first_detail(port, "tables");
    ck_assert_double_le(fps_json_number_at(details, "checkpoint_age_seconds"),
                        fps_wall_seconds() - flushed_seconds + 0.01);
    double size_bytes = sample(port, "flexps_table_bytes");
    ck_assert_double_ge(size_bytes, sizeof(float) * FILLED_ROWS * FILLED_WIDTH);
    ck_assert_double_gt(sample(port, "flexps_table_limit_bytes"), size_bytes);
    assert_number(details, "bytes", size_bytes);
    AWAIT(sample(port, "flexps_server_reserved_bytes") >= size_bytes);
}
END_TEST

START_TEST(they_show_a_jobs_reservations_and_the_age_of_its_checkpoint)
{
    struct cluster cluster = cluster_start(1, METRICS);
    uint16_t port = http_port(cluster.server);
    const char *id = cluster_submit(&cluster, job_endless());
    AWAIT(sample(port, "flexps_job_checkpoint_age_seconds") > 0);
    AWAIT(sample(port, "flexps_worker_reserved_bytes") > 0);
    ck_assert_double_gt(sample(port, "flexps_server_reserved_bytes"), 0);
    assert_member(first_detail(port, "jobs"), "id", id);
    ck_assert_double_gt(fps_json_number_at(first_detail(port, "workers"), "reserved_bytes"), 0);
    ck_assert_double_gt(fps_json_number_at(first_detail(port, "servers"), "reserved_bytes"), 0);
    ctl_run(&cluster, 0, "cancel %s", id);
    AWAIT(sample(port, "flexps_worker_reserved_bytes") == 0);
    AWAIT(sample(port, "flexps_server_reserved_bytes") == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("verify");
    TCase *tcase = system_case(suite, "verify");
    tcase_add_loop_test(tcase, a_running_jobs_damaged_checkpoint_is_written_anew, 0, 2);
    tcase_add_test(tcase, health_and_metrics_show_damage_until_it_is_repaired);
    tcase_add_test(tcase, they_show_a_tables_size_and_the_age_of_its_checkpoint);
    tcase_add_test(tcase, they_show_a_jobs_reservations_and_the_age_of_its_checkpoint);
    return suite;
}
