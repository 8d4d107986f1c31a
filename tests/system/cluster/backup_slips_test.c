/* No slip of the operator and no damage on the coordinator costs a backup its good data. */
#include "proto/backup/layout.h"
#include "proto/rpc/service.h"
#include "tests/support/system/backups.h"
#include "tests/support/system/jobs.h"
#include "tests/support/users.h"

/* A cluster with one model, and the table "counts" at 2, all backed up to "copy". */
struct testbed {
    struct cluster cluster;
    const char *id;
    flexps_table *table;
};

static struct testbed start_testbed(void)
{
    struct testbed bed = {.cluster = cluster_start(1, NULL)};
    bed.id = fps_json_text_at(ctl_json(&bed.cluster, "run %s", job_tiny()), "id");
    bed.table = backup_create_table(&bed.cluster, "counts");
    backup_count_up(bed.table);
    backup_count_up(bed.table);
    ctl_run(&bed.cluster, 0, "backup copy");
    return bed;
}

static void finish_testbed(struct testbed *bed, float count)
{
    flexps_close(bed->table);
    struct cluster restored = backup_restore("copy");
    ctl_run(&restored, 0, "fetch %s --output out", bed->id);
    assert_tiny_ranks("out");
    ck_assert_float_eq(backup_count_of(&restored, "counts"), count);
}

static void assert_names_damage(const struct cluster *cluster, const char *path)
{
    const struct command *backup = ctl_run(cluster, 1, "backup copy --json");
    assert_contains(backup->err, path);
    ck_assert_ptr_nonnull(
        system_json_find(fps_json_at(system_json(backup->out), "damaged"), "path", path));
}

#define assert_not_backed_up(cluster, folder, part)                                                \
    assert_refused(2, (part), "%s", ctl_line((cluster), "backup %s", (folder)))

START_TEST(a_folder_that_is_not_its_backup_is_refused)
{
    struct testbed bed = start_testbed();
    struct cluster other = cluster_start(0, NULL);
    assert_not_backed_up(&other, bed.cluster.state_dir, "a server's state folder");
    assert_not_backed_up(&other, "copy", "another cluster");
    assert_refused(2, "another cluster", "%s", ctl_line(&other, "backup copy --follow"));
    test_write("papers/thesis.txt", "mine");
    assert_not_backed_up(&other, "papers", "\"thesis.txt\"");
    ck_assert_uint_eq(folder_count("papers"), 1);
    assert_not_backed_up(&other, "papers/thesis.txt", "not a folder");
    test_write("copy/notes.txt", "mine");
    assert_not_backed_up(&bed.cluster, "copy", "\"notes.txt\"");
    backup_remove("copy", "notes.txt");

    struct cluster restored = backup_restore("copy");
    command_stop(restored.server);
    assert_not_backed_up(&bed.cluster, restored.state_dir, "a server's state folder");
    assert_refused(2, "a server has already run", "flexpsctl promote %s", restored.state_dir);
    finish_testbed(&bed, 2);
}
END_TEST

START_TEST(a_replaced_coordinator_overwrites_no_backup)
{
    struct testbed bed = start_testbed();
    command_run(0, "flexpsctl promote copy");
    assert_not_backed_up(&bed.cluster, "copy", "has been promoted");
    struct cluster promoted = backup_restore("copy");
    ctl_run(&promoted, 0, "backup second");
    assert_not_backed_up(&bed.cluster, "second", "(term 1)");
    assert_number(system_json(command_run(0, "flexpsctl promote second --json")->out), "term", 2);
    finish_testbed(&bed, 2);
}
END_TEST

START_TEST(a_coordinator_restored_from_an_older_backup_overwrites_no_newer_one)
{
    struct testbed bed = start_testbed();
    folder_copy("copy", "older");
    backup_count_up(bed.table);
    ctl_run(&bed.cluster, 0, "backup copy");
    struct cluster restored = backup_restore("older");
    assert_not_backed_up(&restored, "copy", "restored from a backup that is older");
    ctl_run(&restored, 0, "backup older");
    ctl_run(&restored, 0, "backup older");
    finish_testbed(&bed, 3);
}
END_TEST

