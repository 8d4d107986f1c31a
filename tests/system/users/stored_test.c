/* Users and shares on the disk: restarts, backups, damage, and state folders from before. */
#include "proto/rpc/call.h"
#include "server/users/user_files.h"
#include "tests/support/system/disk.h"
#include "tests/support/system/identities.h"
#include "tests/support/system/jobs.h"

#include <unistd.h>

/* As tests/fixtures/users-1 was made. */
static struct cluster populate(void)
{
    struct cluster cluster = identities_cluster(1, NULL);
    struct cluster ada = identity_add(&cluster, "ada");
    identity_add(&cluster, "bo");
    identity_add(&cluster, "cy");
    ctl_run(&cluster, 0, "users add dee --uid 61000");
    ctl_run(&cluster, 0, "users set ada --weight 3 --max-jobs 5 --max-bytes 1G");
    ctl_run(&cluster, 0, "users revoke cy");
    ctl_run(&ada, 0, "run %s --set units=2", job_tiny());
    test_write("rows.tsv", "key\tvalue\n1\t7\n");
    ctl_run(&ada, 0, "tables load t rows.tsv");
    ctl_run(&ada, 0, "share tiny bo");
    ctl_run(&ada, 0, "share t bo --write");
    command_stop(cluster.workers[0]);
    return cluster;
}

static void assert_populated(const struct cluster *cluster)
{
    const json_t *settings = identity_status(cluster, "ada");
    assert_number(settings, "weight", 3);
    assert_number(settings, "max_jobs", 5);
    assert_number(settings, "max_bytes", 1e9);
    assert_number(identity_status(cluster, "dee"), "uid", 61000);
    struct cluster ada = identity_view(cluster, "ada"), bo = identity_view(cluster, "bo");
    struct cluster cy = identity_view(cluster, "cy"), user = identity_view(cluster, "user");
    assert_member(ctl_json(&ada, "fetch tiny --output adas"), "owner", "ada");
    ctl_run(&bo, 0, "fetch ada/tiny --output bos");
    assert_tiny_ranks("bos");
    assert_denied(&bo, "without --write", "resume ada/tiny");
    assert_denied(&cy, "revoked", "jobs");
    assert_denied(&user, "not shared", "show ada/tiny");
    assert_denied(&user, "not shared", "tables save ada/t -");
    g_autoptr(flexps_table) table = identity_open(cluster, "bo", "ada/t");
    MUST(client_add(table, 1, 1));
    ck_assert_float_eq(client_get(table, 1), 8);
    ctl_run(cluster, 0, "verify");
}

START_TEST(users_and_shares_outlast_a_crash)
{
    struct cluster cluster = populate();
    cluster_kill_and_restart(&cluster);
    assert_populated(&cluster);
}
END_TEST

START_TEST(a_promoted_backup_has_the_users_and_shares_of_its_last_pass)
{
    struct cluster cluster = populate(), standby = cluster_new(NULL);
    struct cluster ada = identity_view(&cluster, "ada");
    ctl_run(&ada, 0, "share tiny user");
    ctl_run(&cluster, 0, "backup %s", standby.state_dir);
    ctl_run(&ada, 0, "share tiny user --revoke");
    ctl_run(&cluster, 0, "users add admin --output new.token");
    command_run(0, "flexpsctl --server %s --token-file new.token backup %s", cluster.tcp_url,
                standby.state_dir);
    command_stop(cluster.server);
    command_run(0, "flexpsctl promote %s", standby.state_dir);
    cluster_start_server(&standby);
    ck_assert_str_eq(test_read(identity_token_path(&standby, "admin")), test_read("new.token"));
    assert_populated(&standby);
}
END_TEST

START_TEST(a_running_server_repairs_the_file_of_users)
{
    struct cluster cluster = populate(), copy = cluster_new(NULL);
    const char *path = test_format("%s/users", cluster.state_dir);
    ctl_run(&cluster, 0, "backup %s", copy.state_dir);
    ck_assert(_i == 0 ? disk_flip_bit(path, 0.5) : unlink(path) == 0);
    assert_contains(ctl_run(&cluster, 1, "verify")->out, "users");
    ctl_run(&cluster, 1, "backup %s", copy.state_dir);
    ctl_run(&cluster, 0, "verify --repair");
    cluster_kill_and_restart(&cluster);
    assert_populated(&cluster);
    cluster_start_server(&copy);
    assert_populated(&copy);
}
END_TEST

static struct cluster copy_fixture(const char *name)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(test_source_path(test_format("tests/fixtures/%s", name)), cluster.state_dir);
    return cluster;
}

START_TEST(a_server_does_not_start_with_a_damaged_file_of_users)
{
    struct cluster cluster = copy_fixture("users-1/state");
    const char *path = test_format("%s/users", cluster.state_dir);
    ck_assert(disk_flip_bit(path, 0.5));
    assert_refused(1, "users is damaged", "flexps-server --state-dir %s --listen %s",
                   cluster.state_dir, cluster.url);
    ck_assert_int_eq(unlink(path), 0);
    cluster_start_server(&cluster);
    struct cluster ada = identity_add(&cluster, "ada"), bo = identity_add(&cluster, "bo");
    ctl_run(&ada, 0, "fetch tiny");
    assert_contains(ctl_run(&ada, 0, "tables save t -")->out, "1\t7.0");
    assert_denied(&bo, "not shared", "fetch ada/tiny");
}
END_TEST

