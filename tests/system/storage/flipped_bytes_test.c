/* A changed byte in any stored file is either harmless or named. */
#include "tests/support/system/client.h"
#include "tests/support/system/disk.h"
#include "tests/support/system/jobs.h"

#include <string.h>

#define ORIGINAL "original"

enum {
    CATALOG_POSITIONS = 12
};

/* What the state folder ORIGINAL gives when it is intact. */
struct results {
    const char *jobs, *events, *ranks, *rows, *ring_digest;
};

/* Stops the coordinator while the ring is unfinished and has a checkpoint. */
static void interrupt_ring(struct cluster *cluster)
{
    for (unsigned iterations = 100;; iterations *= 2) {
        const char *id =
            cluster_submit(cluster, test_format("%s --set units=2 --set checkpoint_seconds=0.001",
                                                job_ring(iterations)));
        cluster_await_checkpoint(cluster, id, 0);
        command_stop(cluster->server);
        if (folder_count(test_format(ORIGINAL "/checkpoints/%s", id)) > 0)
            return;
        cluster_start_server(cluster);
    }
}

/* A promoted backup has a term. */
static void make_original(void)
{
    struct cluster cluster = cluster_start(0, NULL);
    ctl_run(&cluster, 0, "backup " ORIGINAL);
    command_stop(cluster.server);
    command_run(0, "flexpsctl promote " ORIGINAL);
    cluster.state_dir = ORIGINAL;
    cluster_start_server(&cluster);
    struct command *worker = cluster_start_worker(&cluster, 1, NULL);
    ctl_run(&cluster, 0, "run %s --set units=2", job_tiny());
    ctl_run(&cluster, 0, "share tiny user");
    flexps_table *table = client_create(&cluster, "t", (struct flexps_spec){2, .rows = 8});
    MUST(flexps_push(table, RANGE(table, 1, 2), (float[]){1, 2, 3, 4}, NULL));
    MUST(flexps_close(table));
    interrupt_ring(&cluster);
    command_stop(worker);
}

static struct cluster copy_original(void)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(ORIGINAL, cluster.state_dir);
    return cluster;
}

/* Dialling over tcp needs each role's token, as its holders have it. */
static struct results read_results(const struct cluster *cluster)
{
    struct command *worker = command_start("flexps-worker --server %s --token-file " ORIGINAL
                                           "/worker.token --threads 1",
                                           cluster->tcp_url);
    const char *as = test_format("flexpsctl --server %s --token-file " ORIGINAL, cluster->tcp_url);
    struct results results = {
        .jobs = command_run(0, "%s/admin.token show tiny --json", as)->out,
        .events = command_run(0, "%s/user.token events admin/tiny --json", as)->out,
        .rows = ctl_run(cluster, 0, "tables save t -")->out,
    };
    command_finish(ctl_start(cluster, "fetch tiny --output fetched"), 0);
    results.ranks = test_read("fetched/ranks.tsv");
    results.ring_digest = summary_digest(ctl_json(cluster, "wait ring"));
    command_stop(worker);
    return results;
}

static void assert_same(struct results found, struct results expected, const char *name)
{
    ck_assert_msg(
        strcmp(found.jobs, expected.jobs) == 0 && strcmp(found.events, expected.events) == 0 &&
            strcmp(found.rows, expected.rows) == 0 && strcmp(found.ranks, expected.ranks) == 0 &&
            strcmp(found.ring_digest, expected.ring_digest) == 0,
        "damage to %s has changed a result, and nothing named it", name);
}

static int await_status(struct command *command)
{
    struct test_exit result = {0};
    ck_assert(test_process_wait(command->process, AWAIT_TIMEOUT_SECONDS, &result, NULL));
    command_finish(command, result.status);
    return result.status;
}

/* False if it has refused to. */
static bool try_to_start(struct cluster *cluster)
{
    struct command *server = cluster->server =
        command_start("flexps-server --state-dir %s --listen %s --listen tcp://127.0.0.1:0",
                      cluster->state_dir, cluster->url);
    const char *url = NULL;
    AWAIT((url = strstr(test_read(server->err_path), "tcp://127")) != NULL ||
          test_process_wait(server->process, 0, &(struct test_exit){0}, NULL));
    if (url != NULL)
        cluster->tcp_url = test_format("%.*s", (int)strcspn(url, "\n"), url);
    else
        command_finish(server, 1);
    return url != NULL;
}

