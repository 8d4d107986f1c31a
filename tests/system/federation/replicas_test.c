/* Four real replicas, of which one crashes or is Byzantine. Each is the leader for every fourth
 * block. */
#include "tests/support/system/federation.h"

#define HONEST "r0 r1 r3 s0 s1 s2 s3"

static json_t *run(const char *options)
{
    json_t *summary =
        system_json(command_run(0, "flexpsctl run job.json --json " MEMBER " %s", options)->out);
    ck_assert_double_gt(fps_json_number_at(summary, "metrics.test_accuracy"), 0.85);
    return summary;
}

static void assert_no_site_was_left_out(const json_t *summary)
{
    for (size_t s = 0; s < FEDERATION_SIZE; s++)
        assert_number(json_array_get(fps_json_at(summary, "workers"), s), "missed", 0);
}

/* Starts a job that runs until it is cancelled, and returns its id. */
static const char *start_endless(void)
{
    return fps_json_text_at(
        system_json(
            command_run(0,
                        "flexpsctl run job.json --detach --json --set iterations=1000000 " MEMBER)
                ->out),
        "id");
}

static json_t *await_more_rounds(const char *id, double rounds)
{
    return federation_await_rounds(
        id, fps_json_number_at(federation_await_rounds(id, 0), "rounds") + rounds);
}

static json_t *cancel(const char *id)
{
    json_t *summary = system_json(command_run(0, "flexpsctl cancel %s --json " MEMBER, id)->out);
    assert_member(summary, "state", "cancelled");
    return summary;
}

START_TEST(training_finishes_without_a_leader_that_is_dead_or_silent)
{
    struct federation all = federation_start(NULL);
    const char *id = fps_json_text_at(
        system_json(command_run(0, "flexpsctl run job.json --detach --json " MEMBER)->out), "id");
    (_i == 0 ? command_kill : command_freeze)(all.replicas[FEDERATION_BYZANTINE]);
    json_t *summary = system_json(command_run(0, "flexpsctl wait %s --json " MEMBER, id)->out);
    ck_assert_double_gt(fps_json_number_at(summary, "metrics.test_accuracy"), 0.85);
    federation_await_trees(summary, HONEST);
    if (_i == 0)
        federation_start_replica(&all, FEDERATION_BYZANTINE, "flexps-server");
    else
        command_thaw(all.replicas[FEDERATION_BYZANTINE]);
    run("");
}
END_TEST

static const struct {
    const char *fault, *rejection;
} faults[] = {
    {"alters", "it does not follow from the sites' statements"},
    {"omits", "it leaves out site s0"},
    {"two-faced", NULL},
};

START_TEST(training_finishes_under_a_byzantine_leader)
{
    struct federation all = federation_start(faults[_i].fault);
    json_t *summary = run("--set federation.leader_seconds=2");
    federation_await_trees(summary, HONEST);
    assert_no_site_was_left_out(summary);
    command_await_text(all.replicas[faults[_i].rejection != NULL ? 0 : FEDERATION_BYZANTINE],
                       faults[_i].rejection != NULL ? faults[_i].rejection
                                                    : "proposed a second model");
}
END_TEST

/* The restarted replica is then needed for the quorum, because another is killed. */
START_TEST(a_restarted_replica_catches_up)
{
    struct federation all = federation_start(NULL);
    const char *id = start_endless();
    await_more_rounds(id, 2);
    command_kill(all.replicas[0]);
    await_more_rounds(id, 10);
    federation_start_replica(&all, 0, "flexps-server");
    command_kill(all.replicas[1]);
    await_more_rounds(id, 3);
    json_t *summary = cancel(id);
    federation_start_replica(&all, 1, "flexps-server");
    federation_await_trees(summary, "r0 r1 r2 r3");
}
END_TEST

START_TEST(a_job_outlasts_the_death_of_all_replicas_and_of_a_site)
{
    struct federation all = federation_start(NULL);
    const char *id = start_endless();
    for (unsigned turn = 0; turn < 3; turn++) {
        await_more_rounds(id, 1);
        for (unsigned r = 0; r < FEDERATION_SIZE; r++)
            command_kill(all.replicas[r]);
        for (unsigned r = 0; r < FEDERATION_SIZE; r++)
            federation_start_replica(&all, r, "flexps-server");
    }
    command_kill(all.sites[2]);
    json_t *without = await_more_rounds(id, 3);
    ck_assert_double_gt(
        fps_json_number_at(json_array_get(fps_json_at(without, "workers"), 2), "missed"), 0);
    federation_start_site(&all, 2);
    double counted =
        fps_json_number_at(json_array_get(fps_json_at(without, "workers"), 2), "counted");
    AWAIT(fps_json_number_at(json_array_get(fps_json_at(await_more_rounds(id, 0), "workers"), 2),
                             "counted") > counted);
    federation_await_trees(cancel(id), "r0 r1 r2 r3 s0 s1 s2 s3");
}
END_TEST

START_TEST(nothing_is_decided_without_a_quorum)
{
    struct federation all;
    federation_prepare();
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        federation_start_site(&all, i);
    federation_start_replica(&all, 0, "flexps-server");
    federation_start_replica(&all, 1, "flexps-server");
    struct command *waiting = command_start("flexpsctl run job.json " MEMBER);
    command_await_text(waiting, " of 4 answer, and it takes 3");
    assert_member(federation_await_rounds("job", 0), "state", "queued");
    federation_start_replica(&all, 2, "flexps-server");
    command_finish(waiting, 0);
}
END_TEST

static bool has_all_sites(void)
{
    return json_is_false(fps_json_at(federation_await_rounds("job", 0), "lacks_workers"));
}

START_TEST(a_wait_for_a_quorum_is_explained_when_all_sites_are_connected)
{
    struct federation all;
    federation_prepare();
    federation_start_replica(&all, 0, "flexps-server");
    federation_start_replica(&all, 1, "flexps-server");
    command_run(0, "flexpsctl run job.json --detach " MEMBER);
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        federation_start_site(&all, i);
    AWAIT(has_all_sites());
    struct command *waiting = command_start("flexpsctl wait job " MEMBER);
    command_await_text(waiting, " of 4 answer, and it takes 3");
    federation_start_replica(&all, 2, "flexps-server");
    command_finish(waiting, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("replicas");
    TCase *all = system_case(suite, "all");
    tcase_add_loop_test(all, training_finishes_without_a_leader_that_is_dead_or_silent, 0, 2);
    tcase_add_loop_test(all, training_finishes_under_a_byzantine_leader, 0, G_N_ELEMENTS(faults));
    tcase_add_test(all, a_restarted_replica_catches_up);
    tcase_add_test(all, a_job_outlasts_the_death_of_all_replicas_and_of_a_site);
    tcase_add_test(all, nothing_is_decided_without_a_quorum);
    tcase_add_test(system_case(suite, "quorum"),
                   a_wait_for_a_quorum_is_explained_when_all_sites_are_connected);
    return suite;
}