START_TEST(a_damaged_new_file_is_named_and_the_rest_is_copied)
{
    struct testbed bed = start_testbed();
    const char *state = bed.cluster.state_dir;
    const char *blob = test_format("store/blobs/%064d", 1);
    test_write(test_format("%s/%s", state, blob), "not what the name says");
    backup_count_up(bed.table);
    const char *checkpoint = backup_newest_checkpoint(state, "counts");
    backup_count_up(bed.table);
    const char *child = backup_newest_checkpoint(state, "counts");
    backup_flip_byte(state, checkpoint);
    bed.id = fps_json_text_at(ctl_json(&bed.cluster, "run %s --set seed=2", job_tiny()), "id");
    const char *paths[] = {blob, checkpoint, child};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        assert_names_damage(&bed.cluster, paths[i]);
        ck_assert(!backup_has("copy", paths[i]));
    }
    finish_testbed(&bed, 2);
}
END_TEST

START_TEST(what_the_coordinator_has_lost_stays_in_the_copy)
{
    struct testbed bed = start_testbed();
    const char *state = bed.cluster.state_dir;
    g_auto(GStrv) checkpoints = folder_paths("copy/tables/counts@admin");
    const char *lost[] = {checkpoints[0] + strlen("copy/"), "tables/counts@admin", "worker.token",
                          "store/format"};
    for (size_t i = 0; i < G_N_ELEMENTS(lost); i++) {
        backup_remove(state, lost[i]);
        assert_names_damage(&bed.cluster, lost[i]);
        ck_assert(backup_has("copy", lost[i]));
    }
    unsigned blobs = folder_count("copy/store/blobs");
    backup_remove(state, "store/blobs");
    assert_contains(ctl_run(&bed.cluster, 1, "backup copy")->err, "store/blobs/");
    ck_assert_uint_eq(folder_count("copy/store/blobs"), blobs);
    finish_testbed(&bed, 2);
    command_kill(bed.cluster.server);
}
END_TEST

START_TEST(a_table_that_goes_on_without_damaged_rows_leaves_them_in_the_copy)
{
    struct testbed bed = start_testbed();
    const char *state = bed.cluster.state_dir, *newest = backup_newest_checkpoint(state, "counts");
    flexps_close(bed.table);
    command_kill(bed.cluster.server);
    test_write(test_format("%s/%s", state, newest), "damaged");
    cluster_start_server(&bed.cluster);
    assert_contains(ctl_run(&bed.cluster, 1, "verify --repair")->out, "older values");
    assert_names_damage(&bed.cluster, "tables/counts@admin");
    ctl_run(&bed.cluster, 0, "backup copy");
    ck_assert(!backup_has("copy", newest));

    command_stop(bed.cluster.server);
    backup_remove(state, "tables/counts@admin");
    folder_copy(test_format("copy/tables/counts@admin/kept/%.12s", strrchr(newest, '/') + 1),
                test_format("%s/tables/counts@admin", state));
    cluster_start_server(&bed.cluster);
    ck_assert_float_eq(backup_count_of(&bed.cluster, "counts"), 2);
}
END_TEST

START_TEST(a_damaged_catalog_or_token_replaces_no_good_one)
{
    struct testbed bed = start_testbed();
    const char *state = bed.cluster.state_dir, *token = test_read("copy/user.token");
    backup_flip_byte(state, "user.token");
    assert_names_damage(&bed.cluster, "user.token");
    ck_assert_str_eq(test_read("copy/user.token"), token);

    backup_sql(state, "CREATE TABLE filler (data); INSERT INTO filler VALUES (zeroblob(100000));"
                      "PRAGMA wal_checkpoint(TRUNCATE)");
    command_run(0, "!dd if=/dev/zero of=%s/catalog.db bs=4096 seek=20 count=1 conv=notrunc", state);
    backup_count_up(bed.table);
    assert_names_damage(&bed.cluster, "catalog.db");
    ck_assert_str_eq(backup_sql("copy", "PRAGMA integrity_check"), "ok");
    finish_testbed(&bed, 3);
}
END_TEST

