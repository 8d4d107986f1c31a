/* libflexps against real servers, when nothing fails. A loop's index is the number of servers. */
#include "common/base/random.h"
#include "tests/support/system/client.h"
#include "tests/support/system/recording_proxy.h"
#include "tests/support/system/tls_cluster.h"

#include <stdio.h>
#include <sys/wait.h>

enum {
    MANY = 700000 /* rows, which take several messages to each server */
};

START_TEST(ranges_and_keys_reach_the_same_rows)
{
    struct cluster cluster = client_cluster((unsigned)_i, NULL);
    g_autoptr(flexps_table) table =
        client_create(&cluster, "t", (struct flexps_spec){2, MANY, .type = FLEXPS_INT64});
    assert_number(client_table_status(&cluster, "t"), "servers", _i);
    g_autofree int64_t *values = g_new(int64_t, (size_t)2 * MANY);
    g_autofree uint64_t *keys = g_new(uint64_t, MANY);
    for (int64_t i = 0; i < (int64_t)2 * MANY; i++)
        values[i] = i;
    for (size_t i = 0; i < MANY; i++)
        keys[i] = MANY - 1 - i;
    MUST(flexps_push(table, RANGE(table, 5, MANY - 5), values, NULL));
    MUST(flexps_push(table, KEYS(table, keys, MANY), values, NULL));
    MUST(flexps_push_pull(table, RANGE(table, 0, MANY), values, values, NULL));
    size_t wrong = 0;
    for (int64_t i = 0; i < (int64_t)2 * MANY; i++)
        wrong += values[i] != MAX(i - 10, 0) + 2 * (MANY - 1 - i / 2) + i % 2 + i;
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(sparse_rows_start_from_the_seed_and_are_stored_by_a_push)
{
    struct cluster cluster = client_cluster((unsigned)_i, NULL);
    struct flexps_spec spec = {1, .init = FLEXPS_NORMAL, .init_scale = 2, .seed = 7};
    g_autoptr(flexps_table) table = client_create(&cluster, "sparse", spec);
    g_autofree uint64_t *keys = client_keys(MANY);
    g_autofree float *first = g_new(float, MANY);
    g_autofree float *doubled = g_new(float, MANY);
    MUST(flexps_pull(table, KEYS(table, keys, MANY), first, NULL));
    assert_number(client_table_status(&cluster, "sparse"), "rows", 0);
    MUST(flexps_push_pull(table, KEYS(table, keys, MANY), first, doubled, NULL));
    assert_number(client_table_status(&cluster, "sparse"), "rows", MANY);
    double squares = 0, wrong = 0;
    for (size_t i = 0; i < MANY; i++) {
        squares += first[i] * first[i];
        wrong += doubled[i] != 2 * first[i];
    }
    ck_assert_double_eq(wrong, 0);
    ck_assert_double_eq_tol(squares / MANY, 4, 0.05);

    spec.rows = MANY;
    g_autoptr(flexps_table) dense = client_create(&cluster, "dense", spec);
    ck_assert_float_eq(client_get(dense, MANY - 1), client_get(table, MANY - 1));
    spec.seed++;
    g_autoptr(flexps_table) other = client_create(&cluster, "other", spec);
    ck_assert_float_ne(client_get(other, MANY - 1), client_get(table, MANY - 1));
}
END_TEST

START_TEST(an_invalid_call_is_explained_and_changes_nothing)
{
    struct cluster cluster = client_cluster(2, NULL);
    g_autoptr(flexps_table) table =
        client_create(&cluster, "weights", (struct flexps_spec){1, .rows = MANY});
    g_autofree float *values = g_new0(float, MANY);
    values[0] = 1;
    assert_status(flexps_push(table, &(struct flexps_rows){.count = 1, .width = 2}, values, NULL),
                  FLEXPS_INVALID, "table weights: its rows have the width 1, not 2");
    assert_status(
        flexps_push(table, &(struct flexps_rows){NULL, 0, 1, 1, FLEXPS_FLOAT64}, values, NULL),
        FLEXPS_INVALID, "the type float32, not float64");
    assert_status(flexps_push(table, RANGE(table, 1, MANY), values, NULL), FLEXPS_INVALID,
                  "it has 700000 rows");
    assert_status(flexps_push(table, KEYS(table, ((uint64_t[]){0, MANY}), 2), values, NULL),
                  FLEXPS_INVALID, "no key 700000");
    values[MANY - 1] = NAN;
    assert_status(flexps_push(table, RANGE(table, 0, MANY), values, NULL), FLEXPS_INVALID,
                  "row 699999 hold a NaN");
    values[MANY - 1] = -INFINITY;
    assert_status(flexps_assign(table, RANGE(table, 0, MANY), values, NULL), FLEXPS_INVALID,
                  "infinity");
    assert_status(flexps_push(table, NULL, values, NULL), FLEXPS_INVALID, "NULL");
    assert_status(flexps_set_rate(table, 0.1), FLEXPS_INVALID, "with an optimizer");
    assert_status(flexps_clock(table, NULL), FLEXPS_INVALID, "joins before");
    ck_assert_float_eq(client_get(table, 0), 0);

    g_autoptr(flexps) connection = NULL;
    flexps_table *none = NULL;
    MUST(flexps_connect(&(struct flexps_options){.server = cluster.url}, &connection));
    assert_status(flexps_open(connection, "wieghts", &none), FLEXPS_NOT_FOUND,
                  "did you mean \"weights\"");
    assert_status(flexps_open(connection, "../x", &none), FLEXPS_INVALID, "a table's name has");
    assert_status(
        flexps_create(connection, "weights", &(struct flexps_spec){2, .rows = MANY}, &none),
        FLEXPS_CONFLICT, "exists with the width 1, not 2");
    assert_status(flexps_create(connection, "x", &(struct flexps_spec){1, .staleness = 2}, &none),
                  FLEXPS_INVALID, "staleness: goes with");
    assert_status(
        flexps_create(connection, "x", &(struct flexps_spec){1, 300, .memory_bytes = 1000}, &none),
        FLEXPS_FULL, "needs 1200 bytes, and its limit is 1000");
    assert_status(
        flexps_create(connection, "x",
                      &(struct flexps_spec){4096, 1U << 31, .memory_bytes = UINT64_C(1) << 50},
                      &none),
        FLEXPS_FULL, "add servers");
    ck_assert_ptr_null(none);
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "tables")), 1);

    MUST(flexps_drop(connection, "weights"));
    flexps_close(client_create(&cluster, "weights", (struct flexps_spec){1, .rows = MANY}));
    assert_status(client_add(table, MANY - 1, 1), FLEXPS_NOT_FOUND, "has been dropped");
}
END_TEST

