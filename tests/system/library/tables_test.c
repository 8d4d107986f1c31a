/* flexpsctl tables, and tables on disk. */
#include "common/base/random.h"
#include "tests/support/system/client.h"
#include "tests/support/system/jobs.h"

#include <glob.h>
#include <unistd.h>

enum {
    ROWS = 3000,
    WIDTH = 3,
    MAX_BYTES = ROWS * WIDTH * 8,
};

/* Any finite bits at all. */
static void fill_at_random(uint64_t *words)
{
    struct fps_random random = {1};
    for (size_t i = 0; i < MAX_BYTES / sizeof *words; i++)
        words[i] = fps_random_next(&random) &
                   ~(i % 2 ? UINT64_C(0x4000000040000000) : UINT64_C(0x0100000001000000));
}

START_TEST(a_saved_table_loads_to_the_same_bits)
{
    static uint64_t values[MAX_BYTES / 8], loaded[MAX_BYTES / 8];
    fill_at_random(values);
    struct cluster cluster = client_cluster(2, NULL);
    for (int sparse = 0; sparse <= 1; sparse++) {
        g_autofree uint64_t *keys = sparse ? client_keys(ROWS) : NULL;
        struct flexps_spec spec = {WIDTH, sparse ? 0 : ROWS, .type = (uint64_t)_i};
        g_autoptr(flexps_table) table = client_create(&cluster, "t", spec);
        MUST(flexps_assign(table, KEYS(table, keys, ROWS), values, NULL));
        for (int npy = 0; npy <= 1; npy++) {
            const char *file = npy ? "t.npy" : "t.tsv";
            assert_number(ctl_json(&cluster, "tables save t %s", file), "rows", ROWS);
            ctl_run(&cluster, 0, "tables load copy %s", file);
            g_autoptr(flexps_table) copy = client_create(&cluster, "copy", spec);
            MUST(flexps_pull(copy, KEYS(copy, keys, ROWS), loaded, NULL));
            ck_assert(memcmp(values, loaded, _i == FLEXPS_FLOAT32 ? MAX_BYTES / 2 : MAX_BYTES) ==
                      0);
            ctl_run(&cluster, 0, "tables drop copy");
        }
        assert_contains(ctl_run(&cluster, 0, "tables")->out, sparse ? "sparse" : "dense");
        ctl_run(&cluster, 0, "tables drop t");
    }
    ck_assert(
        !g_file_test(test_format("%s/tables/t@admin", cluster.state_dir), G_FILE_TEST_EXISTS));
}
END_TEST

#define CLEAN                                                                                      \
    "key\tfloat32_1\tfloat32_2\n7\t1.500000000e+00\t-2.000000000e+00\n9\t3.000000000e+00\t4."      \
    "250000000e+00\n"

START_TEST(text_loads_as_people_save_it)
{
    static const char *const texts[] = {
        "\xef\xbb\xbfKey,a,b\r\n9,3,4.25\r\n\r\n7,1.5,-2",
        "key;a;b\n7;1,5;-2\n9;3;4,25\n",
        "# exported\n\"key\",\"a\",\"b\",\n\"7\", 1.5 ,-2,\n9,0,0,\n9,3,4.25,\n",
    };
    struct cluster cluster = client_cluster(1, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        ctl_run(&cluster, 0, "tables load t%zu %s", i, test_write("rows.csv", texts[i]));
        ck_assert_str_eq(ctl_run(&cluster, 0, "tables save t%zu -", i)->out, CLEAN);
    }
    flexps_close(client_create(&cluster, "bare", (struct flexps_spec){.width = 2}));
    ctl_run(&cluster, 0, "tables load bare %s", test_write("rows.txt", "7 1.5 -2\n9 3 4.25\n"));
    ck_assert_str_eq(ctl_run(&cluster, 0, "tables save bare -")->out, CLEAN);
}
END_TEST

