/* A step on an embedding table: a pull and an AdaGrad push of skewed keys over loopback tcp, beside
 * PyTorch in one process, which the interpreter $PYTHON has. The two take turns. In each turn both
 * start from the same full table, take the same steps, and must end with the same rows. */
#include "common/base/clock.h"
#include "common/base/random.h"
#include "tests/bench/support/table_server.h"

#include <stdio.h>

#define RATE 0.05
#define TOLERANCE 1e-5

enum {
    TURNS = 5,
    WARM_STEPS = 10, /* are not timed */
    STEPS = 50,
    RECORDS = 2048,
    FIELDS = 26,
    STEP_KEYS = RECORDS * FIELDS,
    FIELD_ROWS = 160000,
    ROWS = FIELDS * FIELD_ROWS,
    WIDTH = 32,
    STRIDE = 1000003, /* a prime, which scatters the frequent rows over their field */
    INITIAL_PERIOD = 1021,
};

struct steps {
    uint64_t keys[STEPS][STEP_KEYS];
    float gradient[STEP_KEYS * WIDTH]; /* the same in every step */
};

static void write_array(const char *path, const void *array, size_t size_bytes)
{
    if (!g_file_set_contents(path, array, (gssize)size_bytes, NULL))
        bench_die("cannot write %s", path);
}

/* Within a field, the chance of the key of rank r is about proportional to 1/r. Gradients are
 * multiples of 2^-10, so a repeated key's sum is exact in any order. Otherwise a sum near zero
 * could differ in sign between the two sides, and AdaGrad would make a whole step of that. */
static void draw_steps(struct steps *steps, struct fps_random *random)
{
    for (size_t step = 0; step < STEPS; step++)
        for (size_t i = 0; i < STEP_KEYS; i++) {
            uint64_t rank = (uint64_t)pow(FIELD_ROWS + 1, fps_random_real(random));
            steps->keys[step][i] = i % FIELDS * FIELD_ROWS + rank * STRIDE % FIELD_ROWS;
        }
    for (size_t i = 0; i < G_N_ELEMENTS(steps->gradient); i++)
        steps->gradient[i] = ((float)fps_random_below(random, 2049) - 1024) / 1024;
    write_array("keys.bin", steps->keys, sizeof steps->keys);
    write_array("gradient.bin", steps->gradient, sizeof steps->gradient);
}

/* Writes the distinct keys of the first `count` steps to `keys`, ascending, and counts them. */
static size_t distinct_keys(const struct steps *steps, size_t count, uint64_t *keys)
{
    g_autofree bool *is_used = g_new0(bool, ROWS);
    for (size_t step = 0; step < count; step++)
        for (size_t i = 0; i < STEP_KEYS; i++)
            is_used[steps->keys[step][i]] = true;
    size_t found = 0;
    for (size_t row = 0; row < ROWS; row++)
        if (is_used[row])
            keys[found++] = row;
    return found;
}

/* The table's cells repeat these values, row after row. */
static void draw_initial(float *initial, struct fps_random *random)
{
    fps_random_normals(random, 0.1, initial, INITIAL_PERIOD);
    write_array("initial.bin", initial, INITIAL_PERIOD * sizeof *initial);
}

/* A sparse table with every row stored. A push of zeros brings the optimizer's state into memory,
 * where the peer's is too. */
static flexps_table *create_full_table(flexps *cluster, const float *initial)
{
    flexps_table *table = table_server_create(
        cluster, "embedding",
        (struct flexps_spec){WIDTH, .optimizer = FLEXPS_ADAGRAD, .learning_rate = RATE,
                             .memory_bytes = UINT64_C(2) << 30});
    size_t cells = (size_t)FIELD_ROWS * WIDTH;
    g_autofree uint64_t *keys = g_new(uint64_t, FIELD_ROWS);
    g_autofree float *values = g_new(float, cells);
    g_autofree float *zeros = g_new0(float, cells);
    struct flexps_rows rows = {keys, .count = FIELD_ROWS, .width = WIDTH};
    for (size_t field = 0; field < FIELDS; field++) {
        for (size_t i = 0; i < FIELD_ROWS; i++)
            keys[i] = field * FIELD_ROWS + i;
        for (size_t i = 0; i < cells; i++)
            values[i] = initial[(field * cells + i) % INITIAL_PERIOD];
        table_server_check(flexps_assign(table, &rows, values, NULL));
        table_server_check(flexps_push(table, &rows, zeros, NULL));
    }
    return table;
}

/* The median seconds of a turn's steps, for each turn. */
struct times {
    struct bench_samples pull, push, step, peer;
};

