/* Jobs are private until they are shared, and events say who did what. */
#include "common/base/settings.h"
#include "tests/support/system/events.h"
#include "tests/support/system/identities.h"
#include "tests/support/system/jobs.h"

#define UNSHARED "belongs to ada, who has not shared it with you"

static struct cluster cluster, ada, bo;

static void start(unsigned workers)
{
    cluster = identities_cluster(workers, NULL);
    ada = identity_add(&cluster, "ada");
    bo = identity_add(&cluster, "bo");
}

static const char *run_tiny(const struct cluster *user, const char *options)
{
    return fps_json_text_at(ctl_json(user, "run %s %s", job_tiny(), options), "id");
}

START_TEST(a_name_means_the_newest_of_ones_own_jobs)
{
    start(1);
    const char *adas = run_tiny(&ada, "");
    assert_refused(4, "as in ada/tiny", "%s", ctl_line(&bo, "fetch tiny"));
    const char *bos = run_tiny(&bo, "--set params.damping=0.5");
    assert_member(ctl_json(&ada, "fetch tiny --output adas"), "id", adas);
    assert_tiny_ranks("adas");
    assert_member(ctl_json(&bo, "show tiny"), "id", bos);
    assert_member(ctl_json(&bo, "show bo/tiny"), "id", bos);
    assert_member(ctl_json(&cluster, "show ada/tiny"), "id", adas);
    assert_refused(4, "no job of yours", "%s", ctl_line(&cluster, "show tiny"));
}
END_TEST

static void assert_closed_to_bo(const char *job)
{
    static const char *const commands[] = {"show %s",   "wait %s",      "events %s",
                                           "fetch %s",  "reproduce %s", "export %s bundle.tar",
                                           "cancel %s", "resume %s",    "share %s bo"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autoptr(GString) command = g_string_new(commands[i]);
        g_string_replace(command, "%s", job, 1);
        assert_denied(&bo, UNSHARED, "%s", command->str);
    }
}

START_TEST(others_see_that_a_job_exists_and_no_more)
{
    start(1);
    const char *id = run_tiny(&ada, "");
    assert_closed_to_bo(id);
    assert_closed_to_bo(test_format("%.8s", id));
    assert_closed_to_bo("ada/tiny");
    ck_assert(!g_file_test("bundle.tar", G_FILE_TEST_EXISTS));

    json_t *seen = system_json_find(ctl_json(&bo, "jobs"), "id", id);
    assert_member(seen, "owner", "ada");
    assert_member(seen, "state", "succeeded");
    const char *const *public = FPS_WORDS("private", "version", "id", "name", "owner", "app",
                                          "state", "submitted", "ended");
    for (void *at = json_object_iter(seen); at != NULL; at = json_object_iter_next(seen, at))
        ck_assert_msg(g_strv_contains(public, json_object_iter_key(at)), "bo sees %s",
                      json_object_iter_key(at));
    assert_contains(ctl_run(&bo, 0, "jobs")->out, "ada");
    ck_assert_ptr_null(system_json_find(ctl_json(&bo, "events"), "job", id));
    ck_assert_ptr_nonnull(system_json_find(ctl_json(&ada, "events"), "job", id));
}
END_TEST

START_TEST(a_share_opens_one_job_to_one_user_until_it_is_revoked)
{
    start(1);
    struct cluster cy = identity_add(&cluster, "cy");
    const char *id = run_tiny(&ada, "");
    assert_contains(ctl_run(&ada, 0, "share tiny bo")->out, "bo may read the job ada/tiny");
    const char *later = run_tiny(&ada, "--set params.damping=0.5");

    assert_member(ctl_json(&bo, "fetch ada/tiny --output copy"), "id", id);
    assert_tiny_ranks("copy");
    ck_assert_ptr_nonnull(cluster_event(&bo, "ada/tiny", "job_succeeded"));
    ctl_run(&bo, 0, "export ada/tiny shared.tar");
    command_run(0, "flexpsctl reproduce shared.tar --local");
    assert_denied(&bo, "only its owner", "share %s cy", id);
    assert_denied(&bo, UNSHARED, "show %s", later);
    assert_denied(&cy, UNSHARED, "show %s", id);

    ctl_run(&ada, 0, "share %s bo --revoke", id);
    assert_closed_to_bo(id);
}
END_TEST

START_TEST(a_reproduction_of_a_shared_job_is_the_callers_own)
{
    start(1);
    const char *id = run_tiny(&ada, "");
    ctl_run(&ada, 0, "share tiny bo");
    ctl_run(&bo, 0, "reproduce ada/tiny");
    ctl_run(&ada, 0, "share tiny bo --revoke");
    json_t *copy = ctl_json(&bo, "fetch tiny-reproduced --output copy");
    assert_member(copy, "owner", "bo");
    ck_assert_str_ne(fps_json_text_at(copy, "id"), id);
    assert_tiny_ranks("copy");
}
END_TEST

START_TEST(a_job_that_is_shared_while_it_waits_gives_its_model_later)
{
    start(0);
    const char *id = cluster_submit(&ada, job_tiny());
    ctl_run(&ada, 0, "share tiny bo");
    g_autoptr(fps_client) client = identity_client(&cluster, "bo");
    struct fps_job_record record = {0};
    ck_assert(fps_client_call(client, FPS_JOB_SHOW, &(struct fps_job_query){.id = (char *)id},
                              &record, FPS_BULK_MS, NULL));
    struct fps_blob_chunk plan = {.digest = record.submission.plan};
    fps_wire_clear(&fps_job_record_schema, &record);
    ck_assert_int_eq(identity_try(client, FPS_STORE_GET, &plan), FPS_OK);
    identity_start_worker(&cluster, "w1", "worker", "");
    ctl_run(&bo, 0, "wait %s", id);
    ctl_run(&bo, 0, "fetch %s --output copy", id);
    assert_tiny_ranks("copy");
}
END_TEST