static bool is_named(const struct cluster *cluster, const char *path)
{
    struct command *verify = ctl_start(cluster, "verify");
    ck_assert_int_le(await_status(verify), 1);
    return strstr(verify->out, path) != NULL ||
           strstr(test_read(cluster->server->err_path), path) != NULL;
}

/* `name` is the file's path within the folder. */
static void assert_harmless_or_named(const char *name, double position, bool one_bit,
                                     struct results expected)
{
    struct cluster cluster = copy_original();
    const char *path = test_format("%s/%s", cluster.state_dir, name);
    if (!(one_bit ? disk_flip_bit(path, position) : disk_flip(path, position, 1)))
        return; /* it is empty */
    if (!try_to_start(&cluster)) {
        assert_contains(cluster.server->err, path);
        return;
    }
    if (!is_named(&cluster, path))
        assert_same(read_results(&cluster), expected, name);
    command_kill(cluster.server);
}

static struct results make_expected(void)
{
    make_original();
    struct cluster cluster = copy_original();
    cluster_start_server(&cluster);
    ctl_run(&cluster, 0, "verify");
    struct results results = read_results(&cluster);
    command_stop(cluster.server);
    return results;
}

static void assert_has_every_kind(const char *const *paths)
{
    static const char *const kinds[] = {"/users",        "/catalog.db",     "/catalog.stamp",
                                        "/cluster.id",   "/admin.token",    "/term",
                                        "/store/format", "/store/blobs/",   "/store/links/",
                                        "/checkpoints/", "/tables/t@admin/"};
    g_autofree char *all = g_strjoinv("\n", (char **)paths);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        assert_contains(all, kinds[i]);
}

START_TEST(in_each_file_of_a_state_folder)
{
    struct results expected = make_expected();
    g_auto(GStrv) paths = disk_files(ORIGINAL);
    assert_has_every_kind((const char *const *)paths);
    for (char **path = paths; *path != NULL; path++)
        assert_harmless_or_named(*path + strlen(ORIGINAL "/"), 0.5, false, expected);
}
END_TEST

/* These have no digest in their names, and may still look well-formed. */
START_TEST(in_the_lowest_bit_of_a_small_file)
{
    static const char *const names[] = {"term",          "store/format", "cluster.id",
                                        "catalog.stamp", "admin.token",  "user.token",
                                        "worker.token",  "users"};
    struct results expected = make_expected();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_harmless_or_named(names[i], 0.95, true, expected);
}
END_TEST

START_TEST(all_over_the_catalog)
{
    struct results expected = make_expected();
    for (int i = 0; i <= CATALOG_POSITIONS; i++)
        assert_harmless_or_named("catalog.db", (double)i / CATALOG_POSITIONS, true, expected);
}
END_TEST

START_TEST(in_each_file_of_a_workers_cache)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *job = test_format("%s --set units=2", job_ring(5));
    const char *digest = cluster_digest(&cluster, job);
    command_stop(cluster.workers[0]);
    g_auto(GStrv) paths = disk_files("cache-w1");
    ck_assert_uint_ge(g_strv_length(paths), 3);
    for (guint i = 0; paths[i] != NULL; i++) {
        const char *cache = test_format("cache%u", i);
        const char *path = test_format("%s%s", cache, paths[i] + strlen("cache-w1"));
        folder_copy("cache-w1", cache);
        disk_flip(path, 0.5, 1);
        struct command *worker =
            command_start("flexps-worker --server %s --cache-dir %s", cluster.url, cache);
        if (g_str_has_suffix(path, "/format")) {
            command_finish_refused(worker, 78, path);
            continue;
        }
        ck_assert_str_eq(cluster_digest(&cluster, job), digest);
        command_stop(worker);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("flipped bytes");
    TCase *tcase = system_case(suite, "flipped bytes");
    tcase_add_test(tcase, in_each_file_of_a_state_folder);
    tcase_add_test(tcase, in_the_lowest_bit_of_a_small_file);
    tcase_add_test(tcase, all_over_the_catalog);
    tcase_add_test(tcase, in_each_file_of_a_workers_cache);
    return suite;
}
