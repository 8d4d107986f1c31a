/* usage: cores [TURNS]
 *
 * How the table service and a round use more cores, in one process and without RPC. */
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/os/daemon.h"
#include "tests/bench/support/bench.h"
#include "tests/support/app_runner.h"

#include <stdio.h>

enum {
    DEFAULT_TURNS = 7,
    ROWS = 2000000,
    WIDTH = 16,
    SENDERS = 8,
    PUSHED_ROWS = 25000,
    STEPS = 10,
    ROUNDS = 3,
    MANY_THREADS = 64,
};

static void require(bool ok, GError *const *error)
{
    if (!ok)
        bench_die("%s", (*error)->message);
}

struct table {
    fps_table_client client;
    uint64_t step;
    uint64_t keys[SENDERS][PUSHED_ROWS];
    float values[PUSHED_ROWS * WIDTH];
};

static bool push(void *context, size_t sender, G_GNUC_UNUSED unsigned thread, GError **error)
{
    struct table *table = context;
    struct fps_random random = fps_random_stream(1, table->step, sender);
    for (size_t i = 0; i < PUSHED_ROWS; i++)
        table->keys[sender][i] = fps_random_below(&random, ROWS);
    struct fps_push request = {.head = {sender + 1, table->step, .mode = FPS_AWAIT_ROUND}};
    bool ok = fps_chunks_add_keys(&request.chunks, table->client.shardings.at,
                                  &(struct fps_chunk){.count = PUSHED_ROWS}, table->keys[sender],
                                  table->values, NULL) &&
              fps_shard_registry_serve(table->client.self, FPS_ROLE_USER, FPS_TABLE_PUSH, &request,
                                       &(struct fps_rows_reply){0}, error);
    fps_chunks_clear(&request.chunks);
    return ok;
}

static struct table *open_table(uint64_t rows, unsigned threads)
{
    struct flexps_spec spec = {WIDTH,
                               rows,
                               .optimizer = FLEXPS_ADAGRAD,
                               .learning_rate = 0.1,
                               .sync = FLEXPS_BARRIER,
                               .memory_bytes = UINT64_C(1) << 32};
    struct table *table = g_new0(struct table, 1);
    GError *error = NULL;
    table->client.hooks = &test_direct_hooks;
    table->client.self = fps_shard_registry_new(threads, UINT64_MAX);
    fps_table_client_init_named(&table->client, 0, "t", &spec, 1);
    require(fps_table_client_open(&table->client, &error), &error);
    for (size_t i = 0; i < G_N_ELEMENTS(table->values); i++)
        table->values[i] = (float)(i % 7) - 3;
    return table;
}

static double time_steps(struct table *table, unsigned threads)
{
    double began = fps_wall_seconds();
    for (int step = 0; step < STEPS; step++) {
        struct fps_accepted accepted[SENDERS];
        GError *error = NULL;
        table->step++;
        for (size_t sender = 0; sender < SENDERS; sender++)
            accepted[sender] = (struct fps_accepted){sender + 1, .sequence = table->step};
        require(fps_parallel_for(SENDERS, threads, push, table, &error) &&
                    fps_table_client_commit(&table->client,
                                            &(struct fps_commit){.accepted = {accepted, SENDERS}},
                                            NULL, &error),
                &error);
    }
    return fps_wall_seconds() - began;
}

/* The first turns create most rows, and are not timed. */
static void compare_threads(const char *what, uint64_t rows, int turns)
{
    struct table *tables[2] = {open_table(rows, 1), open_table(rows, 2)};
    struct bench_samples seconds[2] = {0};
    for (int turn = -3; turn < turns; turn++) {
        for (unsigned t = 0; t < 2; t++) {
            double taken = time_steps(tables[t], t + 1);
            if (turn >= 0)
                bench_add(&seconds[t], taken);
        }
    }
    bench_report(what, "s", bench_median(&seconds[1]), bench_median(&seconds[0]), 1 / 1.7);
    for (unsigned t = 0; t < 2; t++) {
        fps_shard_registry_free(tables[t]->client.self);
        fps_table_client_clear(&tables[t]->client);
        g_free(tables[t]);
    }
}

