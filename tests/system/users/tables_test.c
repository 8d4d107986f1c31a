/* Named tables are private until they are shared, on whichever server their shards are. */
#include "tests/support/system/identities.h"
#include "tests/support/system/jobs.h"

#define UNSHARED "belongs to ada, who has not shared it with you"

static const struct flexps_spec sparse = {.width = 1};
static struct cluster cluster, ada, bo;

/* With `on_shard_server`, the coordinator holds no shards. */
static void start(bool on_shard_server)
{
    cluster = identities_cluster(0, "\"name\": \"head\"");
    if (on_shard_server) {
        identities_start_shard_server(&cluster, "s1");
        ctl_run(&cluster, 0, "drain head");
    }
    ada = identity_add(&cluster, "ada");
    bo = identity_add(&cluster, "bo");
}

static flexps_table *create_with(const char *user, float value)
{
    flexps_table *table = identity_create(&cluster, user, "t", sparse);
    MUST(client_add(table, 1, value));
    return table;
}

static flexps_status try_pull(flexps_table *table)
{
    float value = 0;
    return flexps_pull(table, KEYS(table, &(uint64_t){1}, 1), &value, NULL);
}

START_TEST(each_user_has_its_own_table_of_a_name)
{
    start(false);
    g_autoptr(flexps_table) adas = create_with("ada", 1);
    assert_status(identity_try_open(&cluster, "bo", "t"), FLEXPS_NOT_FOUND, "no such table");
    ck_assert_ptr_null(strstr(flexps_error(), "ada"));
    g_autoptr(flexps_table) bos = create_with("bo", 2);
    ck_assert_float_eq(client_get(adas, 1), 1);
    ck_assert_uint_eq(json_array_size(ctl_json(&bo, "tables")), 1);
    assert_member(client_table_status(&bo, "t"), "owner", "bo");
    assert_member(client_table_status(&cluster, "ada/t"), "owner", "ada");
    assert_contains(ctl_run(&cluster, 0, "tables save bo/t -")->out, "1\t2.0");
    ctl_run(&bo, 0, "tables drop t");
    ck_assert_float_eq(client_get(adas, 1), 1);
}
END_TEST

START_TEST(a_refusal_does_not_tell_whether_anothers_table_exists)
{
    start(false);
    g_autoptr(flexps_table) adas = create_with("ada", 1);
    g_autoptr(flexps) connection = identity_connect(&cluster, "bo");
    test_write("rows.tsv", "key\tvalue\n1\t5\n");
    for (int exists = 0; exists <= 1; exists++) {
        const char *name = exists ? "ada/t" : "ada/none";
        flexps_table *table = NULL;
        assert_status(flexps_open(connection, name, &table), FLEXPS_DENIED, UNSHARED);
        assert_status(flexps_create(connection, name, &sparse, &table), FLEXPS_DENIED, UNSHARED);
        assert_status(flexps_drop(connection, name), FLEXPS_DENIED, UNSHARED);
        assert_denied(&bo, UNSHARED, "tables save %s -", name);
        assert_denied(&bo, UNSHARED, "tables load %s rows.tsv", name);
        assert_denied(&bo, "only its owner", "share %s bo", name);
    }
    ck_assert_float_eq(client_get(adas, 1), 1);
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "tables")), 1);
}
END_TEST

START_TEST(an_open_handle_follows_each_change_of_its_share)
{
    start(_i == 1);
    g_autoptr(flexps_table) adas = create_with("ada", 1);
    ck_assert(_i == 0 ||
              fps_json_number_at(cluster_server_status(&cluster, "head"), "shards") == 0);
    assert_contains(ctl_run(&ada, 0, "share t bo")->out, "bo may read the table ada/t");
    g_autoptr(flexps_table) bos = identity_open(&cluster, "bo", "ada/t");
    ck_assert_float_eq(client_get(bos, 1), 1);
    assert_contains(ctl_run(&bo, 0, "tables save ada/t -")->out, "1\t1.0");
    assert_status(client_add(bos, 1, 10), FLEXPS_DENIED, "without --write");
    assert_status(flexps_erase(bos, KEYS(bos, &(uint64_t){1}, 1), NULL), FLEXPS_DENIED, "--write");

    ctl_run(&ada, 0, "share t bo --write");
    assert_member(client_table_status(&ada, "t"), "shares.bo", "write");
    MUST(client_add(bos, 1, 2));
    MUST(flexps_flush(bos, NULL));
    assert_denied(&bo, "only its owner", "tables drop ada/t");

    ctl_run(&ada, 0, "share t bo --revoke");
    assert_status(try_pull(bos), FLEXPS_DENIED, UNSHARED);
    assert_status(client_add(bos, 1, 10), FLEXPS_DENIED, UNSHARED);
    ck_assert_float_eq(client_get(adas, 1), 3);
}
END_TEST

