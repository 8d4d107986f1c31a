/* Tests robust aggregation on one server against Byzantine sites, on virtual time. */
#include "apps/learn/tabular/tabular.h"
#include "common/model/gradient_codec.h"
#include "tests/sim/sim.h"
#include "tests/support/data/gaussian_blobs.h"

#include <math.h>

enum {
    CLASSES = 4,
    SITES = 7,
    OBJECTIVE = 0,
    ACCURACY,
};

static app_runner *federation(const char *members)
{
    const char *paths[SITES + 1] = {0};
    for (unsigned s = 0; s < SITES; s++)
        paths[s] = gaussian_blobs_write(test_format("site%u.csv", s), 200 + 20 * s, "abcd");
    g_autoptr(GError) error = NULL;
    app_runner *job = app_runner_new(
        gaussian_blobs_job("linear",
                           test_format("'input': {'dataset': 'd', 'format': 'csv'}, "
                                       "'test': {'holdout_every': 5}, 'iterations': 12, %s",
                                       members)),
        &error);
    assert_ok(job != NULL && app_runner_prepare_federated(job, paths, &error), error);
    return job;
}

static sim *cluster_of(app_runner *job, size_t faulty, sim_tamper_fn *tamper)
{
    sim *cluster = sim_new(job, (struct sim_options){0});
    for (size_t s = 0; s < job->sites.count; s++)
        sim_set_tamper(cluster, sim_add_site(cluster, 1, &job->sites.at[s]),
                       s < faulty ? tamper : NULL);
    return cluster;
}

static sim *run_to_end(app_runner *job, size_t faulty, sim_tamper_fn *tamper)
{
    sim *cluster = cluster_of(job, faulty, tamper);
    sim_run_to_end(cluster);
    return cluster;
}

static void scale_pushes(struct fps_chunks *pushes, int64_t factor)
{
    FPS_EACH (chunk, *pushes) {
        size_t count = chunk->count * CLASSES;
        int64_t *terms = g_new(int64_t, count);
        ck_assert(fps_unpack(chunk->encoding, fps_data_of(chunk->data), fps_size_of(chunk->data),
                             terms, count));
        for (size_t i = 0; i < count; i++)
            terms[i] *= factor;
        g_bytes_unref(chunk->data);
        chunk->data = g_bytes_new_take(terms, count * sizeof *terms);
        chunk->encoding = FPS_FIXED;
    }
}

static void flip(struct fps_chunks *pushes, G_GNUC_UNUSED struct fps_report *report)
{
    scale_pushes(pushes, -20);
}

static void flip_and_inflate(struct fps_chunks *pushes, struct fps_report *report)
{
    scale_pushes(pushes, -2000000);
    FPS_EACH (total, report->totals)
        *total *= 1e5;
}

static void garble(struct fps_chunks *pushes, G_GNUC_UNUSED struct fps_report *report)
{
    FPS_EACH (chunk, *pushes) {
        g_bytes_unref(chunk->data);
        chunk->data = g_bytes_new("\0\xff", 2);
        chunk->encoding = FPS_SPARSE_VARINT;
    }
}

static void withhold(struct fps_chunks *pushes, G_GNUC_UNUSED struct fps_report *report)
{
    fps_chunks_clear(pushes);
}

static void report_nan(G_GNUC_UNUSED struct fps_chunks *pushes, struct fps_report *report)
{
    FPS_EACH (total, report->totals)
        *total = NAN;
}

static void report_false_error(G_GNUC_UNUSED struct fps_chunks *pushes, struct fps_report *report)
{
    report->error = g_strdup("wolf");
}

static sim_tamper_fn *const attacks[] = {flip,     flip_and_inflate, garble,
                                         withhold, report_nan,       report_false_error};

