/* Tests crash recovery: whichever daemon dies, and at whichever step, PageRank, MF and LDA end on
 * the same model. $SIM_SEEDS sets how many random histories each app goes through. */
#include "tests/sim/sim.h"
#include "tests/support/data/ratings.h"

#include "apps/lda/generate.h"
#include "apps/pagerank/generate.h"

#include <inttypes.h>

enum app {
    PAGERANK,
    MF,
    LDA,
    APPS,
};

enum {
    DEFAULT_SEEDS = 200
};

static const char *const policies[] = {"adaptive", "static", "adaptive", "linear", "queue"};

/* Small tables have a few shards. Large ones are pulled in part. */
static const char *write_input(enum app app, bool large)
{
    if (app == MF)
        return large ? ratings_generate("input", 9000, 40, 12000)
                     : ratings_generate("input", 500, 20, 1000);
    FILE *file = fopen(test_path("input"), "we");
    uint64_t records = 0;
    struct fps_graph_generator graph = {
        .scale = large ? 19 : 8, .degree = 1, .seed = 1, .directed = true};
    struct fps_corpus_generator corpus = {large ? 2000 : 40, large ? 40000 : 200, 4, 25, 1};
    ck_assert(app == PAGERANK ? fps_generate_graph(&graph, file, &records, NULL)
                              : fps_generate_corpus(&corpus, file, &records, NULL));
    fclose(file);
    return test_path("input");
}

static app_runner *job_of(enum app app, bool large)
{
    static const char *const members[APPS] = {
        "'app': 'pagerank', 'iterations': 8, 'params': {'tolerance': 0}",
        "'app': 'mf', 'iterations': 4, 'params': {'rank': 15, 'implicit': true}",
        "'app': 'lda', 'iterations': 3, 'params': {'topics': 30, 'exchanges': 2, 'min_documents': "
        "1}",
    };
    g_autofree char *text = g_strdup_printf("{%s, 'units': 8, 'input': {'path': '%s'}}",
                                            members[app], write_input(app, large));
    g_autoptr(GError) error = NULL;
    app_runner *job = app_runner_new(g_strdelimit(text, "'", '"'), &error);
    assert_ok(job != NULL && app_runner_prepare(job, &error), error);
    return job;
}

static sim *cluster_of(app_runner *job, size_t workers, size_t servers, struct sim_options options)
{
    sim *cluster = sim_new(job, options);
    for (size_t w = 0; w < workers; w++)
        sim_add_worker(cluster, w == 1 ? 0.3 : 1, 1 + w % 2);
    for (size_t s = 1; s < servers; s++)
        sim_add_server(cluster);
    return cluster;
}

static const char *undisturbed_digest(app_runner *job)
{
    g_autoptr(sim) cluster = cluster_of(job, 1, 1, (struct sim_options){0});
    sim_run_to_end(cluster);
    return sim_model_digest(cluster);
}

/* Avoids ck_assert, which writes to a file on every call. */
static void finish(sim *cluster, const char *expected, const char *what, uint64_t number)
{
    sim_run_to_end(cluster);
    if (strcmp(sim_model_digest(cluster), expected) != 0)
        ck_abort_msg("%s %" PRIu64 ": another model", what, number);
}

static void drain(sim *cluster, size_t worker)
{
    sim_drain(cluster, worker, false);
}

static const struct fault {
    void (*inject)(sim *cluster, size_t target);
    size_t target;
} faults[] = {
    {sim_kill, 0}, {sim_evict, 0}, {drain, 0}, {sim_kill_server, 1}, {sim_kill_server, 0}};

START_TEST(a_fault_at_any_step_leaves_the_model_unchanged)
{
    enum app app = (enum app)(_i % APPS);
    const struct fault *fault = &faults[_i / APPS];
    g_autoptr(app_runner) job = job_of(app, false);
    const char *expected = undisturbed_digest(job);
    uint64_t step = 0;
    unsigned restores = 0;
    for (bool injected = true; injected;) {
        g_autoptr(sim) cluster =
            cluster_of(job, 2, 2, (struct sim_options){.checkpoint_rounds = 2});
        sim_inject(cluster, ++step, fault->inject, fault->target);
        finish(cluster, expected, "step", step);
        injected = sim_history(cluster)->steps >= step;
        restores += sim_history(cluster)->restores;
    }
    ck_assert_uint_gt(step, 150);
    /* Losing a worker causes a restore only if unit state is lost with it, which a drain avoids. */
    ck_assert_int_eq(restores > 0,
                     fault->inject == sim_kill_server || (app == LDA && fault->inject != drain));
}
END_TEST

struct chaos {
    struct fps_random random;
    size_t workers, lost, servers;
};

static void inject_random_fault(sim *cluster, struct chaos *chaos)
{
    uint64_t steps = 1 + fps_random_below(&chaos->random, 120);
    uint64_t choice = fps_random_below(&chaos->random, 8);
    bool spare = chaos->lost + 1 < chaos->workers;
    if (choice < 3 && spare)
        sim_inject(cluster, steps, faults[choice].inject, chaos->lost++);
    else if (choice < 4)
        chaos->workers = sim_add_worker(cluster, 1, 1) + 1;
    else if (choice == 4 && chaos->servers < SIM_MAX_SERVERS)
        chaos->servers = sim_add_server(cluster) + 1;
    else if (choice == 5 && chaos->lost > 0)
        sim_drain(cluster, chaos->lost - 1, true);
    else
        sim_inject(cluster, steps, sim_kill_server,
                   fps_random_below(&chaos->random, chaos->servers));
    sim_run_events(cluster, steps);
}

