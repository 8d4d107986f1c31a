/* Federated sites as real workers: what leaves them, and their coming and going. */
#include "tests/support/data/gaussian_blobs.h"
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/recording_proxy.h"

static struct command *start_site(const struct cluster *cluster, const char *url, const char *name,
                                  const char *path)
{
    struct command *site =
        command_start("flexps-worker --server %s --token-file %s/worker.token --name %s --threads "
                      "1 --cache-dir cache-%s --dataset d=%s",
                      url, cluster->state_dir, name, name, path);
    command_await_text(site, "joined");
    return site;
}

static struct command *start_blob_site(const struct cluster *cluster, const char *name,
                                       const char *classes)
{
    return start_site(cluster, cluster->url, name,
                      gaussian_blobs_write(test_format("%s.csv", name), 300, classes));
}

#include <math.h>

static const char *federated_job(const char *input, const char *members)
{
    return test_write("job.json",
                      gaussian_blobs_job("linear", test_format("'input': {'dataset': 'd'%s}, %s",
                                                               input, members)));
}

/* The same file with its first two columns swapped. */
static const char *reorder(const char *path)
{
    g_autoptr(GRegex) first_two = g_regex_new("^([^,\n]*),([^,\n]*)", G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *text = g_regex_replace(first_two, test_read(path), -1, 0, "\\2,\\1", 0, NULL);
    return test_write("reordered.csv", text);
}

struct traffic {
    size_t sent_bytes;
    unsigned exposed; /* records of which two neighbouring values are there, in any form */
};

static bool holds(GBytes *wire, const void *part, size_t size_bytes)
{
    return memmem(g_bytes_get_data(wire, NULL), g_bytes_get_size(wire), part, size_bytes) != NULL;
}

static float encoded(const json_t *schema, const char *column, double value)
{
    const json_t *code = fps_json_at(schema, test_format("numbers.%s", column));
    return (float)ldexp(value - fps_json_number_at(code, "offset"),
                        -(int)fps_json_number_at(code, "exponent"));
}

static bool exposes(GBytes *wire, const json_t *schema, const char *line)
{
    char *at = NULL;
    double wide[2] = {g_ascii_strtod(line, &at), 0};
    wide[1] = g_ascii_strtod(at + 1, &at);
    float narrow[2] = {(float)wide[0], (float)wide[1]};
    float in_unit[2] = {encoded(schema, "f0", wide[0]), encoded(schema, "f1", wide[1])};
    return holds(wire, line, (size_t)(at - line)) || holds(wire, wide, sizeof wide) ||
           holds(wire, narrow, sizeof narrow) || holds(wire, in_unit, sizeof in_unit);
}

/* Records the traffic of the only worker, while it runs a job with this input. */
static struct traffic record_traffic(const char *path, const char *input, int status)
{
    struct cluster cluster = cluster_start(0, NULL);
    recording_proxy *proxy = recording_proxy_open(cluster.tcp_url);
    struct command *site = start_site(&cluster, recording_proxy_url(proxy), "clinic", path);
    ctl_run(&cluster, status, "run %s",
            test_write("job.json",
                       gaussian_blobs_job(
                           "mlp", test_format("'input': {%s}, 'iterations': 3, 'test': "
                                              "{'holdout_every': 5}, 'params': {'hidden': 4}",
                                              input))));
    command_stop(site);
    struct traffic traffic = {0};
    g_autoptr(GBytes) wire = recording_proxy_close(proxy, &traffic.sent_bytes);
    ck_assert(holds(wire, "clinic", strlen("clinic")));
    ck_assert(strstr(input, "dataset") == NULL || (!holds(wire, "secret", strlen("secret"))));
    g_auto(GStrv) lines = g_strsplit(test_read(path), "\n", 202);
    g_autoptr(json_t) schema = json_load_file(test_path("job-out/schema.json"), 0, NULL);
    for (unsigned i = 1; i <= 200; i++)
        traffic.exposed += exposes(wire, schema, lines[i]);
    return traffic;
}

START_TEST(no_record_is_on_the_wire_and_the_traffic_does_not_grow_with_them)
{
    const char *few = gaussian_blobs_write("secret-few.csv", 200, "ab"),
               *many = gaussian_blobs_write("secret-many.csv", 20000, "ab");
    struct traffic small = record_traffic(few, "'dataset': 'd'", 0),
                   large = record_traffic(many, "'dataset': 'd'", 0);
    ck_assert_uint_eq(small.exposed + large.exposed, 0);
    ck_assert_uint_lt(large.sent_bytes, 20000); /* under a byte for each record */
    ck_assert_uint_eq(record_traffic(few, test_format("'path': '%s'", few), 0).exposed, 200);
}
END_TEST

START_TEST(a_bad_record_is_quoted_in_the_log_of_its_site_alone)
{
    const char *good = test_read(gaussian_blobs_write("good.csv", 200, "ab"));
    const char *path = test_write("secret.csv", test_format("%s1,2,secret,4,5,6,7,8,a\n", good));
    ck_assert_uint_eq(record_traffic(path, "'dataset': 'd'", 1).exposed, 0);
}
END_TEST

/* The config of a site that lists the columns of the blobs, in a file that has one more. */
static const char *write_listing_config(const char *blobs)
{
    g_autoptr(GRegex) start = g_regex_new("^(?=.)", G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *text = g_regex_replace(start, test_read(blobs), -1, 0, "withheld,", 0, NULL);
    test_write("wide.csv", test_format("unlisted%s", strchr(text, ',')));
    return test_write(
        "site.json",
        "{\"datasets\": {\"d\": {\"path\": \"wide.csv\", \"columns\": [\"label\", \"f0\", "
        "\"f1\", \"f2\", \"f3\", \"f4\", \"f5\", \"f6\", \"f7\"]}}}");
}

START_TEST(only_listed_columns_are_used_or_sent)
{
    const char *blobs = gaussian_blobs_write("blobs.csv", 300, "ab");
    const char *config = write_listing_config(blobs), *job = federated_job("", "'iterations': 3");
    struct cluster cluster = cluster_start(0, NULL);
    recording_proxy *proxy = recording_proxy_open(cluster.tcp_url);
    struct command *site = command_start(
        "flexps-worker --config %s --server %s --token-file %s/worker.token --name clinic", config,
        recording_proxy_url(proxy), cluster.state_dir);
    json_t *plain = system_json(
        command_run(0, "flexpsctl run %s --local --json --dataset clinic=%s", job, blobs)->out);
    ck_assert_str_eq(cluster_digest(&cluster, job), summary_digest(plain));
    assert_contains(ctl_run(&cluster, 1, "run %s --set input.columns.label=other", job)->err,
                    "site clinic: it does not let jobs use a column \"other\"");
    ctl_run(&cluster, 1, "run %s --set input.columns.label=1 --set input.header=false", job);
    command_stop(site);
    size_t sent_bytes = 0;
    g_autoptr(GBytes) wire = recording_proxy_close(proxy, &sent_bytes);
    ck_assert(holds(wire, "\"f7\"", 4) && !holds(wire, "unlisted", 8) &&
              !holds(wire, "withheld", 8));

    assert_contains(command_run(0, "flexps-worker --config %s --check-config", config)->out, "f7");
    test_write("wide.csv", "f0,label\n1,a\n");
    assert_refused(78, "the column \"f1\" is listed", "flexps-worker --config %s", config);
}
END_TEST

START_TEST(sites_share_a_schema_whatever_their_order_of_columns_and_their_classes)
{
    const char *job = federated_job(
        "", test_format("'test': {'path': '%s'}", gaussian_blobs_write("test.csv", 500, "abc")));
    const char *a = gaussian_blobs_write("a.csv", 300, "ab"),
               *b = gaussian_blobs_write("b.csv", 500, "bc");
    json_t *plain = system_json(
        command_run(0, "flexpsctl run %s --local --json --dataset a=%s --dataset b=%s", job, a, b)
            ->out);
    const char *weights = test_read("job-out/weights.tsv");
    json_t *swapped =
        system_json(command_run(0, "flexpsctl run %s --local --json --dataset a=%s --dataset b=%s",
                                job, a, reorder(b))
                        ->out);
    ck_assert_double_gt(fps_json_number_at(plain, "metrics.test_accuracy"), 0.9);
    ck_assert_double_eq_tol(fps_json_number_at(swapped, "metrics.objective"),
                            fps_json_number_at(plain, "metrics.objective"), 1e-3);
    assert_contains(weights, "\ta\tb\tc\n");
    assert_contains(command_run(0, "flexpsctl predict job-out test.csv")->out, "\tc\n");
}
END_TEST

START_TEST(a_site_that_does_not_fit_is_named)
{
    struct cluster cluster = cluster_start(0, NULL);
    start_blob_site(&cluster, "north", "ab");
    start_blob_site(&cluster, "south", "ab");
    start_site(&cluster, cluster.url, "odd", test_write("odd.csv", "f0,f1,label\n1,2,a\n3,4,b\n"));
    const char *message = ctl_run(&cluster, 1, "run %s", federated_job("", "'iterations': 2"))->err;
    assert_contains(message, "site odd");
    assert_contains(message, "it has no column \"f2\"");

    json_t *summary = ctl_json(&cluster, "run %s",
                               federated_job(", 'sites': ['north', 'south']", "'iterations': 2"));
    assert_member(summary, "state", "succeeded");
    g_autofree char *excluded = json_dumps(fps_json_at(summary, "excluded_sites"), 0);
    assert_contains(excluded, "odd");
}
END_TEST

static void await_counted(const struct cluster *cluster, const char *id, const char *site)
{
    AWAIT(fps_json_number_at(
              system_json_find(fps_json_at(cluster_await_rounds(cluster, id, 1), "workers"), "name",
                               site),
              "counted") > 0);
}

START_TEST(sites_come_and_go_and_outlast_the_server)
{
    struct cluster cluster = cluster_start(1, "\"lease_seconds\": 1");
    struct command *north = start_blob_site(&cluster, "north", "ab");
    const char *id = cluster_submit(
        &cluster, federated_job("", "'iterations': 1e9, 'checkpoint_seconds': 0.05"));
    await_counted(&cluster, id, "north");
    start_blob_site(&cluster, "south", "b");
    await_counted(&cluster, id, "south");
    command_kill(north);
    start_blob_site(&cluster, "stranger", "az");
    AWAIT(strstr(ctl_run(&cluster, 0, "events %s", id)->out, "the class \"z\"") != NULL);
    double rounds = fps_json_number_at(cluster_await_rounds(&cluster, id, 1), "rounds");
    cluster_await_checkpoint(&cluster, id, rounds + 10);

    command_kill(cluster.server);
    cluster_start_server(&cluster);
    start_blob_site(&cluster, "north", "ab");
    await_counted(&cluster, id, "north");
    await_counted(&cluster, id, "south");
    ctl_run(&cluster, 0, "cancel %s", id);
}
END_TEST

START_TEST(choices_made_by_speed_are_reproduced_and_reported)
{
    struct cluster cluster = cluster_start(0, NULL);
    for (const char *name = "abcd"; *name != '\0'; name++)
        start_blob_site(&cluster, test_format("%c", *name), "xy");
    json_t *first = ctl_json(
        &cluster, "run %s",
        federated_job("",
                      "'select': {'policy': 'utility', 'count': 2}, 'params': {'proximal': 0.1}"));
    ck_assert(json_is_false(fps_json_at(first, "bit_identical")));
    ck_assert_str_eq(
        summary_digest(ctl_json(&cluster, "reproduce %s", fps_json_text_at(first, "id"))),
        summary_digest(first));
    command_run(0, "flexpsctl report job-out");
    assert_contains(test_read("job-out/report.html"), "objective");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("federated sites");
    TCase *all = system_case(suite, "all");
    tcase_add_test(all, no_record_is_on_the_wire_and_the_traffic_does_not_grow_with_them);
    tcase_add_test(all, a_bad_record_is_quoted_in_the_log_of_its_site_alone);
    tcase_add_test(all, only_listed_columns_are_used_or_sent);
    tcase_add_test(all, sites_share_a_schema_whatever_their_order_of_columns_and_their_classes);
    tcase_add_test(all, a_site_that_does_not_fit_is_named);
    tcase_add_test(all, sites_come_and_go_and_outlast_the_server);
    tcase_add_test(all, choices_made_by_speed_are_reproduced_and_reported);
    return suite;
}
