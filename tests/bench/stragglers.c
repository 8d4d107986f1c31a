/* The six techniques of straggler mitigation, each against plain barrier rounds. Workers are real
 * processes under CPU quotas, so that each stands for a machine. Arguments name the ones to run. It
 * needs root. */
#include "tests/bench/support/fashion.h"
#include "tests/bench/support/time_to_accuracy.h"

#include <math.h>
#include <stdio.h>

#define QUOTAS(...) ((const unsigned[]){__VA_ARGS__, 0})

/* The last site alone has the last two classes, and it has nothing else. */
static unsigned isolate_last_site(unsigned label, double uniform, unsigned sites)
{
    return label >= FASHION_CLASSES - 2 ? sites - 1 : fashion_at_random(label, uniform, sites - 1);
}

static const char *mlp_job(bool federated, const char *params)
{
    return bench_format("\"app\": \"mlp\", %s, \"params\": {%s}", fashion_members(federated),
                        params);
}

static void report_accuracy(struct tta_bench *bench, const char *what, const char *settings,
                            struct tta_result plain)
{
    struct tta_result same = tta_run_iterations(bench, settings, plain.iterations);
    tta_report_at_least(bench_format("%s: points of accuracy gained in as many passes", what),
                        100 * (same.accuracy - plain.accuracy), -1);
}

static void deadline(void)
{
    struct tta_bench bench = {.stalls = {1, 0.2, 1}, 0.85, 5};
    puts("Eight sites, of which one is frozen for 1 s after every 0.2 s or so; to 0.85");
    fashion_partition(8, fashion_at_random);
    tta_start(&bench, 0, QUOTAS(20, 20, 20, 20, 20, 20, 20, 20),
              mlp_job(true, "\"local_steps\": 50"));
    struct tta_result plain = tta_run_to_accuracy(&bench, "");
    tta_report_speedup("adaptive deadline", tta_run_to_accuracy(&bench, "sync.mode=deadline"),
                       plain, 2);
    tta_report_speedup("deadline of 0.15 s",
                       tta_run_to_accuracy(&bench, "sync.mode=deadline sync.deadline_seconds=0.15"),
                       plain, 2);
    throttled_cluster_stop(&bench.cluster);
}

static void bias(void)
{
    struct tta_bench bench = {0};
    puts("Five sites, of which one has a quarter of the speed and alone holds two classes");
    fashion_partition(5, isolate_last_site);
    tta_start(&bench, 0, QUOTAS(40, 40, 40, 40, 10), mlp_job(true, "\"local_steps\": 50"));
    struct tta_result plain = tta_run_iterations(&bench, "", 10);
    struct tta_result dropping =
        tta_run_iterations(&bench, "sync.mode=deadline sync.correct_bias=false", 10);
    struct tta_result corrected = tta_run_iterations(&bench, "sync.mode=deadline", 10);
    printf("  after 10 passes: barrier %.4f in %.2f s, dropping %.4f in %.2f s, corrected %.4f in "
           "%.2f s\n",
           plain.accuracy, plain.seconds, dropping.accuracy, dropping.seconds, corrected.accuracy,
           corrected.seconds);
    tta_report_at_least(
        "the share of the lost accuracy that correction recovers",
        (corrected.accuracy - dropping.accuracy) / (plain.accuracy - dropping.accuracy), 0.5);
    throttled_cluster_stop(&bench.cluster);
}

static void staleness(void)
{
    static const char *const policies[][2] = {
        {"staleness of 16", "sync.mode=stale sync.staleness=16"},
        {"async", "sync.mode=async"},
        {"async with a buffer of 2", "sync.mode=async sync.buffer=2"},
    };
    struct tta_bench bench = {.stalls = {4, 0.75, 0.3}, 0.865, 3};
    puts("Four workers, each frozen for 0.3 s after every 0.75 s or so; to 0.865");
    tta_start(&bench, 0, QUOTAS(35, 35, 35, 35), mlp_job(false, ""));
    struct tta_result plain = tta_run_to_accuracy(&bench, "");
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++) {
        tta_report_speedup(policies[i][0], tta_run_to_accuracy(&bench, policies[i][1]), plain, 1.5);
        report_accuracy(&bench, policies[i][0], policies[i][1], plain);
    }
    throttled_cluster_stop(&bench.cluster);
}