START_TEST(random_faults_on_a_bad_network_leave_the_model_unchanged)
{
    g_autoptr(app_runner) job = job_of((enum app)_i, false);
    const char *expected = undisturbed_digest(job);
    const char *setting = g_getenv("SIM_SEEDS");
    uint64_t seeds = setting != NULL ? g_ascii_strtoull(setting, NULL, 10) : DEFAULT_SEEDS,
             restores = 0;
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        g_free(job->job->balance);
        job->job->balance = g_strdup(policies[seed % G_N_ELEMENTS(policies)]);
        struct chaos chaos = {fps_random_stream(seed, 1, 0), 1 + seed % 4, 0, 1 + seed % 3};
        double fault_rate = 0.1 * fps_random_real(&chaos.random) * fps_random_real(&chaos.random);
        g_autoptr(sim) cluster = cluster_of(
            job, chaos.workers, chaos.servers,
            (struct sim_options){seed, fault_rate, 3 * fault_rate, fault_rate, .noise = 0.1,
                                 .checkpoint_rounds = 1 + (unsigned)(seed / 12 % 3)});
        for (int turn = 0; turn < 10; turn++)
            inject_random_fault(cluster, &chaos);
        finish(cluster, expected, "seed", seed);
        restores += sim_history(cluster)->restores;
    }
    ck_assert_uint_gt(restores, seeds / 4);
}
END_TEST

static uint64_t bytes_pulled(app_runner *job, size_t workers, const char *expected)
{
    g_autoptr(sim) cluster =
        cluster_of(job, workers, 3, (struct sim_options){.checkpoint_rounds = 2});
    sim_run_rounds(cluster, 5);
    sim_kill_server(cluster, 1);
    finish(cluster, expected, "workers", workers);
    ck_assert_uint_eq(sim_history(cluster)->restores, 1);
    ck_assert(workers == 1 || sim_history(cluster)->masks_sent > 0);
    return fps_run_progress(sim_run(cluster))->pulled_bytes;
}

START_TEST(workers_pull_only_the_rows_that_they_need)
{
    g_autoptr(app_runner) job = job_of((enum app)_i, true);
    const char *expected = undisturbed_digest(job);
    g_free(job->job->balance);
    job->job->balance = g_strdup("static");
    ck_assert_double_lt((double)bytes_pulled(job, 8, expected),
                        0.8 * 8 * (double)bytes_pulled(job, 1, expected));
    g_free(job->job->balance);
    job->job->balance = g_strdup("adaptive"); /* so that the needed rows change */
    bytes_pulled(job, 4, expected);
}
END_TEST

START_TEST(workers_that_are_smaller_than_the_model_run_a_few_units_at_a_time)
{
    const char *input = ratings_generate("input", 6000, 3000, 6000);
    g_autoptr(app_runner) job = app_runner_new(
        ratings_job(input, "'iterations': 2, 'units': 256, 'params': {'rank': 127}"), NULL);
    ck_assert(job != NULL && app_runner_prepare(job, NULL));
    const char *expected = undisturbed_digest(job);
    g_free(job->job->balance);
    job->job->balance = g_strdup(policies[_i]);
    uint64_t memory_bytes = fps_table_bytes(&job->builder->plan.tables.at[0]) * 9 / 10;
    g_autoptr(sim) cluster =
        cluster_of(job, 2, 2, (struct sim_options){.memory_bytes = memory_bytes});
    finish(cluster, expected, "policy", (uint64_t)_i);
}
END_TEST

START_TEST(the_last_worker_drains_without_loss_and_the_job_waits_for_it)
{
    g_autoptr(app_runner) job = job_of((enum app)_i, false);
    g_autoptr(sim) cluster = cluster_of(job, 1, 1, (struct sim_options){0});
    sim_run_rounds(cluster, 2);
    sim_drain(cluster, 0, false);
    while (fps_run_has_worker(sim_run(cluster), 1))
        sim_run_events(cluster, 1);
    ck_assert(fps_run_lacks_workers(sim_run(cluster)));
    sim_drain(cluster, 0, true);
    finish(cluster, undisturbed_digest(job), "app", (uint64_t)_i);
    ck_assert_uint_eq(sim_history(cluster)->restarts, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated crashes");
    TCase *tcase = test_case(suite, "steps");
    tcase_add_loop_test(tcase, a_fault_at_any_step_leaves_the_model_unchanged, 0,
                        APPS * G_N_ELEMENTS(faults));
    tcase_add_loop_test(tcase, workers_pull_only_the_rows_that_they_need, 0, APPS);
    tcase_add_loop_test(tcase, workers_that_are_smaller_than_the_model_run_a_few_units_at_a_time, 1,
                        G_N_ELEMENTS(policies));
    tcase_add_loop_test(tcase, the_last_worker_drains_without_loss_and_the_job_waits_for_it, 0,
                        APPS);
    TCase *seeds = test_case(suite, "seeds");
    tcase_add_loop_test(seeds, random_faults_on_a_bad_network_leave_the_model_unchanged, 0, APPS);
    if (g_getenv("SIM_SEEDS") != NULL)
        tcase_set_timeout(seeds, 0);
    return suite;
}
