#include "tests/bench/support/time_to_accuracy.h"

#include "common/base/clock.h"
#include "common/base/random.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#define ITERATIONS_GROWTH 1.25
#define FAR_BELOW 0.03

enum {
    REPEATS = 3,
    TICK_US = 2000,
    MAX_ITERATIONS = 200,
};

struct staller {
    struct tta_bench *bench;
    struct fps_random random;
    atomic_bool done;
};

static void *stall(void *data)
{
    struct staller *staller = data;
    const struct stalls *stalls = &staller->bench->stalls;
    test_process **workers = staller->bench->cluster.workers;
    double resume_times[THROTTLED_MAX_WORKERS] = {0}, last = fps_wall_seconds();
    for (unsigned frozen = 0; !staller->done; g_usleep(TICK_US)) {
        double now = fps_wall_seconds(), chance = (now - last) / stalls->running_seconds;
        last = now;
        for (unsigned w = 0; w < stalls->workers; w++) {
            bool freezes = resume_times[w] == 0 && !(stalls->one_at_a_time && frozen > 0) &&
                           fps_random_real(&staller->random) < chance;
            if (!freezes && (resume_times[w] == 0 || now < resume_times[w]))
                continue;
            test_process_signal(workers[w], freezes ? SIGSTOP : SIGCONT);
            resume_times[w] = freezes ? now + stalls->frozen_seconds : 0;
            frozen = freezes ? frozen + 1 : frozen - 1;
        }
    }
    for (unsigned w = 0; w < stalls->workers; w++)
        test_process_signal(workers[w], SIGCONT);
    return NULL;
}

void tta_start(struct tta_bench *bench, unsigned megabits, const unsigned *percents,
               const char *members)
{
    unsigned count = 0;
    throttled_cluster_start(&bench->cluster, megabits);
    if (megabits > 0)
        throttled_cluster_unshape_downlinks(&bench->cluster);
    for (; percents[count] != 0; count++)
        throttled_cluster_set_worker(&bench->cluster, count, percents[count]);
    throttled_cluster_await_workers(&bench->cluster, count);
    bench_write("job.json",
                bench_format("{%s, \"min_workers\": %u, \"keep_input\": false}", members, count));
}

static const char *submit(const char *settings)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) each = g_strsplit(settings, " ", -1);
    g_strv_builder_add_many(builder, "--server", THROTTLED_URL, "run", "job.json", "--detach",
                            NULL);
    for (char **setting = each; *setting != NULL; setting++)
        if (**setting != '\0')
            g_strv_builder_add_many(builder, "--set", *setting, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autoptr(json_t) reply = bench_flexpsctl((const char *const *)arguments, NULL);
    return bench_format("%s", fps_json_text_at(reply, "id"));
}

/* Stalls begin after the first round, so that the time of loading does not shift their schedule. */
json_t *tta_run(struct tta_bench *bench, const char *settings, unsigned rep)
{
    const char *id = submit(settings);
    struct staller staller = {bench, fps_random_stream(rep, 0, 0), false};
    throttled_cluster_await_count(&bench->cluster, id, "rounds", 1);
    GThread *thread = bench->stalls.workers > 0 ? g_thread_new("stall", stall, &staller) : NULL;
    throttled_cluster_await_count(&bench->cluster, id, "rounds", UINT_MAX);
    staller.done = true;
    if (thread != NULL)
        g_thread_join(thread);
    json_decref(
        bench_flexpsctl(ARGV("--server", THROTTLED_URL, "fetch", id, "--output", "out"), NULL));
    return json_loads(bench_read("out/summary.json"), 0, NULL);
}

/* Whether the median must be below the target, or one repeat is far below it. */
static bool cannot_reach_target(const struct bench_samples *accuracy, double target)
{
    size_t below = 0;
    FPS_EACH (value, accuracy->values)
        below += *value < target - FAR_BELOW ? REPEATS : *value < target;
    return 2 * below > REPEATS;
}
static struct tta_result measure_repeats(struct tta_bench *bench, const char *settings,
                                         unsigned iterations, double target)
{
    struct bench_samples seconds = {0}, accuracy = {0}, pushed = {0};
    for (unsigned rep = 1; rep <= REPEATS && !cannot_reach_target(&accuracy, target); rep++) {
        g_autoptr(json_t) summary = tta_run(
            bench, bench_format("%s iterations=%u seed=%u", settings, iterations, rep), rep);
        bench_add(&seconds, fps_json_number_at(summary, "seconds.train"));
        bench_add(&accuracy, fps_json_number_at(summary, "metrics.test_accuracy"));
        bench_add(&pushed, fps_json_number_at(summary, "bytes.pushed"));
    }
    struct tta_result result = {iterations, bench_median(&seconds), bench_median(&accuracy),
                                bench_median(&pushed)};
    if (g_getenv("VERBOSE") != NULL)
        printf("      %s: %.4f after %u iterations, %.2f s\n", settings, result.accuracy,
               iterations, result.seconds);
    return result;
}

struct tta_result tta_run_iterations(struct tta_bench *bench, const char *settings,
                                     unsigned iterations)
{
    return measure_repeats(bench, settings, iterations, 0);
}

struct tta_result tta_run_to_accuracy(struct tta_bench *bench, const char *settings)
{
    for (unsigned iterations = bench->min_iterations; iterations <= MAX_ITERATIONS;
         iterations = (unsigned)ceil(ITERATIONS_GROWTH * iterations)) {
        struct tta_result result = measure_repeats(bench, settings, iterations, bench->accuracy);
        if (result.accuracy >= bench->accuracy)
            return result;
    }
    bench_die("%s: an accuracy of %g is out of reach", settings, bench->accuracy);
}

static const char *format_target(double figure, double target)
{
    return target == 0
               ? ""
               : bench_format("   target %-4g %s", target, figure >= target ? "met" : "MISSED");
}

void tta_report_speedup(const char *what, struct tta_result ours, struct tta_result plain,
                        double target)
{
    double ratio = plain.seconds / ours.seconds;
    printf("  %-34s %6.2f s (%2u passes) against %6.2f s (%2u) = %5.2f times faster%s\n", what,
           ours.seconds, ours.iterations, plain.seconds, plain.iterations, ratio,
           format_target(ratio, target));
}

void tta_report_at_least(const char *what, double figure, double target)
{
    printf("  %-72s %8.4g%s\n", what, figure, format_target(figure, target));
}