static void time_steps(flexps_table *table, const struct steps *steps, struct times *times)
{
    g_autofree float *pulled = g_new(float, G_N_ELEMENTS(steps->gradient));
    struct bench_samples pulls = {0}, pushes = {0}, wholes = {0};
    for (size_t step = 0; step < STEPS; step++) {
        struct flexps_rows rows = {steps->keys[step], .count = STEP_KEYS, .width = WIDTH};
        double began = fps_wall_seconds();
        table_server_check(flexps_pull(table, &rows, pulled, NULL));
        double between = fps_wall_seconds();
        table_server_check(flexps_push(table, &rows, steps->gradient, NULL));
        double ended = fps_wall_seconds();
        if (step < WARM_STEPS)
            continue;
        bench_add(&pulls, between - began);
        bench_add(&pushes, ended - between);
        bench_add(&wholes, ended - began);
    }
    bench_add(&times->pull, bench_median(&pulls));
    bench_add(&times->push, bench_median(&pushes));
    bench_add(&times->step, bench_median(&wholes));
}

static double time_peer(const char *python)
{
    const char *output = NULL;
    bench_run(ARGV(python, bench_build_path(TEST_SOURCE_DIR "/tests/bench/peers/embedding_peer.py"),
                   bench_format("%d", ROWS), bench_format("%d", WIDTH), G_STRINGIFY(RATE),
                   bench_format("%d", WARM_STEPS)),
              &output);
    return bench_number_after(output, "seconds");
}

/* Compares every row that a step has touched with the peer's. Returns the largest difference. */
static double compare_rows(flexps_table *table, const struct steps *steps)
{
    g_autofree uint64_t *keys = g_new(uint64_t, ROWS);
    struct flexps_rows rows = {keys, .count = distinct_keys(steps, STEPS, keys), .width = WIDTH};
    size_t cells = rows.count * WIDTH, size_bytes = 0;
    g_autofree float *ours = g_new(float, cells);
    table_server_check(flexps_pull(table, &rows, ours, NULL));
    g_autofree char *contents = NULL;
    if (!g_file_get_contents("rows.bin", &contents, &size_bytes, NULL) ||
        size_bytes != cells * sizeof *ours)
        bench_die("PyTorch did not write %zu rows", cells / WIDTH);
    const float *theirs = (const void *)contents;
    double largest = 0;
    for (size_t i = 0; i < cells; i++) {
        double difference = fabsf(ours[i] - theirs[i]);
        if (!(difference <= TOLERANCE))
            bench_die("row %zu has %g in column %zu, and PyTorch's has %g", (size_t)keys[i / WIDTH],
                      (double)ours[i], i % WIDTH, (double)theirs[i]);
        largest = MAX(largest, difference);
    }
    return largest;
}

static void compare(const char *python)
{
    g_autofree struct steps *steps = g_new(struct steps, 1);
    struct fps_random random = {1};
    float initial[INITIAL_PERIOD];
    draw_initial(initial, &random);
    struct times times = {0};
    double difference = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        draw_steps(steps, &random);
        bench_add(&times.peer, time_peer(python));
        struct table_server server = table_server_start();
        flexps_table *table = create_full_table(server.cluster, initial);
        time_steps(table, steps, &times);
        difference = fmax(difference, compare_rows(table, steps));
        flexps_close(table);
        table_server_stop(&server);
    }
    g_autofree uint64_t *keys = g_new(uint64_t, STEP_KEYS);
    printf("  %d keys of %d rows of %d; %.1f%% of a step's keys are distinct\n", STEP_KEYS, ROWS,
           WIDTH, 100.0 * (double)distinct_keys(steps, 1, keys) / STEP_KEYS);
    printf("  the rows of both sides agree within %.1e\n", difference);
    printf("  a pull takes %.2f ms, and a push %.2f ms\n", 1e3 * bench_median(&times.pull),
           1e3 * bench_median(&times.push));
    bench_report("a pull and a push, PyTorch's step", "ms", 1e3 * bench_median(&times.step),
                 1e3 * bench_median(&times.peer), 0.5);
}

/* Other benchmarks take the same variable, and need no PyTorch. */
static bool has_pytorch(const char *python)
{
    const char *output = NULL;
    bench_run(
        ARGV(python, "-c", "from importlib import util; print(bool(util.find_spec('torch')))"),
        &output);
    return g_str_has_prefix(output, "True");
}

int main(void)
{
    bench_start("An embedding step on two cores");
    const char *python = bench_env_path("PYTHON");
    if (python != NULL && has_pytorch(python))
        compare(python);
    else
        puts("  without a PYTHON that has PyTorch, it is skipped");
    return 0;
}