static void coding(void)
{
    struct tta_bench bench = {.stalls = {4, 0.4, 1, .one_at_a_time = true}, 0.865, 3};
    puts("Four workers, one of which is frozen for 1 s after every 0.1 s or so; to 0.865");
    tta_start(&bench, 0, QUOTAS(35, 35, 35, 35), mlp_job(false, ""));
    struct tta_result plain = tta_run_to_accuracy(&bench, "");
    tta_report_speedup("fractional code",
                       tta_run_to_accuracy(&bench, "sync.mode=coded sync.code=fractional"), plain,
                       0);
    tta_report_speedup("cyclic code",
                       tta_run_to_accuracy(&bench, "sync.mode=coded sync.code=cyclic"), plain, 0);
    throttled_cluster_stop(&bench.cluster);
}

/* The rounds of the least chosen site in the last run, divided by the mean over all sites. */
static double min_site_share(void)
{
    g_autoptr(json_t) summary = json_loads(bench_read("out/summary.json"), 0, NULL);
    const json_t *sites = fps_json_at(summary, "workers");
    double min = INFINITY, total = 0, count = (double)json_array_size(sites);
    for (size_t i = 0; i < json_array_size(sites); i++) {
        double rounds =
            fps_json_number_at(json_array_get(sites, i), "counted") - 1; /* one only evaluates */
        min = fmin(min, rounds);
        total += rounds;
    }
    return min * count / total;
}

static void selection(void)
{
    const char *at_random = "select.policy=random select.count=3",
               *by_utility = "select.policy=utility select.count=3";
    struct tta_bench bench = {.accuracy = 0.82, .min_iterations = 3};
    puts("Twelve sites with unlike classes, every third at a fifth of the speed; to 0.82");
    fashion_partition(12, fashion_by_class);
    tta_start(&bench, 0, QUOTAS(50, 50, 10, 50, 50, 10, 50, 50, 10, 50, 50, 10),
              mlp_job(true, "\"local_steps\": 50"));
    struct tta_result random = tta_run_to_accuracy(&bench, at_random);
    tta_report_speedup("three at random, against all", random, tta_run_to_accuracy(&bench, ""), 0);
    tta_report_speedup("three by utility, against random", tta_run_to_accuracy(&bench, by_utility),
                       random, 1.5);
    tta_report_at_least("the rounds of the least chosen site, as a share of its turns",
                        min_site_share(), 0.1);
    tta_report_speedup(
        "FedProx, against random",
        tta_run_to_accuracy(&bench, bench_format("%s params.proximal=0.01", at_random)), random,
        1.5);
    tta_report_speedup(
        "both, against random",
        tta_run_to_accuracy(&bench, bench_format("%s params.proximal=0.01", by_utility)), random,
        1.5);
    throttled_cluster_stop(&bench.cluster);
}

static void compression(void)
{
    static const struct {
        const char *name, *settings;
        double fewer, faster;
    } methods[] = {{"top-k", "compress.method=topk", 50, 3},
                   {"4-bit QSGD", "compress.method=qsgd", 7, 3},
                   {"fp16", "compress.method=fp16", 0, 0}};
    struct tta_bench bench = {.accuracy = 0.84, .min_iterations = 3};
    puts("Four sites, each with an uplink of 10 Mbit/s; to 0.84");
    fashion_partition(4, fashion_at_random);
    tta_start(&bench, 10, QUOTAS(45, 45, 45, 45), mlp_job(true, "\"local_steps\": 50"));
    struct tta_result plain = tta_run_to_accuracy(&bench, "");
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        tta_report_speedup(methods[i].name, tta_run_to_accuracy(&bench, methods[i].settings), plain,
                           methods[i].faster);
        struct tta_result same = tta_run_iterations(&bench, methods[i].settings, plain.iterations);
        tta_report_at_least("in as many passes: times fewer bytes pushed",
                            plain.pushed_bytes / same.pushed_bytes, methods[i].fewer);
        tta_report_at_least("in as many passes: points of accuracy gained",
                            100 * (same.accuracy - plain.accuracy), -1);
    }
    throttled_cluster_stop(&bench.cluster);
}