START_TEST(a_push_past_the_limit_is_refused_whole_until_that_is_raised)
{
    struct cluster cluster = client_cluster((unsigned)_i, NULL);
    struct flexps_spec spec = {1, .memory_bytes = (uint64_t)24 * (MANY - 20000)};
    g_autoptr(flexps_table) table = client_create(&cluster, "t", spec);
    g_autofree uint64_t *keys = client_keys(MANY);
    g_autofree float *ones = g_new(float, MANY);
    for (size_t i = 0; i < MANY; i++)
        ones[i] = 1;
    MUST(flexps_push(table, KEYS(table, keys, 1000), ones, NULL));
    assert_status(flexps_push(table, KEYS(table, keys, MANY), ones, NULL), FLEXPS_FULL,
                  "its limit of");
    assert_number(client_table_status(&cluster, "t"), "rows", 1000);
    ck_assert_float_eq(client_get(table, keys[0]), 1);
    MUST(flexps_push(table, KEYS(table, keys, MANY - 30000), ones, NULL));

    spec.memory_bytes *= 2;
    flexps_close(client_create(&cluster, "t", spec));
    MUST(flexps_push(table, KEYS(table, keys, MANY), ones, NULL));
    ck_assert_float_eq(client_get(table, keys[0]), 3);
    ck_assert_float_eq(client_get(table, keys[MANY - 1]), 1);
}
END_TEST

