/* A federation as its users see it: members, jobs, and flexpsctl tree. */
#include "tests/support/system/federation.h"
#include "tests/support/system/jobs.h"

static const char *node_of(const char *tree, const char *key, const char *value)
{
    json_t *shown = system_json(command_run(0, "flexpsctl tree show %s --json", tree)->out);
    return fps_json_text_at(system_json_find(fps_json_at(shown, "nodes"), key, value), "id");
}

START_TEST(a_job_gives_a_model_and_a_tree_that_verifies_offline)
{
    struct federation all = federation_start(NULL);
    assert_contains(command_run(0, "flexpsctl run job.json --set federation.keep=2 " MEMBER)->out,
                    "ran 6 iterations");
    json_t *summary = system_json(test_read("job-out/summary.json"));
    assert_member(summary, "owner", "ada");
    command_run(0, "flexpsctl fetch job --output again --members members.json --key s1.key");
    ck_assert_str_eq(test_read("again/weights.tsv"), test_read("job-out/weights.tsv"));
    assert_contains(command_run(0, "flexpsctl jobs " MEMBER)->out, fps_json_text_at(summary, "id"));
    federation_await_trees(summary, "s0");
    for (unsigned r = 0; r < FEDERATION_SIZE; r++)
        command_stop(all.replicas[r]);

    const char *own = test_format("s0/trees/%s", fps_json_text_at(summary, "id"));
    assert_contains(command_run(0, "flexpsctl tree verify %s --members members.json", own)->out,
                    "verified");
    assert_member(
        system_json(command_run(0, "flexpsctl tree export %s head --output head --json", own)->out),
        "model_digest", fps_json_text_at(summary, "model_digest"));
    ck_assert_str_eq(command_run(0, "flexpsctl predict head s0.csv")->out,
                     command_run(0, "flexpsctl predict job-out s0.csv")->out);
    assert_refused(4, "does not have the weights", "flexpsctl tree export job-out %s --output root",
                   node_of("job-out", "fate", "was head"));
    command_run(0, "flexpsctl report job-out");
    assert_contains(test_read("job-out/report.html"),
                    test_format("<title>%.12s", fps_json_text_at(summary, "federation.head")));

    command_run(0, "flexpsctl members remove members.json s3");
    assert_refused(2, "another membership", "flexpsctl tree verify job-out --members members.json");
    test_write(
        test_format(
            "job-out/tree-%s",
            fps_json_text_at(
                system_json_find(
                    fps_json_at(system_json(command_run(0, "flexpsctl tree job-out --json")->out),
                                "nodes"),
                    "fate", "head"),
                "weights")),
        "other weights");
    assert_refused(2, "is damaged", "flexpsctl tree verify job-out");
}
END_TEST

/* The fourth site never starts, so the rollback needs the votes of all the others. */
START_TEST(site_operators_vote_to_roll_back_to_an_ancestor)
{
    struct federation all;
    federation_prepare();
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        federation_start_replica(&all, i, "flexps-server");
    for (unsigned i = 0; i + 1 < FEDERATION_SIZE; i++)
        federation_start_site(&all, i);
    const char *id = fps_json_text_at(
        system_json(
            command_run(0, "flexpsctl run job.json --detach --json --set iterations=1000000 "
                           "--set federation.keep=1000 --set federation.grace_seconds=0.01 " MEMBER)
                ->out),
        "id");
    federation_await_rounds(id, 3);
    const char *root = node_of(test_format("s0/trees/%s", id), "fate", "was head");
    for (unsigned i = 0; i + 1 < FEDERATION_SIZE; i++)
        assert_contains(command_run(0, "flexpsctl tree return s%u/trees/%s %.8s", i, id, root)->out,
                        "it takes 3 sites");
    AWAIT(strstr(command_run(0, "flexpsctl tree s0/trees/%s", id)->out,
                 test_format("voted to return to %.12s", root)) != NULL);
    command_run(0, "flexpsctl cancel %s " MEMBER, id);
}
END_TEST

START_TEST(a_site_without_its_data_counts_as_faulty_and_two_fail_the_job)
{
    federation_start(NULL);
    test_write("s1.csv", "secret,label\n1,a\n2\n");
    const char *warnings = command_run(0, "flexpsctl run job.json " MEMBER)->err;
    assert_contains(warnings, "site s1 was at fault");
    ck_assert_ptr_null(strstr(warnings, "secret"));
    test_write("s2.csv", "");
    assert_refused(1, "more sites have failed than aggregate.faulty allows; site s1",
                   "flexpsctl run job.json " MEMBER);
}
END_TEST

