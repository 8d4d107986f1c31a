/* What flexpsctl tables save and load keep besides the values: the spec and the optimizer's state.
 */
#include "common/base/random.h"
#include "tests/support/system/client.h"
#include "tests/support/system/jobs.h"

static const struct flexps_spec specs[] = {
    {.optimizer = FLEXPS_SUM, .type = FLEXPS_FLOAT64, .memory_bytes = 3 << 20},
    {.optimizer = FLEXPS_SGD, .learning_rate = 0.1 + 0.2, .checkpoint_seconds = 7},
    {.optimizer = FLEXPS_MOMENTUM, .learning_rate = 0.1, .momentum = 0.5, .l2 = 0.01},
    {.optimizer = FLEXPS_ADAGRAD, .learning_rate = 0.1, .sync = FLEXPS_STALE, .staleness = 3},
    {.optimizer = FLEXPS_ADAM, .learning_rate = 1.0 / 3},
    {.optimizer = FLEXPS_FTRL, .learning_rate = 0.5, .l1 = 0.3, .l2 = 0.2},
};

/* The tables that a test trains alike. A sparse one has `keys`. */
struct training {
    struct cluster cluster;
    flexps_table *tables[4];
    uint64_t *keys;
    size_t rows, width;
};

static struct flexps_rows *some_rows(const struct training *training, struct flexps_rows *rows)
{
    if (training->keys != NULL)
        *rows = (struct flexps_rows){training->keys + rows->first, .count = rows->count};
    return client_rows(training->tables[0], rows);
}

/* Ranges that differ from step to step, so that rows differ in their counts of steps. Rows from
 * `end` on get none. */
static void train(const struct training *training, uint64_t seed, size_t end)
{
    struct fps_random random = {seed};
    g_autofree float *gradient = g_new(float, 2 * end * training->width);
    for (int step = 0; step < 4; step++) {
        size_t first = step == 0 ? 0 : fps_random_below(&random, end);
        struct flexps_rows rows = {.first = first, .count = end - first};
        fps_random_normals(&random, 1, gradient, 2 * end * training->width);
        some_rows(training, &rows);
        for (size_t t = 0; t < G_N_ELEMENTS(training->tables) && training->tables[t] != NULL; t++)
            MUST(flexps_push(training->tables[t], &rows, gradient, NULL));
    }
}

static void assert_alike(const struct training *training)
{
    struct flexps_rows *rows = some_rows(training, &(struct flexps_rows){.count = training->rows});
    size_t size_bytes = training->rows * training->width * sizeof(double);
    g_autofree char *expected = g_malloc0(size_bytes);
    g_autofree char *got = g_malloc0(size_bytes);
    MUST(flexps_pull(training->tables[0], rows, expected, NULL));
    for (size_t t = 1; t < G_N_ELEMENTS(training->tables) && training->tables[t] != NULL; t++) {
        MUST(flexps_pull(training->tables[t], rows, got, NULL));
        ck_assert_msg(memcmp(got, expected, size_bytes) == 0, "copy %zu has other values", t);
        ck_assert_mem_eq(flexps_spec_of(training->tables[t]), flexps_spec_of(training->tables[0]),
                         sizeof(struct flexps_spec));
    }
}

static struct training start(struct flexps_spec spec, bool sparse, size_t rows, size_t width)
{
    struct training training = {client_cluster(2, NULL), .keys = sparse ? client_keys(rows) : NULL,
                                rows, width};
    spec.rows = sparse ? 0 : rows;
    spec.width = width;
    spec.init = FLEXPS_NORMAL;
    spec.init_scale = 0.1;
    spec.seed = UINT64_MAX - 1;
    training.tables[0] = client_create(&training.cluster, "t", spec);
    train(&training, 1, rows - 5);
    return training;
}

static flexps_table *open_table(const struct cluster *cluster, const char *name)
{
    return client_open((struct flexps_options){.server = cluster->url}, name);
}

static flexps_table *copy_through(const struct cluster *cluster, const char *file)
{
    ctl_run(cluster, 0, "tables save t %s", file);
    ctl_run(cluster, 0, "tables load %s %s", file, file);
    return open_table(cluster, file);
}

static void finish(struct training *training)
{
    assert_alike(training);
    train(training, 2, training->rows);
    assert_alike(training);
    for (size_t t = 0; t < G_N_ELEMENTS(training->tables); t++)
        flexps_close(training->tables[t]);
    g_free(training->keys);
}

START_TEST(training_goes_on_bit_for_bit_after_every_form_of_file)
{
    struct training training = start(specs[_i / 2], _i % 2, 50, 3);
    const struct cluster *cluster = &training.cluster;
    training.tables[1] = copy_through(cluster, "t.npy");
    training.tables[2] = copy_through(cluster, "t.tsv");
    const char *text = ctl_run(cluster, 0, "tables save t -")->out;
    command_run(0, "!gzip %s", test_write("piped", text));
    command_finish(command_launch((struct test_launch){.in_path = test_path("piped.gz")},
                                  ctl_line(cluster, "tables load piped -")),
                   0);
    training.tables[3] = open_table(cluster, "piped");
    finish(&training);
}
END_TEST

START_TEST(a_table_of_several_shards_and_batches_is_kept_too)
{
    struct training training = start(specs[FLEXPS_ADAM], _i, 2200, 1000);
    training.tables[1] = copy_through(&training.cluster, "t.npy");
    finish(&training);
}
END_TEST