START_TEST(a_bad_file_is_named_and_changes_nothing)
{
    static const struct {
        const char *table, *file, *text, *message;
    } cases[] = {
        {"t", "a.tsv", "key\ta\tb\n7\t0\t0\n9\t1\tNaN\n", "a.tsv:3: \"NaN\" is not a number"},
        {"t", "a.tsv", "key\ta\tb\n7\t0\t0\n9\t1\t1e39\n", "of the type float32"},
        {"t", "a.tsv", "key\ta\tb\n7\t0\t0\n9.5\t1\t1\n", "\"9.5\" is not a key"},
        {"t", "a.tsv", "key\ta\tb\n7\t0\t0\n8\t0\t0\n9\t1\n",
         "has 2 fields, and other lines have 3"},
        {"t", "a.tsv", "key\ta\n7\t0\n", "the width 2, not 1"},
        {"t", "a.npy", "key\ta\n7\t0\n and more", "not a .npy file"},
        {"new", "a.tsv", "7\t0\t0\n", "whether the first column holds keys"},
        {"new", "a.tsv", "", "is empty"},
    };
    struct cluster cluster = client_cluster(1, NULL);
    ctl_run(&cluster, 0, "tables load t %s", test_write("clean.tsv", CLEAN));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(2, cases[i].message, "%s",
                       ctl_line(&cluster, "tables load %s %s", cases[i].table,
                                test_write(cases[i].file, cases[i].text)));
    ctl_run(&cluster, 0, "tables load wide clean.tsv --type float64");
    ctl_run(&cluster, 0, "tables save wide wide.npy");
    assert_refused(2, "--type float32 converts it", "%s",
                   ctl_line(&cluster, "tables load t wide.npy"));
    ctl_run(&cluster, 0, "tables load t wide.npy --type float32");
    assert_refused(2, "int64 cannot hold", "%s",
                   ctl_line(&cluster, "tables load new wide.npy --type int64"));
    assert_refused(4, "no such table", "%s", ctl_line(&cluster, "tables drop new"));
    assert_refused(2, "usage", "%s", ctl_line(&cluster, "tables save t"));
    ck_assert_str_eq(ctl_run(&cluster, 0, "tables save t -")->out, CLEAN);
}
END_TEST

static struct cluster start_on_fixture(const char *name)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(test_source_path(test_format("tests/fixtures/%s", name)), cluster.state_dir);
    return cluster;
}

/* Each table has had one step of Adam at the key 3, which carries on without a further gradient.
 * With `_i`, the coordinator is killed between the migration and that. */
START_TEST(tables_of_format_1_are_migrated_with_their_optimizer_state)
{
    struct cluster cluster = start_on_fixture("tables-1");
    cluster_start_server(&cluster);
    assert_member(client_table_status(&cluster, "dense"), "state", "stored");
    for (int sparse = 0; sparse <= 1; sparse++) {
        const char *name = sparse ? "sparse" : "dense";
        g_autoptr(flexps_table) table =
            client_open((struct flexps_options){.server = cluster.url}, name);
        ck_assert_uint_eq(folder_count(test_format("%s/tables/%s", cluster.state_dir, name)), 1);
        if (_i == 1)
            cluster_kill_and_restart(&cluster);
        ck_assert_float_eq(client_get(table, 2), 2.06591034F);
        ck_assert_float_eq(client_get(table, 3), -0.681325316F);
        MUST(client_add(table, 3, 0));
        ck_assert_float_eq_tol(client_get(table, 3), -0.681325316F - 0.5F * 0.67005F, 1e-4F);
    }
}
END_TEST

/* Each table's base has had a gradient of -2 at the keys 1, 2 and 3, under a momentum of 0.5. Its
 * delta has that once more at the key 2, and the removal of the key 3. */
START_TEST(tables_of_format_2_open_from_their_base_and_delta)
{
    static const float stored[] = {2, 5, 0}, after_a_step[] = {3, 6.5F, 0};
    struct cluster cluster = start_on_fixture("tables-2");
    cluster_start_server(&cluster);
    const char *name = _i ? "sparse" : "dense";
    g_autoptr(flexps_table) table =
        client_open((struct flexps_options){.server = cluster.url}, name);
    assert_number(client_table_status(&cluster, name), "rows", _i ? 2 : 4);
    for (uint64_t key = 1; key <= 3; key++) {
        ck_assert_float_eq(client_get(table, key), stored[key - 1]);
        MUST(client_add(table, key, 0));
        ck_assert_float_eq(client_get(table, key), after_a_step[key - 1]);
    }
}
END_TEST