struct tail {
    double p99_seconds, train_seconds;
    const char *digest;
};

static struct tail tail_of(struct tta_bench *bench, const char *settings)
{
    g_autoptr(json_t) summary = tta_run(bench, settings, 1);
    g_autoptr(json_t) rounds = fps_json_from_lines(bench_read("out/rounds.jsonl"));
    struct bench_samples seconds = {0};
    for (size_t r = 0; r < json_array_size(rounds); r++)
        bench_add(&seconds, fps_json_number_at(json_array_get(rounds, r), "seconds"));
    return (struct tail){bench_quantile(&seconds, 0.99),
                         fps_json_number_at(summary, "seconds.train"),
                         bench_format("%s", fps_json_text_at(summary, "model_digest"))};
}

static void measure_backups(const char *app, const char *members)
{
    struct tta_bench bench = {.stalls = {4, 1.2, 0.5, .one_at_a_time = true}};
    tta_start(&bench, 0, QUOTAS(35, 35, 35, 35), members);
    struct tail plain = tail_of(&bench, ""), ours = tail_of(&bench, "sync.backups=3");
    if (strcmp(plain.digest, ours.digest) != 0)
        bench_die("%s: backups changed the model", app);
    tta_report_at_least(
        bench_format("%s: 99th percentile %.0f against %.0f ms, in all %.1f against %.1f s; times",
                     app, 1e3 * ours.p99_seconds, 1e3 * plain.p99_seconds, ours.train_seconds,
                     plain.train_seconds),
        plain.p99_seconds / ours.p99_seconds, 2);
    throttled_cluster_stop(&bench.cluster);
}

static void backups(void)
{
    puts(
        "Four workers, one of which is frozen for 0.5 s after every 0.3 s or so; the same digests");
    bench_run(ARGV("flexpsctl", "generate", "graph", "--scale", "18", "--output", "graph.txt"),
              NULL);
    bench_run(ARGV("flexpsctl", "generate", "ratings", "--output", "ratings.txt"), NULL);
    bench_run(
        ARGV("flexpsctl", "generate", "corpus", "--documents", "20000", "--output", "corpus.txt"),
        NULL);
    measure_backups("pagerank", "\"app\": \"pagerank\", \"input\": {\"path\": \"graph.txt\"}, "
                                "\"iterations\": 400, \"params\": {\"tolerance\": 0}");
    measure_backups("mf",
                    "\"app\": \"mf\", \"input\": {\"path\": \"ratings.txt\"}, \"iterations\": 150, "
                    "\"params\": {\"rank\": 16}");
    measure_backups("lda",
                    "\"app\": \"lda\", \"input\": {\"path\": \"corpus.txt\"}, \"iterations\": 80");
    measure_backups("plugin",
                    "\"app\": \"plugin\", \"input\": {\"path\": \"graph.txt\"}, \"iterations\": "
                    "60, \"params\": {\"name\": \"labels\", \"stop_early\": false}");
    measure_backups("mlp", bench_format("%s, \"iterations\": 15", mlp_job(false, "")));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } techniques[] = {{"deadline", deadline},   {"bias", bias},
                      {"staleness", staleness}, {"coding", coding},
                      {"selection", selection}, {"compression", compression},
                      {"backups", backups}};
    bench_start("Stragglers: mlp on Fashion-MNIST, the time of training to a test accuracy");
    if (fashion_folder() == NULL)
        bench_die("FASHION_MNIST must name the folder of that data set");
    for (size_t i = 0; i < G_N_ELEMENTS(techniques); i++)
        if (argc == 1 || g_strv_contains((const char *const *)argv + 1, techniques[i].name))
            techniques[i].run();
    return 0;
}
