/* The advice in a message works when it is followed. */
#include "tests/support/system/cluster.h"

#define TABLE "a,b,label\n1,2,0\n2,1,1\n3,5,0\n4,3,1\n"
#define SET " --set "

static const struct {
    const char *app, *records;
    const char *earlier; /* options of a job that runs first, and becomes `init`; or NULL */
    const char *options, *advice, *following;
    int status;
} mistakes[] = {
    {"lda", "cat dog\nemu fox\n", NULL, "", "set params.min_documents to 1",
     SET "params.min_documents=1", 2},
    {"kmeans", TABLE, NULL, SET "input.format=csv" SET "units=2" SET "params.clusters=3",
     "in a unit; lower units", SET "units=1", 2},
    {"kmeans", TABLE, NULL, SET "input.format=csv" SET "units=2" SET "params.clusters=9",
     "count of records, 4\n", SET "params.clusters=2", 2},
    {"linear", "0 1:1\n1 2:1\n", SET "params.loss=squared" SET "params.classify=true",
     SET "params.loss=squared", "set params.loss to \"squared\" and params.classify to true",
     SET "params.classify=true", 2},
    {"linear", "0 1:1\n1 2:1\n", NULL, SET "params.solver=lbfgs" SET "compress.method=fp16",
     "set params.solver to sgd", SET "params.solver=sgd", 2},
    {"linear", "0 1:1\n1 2:1\n", NULL,
     SET "params.solver=lbfgs" SET "params.tolerance=0.01" SET "compress.method=fp16",
     "leave it out", SET "compress=null", 2},
    {"linear", "body,label\nwin a prize,spam\nlunch at noon,ham\n", NULL,
     SET "'pipeline=[{\"op\": \"tokenize\"}, {\"op\": \"tfidf\"}]'",
     "to \"csv\" and name the column in input.columns.text",
     SET "input.format=csv" SET "input.columns.text=body", 2},
    {"mf", "a x 1e20 1\na y 3e25 2\nb x 2e25 3\nb y 1e21 4\n", NULL,
     SET "input.columns.user=1" SET "input.columns.item=2" SET "input.columns.rating=3",
     "check input.columns.rating", SET "input.columns.rating=4", 1},
};

START_TEST(following_the_advice_makes_the_job_run)
{
    test_write("in.txt", mistakes[_i].records);
    test_write(
        "job.json",
        test_format("{\"app\": \"%s\", \"iterations\": 2, \"input\": {\"path\": \"in.txt\"}}",
                    mistakes[_i].app));
    const char *run = "flexpsctl run job.json --local --workers 1";
    if (mistakes[_i].earlier != NULL) {
        command_run(0, "%s --output earlier%s", run, mistakes[_i].earlier);
        run = test_format("%s --set init=earlier", run);
    }
    assert_contains(command_run(mistakes[_i].status, "%s%s", run, mistakes[_i].options)->err,
                    mistakes[_i].advice);
    command_run(0, "%s%s%s", run, mistakes[_i].options, mistakes[_i].following);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("advice");
    tcase_add_loop_test(system_case(suite, "advice"), following_the_advice_makes_the_job_run, 0,
                        G_N_ELEMENTS(mistakes));
    return suite;
}