START_TEST(users_of_format_1_still_serve)
{
    struct cluster cluster = copy_fixture("users-1/state");
    folder_copy(test_source_path("tests/fixtures/users-1/tokens"), ".");
    cluster_start_server(&cluster);
    assert_populated(&cluster);
}
END_TEST

START_TEST(a_job_from_before_belongs_to_user_and_to_its_recorded_owner)
{
    struct cluster cluster = copy_fixture("state-1");
    cluster_start_server(&cluster);
    struct cluster user = identity_view(&cluster, "user"), ada = identity_add(&cluster, "ada");
    struct cluster demo = identity_add(&cluster, "demo");
    const struct cluster *owners[] = {&user, &cluster, &demo};
    for (size_t i = 0; i < G_N_ELEMENTS(owners); i++) {
        ctl_run(owners[i], 0, "fetch tiny --output out%zu", i);
        assert_tiny_ranks(test_format("out%zu", i));
    }
    assert_refused(4, "as in demo/tiny", "%s", ctl_line(&ada, "fetch tiny"));
    assert_denied(&ada, "not shared", "fetch demo/tiny");
    ctl_run(&user, 0, "share tiny ada");
    ctl_run(&ada, 0, "fetch demo/tiny --output shared");
}
END_TEST

START_TEST(a_table_from_before_belongs_to_user)
{
    struct cluster cluster = copy_fixture("tables-1");
    cluster_start_server(&cluster);
    struct cluster user = identity_view(&cluster, "user"), ada = identity_add(&cluster, "ada");
    const char *rows = ctl_run(&user, 0, "tables save sparse -")->out;
    assert_contains(rows, "3\t-6.81325");
    ck_assert_str_eq(ctl_run(&cluster, 0, "tables save sparse -")->out, rows);
    ck_assert_uint_eq(json_array_size(ctl_json(&ada, "tables")), 0);
    assert_status(identity_try_open(&cluster, "ada", "sparse"), FLEXPS_NOT_FOUND, "no such table");
    assert_denied(&ada, "not shared", "tables save user/sparse -");
    assert_denied(&ada, "not shared", "tables save admin/sparse -");
    ctl_run(&cluster, 0, "share sparse ada");
    ck_assert_str_eq(ctl_run(&ada, 0, "tables save user/sparse -")->out, rows);
}
END_TEST

START_TEST(an_accounts_program_does_not_start_anew_beside_a_table_from_before)
{
    struct cluster cluster = copy_fixture("tables-1");
    test_write(cluster.config_path, "{\"socket_mode\": \"0666\"}");
    cluster_start_server(&cluster);
    g_autoptr(fps_channel) account = identity_dial(61000, cluster.url);
    struct fps_table_query query = {(char *)"sparse", .create = true, .spec.width = 1};
    g_autoptr(GError) error = NULL;
    fps_channel_call(account, FPS_TABLES_OPEN, &query, NULL, FPS_QUICK_MS, &error);
    assert_error(error, FPS_CONFLICT, "user/sparse");
    fps_channel_close(account);
    identity_add(&cluster, "ada");
    MUST(flexps_close(identity_create(&cluster, "ada", "sparse", query.spec)));
}
END_TEST

/* The uid 1 is the account daemon on every Debian host. */
START_TEST(a_user_loses_a_uid_that_another_account_has_got)
{
    struct cluster cluster = cluster_start(0, NULL);
    ctl_run(&cluster, 0, "users add ada --uid 1");
    command_stop(cluster.server);
    g_autoptr(fps_users) users = fps_user_files_load(cluster.state_dir, NULL);
    char *account = fps_users_find(users, "ada")->account;
    ck_assert_str_eq(account, "daemon");
    if (_i == 1)
        account[0] = 'x';
    ck_assert(fps_user_files_save(cluster.state_dir, users, NULL));
    cluster_start_server(&cluster);
    ck_assert(json_is_null(fps_json_at(identity_status(&cluster, "ada"), "uid")) == (_i == 1));
    ctl_run(&cluster, 0, "verify");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stored users");
    TCase *tcase = system_case(suite, "stored");
    tcase_add_test(tcase, users_and_shares_outlast_a_crash);
    tcase_add_test(tcase, a_promoted_backup_has_the_users_and_shares_of_its_last_pass);
    tcase_add_loop_test(tcase, a_running_server_repairs_the_file_of_users, 0, 2);
    tcase_add_test(tcase, a_server_does_not_start_with_a_damaged_file_of_users);
    tcase_add_test(tcase, users_of_format_1_still_serve);
    tcase_add_test(tcase, a_job_from_before_belongs_to_user_and_to_its_recorded_owner);
    tcase_add_test(tcase, a_table_from_before_belongs_to_user);
    test_add_unless(identities_lack_uids(), tcase,
                    an_accounts_program_does_not_start_anew_beside_a_table_from_before);
    tcase_add_loop_test(tcase, a_user_loses_a_uid_that_another_account_has_got, 0, 2);
    return suite;
}
