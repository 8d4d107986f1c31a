/* Matrix factorization beside LIBMF, whose mf-train is named by $LIBMF, and two workers beside
 * one. Peer and flexps take turns. */
#include "apps/mf/generate.h"
#include "tests/bench/support/bench.h"

#include <math.h>
#include <unistd.h>

#define RUN "run", "job.json", "--local", "--state-dir", "state"
#define PEER(path, passes)                                                                         \
    ARGV(path, "-k", "32", "-s", "2", "-t", passes, "train.txt", "peer.model")

enum {
    REPEATS = 3,
    HOLDOUT_EVERY = 10,
};

static const struct fps_ratings_generator generator = {
    .users = 100000, .items = 20000, .ratings = 10000000, .rank = 8, .noise = 0.5, .seed = 1};

/* Both sides read the same two files. */
static void write_ratings(void)
{
    g_autoptr(GError) error = NULL;
    FILE *all = fopen("all.txt", "w+e");
    FILE *train = fopen("train.txt", "we"), *test = fopen("test.txt", "we");
    uint64_t records = 0;
    if (all == NULL || train == NULL || test == NULL)
        bench_die("cannot create the files of ratings");
    if (!fps_generate_ratings(&generator, all, &records, &error))
        bench_die("%s", error->message);
    rewind(all);
    char line[128];
    for (uint64_t number = 1; fgets(line, sizeof line, all) != NULL; number++)
        fputs(line, number % HOLDOUT_EVERY == 0 ? test : train);
    if (fclose(all) != 0 || fclose(train) != 0 || fclose(test) != 0)
        bench_die("cannot write the ratings");
    bench_remove("all.txt");
    bench_write("job.json", "{\"app\": \"mf\", \"input\": {\"path\": \"train.txt\"}, "
                            "\"test\": {\"path\": \"test.txt\"}}");
    sync();
}

/* LIBMF's last line is the pass, the training RMSE, the held-out RMSE and the objective. */
static double peer_rmse(const char *libmf)
{
    const char *output = NULL;
    bench_run(ARGV(libmf, "-k", "32", "-s", "2", "-p", "test.txt", "train.txt", "peer.model"),
              &output);
    g_autofree char *text = g_strchomp(g_strdup(output));
    char *at = strrchr(text, '\n');
    double value = 0;
    for (int column = 0; column < 3 && at != NULL; column++)
        value = g_ascii_strtod(at, &at);
    if (!(value > 0))
        bench_die("no held-out RMSE in: %s", output);
    return value;
}

/* Runs the job with its defaults, and returns the first iteration that is as good as `rmse`. */
static unsigned iterations_to_reach(double rmse)
{
    g_autoptr(json_t) summary = bench_flexpsctl(ARGV(RUN), NULL);
    double last = fps_json_number_at(summary, "metrics.test_rmse");
    bench_report("held-out RMSE, both with their defaults", "", last, rmse, 1);
    g_autoptr(json_t) rounds = fps_json_from_lines(bench_read("job-out/rounds.jsonl"));
    for (unsigned round = 1; round < json_array_size(rounds); round += 2)
        if (fps_json_number_at(json_array_get(rounds, round), "metrics.test_rmse") <= rmse)
            return round / 2 + 1;
    bench_die("flexps does not reach LIBMF's RMSE");
}

/* LIBMF prints no times, so its 20 passes are timed as 20/19 of what 19 more add to one. It is
 * timed without the held-out file, which flexps reads and scores. */
static void compare_with_peer(const char *libmf)
{
    unsigned iterations = iterations_to_reach(peer_rmse(libmf));
    printf("  flexps has LIBMF's final RMSE after %u iterations\n", iterations);
    const char *setting = bench_format("iterations=%u", iterations);
    struct bench_samples peer_whole = {0}, peer_train = {0}, whole = {0}, train = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        double seconds = bench_run(PEER(libmf, "20"), NULL);
        bench_add(&peer_whole, seconds);
        bench_add(&peer_train, (seconds - bench_run(PEER(libmf, "1"), NULL)) * 20 / 19);
        bench_remove("state");
        bench_remove("job-out");
        g_autoptr(json_t) summary = bench_flexpsctl(ARGV(RUN, "--set", setting), &seconds);
        bench_add(&whole, seconds);
        bench_add(&train, fps_json_number_at(summary, "seconds.train"));
    }
    bench_report("to that RMSE, whole process, first run", "s", bench_median(&whole),
                 bench_median(&peer_whole), 1);
    bench_report("to that RMSE, training alone", "s", bench_median(&train),
                 bench_median(&peer_train), 1);
}

static double train_seconds(const char *workers)
{
    g_autoptr(json_t) summary =
        bench_flexpsctl(ARGV(RUN, "--workers", workers, "--threads", "1"), NULL);
    return fps_json_number_at(summary, "seconds.train");
}

static void compare_worker_counts(void)
{
    struct bench_samples one = {0}, two = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        bench_add(&one, train_seconds("1"));
        bench_add(&two, train_seconds("2"));
    }
    bench_report("training, two one-thread workers against one", "s", bench_median(&two),
                 bench_median(&one), floor(1000 / 1.7) / 1000);
}

int main(void)
{
    bench_start("Matrix factorization on two cores");
    const char *libmf = bench_env_path("LIBMF");
    write_ratings();
    printf("%.0f ratings, a tenth held out, at rank 32; medians of %d turns\n",
           (double)generator.ratings, REPEATS);
    if (libmf != NULL)
        compare_with_peer(libmf);
    else
        puts("  LIBMF does not name its mf-train, so that comparison is skipped");
    compare_worker_counts();
    return 0;
}