enum {
    THREADS = 4,
    TICKETS = 50,
};

/* Each pull must see the push before it, which only this thread makes. */
static void *count_with_tickets(void *data)
{
    static _Atomic uint64_t last_key;
    flexps_table *table = data;
    uint64_t keys[] = {0, ++last_key};
    flexps_ticket *tickets[TICKETS][2];
    float seen[TICKETS][2];
    static const float ones[] = {1, 1};
    for (int i = 0; i < TICKETS; i++) {
        MUST(flexps_push(table, KEYS(table, keys, 2), ones, &tickets[i][0]));
        MUST(flexps_pull(table, KEYS(table, keys, 2), seen[i], &tickets[i][1]));
    }
    bool in_order = client_get(table, keys[1]) == TICKETS;
    for (int i = 0; i < TICKETS; i++) {
        MUST(flexps_wait(tickets[i][1]));
        MUST(flexps_wait(tickets[i][0]));
        MUST(client_add(table, 0, 1));
        in_order &= seen[i][1] == (float)(i + 1);
    }
    return GINT_TO_POINTER(in_order);
}

START_TEST(threads_share_a_handle_and_tickets_keep_their_order)
{
    struct cluster cluster = client_cluster(2, NULL);
    g_autoptr(flexps_table) table = client_create(&cluster, "t", (struct flexps_spec){.width = 1});
    GThread *threads[THREADS];
    for (int t = 0; t < THREADS; t++)
        threads[t] = g_thread_new("test", count_with_tickets, table);
    for (int t = 0; t < THREADS; t++)
        ck_assert_ptr_nonnull(g_thread_join(threads[t]));
    ck_assert_float_eq(client_get(table, 0), 2 * THREADS * TICKETS);

    flexps_ticket *ticket = NULL;
    MUST(flexps_push(table, KEYS(table, &(uint64_t){1}, 1), &(float){NAN}, &ticket));
    ck_assert(flexps_ready(ticket, AWAIT_TIMEOUT_SECONDS));
    assert_status(flexps_wait(ticket), FLEXPS_INVALID, "NaN");
}
END_TEST

static const struct {
    enum flexps_compression method;
    double amount, max_share, max_error;
} compressions[] = {
    {FLEXPS_FP16, 0, 0.52, 0.0005},
    {FLEXPS_QSGD, 4, 0.14, 0.05},
    {FLEXPS_TOPK, 0.2, 0.2, 0.15},
};

/* The same values are pushed again and again, so errors that do not cancel would add up. */
START_TEST(compression_sends_less_and_loses_little)
{
    enum {
        CELLS = 20000,
        PUSHES = 25
    };
    struct cluster cluster = client_cluster(1, NULL);
    g_autoptr(flexps_table) table =
        client_create(&cluster, "t", (struct flexps_spec){1, .rows = CELLS});
    recording_proxy *proxy = recording_proxy_open(cluster.tcp_url);
    flexps_table *proxied = client_open(
        (struct flexps_options){recording_proxy_url(proxy),
                                .token_file = test_format("%s/admin.token", cluster.state_dir)},
        "t");
    static float values[CELLS], sums[CELLS];
    fps_random_normals(&(struct fps_random){1}, 1e-6, values, CELLS);
    MUST(flexps_set_compression(proxied, compressions[_i].method, compressions[_i].amount));
    for (int i = 0; i < PUSHES; i++)
        MUST(flexps_push(proxied, RANGE(proxied, 0, CELLS), values, NULL));
    flexps_close(proxied);
    size_t sent_bytes = 0;
    g_bytes_unref(recording_proxy_close(proxy, &sent_bytes));
    ck_assert_double_lt((double)sent_bytes / sizeof values / PUSHES, compressions[_i].max_share);

    MUST(flexps_pull(table, RANGE(table, 0, CELLS), sums, NULL));
    double squares = 0;
    for (size_t i = 0; i < CELLS; i++)
        squares += pow((sums[i] / PUSHES - values[i]) / 1e-6, 2);
    ck_assert_double_lt(sqrt(squares / CELLS), compressions[_i].max_error);
}
END_TEST

