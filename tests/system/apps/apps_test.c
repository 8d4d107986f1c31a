/* What the apps share: generators, the limit of memory, and their stored models. */
#include "common/os/daemon.h"
#include "tests/support/system/command.h"

static const char *fixture(const char *name)
{
    return test_source_path(test_format("tests/fixtures/%s", name));
}

static const char *const kinds[][2] = {
    {"ratings --users 50 --items 40 --ratings 600 --rank 2 --noise 0.1", "mf"},
    {"corpus --documents 600 --words 200 --topics 4 --length 20", "lda"},
};

START_TEST(generated_data_is_seeded_and_trains)
{
    const char *first = command_run(0, "flexpsctl generate %s", kinds[_i][0])->out;
    ck_assert(strcmp(first, command_run(0, "flexpsctl generate %s --seed 2", kinds[_i][0])->out) !=
              0);
    command_run(0, "flexpsctl generate %s --output data.txt", kinds[_i][0]);
    ck_assert(strcmp(first, test_read("data.txt")) == 0);
    test_write(
        "job.json",
        test_format("{\"app\": \"%s\", \"input\": {\"path\": \"data.txt\"}, \"iterations\": 2}",
                    kinds[_i][1]));
    assert_number(system_json(command_run(0, "flexpsctl run job.json --local --json")->out),
                  "records.read", 600);
}
END_TEST

START_TEST(default_mf_comes_near_the_noise_floor_of_default_ratings)
{
    command_run(0, "flexpsctl generate ratings --output data.txt");
    test_write("job.json", "{\"app\": \"mf\", \"input\": {\"path\": \"data.txt\"}, \"test\": "
                           "{\"holdout_every\": 10}}");
    double rmse = fps_json_number_at(
        system_json(command_run(0, "flexpsctl run job.json --local --json")->out),
        "metrics.test_rmse");
    ck_assert(rmse > 0.49 && rmse <= 1.1 * 0.5);
}
END_TEST

START_TEST(a_generator_refuses_options_that_are_not_its_own)
{
    assert_refused(2, "--scale does not apply to generate corpus",
                   "flexpsctl generate corpus --scale 3");
    assert_refused(2, "--users: expected a whole number",
                   "flexpsctl generate ratings --users many");
}
END_TEST

START_TEST(a_job_that_cannot_fit_is_refused_with_the_estimate)
{
    /* A row of the widest kind takes 512 KiB, and a local run holds four copies. */
    uint64_t vertices = fps_machine_memory_bytes() / (UINT64_C(512) << 10);
    test_write("big.mtx",
               test_format("%%%%MatrixMarket matrix coordinate pattern general\n%" G_GUINT64_FORMAT
                           " %" G_GUINT64_FORMAT " 1\n1 2\n",
                           vertices, vertices));
    test_write("job.json", "{\"app\": \"plugin\", \"input\": {\"path\": \"big.mtx\"}, \"params\": "
                           "{\"name\": \"labels\", \"width\": 65536}}");
    assert_refused(2, "does not fit: it needs about", "flexpsctl run job.json --local");
    ck_assert_uint_eq(
        json_array_size(system_json(command_run(0, "flexpsctl jobs --local --json")->out)), 0);
}
END_TEST

START_TEST(an_mf_folder_of_format_1_still_predicts)
{
    test_write("pairs.csv", "user,item\nu1,tea\n");
    assert_contains(command_run(0, "flexpsctl predict %s pairs.csv", fixture("mf-1"))->out,
                    "u1\ttea\t3.861");
    assert_contains(command_run(0, "flexpsctl predict %s pairs.csv --top 1", fixture("mf-1"))->out,
                    "u1\t1\trye\t2.400");
}
END_TEST

START_TEST(an_lda_folder_of_format_1_still_predicts)
{
    test_write("new.txt", "spade rake spade\n");
    json_t *lines =
        system_json(command_run(0, "flexpsctl predict %s new.txt --json", fixture("lda-1"))->out);
    assert_member(json_array_get(lines, 0), "id", "1");
    ck_assert_double_gt(fps_json_number_at(json_array_get(lines, 0), "topic2"), 0.9);
}
END_TEST

static const struct {
    const char *app, *file, *records, *params, *answer;
    double objective; /* that one iteration from scratch does not get below */
} learners[] = {
    {"linear", "pets.csv",
     "id,size,colour,kind\np1,1,red,cat\np2,1.5,blue,cat\np3,,red,cat\np4,6,blue,dog\n"
     "p5,5,green,dog\np6,7.5,blue,dog\n",
     "{\"l2\": 0, \"learning_rate\": 1e-9}", "p3\t0.8938", 1.7},
    {"mlp", "farm.svm", "ant 1:1\nant 1:1 7:0.5\nbee 2:1\nbee 2:1 7:0.5\ncow 3:1\ncow 3:1 7:0.5\n",
     "{\"hidden\": [4]}", "4\t0.0733", 1.0},
};

START_TEST(a_linear_or_mlp_folder_of_format_1_still_predicts_and_starts_a_job)
{
    const char *folder = fixture(test_format("%s-1", learners[_i].app)), *file = learners[_i].file;
    test_write(file, learners[_i].records);
    assert_contains(command_run(0, "flexpsctl predict %s %s --probabilities", folder, file)->out,
                    learners[_i].answer);
    assert_refused(2, "input.columns.ignore: does not apply",
                   "flexpsctl predict %s %s --set input.columns.ignore=2", folder, file);
    test_write(
        "job.json",
        test_format(
            "{\"app\": \"%s\", \"input\": {\"path\": \"%s\"}, \"params\": %s, \"iterations\": 1}",
            learners[_i].app, file, learners[_i].params));
    json_t *summary = system_json(
        command_run(0, "flexpsctl run job.json --local --json --set init=%s", folder)->out);
    ck_assert_double_lt(fps_json_number_at(summary, "metrics.objective"), learners[_i].objective);
}
END_TEST

START_TEST(a_plugin_folder_of_format_1_still_starts_a_job)
{
    test_write("loops.txt", "a a\nb b\nc c\n");
    test_write("job.json", "{\"app\": \"plugin\", \"input\": {\"path\": \"loops.txt\"}, "
                           "\"params\": {\"name\": \"labels\"}}");
    command_run(0, "flexpsctl run job.json --local --plugin-dir %s --set init=%s",
                test_build_path("plugins"), fixture("plugin-1"));
    ck_assert_str_eq(test_read("job-out/rows.tsv"), test_read(fixture("plugin-1/rows.tsv")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("apps");
    TCase *tcase = system_case(suite, "apps");
    tcase_add_loop_test(tcase, generated_data_is_seeded_and_trains, 0, G_N_ELEMENTS(kinds));
    tcase_add_test(tcase, default_mf_comes_near_the_noise_floor_of_default_ratings);
    tcase_add_test(tcase, a_generator_refuses_options_that_are_not_its_own);
    tcase_add_test(tcase, a_job_that_cannot_fit_is_refused_with_the_estimate);
    tcase_add_test(tcase, an_mf_folder_of_format_1_still_predicts);
    tcase_add_test(tcase, an_lda_folder_of_format_1_still_predicts);
    tcase_add_loop_test(tcase, a_linear_or_mlp_folder_of_format_1_still_predicts_and_starts_a_job,
                        0, G_N_ELEMENTS(learners));
    tcase_add_test(tcase, a_plugin_folder_of_format_1_still_starts_a_job);
    return suite;
}