START_TEST(a_table_that_exists_takes_the_state_only_of_its_own_optimizer)
{
    struct training training = start(specs[FLEXPS_ADAM], true, 50, 1);
    const struct cluster *cluster = &training.cluster;
    training.tables[1] = copy_through(cluster, "t.npy");
    MUST(client_add(training.tables[1], training.keys[0], 5));
    ck_assert_str_eq(ctl_run(cluster, 0, "tables load t.npy t.npy")->err, "");

    g_autoptr(flexps_table) other =
        client_create(cluster, "other", (struct flexps_spec){.width = 1});
    assert_contains(ctl_run(cluster, 0, "tables load other t.npy")->err, "keeps its own, sum");
    ck_assert_float_eq(client_get(other, training.keys[0]),
                       client_get(training.tables[0], training.keys[0]));
    assert_refused(2, "needs the type float32", "%s",
                   ctl_line(cluster, "tables load wide t.npy --type float64"));
    finish(&training);
}
END_TEST

START_TEST(a_table_without_rows_keeps_its_spec)
{
    struct cluster cluster = client_cluster(1, NULL);
    struct flexps_spec spec = specs[FLEXPS_ADAM];
    spec.width = 1 + (uint64_t)_i / 2;
    g_autoptr(flexps_table) table = client_create(&cluster, "t", spec);
    g_autoptr(flexps_table) copy = copy_through(&cluster, _i % 2 ? "t.npy" : "t.tsv");
    ck_assert_mem_eq(flexps_spec_of(copy), flexps_spec_of(table), sizeof spec);
}
END_TEST

static const char *fixture(const char *name)
{
    return test_source_path(test_format("tests/fixtures/saved-table-1/%s", name));
}

/* The key 3 has had one step of Adam, which carries on without a further gradient. */
START_TEST(files_of_format_1_load_with_their_optimizer_state)
{
    struct cluster cluster = client_cluster(1, NULL);
    ctl_run(&cluster, 0, "tables load t %s --limit 5", fixture(_i ? "adam.npy" : "adam.tsv"));
    g_autoptr(flexps_table) table = open_table(&cluster, "t");
    ck_assert_uint_eq(flexps_spec_of(table)->memory_bytes, 5 << 20);
    MUST(client_add(table, 3, 0));
    ck_assert_float_eq_tol(client_get(table, 3), -0.681325316F - 0.5F * 0.67005F, 1e-4F);
}
END_TEST

START_TEST(a_footer_that_does_not_fit_is_refused_and_leaves_no_table)
{
    static const char *const edits[][2] = {
        {"/^3/d", "does not match the rows"},
        {"1a\\\n9\t1", "does not match the rows"},
        {"2a\\\n4\t1", "does not match the rows"},
        {"$s/....$//", "does not match the rows"},
        {"$s/3.*/3\\x20AADAfwAAAAAAAAAA/", "cannot hold nan"},
        {"$s/3.*/3\\x20AAAAAAAAgL8AAAAA/", "cannot hold -1"},
        {"s/adam/eve/", "optimizer: is missing or wrong"},
        {"s/width.:1/&0/", "has the width 10"},
        {"s/version.:1/&0/", "newer flexps"},
        {"s/}}//", "spec is damaged"},
    };
    struct cluster cluster = client_cluster(1, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(edits); i++) {
        test_write("edit.sed", edits[i][0]);
        test_write("bad.tsv", command_run(0, "!sed -f edit.sed %s", fixture("adam.tsv"))->out);
        assert_refused(2, edits[i][1], "%s", ctl_line(&cluster, "tables load t bad.tsv"));
    }
    g_autofree char *npy = NULL;
    size_t size_bytes = 0;
    ck_assert(g_file_get_contents(fixture("adam.npy"), &npy, &size_bytes, NULL));
    for (size_t cut = 1; cut < size_bytes - 140; cut += 70)
        assert_refused(2, "cut short", "%s",
                       ctl_line(&cluster, "tables load t %s",
                                test_write_bytes("cut.npy", npy, size_bytes - cut)));
    ck_assert_ptr_null(client_table_status(&cluster, "t"));
}
END_TEST

START_TEST(without_its_state_lines_a_file_still_gives_the_spec)
{
    struct cluster cluster = client_cluster(1, NULL);
    test_write("t.tsv", command_run(0, "!sed /^#.state/d %s", fixture("adam.tsv"))->out);
    assert_contains(ctl_run(&cluster, 0, "tables load t t.tsv")->err, "has no state");
    assert_member(client_table_status(&cluster, "t"), "spec.optimizer", "adam");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("saved tables");
    TCase *all = system_case(suite, "saved tables");
    tcase_add_loop_test(all, training_goes_on_bit_for_bit_after_every_form_of_file, 0,
                        2 * G_N_ELEMENTS(specs));
    tcase_add_loop_test(all, a_table_of_several_shards_and_batches_is_kept_too, 0, 2);
    tcase_add_test(all, a_table_that_exists_takes_the_state_only_of_its_own_optimizer);
    tcase_add_loop_test(all, a_table_without_rows_keeps_its_spec, 0, 4);
    tcase_add_loop_test(all, files_of_format_1_load_with_their_optimizer_state, 0, 2);
    tcase_add_test(all, a_footer_that_does_not_fit_is_refused_and_leaves_no_table);
    tcase_add_test(all, without_its_state_lines_a_file_still_gives_the_spec);
    return suite;
}