START_TEST(promote_names_what_the_copy_lacks_and_a_backup_repairs_it)
{
    struct testbed bed = start_testbed();
    g_auto(GStrv) checkpoints = folder_paths("copy/tables/counts@admin");
    const char *newest = backup_newest_checkpoint("copy", "counts");
    const char *removed[] = {backup_first_blob("copy"), "admin.token", "catalog.db", newest,
                             checkpoints[0] + strlen("copy/")};
    for (size_t i = 0; i < G_N_ELEMENTS(removed); i++) {
        backup_remove("copy", removed[i]);
        assert_contains(command_run(1, "flexpsctl promote copy")->err,
                        i + 1 < G_N_ELEMENTS(removed) ? removed[i] : newest);
        ctl_run(&bed.cluster, 0, "backup copy");
        ck_assert(backup_has("copy", removed[i]));
    }
    backup_flip_byte("copy", "catalog.db");
    assert_contains(command_run(1, "flexpsctl promote copy")->err, "catalog.db is damaged");
    ctl_run(&bed.cluster, 0, "backup copy");
    folder_copy("copy", "lacking");
    command_run(0, "flexpsctl promote copy");
    backup_remove("lacking", removed[0]);
    assert_contains(command_run(0, "flexpsctl promote lacking --force")->err, removed[0]);
    finish_testbed(&bed, 2);
}
END_TEST

/* What a mock of a coordinator lists. */
struct mock {
    const char *folder, *name;
};

static void mock_answer(void *self, fps_request *request)
{
    const struct mock *mock = self;
    struct fps_backup_folder folder = {(char *)mock->folder, .sum = 1};
    g_autoptr(GBytes) content = g_bytes_new_static("x", 1);
    struct fps_backup_file file = {(char *)mock->name, .content = content};
    struct fps_encrypted listing =
        fps_encrypt(&fps_backup_files_schema,
                    &(struct fps_backup_files){.files = {&file, 1}, .next = FPS_BACKUP_BUCKETS},
                    (struct fps_digest){0});
    if (request->method == FPS_BACKUP_BEGIN)
        fps_request_reply(request, &(struct fps_backup_snapshot){.folders = {&folder, 1}});
    else
        fps_request_reply(request, request->method == FPS_BACKUP_LIST ? &listing : NULL);
    g_bytes_unref(listing.data);
}

START_TEST(names_from_the_server_never_leave_the_folder)
{
    const struct mock mocks[] = {{"", "../outside"},          {"..", "outside"},
                                 {"tables/../..", "outside"}, {test_path(""), "outside"},
                                 {"store", "../../outside"},  {FPS_BACKUP_STATE, "record.json"},
                                 {"", "catalog.db"}};
    struct mock mock = {0};
    g_autoptr(fps_users) users = test_users();
    fps_service *service = fps_service_new(users, NULL);
    for (enum fps_method method = FPS_SERVER_STATUS; method < FPS_METHOD_COUNT; method++)
        fps_service_route(service, method, NULL, mock_answer, &mock);
    ck_assert(fps_socket_listen(fps_service_socket(service), "ipc://mock.sock", 0600, NULL, NULL));
    fps_socket_serve(fps_service_socket(service));
    for (size_t i = 0; i < G_N_ELEMENTS(mocks); i++) {
        mock = mocks[i];
        assert_refused(2, "no part of a state folder",
                       "flexpsctl --server ipc://mock.sock backup copy");
        ck_assert(!backup_has(".", "outside"));
    }
    fps_socket_stop_serving(fps_service_socket(service));
    fps_service_free(service);
    assert_refused(1, "never ended", "flexpsctl promote copy");
    assert_refused(1, "never ended", "flexps-server --state-dir copy --listen ipc://copy.sock");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("backup_slips");
    TCase *tcase = system_case(suite, "slips");
    tcase_add_test(tcase, a_folder_that_is_not_its_backup_is_refused);
    tcase_add_test(tcase, a_replaced_coordinator_overwrites_no_backup);
    tcase_add_test(tcase, a_coordinator_restored_from_an_older_backup_overwrites_no_newer_one);
    tcase_add_test(tcase, a_damaged_new_file_is_named_and_the_rest_is_copied);
    tcase_add_test(tcase, what_the_coordinator_has_lost_stays_in_the_copy);
    tcase_add_test(tcase, a_table_that_goes_on_without_damaged_rows_leaves_them_in_the_copy);
    tcase_add_test(tcase, a_damaged_catalog_or_token_replaces_no_good_one);
    tcase_add_test(tcase, promote_names_what_the_copy_lacks_and_a_backup_repairs_it);
    tcase_add_test(tcase, names_from_the_server_never_leave_the_folder);
    return suite;
}