START_TEST(one_byzantine_site_barely_moves_a_robust_rule)
{
    const char *rule = fps_aggregate_names[1 + (size_t)_i / G_N_ELEMENTS(attacks)];
    g_autoptr(app_runner) job = federation(test_format("'aggregate': {'rule': '%s'}", rule));
    g_autoptr(sim) clean = run_to_end(job, 0, NULL);
    g_autoptr(sim) cluster = run_to_end(job, 1, attacks[(size_t)_i % G_N_ELEMENTS(attacks)]);
    ck_assert_double_gt(sim_metric(clean, ACCURACY), 0.9);
    ck_assert_double_eq_tol(sim_metric(cluster, ACCURACY), sim_metric(clean, ACCURACY), 0.03);
    ck_assert_double_eq_tol(sim_metric(cluster, OBJECTIVE) / sim_metric(clean, OBJECTIVE), 1, 0.2);
    ck_assert_uint_le(sim_history(cluster)->rounds.count, 14);
    ck_assert_uint_ge(sim_history(cluster)->rounds.count, 12);
}
END_TEST

START_TEST(one_byzantine_site_ruins_the_mean)
{
    g_autoptr(app_runner) job = federation("'aggregate': {'rule': 'mean'}");
    g_autoptr(sim) cluster = run_to_end(job, 1, flip);
    ck_assert_double_lt(sim_metric(cluster, ACCURACY), 0.5);
}
END_TEST

/* With one step on all of a site's records, and none faulty, no value is trimmed. */
START_TEST(a_robust_rule_steps_as_far_as_the_mean)
{
    const char *params = "'params': {'local_steps': 1, 'batch': 1000}";
    g_autoptr(app_runner) plain = federation(params);
    g_autoptr(app_runner) job =
        federation(test_format("%s, 'aggregate': {'rule': 'multikrum', 'faulty': 0}", params));
    g_autoptr(sim) expected = run_to_end(plain, 0, NULL);
    g_autoptr(sim) cluster = run_to_end(job, 0, NULL);
    ck_assert_double_eq_tol(sim_metric(cluster, OBJECTIVE) / sim_metric(expected, OBJECTIVE), 1,
                            1e-5);
}
END_TEST

START_TEST(more_faults_than_allowed_fail_the_job)
{
    g_autoptr(app_runner) job = federation("'aggregate': {'rule': 'median'}");
    g_autoptr(sim) cluster = run_to_end(job, 2, report_false_error);
    ck_assert_int_eq(fps_run_progress(sim_run(cluster))->phase, FPS_RUN_FAILED);
    assert_contains(fps_run_progress(sim_run(cluster))->error, "wolf");
}
END_TEST

static const char *const quorum_settings[] = {
    "'sync': {'mode': 'barrier'}",
    "'select': {'count': 5}",
    "'sync': {'mode': 'deadline', 'deadline_seconds': 0.001, 'quorum': 1}",
};

START_TEST(no_round_closes_with_too_few_updates)
{
    g_autoptr(app_runner) job =
        federation(test_format("'aggregate': {'rule': 'krum'}, %s", quorum_settings[_i]));
    g_autoptr(sim) cluster = cluster_of(job, 0, NULL);
    for (size_t s = 0; s < SITES; s++)
        sim_set_speed(cluster, s, 1 / (1 + (double)s));
    sim_run_rounds(cluster, 2);
    for (size_t s = 0; s < 3; s++)
        sim_kill(cluster, s);
    g_autofree char *waiting = NULL;
    for (int i = 0; i < 5000 && !fps_run_lacks_workers(sim_run(cluster)); i++)
        sim_run_events(cluster, 1);
    waiting = fps_run_wait_reason(sim_run(cluster));
    assert_contains(waiting, "sites: 4 of 5");
    sim_add_site(cluster, 1, &job->sites.at[0]);
    sim_run_to_end(cluster);
    for (size_t r = 0; r + 1 < sim_history(cluster)->rounds.count; r++)
        ck_assert_uint_ge(sim_history(cluster)->rounds.at[r].attempts.count, 5);
    ck_assert_double_gt(sim_metric(cluster, ACCURACY), 0.85);
}
END_TEST

static const char *const refusals[][2] = {
    {"'input': {'path': 'x'}, 'aggregate': {'rule': 'median'}", "no input.dataset"},
    {"'input': {'dataset': 'd'}, 'aggregate': {'faulty': 1}, 'sync': {'mode': 'async'}",
     "sync.mode: does not apply"},
    {"'input': {'dataset': 'd'}, 'aggregate': {'rule': 'bulyan'}, 'select': {'count': 6}",
     "needs 7 sites"},
    {"'input': {'dataset': 'd'}, 'aggregate': {'rule': 'bulyan', 'faulty': 300}", "needs 1203"},
    {"'input': {'dataset': 'd'}, 'aggregate': {'rule': 'krum'}, 'params': {'solver': 'lbfgs'}",
     "aggregate: does not apply"},
};

