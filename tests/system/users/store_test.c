/* The store keeps one copy of equal data, and yet each user finds only its own there. */
#include "proto/rpc/blobs.h"
#include "tests/support/data/gaussian_blobs.h"
#include "tests/support/system/identities.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/recording_proxy.h"

static struct cluster cluster, ada, bo;

static void start(void)
{
    cluster = identities_cluster(1, NULL);
    ada = identity_add(&cluster, "ada");
    bo = identity_add(&cluster, "bo");
}

static void show(fps_client *client, const char *name, struct fps_job_record *record)
{
    ck_assert(fps_client_call(client, FPS_JOB_SHOW, &(struct fps_job_query){.id = (char *)name},
                              record, FPS_BULK_MS, NULL));
}

static bool finds(fps_client *client, struct fps_digest digest)
{
    bool present = false;
    ck_assert(fps_blobs_present(&(struct fps_caller){.client = client},
                                &(struct fps_blob_query){.digests = {&digest, 1}}, &present, NULL));
    return present;
}

/* The status and message of store.get, without the digest. */
static const char *answer_for(fps_client *client, struct fps_digest digest)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) blob = fps_blob_get(&(struct fps_caller){.client = client}, &digest, &error);
    g_autoptr(GString) text = g_string_new(error != NULL ? error->message : "");
    g_string_replace(text, test_format("%.12s", fps_digest_text(&digest).hex), "", 0);
    return test_format("%d %s", fps_error_status(error), text->str);
}

START_TEST(anothers_blob_is_like_one_that_does_not_exist)
{
    start();
    ctl_run(&ada, 0, "run %s", job_tiny());
    g_autoptr(fps_client) owner = identity_client(&cluster, "ada");
    g_autoptr(fps_client) other = identity_client(&cluster, "bo");
    const char *unknown = answer_for(other, fps_digest_of("none", 4));
    g_auto(GStrv) paths = folder_paths(test_format("%s/store/blobs", cluster.state_dir));
    ck_assert_uint_gt(g_strv_length(paths), 4);
    for (char **path = paths; *path != NULL; path++) {
        struct fps_digest digest;
        ck_assert(fps_digest_parse(strrchr(*path, '/') + 1, &digest));
        ck_assert(finds(owner, digest) && !finds(other, digest));
        ck_assert_str_eq(answer_for(owner, digest), "0 ");
        ck_assert_str_eq(answer_for(other, digest), unknown);
        ck_assert_int_eq(identity_try(other, FPS_STORE_SET_REF, &(struct fps_ref){digest, digest}),
                         FPS_DENIED);
    }
}
END_TEST

START_TEST(claiming_to_send_a_blob_does_not_make_it_ones_own)
{
    start();
    g_autoptr(fps_client) owner = identity_client(&cluster, "ada");
    g_autoptr(fps_client) other = identity_client(&cluster, "bo");
    g_autoptr(GBytes) secret = g_bytes_new("secret", 6), guess = g_bytes_new("guess!", 6);
    struct fps_digest digest;
    ck_assert(fps_blob_put(&(struct fps_caller){.client = owner}, secret, &digest, NULL));
    ck_assert_int_eq(
        identity_try(other, FPS_STORE_PUT, &(struct fps_blob_chunk){digest, 6, 0, guess, 1}),
        FPS_INVALID);
    ck_assert(!finds(other, digest));
    cluster_kill_and_restart(&cluster);
    g_autoptr(fps_client) owner_again = identity_client(&cluster, "ada");
    g_autoptr(fps_client) other_again = identity_client(&cluster, "bo");
    ck_assert(finds(owner_again, digest) && !finds(other_again, digest));
}
END_TEST

/* Stores a copy of a blob that lists others. */
static void copy_blob(fps_client *from, fps_client *to, struct fps_digest digest)
{
    g_autoptr(GBytes) blob = fps_blob_get(&(struct fps_caller){.client = from}, &digest, NULL);
    ck_assert(blob != NULL &&
              fps_blob_put(&(struct fps_caller){.client = to}, blob, &digest, NULL));
}