/* CPU seconds in parallel loops: in all, and if each of a loop's threads had a core. */
static double in_loops, in_loops_spread;
static _Thread_local bool is_metered;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names */
__typeof__(fps_parallel_for) __real_fps_parallel_for, __wrap_fps_parallel_for;

bool __wrap_fps_parallel_for(size_t count, unsigned threads, fps_parallel_fn *body, void *context,
                             GError **error)
{
    if (!is_metered || count < 2)
        return __real_fps_parallel_for(count, threads, body, context, error);
    is_metered = false;
    double began = fps_process_seconds();
    bool ok = __real_fps_parallel_for(count, threads, body, context, error);
    double seconds = fps_process_seconds() - began;
    in_loops += seconds;
    in_loops_spread += seconds / (double)MIN(threads, count);
    is_metered = true;
    return ok;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

/* Every unit takes part in every round. */
static void measure_serial_share(const char *what, const char *job)
{
    static const unsigned threads[] = {1, 2, MANY_THREADS};
    double alone = 0, spread = 0;
    printf("  %-28s", what);
    for (size_t t = 0; t < G_N_ELEMENTS(threads); t++) {
        GError *error = NULL;
        g_autoptr(app_runner) run = app_runner_new(job, &error);
        require(run != NULL, &error);
        run->in_parallel = true;
        run->env.threads = threads[t];
        require(app_runner_prepare(run, &error) && app_runner_round(run, &error) &&
                    app_runner_round(run, &error),
                &error);
        in_loops = in_loops_spread = 0;
        is_metered = true;
        double began = fps_process_seconds();
        for (int round = 0; round < ROUNDS; round++)
            require(app_runner_round(run, &error), &error);
        double all = fps_process_seconds() - began;
        is_metered = false;
        alone = t == 0 ? all : alone;
        spread = all - in_loops + in_loops_spread;
        printf("  %5.1f%% of %4.0f ms", 100 * (all - in_loops) / all, 1000 * all / ROUNDS);
    }
    printf("  at most %.0f times as fast\n", alone / spread);
}

static void generate(const char *const *arguments)
{
    json_decref(bench_flexpsctl(arguments, NULL));
}

int main(int argc, char **argv)
{
    int turns = argc > 1 ? (int)g_ascii_strtoll(argv[1], NULL, 10) : DEFAULT_TURNS;
    fps_process_start("cores"); /* for the allocator of the daemons */
    bench_start("Cores");
    compare_threads("sparse steps on two threads, on one", 0, MAX(turns, 1));
    compare_threads("dense steps on two threads, on one", ROWS, MAX(turns, 1));

    printf(
        "  The serial share of a round's CPU time on 1, 2 and 64 threads, and 64 cores over 1:\n");
    generate(ARGV("generate", "table", "--records", "400000", "--nonzeros", "30", "--features",
                  "30000000", "--output", "sparse.libsvm"));
    generate(ARGV("generate", "graph", "--scale", "20", "--output", "graph.txt"));
    generate(ARGV("generate", "ratings", "--users", "50000", "--items", "10000", "--ratings",
                  "3000000", "--output", "ratings.csv"));
    measure_serial_share("sparse SGD",
                         "{\"app\": \"linear\", \"input\": {\"path\": \"sparse.libsvm\"}, "
                         "\"params\": {\"solver\": \"sgd\", \"optimizer\": \"adagrad\"}}");
    measure_serial_share("sparse L-BFGS",
                         "{\"app\": \"linear\", \"input\": {\"path\": \"sparse.libsvm\"}, "
                         "\"params\": {\"solver\": \"lbfgs\"}}");
    measure_serial_share("pagerank",
                         "{\"app\": \"pagerank\", \"input\": {\"path\": \"graph.txt\"}}");
    measure_serial_share("mf", "{\"app\": \"mf\", \"input\": {\"path\": \"ratings.csv\"}}");
    return 0;
}
