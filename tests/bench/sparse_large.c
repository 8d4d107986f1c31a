/* usage: sparse_large [FEATURES]
 *
 * The job of sparse.c on two servers, with 100 million features in use, or as many as are given.
 * The input then has 3.4 million records and takes 1.6 GB of disk. */
#include "common/base/random.h"
#include "tests/bench/support/sparse_job.h"
#include "tests/bench/support/two_servers.h"

#include <inttypes.h>
#include <stdio.h>

/* A prime above any number of records, so that multiplying by it permutes them. */
#define STRIDE UINT64_C(2654435761)

/* A record has one frequent feature, and one from each field. A field has a feature for each
 * record, so that all features are in use. */
enum {
    FREQUENT_FEATURES = 1000,
    FIELDS = 29,
    MIN_FEATURES = 100000,
    DEFAULT_FEATURES = 100000000,
    MAX_FEATURES = 250000000, /* a job may have 2^28 */
};

/* Uniform in [-1, 1). */
static double planted_weight(uint64_t feature)
{
    return 2 * fps_random_real(&(struct fps_random){feature}) - 1;
}

/* The first records name every frequent feature. After them, frequencies follow Zipf's law. */
static uint64_t frequent_feature(uint64_t record, struct fps_random *random)
{
    return record < FREQUENT_FEATURES
               ? record + 1
               : (uint64_t)pow(FREQUENT_FEATURES + 1, fps_random_real(random));
}

/* The frequent feature decides most of the label, so that a model can learn more than by rote. */
static void write_record(FILE *file, uint64_t record, uint64_t records)
{
    struct fps_random random = fps_random_stream(1, 0, record);
    uint64_t features[1 + FIELDS] = {frequent_feature(record, &random)};
    double score = 8 * planted_weight(features[0]) + fps_random_normal(&random);
    int thousandths[1 + FIELDS];
    for (uint64_t i = 1; i <= FIELDS; i++) {
        uint64_t place = (record * STRIDE + fps_mix64(i) % records) % records;
        features[i] = FREQUENT_FEATURES + (i - 1) * records + place + 1;
        thousandths[i] = 1 + (int)fps_random_below(&random, 999);
        score += planted_weight(features[i]) * thousandths[i] / 1000;
    }
    fprintf(file, "%d %" PRIu64 ":1", score > 0, features[0]);
    for (size_t i = 1; i <= FIELDS; i++)
        fprintf(file, " %" PRIu64 ":0.%03d", features[i], thousandths[i]);
    fputc('\n', file);
}

static void write_job(uint64_t records)
{
    FILE *file = fopen("table.libsvm", "we");
    if (file == NULL)
        bench_die("cannot create table.libsvm");
    for (uint64_t record = 0; record < records; record++)
        write_record(file, record, records);
    if (ferror(file) || fclose(file) != 0)
        bench_die("cannot write table.libsvm");
    bench_write("job.json",
                "{" SPARSE_JOB ", " SPARSE_SGD ", \"input\": {\"path\": \"table.libsvm\"}}");
}

/* Fetches no output, since weights.tsv would have a line for each feature. */
static void train(uint64_t records)
{
    json_decref(two_servers_ctl("run", "job.json", "--detach"));
    g_autoptr(json_t) summary = two_servers_ctl("wait", "job");
    if (fps_json_number_at(summary, "servers") != 2)
        bench_die("the job did not end on two servers");
    double seconds = fps_json_number_at(summary, "seconds.train"),
           rounds = fps_json_number_at(summary, "rounds");
    printf("  %.1f s to prepare, %.1f s to train, %.1f s in all\n",
           fps_json_number_at(summary, "seconds.prepare"), seconds,
           fps_json_number_at(summary, "seconds.total"));
    printf("  %.0f rounds of %.1f ms; training took %.2f times the CPU time of its updates\n",
           rounds, 1e3 * seconds / rounds, seconds / fps_json_number_at(summary, "seconds.cpu"));
    printf("  %.1f MB pulled, %.1f MB pushed\n", fps_json_number_at(summary, "bytes.pulled") / 1e6,
           fps_json_number_at(summary, "bytes.pushed") / 1e6);
    printf("  objective %.1f, against %.1f with all weights at zero\n",
           fps_json_number_at(summary, "metrics.objective"), (double)records * M_LN2);
}

static void report_peak(const char *name, const test_process *daemon, uint64_t features)
{
    double bytes = bench_peak_resident_bytes(daemon);
    printf("  the %s's peak is %.1f MB: %.2f times the weights\n", name, bytes / 1e6,
           bytes / (double)(features * sizeof(float)));
}

int main(int argc, char **argv)
{
    guint64 wanted = DEFAULT_FEATURES;
    if (argc > 2 || (argc == 2 && !g_ascii_string_to_unsigned(argv[1], 10, MIN_FEATURES,
                                                              MAX_FEATURES, &wanted, NULL)))
        bench_die("usage: sparse_large [FEATURES], from %d to %d", MIN_FEATURES, MAX_FEATURES);
    uint64_t records = (wanted - FREQUENT_FEATURES + FIELDS - 1) / FIELDS,
             features = FREQUENT_FEATURES + FIELDS * records;
    bench_start(bench_format("%" PRIu64 " features in %" PRIu64 " records, on two servers",
                             features, records));
    write_job(records);
    struct two_servers servers = {0};
    two_servers_start(&servers);
    test_process *worker = two_servers_start_worker("w1", "2");
    train(records);
    report_peak("coordinator", servers.coordinator, features);
    report_peak("shard server", servers.shards, features);
    report_peak("worker", worker, features);
    bench_stop(&worker, SIGTERM);
    two_servers_stop(&servers, SIGTERM);
    return 0;
}