START_TEST(a_job_cannot_name_anothers_plan_units_or_input)
{
    start();
    ctl_run(&ada, 0, "run %s", job_tiny());
    ctl_run(&bo, 0, "run %s", job_ring(1));
    g_autoptr(fps_client) owner = identity_client(&cluster, "ada");
    g_autoptr(fps_client) other = identity_client(&cluster, "bo");
    struct fps_job_record adas = {0}, bos = {0};
    show(owner, "tiny", &adas);
    show(other, "ring", &bos);
    struct fps_submission own = bos.submission;
    own.id = (char *)"0123456789ab";
    struct fps_submission with_plan = own, with_input = own;
    with_plan.plan = adas.submission.plan;
    with_input.inputs = adas.submission.inputs;
    for (int has_copies = 0; has_copies <= 1; has_copies++) {
        ck_assert_int_eq(identity_try(other, FPS_JOB_SUBMIT, &with_plan), FPS_DENIED);
        ck_assert_int_eq(identity_try(other, FPS_JOB_SUBMIT, &with_input), FPS_DENIED);
        copy_blob(owner, other, adas.submission.plan);
        copy_blob(owner, other, adas.submission.inputs.at->listing);
    }
    ck_assert_int_eq(identity_try(other, FPS_JOB_SUBMIT, &own), FPS_OK);
    fps_wire_clear(&fps_job_record_schema, &adas);
    fps_wire_clear(&fps_job_record_schema, &bos);
}
END_TEST

static unsigned count_in(GBytes *wire, const char *text)
{
    const char *at = fps_data_of(wire), *end = at + fps_size_of(wire);
    unsigned count = 0;
    for (; (at = memmem(at, (size_t)(end - at), text, strlen(text))) != NULL; at++)
        count++;
    return count;
}

struct uploads {
    unsigned blobs, preparations;
};

static struct uploads run_and_count(const char *user)
{
    recording_proxy *proxy = recording_proxy_open(cluster.tcp_url);
    command_run(0, "flexpsctl --server %s --token-file %s.token run %s", recording_proxy_url(proxy),
                user, job_ring(1));
    g_autoptr(GBytes) sent = recording_proxy_close(proxy, &(size_t){0});
    return (struct uploads){count_in(sent, "store.put"), count_in(sent, "store.link")};
}

static void assert_reuse(const char *user, struct uploads first)
{
    struct uploads again = run_and_count(user);
    ck_assert_uint_eq(again.preparations, 0);
    ck_assert_uint_lt(again.blobs, first.blobs / 4);
}

START_TEST(each_user_prepares_the_same_input_once)
{
    start();
    struct uploads first = run_and_count("ada");
    ck_assert(first.blobs > 16 && first.preparations > 0);
    assert_reuse("ada", first);
    struct uploads second = run_and_count("bo");
    ck_assert_uint_eq(second.blobs, first.blobs);
    ck_assert_uint_eq(second.preparations, first.preparations);
    cluster_kill_and_restart(&cluster);
    assert_reuse("bo", first);
    ctl_run(&cluster, 0, "prune");
    assert_reuse("ada", first);

    ctl_run(&cluster, 0, "prune --user bo --older-than 0s");
    ck_assert_uint_eq(run_and_count("bo").blobs, first.blobs);
}
END_TEST

static bool reuses_step(const struct cluster *user, const char *options)
{
    const json_t *steps = fps_json_at(ctl_json(user, "run job.json %s", options), "plan.steps");
    return json_is_true(fps_json_at(system_json_find(steps, "name", "standardize"), "reused"));
}

START_TEST(a_fitted_step_is_reused_only_by_its_owner)
{
    start();
    test_write(
        "job.json",
        gaussian_blobs_job("linear", test_format("'input': {'path': '%s'}, 'iterations': 2, "
                                                 "'pipeline': [{'op': 'standardize'}]",
                                                 gaussian_blobs_write("clouds.csv", 300, "12"))));
    ck_assert(!reuses_step(&ada, ""));
    ck_assert(reuses_step(&ada, ""));
    ck_assert(!reuses_step(&bo, ""));
    cluster_kill_and_restart(&cluster);
    ck_assert(reuses_step(&bo, ""));
    ctl_run(&cluster, 0, "prune");
    ck_assert(reuses_step(&ada, ""));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("users' blobs");
    TCase *tcase = system_case(suite, "store");
    tcase_add_test(tcase, anothers_blob_is_like_one_that_does_not_exist);
    tcase_add_test(tcase, claiming_to_send_a_blob_does_not_make_it_ones_own);
    tcase_add_test(tcase, a_job_cannot_name_anothers_plan_units_or_input);
    tcase_add_test(tcase, each_user_prepares_the_same_input_once);
    tcase_add_test(tcase, a_fitted_step_is_reused_only_by_its_owner);
    return suite;
}