START_TEST(a_user_token_and_a_certificate_reach_every_server)
{
    struct tls_cluster secure = tls_cluster_start("ipc://events.sock");
    const char *state = secure.cluster.state_dir;
    command_start("flexps-server --join %s --listen tls+tcp://127.0.0.1:0 --tls-dir server "
                  "--token-file %s/admin.token",
                  secure.tls_url, state);
    cluster_await_servers(&secure.cluster, 2);
    struct flexps_options options = {secure.tls_url, test_format("%s/user.token", state),
                                     .tls_dir = "user"};
    g_autoptr(flexps) connection = NULL;
    g_autoptr(flexps_table) table = NULL;
    MUST(flexps_connect(&options, &connection));
    MUST(flexps_create(connection, "t", &(struct flexps_spec){.width = 1}, &table));
    g_autofree uint64_t *keys = client_keys(MANY / 10);
    g_autofree float *values = g_new0(float, MANY / 10);
    values[MANY / 10 - 1] = 5;
    MUST(flexps_push_pull(table, KEYS(table, keys, MANY / 10), values, values, NULL));
    ck_assert_float_eq(client_get(table, keys[MANY / 10 - 1]), 5);
    assert_number(client_table_status(&secure.cluster, "user/t"), "servers", 2);

    flexps *refused = NULL;
    options.token_file = test_format("%s/worker.token", state);
    assert_status(flexps_connect(&options, &refused), FLEXPS_DENIED, "a worker token may not");
    options.tls_dir = NULL;
    assert_status(flexps_connect(&options, &refused), FLEXPS_DENIED, "needs a certificate");
    ck_assert_ptr_null(refused);
}
END_TEST

START_TEST(a_forked_process_gets_errors_and_leaves_its_parent_alone)
{
    struct cluster cluster = client_cluster(1, NULL);
    g_autoptr(flexps_table) table = client_create(&cluster, "t", (struct flexps_spec){.width = 1});
    MUST(flexps_join(table, 0, 1, NULL));
    pid_t child = fork();
    if (child == 0) {
        flexps *connection = NULL;
        bool refused = client_add(table, 1, 1) == FLEXPS_FORKED &&
                       flexps_connect(NULL, &connection) == FLEXPS_FORKED &&
                       strstr(flexps_error(), "spawn") != NULL;
        flexps_close(table);
        _exit(!refused);
    }
    int status = -1;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    MUST(client_add(table, 1, 2));
    MUST(flexps_clock(table, NULL));
    ck_assert_float_eq(client_get(table, 1), 2);
}
END_TEST

START_TEST(the_library_exports_what_its_header_declares_and_no_more)
{
    const char *header = test_read(test_source_path("proto/library/include/flexps.h"));
    const char *manual = test_read(test_source_path("man/libflexps.3"));
    g_auto(GStrv) symbols = g_strsplit(
        command_run(0, "!nm -D --defined-only -j %s", test_build_path("libflexps.so.1"))->out, "\n",
        -1);
    g_auto(GStrv) between = g_regex_split_simple("(?m)^\\w[^(\\n]*flexps_\\w+\\(", header, 0, 0);
    guint exported = 0;
    for (char **symbol = symbols; **symbol != '\0'; symbol++) {
        if (g_str_has_prefix(*symbol, "FLEXPS_"))
            continue;
        assert_contains(*symbol, "@@FLEXPS_");
        *strchr(*symbol, '@') = '\0';
        assert_contains(header, test_format("%s(", *symbol));
        assert_contains(manual, test_format(".Fn %s ", *symbol));
        exported++;
    }
    ck_assert_uint_eq(exported, g_strv_length(between) - 1);
}
END_TEST