START_TEST(a_model_that_only_another_has_fetched_is_not_pruned)
{
    start(1);
    const char *id = cluster_submit(&ada, job_tiny());
    ctl_run(&ada, 0, "share tiny bo");
    ctl_run(&bo, 0, "wait %s", id);
    ctl_run(_i == 0 ? &bo : &cluster, 0, "fetch %s --output copy", id);
    ctl_run(&cluster, 0, "prune --older-than 0s");
    ctl_run(&ada, 0, "fetch tiny");
    ctl_run(&cluster, 0, "prune --older-than 0s");
    ck_assert_uint_eq(json_array_size(ctl_json(&ada, "jobs")), 0);
}
END_TEST

START_TEST(only_a_share_to_write_lets_another_cancel)
{
    start(0);
    const char *id = cluster_submit(&ada, job_endless());
    ctl_run(&ada, 0, "share ring bo");
    assert_denied(&bo, "without --write", "cancel ada/ring");
    struct command *waiting = ctl_start(&bo, "wait ada/ring");
    ctl_run(&ada, 0, "share ring bo --revoke");
    assert_contains(command_finish(waiting, 6)->err, UNSHARED);
    ctl_run(&ada, 0, "share ring bo --write");
    ctl_run(&bo, 0, "cancel ada/ring");
    assert_member(ctl_json(&ada, "show ring"), "state", "cancelled");
    assert_member(cluster_event(&ada, id, "job_cancelled"), "by", "bo");
}
END_TEST

static enum fps_status submit_copy(const char *user, const char *of, const char *id,
                                   const char *owner)
{
    g_autoptr(fps_client) client = identity_client(&cluster, user);
    struct fps_job_record record = {0};
    ck_assert(fps_client_call(client, FPS_JOB_SHOW, &(struct fps_job_query){.id = (char *)of},
                              &record, FPS_BULK_MS, NULL));
    struct fps_submission copy = record.submission;
    copy.id = (char *)id;
    copy.owner = (char *)owner;
    enum fps_status status = identity_try(client, FPS_JOB_SUBMIT, &copy);
    fps_wire_clear(&fps_job_record_schema, &record);
    return status;
}

START_TEST(the_owner_is_who_has_called_whatever_it_claims)
{
    start(0);
    const char *adas = cluster_submit(&ada, job_tiny());
    const char *bos = cluster_submit(&bo, job_endless());
    ck_assert_int_eq(submit_copy("bo", bos, "0123456789ab", "ada"), FPS_OK);
    assert_member(ctl_json(&bo, "show 0123456789ab"), "owner", "bo");
    assert_denied(&ada, "belongs to bo", "show 0123456789ab");
    ck_assert_int_eq(submit_copy("bo", bos, adas, "ada"), FPS_CONFLICT);
    assert_member(ctl_json(&ada, "show %s", adas), "name", "tiny");
}
END_TEST

static void assert_event_by(const char *type, const char *user)
{
    events_await(&cluster, type, "");
    assert_member(cluster_event(&cluster, "", type), "by", user);
}

START_TEST(each_cancel_drop_prune_share_and_change_of_users_names_who_did_it)
{
    cluster = identities_cluster(0, NULL);
    ctl_run(&cluster, 0, "users add boss --role admin --output boss.token");
    assert_event_by("user_added", fps_json_text_at(ctl_json(&cluster, "status"), "user"));
    struct cluster boss = identity_view(&cluster, "boss");
    ada = identity_add(&boss, "ada");
    bo = identity_add(&boss, "bo");
    cluster_submit(&ada, job_endless());
    flexps_close(identity_create(&cluster, "ada", "t", (struct flexps_spec){.width = 1}));
    ctl_run(&ada, 0, "share t user");
    ctl_run(&boss, 0, "share ada/t user --revoke");
    ctl_run(&ada, 0, "tables drop t");
    ctl_run(&boss, 0, "cancel ada/ring");
    ctl_run(&boss, 0, "users set ada --weight 2");
    ctl_run(&boss, 0, "users revoke user");
    ctl_run(&boss, 0, "prune");
    assert_event_by("shared", "ada");
    assert_event_by("table_dropped", "ada");
    for (const char *const *type =
             FPS_WORDS("share_revoked", "job_cancelled", "user_changed", "user_revoked", "pruned");
         *type != NULL; type++)
        assert_event_by(*type, "boss");
    ck_assert_uint_eq(events_count(&ada, "table_dropped", ""), 1);
    ck_assert_ptr_null(strstr(ctl_run(&bo, 0, "events --json")->out, "\"ada"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("users' jobs");
    TCase *tcase = system_case(suite, "jobs");
    tcase_add_test(tcase, a_name_means_the_newest_of_ones_own_jobs);
    tcase_add_test(tcase, others_see_that_a_job_exists_and_no_more);
    tcase_add_test(tcase, a_share_opens_one_job_to_one_user_until_it_is_revoked);
    tcase_add_test(tcase, a_reproduction_of_a_shared_job_is_the_callers_own);
    tcase_add_test(tcase, a_job_that_is_shared_while_it_waits_gives_its_model_later);
    tcase_add_loop_test(tcase, a_model_that_only_another_has_fetched_is_not_pruned, 0, 2);
    tcase_add_test(tcase, only_a_share_to_write_lets_another_cancel);
    tcase_add_test(tcase, the_owner_is_who_has_called_whatever_it_claims);
    tcase_add_test(tcase, each_cancel_drop_prune_share_and_change_of_users_names_who_did_it);
    return suite;
}
