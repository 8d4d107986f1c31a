#include "tests/bench/support/time_to_accuracy.h"

#include "common/base/clock.h"
#include "common/base/random.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#define RUNG_RATIO 1.25
#define FAR_BELOW 0.03

enum {
    TURNS = 3,
    TICK_US = 2000,
    MAX_ITERATIONS = 200,
};

struct staller {
    struct race *race;
    struct fps_random random;
    atomic_bool done;
};

static void *stall(void *data)
{
    struct staller *staller = data;
    const struct stalls *stalls = &staller->race->stalls;
    test_process **workers = staller->race->rig.workers;
    double thaws[RIG_MAX_WORKERS] = {0}, last = fps_wall_seconds();
    for (unsigned frozen = 0; !staller->done; g_usleep(TICK_US)) {
        double now = fps_wall_seconds(), chance = (now - last) / stalls->running_seconds;
        last = now;
        for (unsigned w = 0; w < stalls->workers; w++) {
            bool freezes = thaws[w] == 0 && !(stalls->one_at_a_time && frozen > 0) &&
                           fps_random_real(&staller->random) < chance;
            if (!freezes && (thaws[w] == 0 || now < thaws[w]))
                continue;
            test_process_signal(workers[w], freezes ? SIGSTOP : SIGCONT);
            thaws[w] = freezes ? now + stalls->frozen_seconds : 0;
            frozen = freezes ? frozen + 1 : frozen - 1;
        }
    }
    for (unsigned w = 0; w < stalls->workers; w++)
        test_process_signal(workers[w], SIGCONT);
    return NULL;
}

void race_start(struct race *race, unsigned megabits, const unsigned *percents, const char *members)
{
    unsigned count = 0;
    rig_start(&race->rig, megabits);
    if (megabits > 0)
        rig_free_downlinks(&race->rig);
    for (; percents[count] != 0; count++)
        rig_set_worker(&race->rig, count, percents[count]);
    rig_await_workers(&race->rig, count);
    bench_write("job.json",
                bench_format("{%s, \"min_workers\": %u, \"keep_input\": false}", members, count));
}

static const char *submit(const char *settings)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) each = g_strsplit(settings, " ", -1);
    g_strv_builder_add_many(builder, "--server", RIG_URL, "run", "job.json", "--detach", NULL);
    for (char **setting = each; *setting != NULL; setting++)
        if (**setting != '\0')
            g_strv_builder_add_many(builder, "--set", *setting, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autoptr(json_t) reply = bench_flexpsctl((const char *const *)arguments, NULL);
    return bench_format("%s", fps_json_text_at(reply, "id"));
}

/* Stalls begin after the first round, so that the time of loading is no part of their luck. */
json_t *race_run(struct race *race, const char *settings, unsigned turn)
{
    const char *id = submit(settings);
    struct staller staller = {race, fps_random_stream(turn, 0, 0), false};
    rig_await_count(&race->rig, id, "rounds", 1);
    GThread *thread = race->stalls.workers > 0 ? g_thread_new("stall", stall, &staller) : NULL;
    rig_await_count(&race->rig, id, "rounds", UINT_MAX);
    staller.done = true;
    if (thread != NULL)
        g_thread_join(thread);
    json_decref(bench_flexpsctl(ARGV("--server", RIG_URL, "fetch", id, "--output", "out"), NULL));
    return json_loads(bench_read("out/summary.json"), 0, NULL);
}

/* Whether the median must be below the target, or one turn is far below it. */
static bool is_hopeless(const struct bench_samples *accuracy, double target)
{
    size_t below = 0;
    FPS_EACH (value, accuracy->values)
        below += *value < target - FAR_BELOW ? TURNS : *value < target;
    return 2 * below > TURNS;
}
static struct finish take_turns(struct race *race, const char *settings, unsigned iterations,
                                double target)
{
    struct bench_samples seconds = {0}, accuracy = {0}, pushed = {0};
    for (unsigned turn = 1; turn <= TURNS && !is_hopeless(&accuracy, target); turn++) {
        g_autoptr(json_t) summary = race_run(
            race, bench_format("%s iterations=%u seed=%u", settings, iterations, turn), turn);
        bench_add(&seconds, fps_json_number_at(summary, "seconds.train"));
        bench_add(&accuracy, fps_json_number_at(summary, "metrics.test_accuracy"));
        bench_add(&pushed, fps_json_number_at(summary, "bytes.pushed"));
    }
    struct finish finish = {iterations, bench_median(&seconds), bench_median(&accuracy),
                            bench_median(&pushed)};
    if (g_getenv("VERBOSE") != NULL)
        printf("      %s: %.4f after %u iterations, %.2f s\n", settings, finish.accuracy,
               iterations, finish.seconds);
    return finish;
}

struct finish race_for(struct race *race, const char *settings, unsigned iterations)
{
    return take_turns(race, settings, iterations, 0);
}

struct finish race_to_accuracy(struct race *race, const char *settings)
{
    for (unsigned rung = race->first_rung; rung <= MAX_ITERATIONS;
         rung = (unsigned)ceil(RUNG_RATIO * rung)) {
        struct finish finish = take_turns(race, settings, rung, race->accuracy);
        if (finish.accuracy >= race->accuracy)
            return finish;
    }
    bench_die("%s: an accuracy of %g is out of reach", settings, race->accuracy);
}

static const char *verdict(double figure, double target)
{
    return target == 0
               ? ""
               : bench_format("   target %-4g %s", target, figure >= target ? "met" : "MISSED");
}

void race_report(const char *what, struct finish ours, struct finish plain, double target)
{
    double ratio = plain.seconds / ours.seconds;
    printf("  %-34s %6.2f s (%2u passes) against %6.2f s (%2u) = %5.2f times faster%s\n", what,
           ours.seconds, ours.iterations, plain.seconds, plain.iterations, ratio,
           verdict(ratio, target));
}

void race_report_least(const char *what, double figure, double target)
{
    printf("  %-72s %8.4g%s\n", what, figure, verdict(figure, target));
}