START_TEST(a_writer_keeps_in_step_with_the_owner_and_cannot_change_the_limit)
{
    start(false);
    struct flexps_spec spec = {.width = 1, .sync = FLEXPS_BARRIER, .memory_bytes = 1 << 20};
    g_autoptr(flexps_table) adas = identity_create(&cluster, "ada", "t", spec);
    ctl_run(&ada, 0, "share t bo --write");
    spec.memory_bytes = 1 << 22;
    g_autoptr(flexps_table) bos = identity_create(&cluster, "bo", "ada/t", spec);
    assert_number(client_table_status(&ada, "t"), "spec.memory_bytes", 1 << 20);
    client_join_all((flexps_table *[]){adas, bos}, 2);
    MUST(client_add(adas, 1, 1));
    MUST(client_add(bos, 1, 2));
    flexps_ticket *step = NULL;
    MUST(flexps_clock(bos, &step));
    MUST(flexps_clock(adas, NULL));
    MUST(flexps_wait(step));
    ck_assert_float_eq(client_get(adas, 1), 3);
}
END_TEST

START_TEST(a_share_ends_when_its_table_is_dropped)
{
    start(false);
    flexps_close(create_with("ada", 1));
    ctl_run(&ada, 0, "share t bo --write");
    assert_status(identity_try_open(&cluster, "bo", "t"), FLEXPS_NOT_FOUND, "mean \"ada/t\"");
    ctl_run(&ada, 0, "tables drop t");
    flexps_close(create_with("ada", 2));
    assert_status(identity_try_open(&cluster, "bo", "ada/t"), FLEXPS_DENIED, UNSHARED);
}
END_TEST

START_TEST(python_opens_a_shared_table_and_job_by_their_owner)
{
    start(false);
    flexps_close(create_with("ada", 7));
    ctl_run(&ada, 0, "share t bo");
    cluster_submit(&ada, job_tiny());
    ctl_run(&ada, 0, "share tiny bo");
    test_write("shared.py", "import flexps\n"
                            "with flexps.connect(token_file='bo.token') as cluster:\n"
                            "    table = cluster.open('ada/t')\n"
                            "    print(table.pull([1]).item(), cluster.tables()[0]['name'])\n"
                            "    print(cluster.job('ada/tiny').summary()['owner'])\n"
                            "    try:\n"
                            "        table.push([1], [[1.0]])\n"
                            "    except flexps.Denied:\n"
                            "        print('denied')\n");
    ck_assert_str_eq(command_run(0, "FLEXPS_SERVER=%s PYTHONPATH=%s !/usr/bin/python3 -B shared.py",
                                 cluster.tcp_url, test_build_path("python"))
                         ->out,
                     "7.0 ada/t\nada\ndenied\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("users' tables");
    TCase *tcase = system_case(suite, "tables");
    tcase_add_test(tcase, each_user_has_its_own_table_of_a_name);
    tcase_add_test(tcase, a_refusal_does_not_tell_whether_anothers_table_exists);
    tcase_add_loop_test(tcase, an_open_handle_follows_each_change_of_its_share, 0, 2);
    tcase_add_test(tcase, a_writer_keeps_in_step_with_the_owner_and_cannot_change_the_limit);
    tcase_add_test(tcase, a_share_ends_when_its_table_is_dropped);
    const struct test_skip *skip = test_under_sanitizer("Python cannot load a sanitized library");
    if (skip == NULL)
        skip = test_lacks_package("python3-numpy", "/usr/lib/python3/dist-packages/numpy");
    test_add_unless(skip, tcase, python_opens_a_shared_table_and_job_by_their_owner);
    return suite;
}