START_TEST(a_table_with_a_damaged_base_or_delta_says_what_it_lacks_and_keeps_the_file)
{
    struct cluster cluster = start_on_fixture("tables-2");
    const char *folder = test_format("%s/tables/sparse", cluster.state_dir);
    g_auto(GStrv) paths = folder_paths(folder);
    ck_assert_int_eq(truncate(paths[_i], 100), 0);
    cluster_start_server(&cluster);
    assert_refused(1, strrchr(paths[_i], '/'), "%s", ctl_line(&cluster, "tables save sparse -"));
    assert_contains(ctl_run(&cluster, 0, "tables save sparse -")->out,
                    _i == 0 ? "\n2\t5." : "\n2\t2.");
    ck_assert(g_file_test(test_format("%s.damaged", paths[_i]), G_FILE_TEST_EXISTS));
}
END_TEST

/* Keys 1 and 2 have had 1,000 steps towards 3 and 0.5, with both penalties at 1 in each step. */
START_TEST(stored_ftrl_rows_go_on_from_their_values)
{
    struct cluster cluster = start_on_fixture("tables-1-ftrl");
    cluster_start_server(&cluster);
    for (int sparse = 0; sparse <= 1; sparse++) {
        g_autoptr(flexps_table) table = client_open((struct flexps_options){.server = cluster.url},
                                                    sparse ? "sparse" : "dense");
        for (int repeats = 0; repeats < 2; repeats++) {
            MUST(client_add(table, 1, 0));
            MUST(client_add(table, 2, 0));
            ck_assert_float_eq_tol(client_get(table, 1), 0.9995739F, 1e-5F);
            ck_assert_float_eq(client_get(table, 2), 0);
        }
        MUST(client_add(table, 1, -2));
        MUST(client_add(table, 2, -1));
        ck_assert_float_eq_tol(client_get(table, 1), 1.015F, 0.002F);
        ck_assert_float_eq_tol(client_get(table, 2), 0.015F, 0.002F);
    }
}
END_TEST

START_TEST(a_damaged_table_says_so_and_can_be_dropped)
{
    struct cluster cluster = start_on_fixture("tables-1");
    glob_t shards;
    ck_assert_int_eq(
        glob(test_format("%s/tables/dense/blobs/*", cluster.state_dir), 0, NULL, &shards), 0);
    test_write(shards.gl_pathv[0], "rot");
    globfree(&shards);
    test_write(test_format("%s/tables/sparse/manifest", cluster.state_dir), "rot");
    cluster_start_server(&cluster);
    assert_member(client_table_status(&cluster, "sparse"), "state", "damaged");
    assert_refused(1, "is damaged", "%s", ctl_line(&cluster, "tables save sparse -"));
    assert_contains(ctl_run(&cluster, 1, "tables save dense -")->err, "or none, for shard 0");
    ctl_run(&cluster, 0, "tables drop sparse");
    ctl_run(&cluster, 0, "tables drop dense");
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "tables")), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tables");
    TCase *all = system_case(suite, "tables");
    tcase_add_loop_test(all, a_saved_table_loads_to_the_same_bits, FLEXPS_FLOAT32,
                        FLEXPS_INT64 + 1);
    tcase_add_test(all, text_loads_as_people_save_it);
    tcase_add_test(all, a_bad_file_is_named_and_changes_nothing);
    tcase_add_loop_test(all, tables_of_format_1_are_migrated_with_their_optimizer_state, 0, 2);
    tcase_add_loop_test(all, tables_of_format_2_open_from_their_base_and_delta, 0, 2);
    tcase_add_loop_test(
        all, a_table_with_a_damaged_base_or_delta_says_what_it_lacks_and_keeps_the_file, 0, 2);
    tcase_add_test(all, stored_ftrl_rows_go_on_from_their_values);
    tcase_add_test(all, a_damaged_table_says_so_and_can_be_dropped);
    return suite;
}
