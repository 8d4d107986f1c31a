/* Sparse logistic regression on a flexps table, in any number of processes.
 *
 *     cc -o logistic logistic.c $(pkg-config --cflags --libs flexps) -lm
 *     flexpsctl generate table --records 40000 --features 2000 --nonzeros 40 --output data.svm
 *     ./logistic data.svm 0 2 & ./logistic data.svm 1 2
 *
 * The file is in LIBSVM's format, with labels above 0 as the positive class. Each process trains on
 * its share of the lines, and every tenth is held out. Features are the table's keys, so they may
 * be any 64-bit numbers, such as hashes. */
#include <err.h>
#include <flexps.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PASSES = 3,
    BATCH_RECORDS = 200,
    BATCH_FEATURES = 1 << 20,
    HOLD_OUT_EVERY = 10,
};

/* Record r has the features from starts[r] up to starts[r + 1]. */
static struct {
    size_t records, starts[BATCH_RECORDS + 1];
    int labels[BATCH_RECORDS];
    uint64_t keys[BATCH_FEATURES];
    float values[BATCH_FEATURES], weights[BATCH_FEATURES], gradient[BATCH_FEATURES];
} batch;

static void must(flexps_status status)
{
    if (status != FLEXPS_OK)
        errx(1, "%s", flexps_error());
}

static void add_record(char *line)
{
    size_t end = batch.starts[batch.records];
    batch.labels[batch.records] = strtod(line, &line) > 0;
    for (uint64_t key; key = strtoull(line, &line, 10), *line == ':'; end++) {
        if (end == BATCH_FEATURES)
            errx(1, "a batch has too many features");
        batch.keys[end] = key;
        batch.values[end] = strtof(line + 1, &line);
    }
    batch.starts[++batch.records] = end;
}

/* Pulls the batch's weights, and pushes their gradient if `learn` is set. Returns how many records
 * were classified correctly. */
static size_t use_batch(flexps_table *table, int learn)
{
    struct flexps_rows rows = {
        .keys = batch.keys, .count = batch.starts[batch.records], .width = 1};
    must(flexps_pull(table, &rows, batch.weights, NULL));
    size_t right = 0;
    for (size_t r = 0; r < batch.records; r++) {
        float score = 0;
        for (size_t i = batch.starts[r]; i < batch.starts[r + 1]; i++)
            score += batch.weights[i] * batch.values[i];
        float miss = 1 / (1 + expf(-score)) - (float)batch.labels[r];
        for (size_t i = batch.starts[r]; i < batch.starts[r + 1]; i++)
            batch.gradient[i] = miss * batch.values[i];
        right += (score > 0) == batch.labels[r];
    }
    if (learn) {
        must(flexps_push(table, &rows, batch.gradient, NULL));
        must(flexps_clock(table, NULL));
    }
    batch.records = 0;
    return right;
}

/* One pass over this process's lines if `learn` is set, or else over the held-out lines. Returns
 * the accuracy. */
static double pass(flexps_table *table, FILE *file, uint64_t rank, uint64_t processes, int learn)
{
    char *line = NULL;
    size_t room = 0, seen = 0, right = 0;
    rewind(file);
    for (uint64_t number = 1; getline(&line, &room, file) > 0; number++) {
        int held_out = number % HOLD_OUT_EVERY == 0;
        if (learn ? held_out || number / HOLD_OUT_EVERY % processes != rank : !held_out)
            continue;
        add_record(line);
        if (++seen % BATCH_RECORDS == 0)
            right += use_batch(table, learn);
    }
    free(line);
    right += use_batch(table, learn);
    return (double)right / (double)(seen > 0 ? seen : 1);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 4)
        errx(2, "usage: logistic FILE [RANK PROCESSES]");
    uint64_t rank = argc == 4 ? strtoull(argv[2], NULL, 10) : 0;
    uint64_t processes = argc == 4 ? strtoull(argv[3], NULL, 10) : 1;
    FILE *file = fopen(argv[1], "r");
    if (file == NULL)
        err(2, "%s", argv[1]);

    flexps *cluster;
    flexps_table *table;
    struct flexps_spec spec = {.width = 1,
                               .optimizer = FLEXPS_ADAGRAD,
                               .learning_rate = 0.2,
                               .sync = FLEXPS_STALE,
                               .staleness = 2};
    must(flexps_connect(NULL, &cluster));
    must(flexps_create(cluster, "logistic", &spec, &table));
    must(flexps_join(table, rank, processes, NULL));
    for (int done = 1; done <= PASSES; done++) {
        pass(table, file, rank, processes, 1);
        must(flexps_barrier(table, NULL));
        if (rank == 0)
            printf("pass %d: held-out accuracy %.3f\n", done,
                   pass(table, file, rank, processes, 0));
    }
    must(flexps_flush(table, NULL));
    flexps_close(table);
    flexps_disconnect(cluster);
    fclose(file);
    return 0;
}