START_TEST(a_rule_that_cannot_apply_is_refused)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(app_runner_new(gaussian_blobs_job("linear", refusals[_i][0]), &error));
    assert_contains(error->message, refusals[_i][1]);
}
END_TEST

/* No other site confirms the odd site's class, its category or the magnitude of its values. */
START_TEST(one_site_cannot_shape_the_schema)
{
    const char *honest = test_write("a.csv", "x,kind,label\n1,p,yes\n2,q,no\n");
    const char *odd = test_write("b.csv", "x,kind,label\n1e9,r,maybe\n2,q,no\n");
    const char *paths[] = {honest, odd, honest, NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) job = app_runner_new(
        gaussian_blobs_job("linear",
                           "'input': {'dataset': 'd', 'columns': {'categorical': ['kind']}}, "
                           "'aggregate': {'rule': 'median'}"),
        &error);
    ck_assert(!app_runner_prepare_federated(job, paths, &error));
    assert_contains(error->message, "the class \"maybe\", which the job started without");
    ck_assert_double_eq(fps_plan_metadata(&job->builder->plan, FPS_META_FEATURES), 3);
    ck_assert_double_le(fps_plan_metadata(&job->builder->plan, FPS_META_VALUE_BOUND), 4);
}
END_TEST

START_TEST(a_site_cannot_win_a_tie_with_columns_that_only_it_has)
{
    const char *paths[] = {test_write("a.csv", "x,label\n1,yes\n2,no\n"),
                           test_write("b.csv", "x,y,label\n1,1,yes\n2,2,no\n"),
                           test_write("c.csv", "x,u,v,label\n1,1,1,yes\n2,2,2,no\n"), NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) job = app_runner_new(
        gaussian_blobs_job("linear", "'input': {'dataset': 'd'}, 'aggregate': {'rule': 'median'}"),
        &error);
    assert_ok(app_runner_prepare_federated(job, paths, &error), error);
    ck_assert_double_eq(fps_plan_metadata(&job->builder->plan, FPS_META_FEATURES), 1);
}
END_TEST

START_TEST(a_feature_index_needs_more_sites_than_may_be_faulty)
{
    const char *paths[] = {test_write("a", "1 1:1 2:1 3:1 7:1\n0 1:1\n"),
                           test_write("b", "1 3:1 4:1 5:1\n0 9:1\n"),
                           test_write("c", "1 2:1 5:1 6:1\n0 8:1 1000:1\n"), NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) job = app_runner_new(
        gaussian_blobs_job("linear", "'input': {'dataset': 'd'}, 'aggregate': {'rule': 'median'}"),
        &error);
    assert_ok(app_runner_prepare_federated(job, paths, &error), error);
    ck_assert_double_eq(fps_plan_metadata(&job->builder->plan, FPS_META_FEATURES),
                        3); /* 2, 3 and 5 */
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("byzantine sites");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, one_byzantine_site_barely_moves_a_robust_rule, 0,
                        (FPS_AGGREGATE_RULES - 1) * (int)G_N_ELEMENTS(attacks));
    tcase_add_test(all, one_byzantine_site_ruins_the_mean);
    tcase_add_test(all, a_robust_rule_steps_as_far_as_the_mean);
    tcase_add_test(all, more_faults_than_allowed_fail_the_job);
    tcase_add_loop_test(all, no_round_closes_with_too_few_updates, 0,
                        G_N_ELEMENTS(quorum_settings));
    tcase_add_loop_test(all, a_rule_that_cannot_apply_is_refused, 0, G_N_ELEMENTS(refusals));
    tcase_add_test(all, one_site_cannot_shape_the_schema);
    tcase_add_test(all, a_site_cannot_win_a_tie_with_columns_that_only_it_has);
    tcase_add_test(all, a_feature_index_needs_more_sites_than_may_be_faulty);
    return suite;
}