START_TEST(the_protocol_page_is_enough_for_another_client)
{
    struct cluster cluster = client_cluster(1, NULL);
    command_start("flexps-server --join %s --listen tcp://127.0.0.1:0 --token-file %s/admin.token",
                  cluster.tcp_url, cluster.state_dir);
    cluster_await_servers(&cluster, 2);
    command_run(0, "FLEXPS_SERVER=%s FLEXPS_TOKEN_FILE=%s/user.token !/usr/bin/python3 %s",
                cluster.tcp_url, cluster.state_dir,
                test_source_path("tests/system/library/wire_client.py"));
    g_autoptr(flexps_table) table = client_open(
        (struct flexps_options){cluster.url,
                                .token_file = test_format("%s/user.token", cluster.state_dir)},
        "wire");
    for (uint64_t key = 0; key < 20; key++)
        ck_assert_float_eq(client_get(table, key), (float)key);
}
END_TEST

START_TEST(the_python_binding_passes_its_tests)
{
    struct cluster cluster = cluster_start(1, NULL);
    command_run(0, "FLEXPS_SERVER=%s PYTHONPATH=%s !/usr/bin/python3 -B -W error %s", cluster.url,
                test_build_path("python"), test_source_path("tests/system/library/binding.py"));
}
END_TEST

START_TEST(the_embedding_example_carries_on_when_a_rank_is_killed_and_restarted)
{
    struct cluster cluster = client_cluster(1, "\"lease_seconds\": 2");
    const char *out = command_run(0, "FLEXPS_SERVER=%s PYTHONPATH=%s !/usr/bin/python3 -B %s %s",
                                  cluster.url, test_build_path("python"),
                                  test_source_path("tests/system/library/restart_rank.py"),
                                  test_source_path("conf/examples/library/embedding.py"))
                          ->out;
    assert_contains(out, "accuracy on new draws 0.9");
}
END_TEST

#define PYTHON_PACKAGES "/usr/lib/python3/dist-packages"

Suite *test_suite(void)
{
    Suite *suite = suite_create("library");
    TCase *all = system_case(suite, "library");
    tcase_add_loop_test(all, ranges_and_keys_reach_the_same_rows, 1, 4);
    tcase_add_loop_test(all, sparse_rows_start_from_the_seed_and_are_stored_by_a_push, 1, 3);
    tcase_add_test(all, an_invalid_call_is_explained_and_changes_nothing);
    tcase_add_loop_test(all, a_push_past_the_limit_is_refused_whole_until_that_is_raised, 1, 3);
    tcase_add_test(all, threads_share_a_handle_and_tickets_keep_their_order);
    tcase_add_loop_test(all, compression_sends_less_and_loses_little, 0,
                        G_N_ELEMENTS(compressions));
    tcase_add_test(all, a_user_token_and_a_certificate_reach_every_server);
    tcase_add_test(all, a_forked_process_gets_errors_and_leaves_its_parent_alone);
    tcase_add_test(all, the_library_exports_what_its_header_declares_and_no_more);
    test_add_unless(test_lacks_package("python3-msgpack", PYTHON_PACKAGES "/msgpack"), all,
                    the_protocol_page_is_enough_for_another_client);
    const struct test_skip *skip = test_under_sanitizer("Python cannot load a sanitized library");
    if (skip == NULL)
        skip = test_lacks_package("python3-numpy", PYTHON_PACKAGES "/numpy");
    test_add_unless(skip, all, the_python_binding_passes_its_tests);
    if (skip == NULL)
        skip = test_lacks_package("python3-torch", PYTHON_PACKAGES "/torch");
    test_add_unless(skip, all,
                    the_embedding_example_carries_on_when_a_rank_is_killed_and_restarted);
    return suite;
}