START_TEST(sites_keep_to_the_columns_that_they_list)
{
    struct federation all;
    federation_prepare();
    for (unsigned i = 0; i < FEDERATION_SIZE; i++) {
        federation_start_replica(&all, i, "flexps-server");
        const char *config =
            test_write(test_format("s%u.json", i),
                       test_format("{\"datasets\": {\"d\": {\"path\": \"s%u.csv\", \"columns\": "
                                   "[\"f0\", \"f1\", \"label\"]}}}",
                                   i));
        command_start(
            "flexps-worker --config %s --members members.json --key s%u.key --state-dir s%u",
            config, i, i);
    }
    command_run(0, "flexpsctl run job.json " MEMBER);
    assert_contains(test_read("job-out/schema.json"), "\"f1\"");
    ck_assert_ptr_null(strstr(test_read("job-out/schema.json"), "f2"));
    assert_contains(
        command_run(1, "flexpsctl run job.json --set input.columns.label=f2 " MEMBER)->err,
        "it does not let jobs use a column \"f2\"");
}
END_TEST

START_TEST(only_members_get_in_and_only_in_their_roles)
{
    federation_start(NULL);
    assert_refused(6, "only a submitter",
                   "flexpsctl run job.json --members members.json --key s0.key");
    assert_refused(6, "needs --members and --key", "flexpsctl status --server ipc://r0.sock");
    assert_refused(78, "this needs a replica's",
                   "flexps-server --members members.json --key s0.key");
    command_run(0, "flexpsctl members key eve.key");
    assert_refused(6, "lists no member", "flexpsctl jobs --members members.json --key eve.key");
    test_write("forged.json", test_read("members.json"));
    command_run(0, "flexpsctl members add forged.json eve eve.key.pub --role submitter");
    assert_refused(6, "does not list the key",
                   "flexpsctl run job.json --members forged.json --key eve.key");
    assert_refused(2, "another membership",
                   "flexpsctl run job.json --members forged.json --key ada.key");
    ck_assert_str_eq(command_run(0, "flexpsctl jobs --json " MEMBER)->out, "[]\n");
}
END_TEST

static const char *const refusals[][2] = {
    {"run job.json --local --dataset a=s0.csv --dataset b=s1.csv --dataset c=s2.csv",
     "give --members and --key"},
    {"run job.json --members members.json", "go together"},
    {"run job.json --set aggregate.faulty=2 " MEMBER, "a vote needs 7"},
    {"run job.json --set federation.candidates=krum " MEMBER, "krum needs 5 sites"},
    {"run job.json --set federation.candidates=crum " MEMBER, "did you mean \"krum\""},
    {"run job.json --set test=null " MEMBER, "test.holdout_every: missing"},
    {"run job.json --set compress.method=fp16 " MEMBER, "compress: does not apply"},
    {"run job.json --set input.sites=ada " MEMBER, "no site \"ada\""},
    {"members key ada.key", "never replaced"},
    {"members add members.json bob ada.key --role site", "that is a secret key"},
    {"members add members.json bob ada.key.pub --role site", "ada has that key already"},
    {"tree verify r0.key", "has no tree.log"},
};

START_TEST(mistakes_are_refused_before_any_replica_is_asked)
{
    federation_prepare();
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        assert_refused(2, refusals[i][1], "flexpsctl %s", refusals[i][0]);
}
END_TEST

/* The fixture has one replica, which had signed a proposal that it has yet to decide. */
START_TEST(a_tree_and_votes_of_format_1_still_open)
{
    folder_copy(test_source_path("tests/fixtures/federation-1"), ".");
    command_run(0, "flexpsctl tree verify output --members members.json");
    command_run(0, "flexpsctl tree export output head --output head");
    ck_assert_str_eq(test_read("head/weights.tsv"), test_read("output/weights.tsv"));
    struct command *replica =
        command_start("flexps-server --members members.json --key replica.key --state-dir state");
    command_await_text(replica, "succeeded");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("federation");
    TCase *all = system_case(suite, "all");
    tcase_add_test(all, a_job_gives_a_model_and_a_tree_that_verifies_offline);
    tcase_add_test(all, site_operators_vote_to_roll_back_to_an_ancestor);
    tcase_add_test(all, a_site_without_its_data_counts_as_faulty_and_two_fail_the_job);
    tcase_add_test(all, sites_keep_to_the_columns_that_they_list);
    tcase_add_test(all, only_members_get_in_and_only_in_their_roles);
    tcase_add_test(all, mistakes_are_refused_before_any_replica_is_asked);
    tcase_add_test(all, a_tree_and_votes_of_format_1_still_open);
    return suite;
}
