#include "tests/bench/support/workloads.h"

#include "apps/lib/alias_table.h"
#include "tests/bench/support/bench.h"

#include <stdio.h>
#include <unistd.h>

#define MEDOID                                                                                     \
    "\"app\": \"plugin\", \"params\": {\"name\": \"medoid\", \"width\": 2, \"stop_early\": false}"
#define PAGERANK "\"app\": \"pagerank\", \"params\": {\"tolerance\": 0}"

/* Edges into `keys` vertices, whose numbers of them follow a Zipf law, or with exponent 0 are
 * alike. */
static void write_edges(const char *path, size_t keys, size_t edges, double exponent)
{
    g_autofree fps_alias_table *alias_table = fps_alias_table_new_zipf(keys, exponent);
    struct fps_random random = fps_random_stream(1, 0, 0);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t e = 0; e < edges; e++) {
        uint64_t source = fps_random_below(&random, keys);
        g_string_append_printf(text, "%" G_GUINT64_FORMAT " %u\n", source,
                               fps_alias_table_draw(alias_table, &random));
    }
    bench_write(path, text->str);
}

static void make_even(const char *path)
{
    write_edges(path, 3200, 400000, 0);
}

static void make_zipf(const char *path)
{
    write_edges(path, 30000, 800000, 0.4);
}

static void copy_enron(const char *path)
{
    const char *data = bench_env_path("FLEXPS_TEST_DATA");
    if (data != NULL)
        bench_write(path, bench_read(bench_format("%s/graphs/Email-Enron.txt", data)));
}

static const struct workload {
    const char *name;
    const char *members;   /* of its job file */
    const char *generator; /* for `flexpsctl generate`, or else: */
    void (*make)(const char *path);
} workloads[] = {
    {"pagerank", PAGERANK, "graph --scale 18 --degree 384", NULL},
    {"pagerank-dense", PAGERANK, "graph --scale 14 --degree 2048", NULL},
    {"mf", "\"app\": \"mf\"", "ratings --users 4000 --items 4000 --ratings 2400000", NULL},
    {"lda", "\"app\": \"lda\", \"params\": {\"topics\": 100, \"exchanges\": 1}",
     "corpus --documents 7000 --words 500 --length 250", NULL},
    {"medoid", MEDOID, NULL, make_even},
    {"medoid-enron", MEDOID, NULL, copy_enron},
    {"medoid-zipf", MEDOID, NULL, make_zipf},
};

static const char *make_job(const struct workload *workload)
{
    const char *input = bench_format("%s.txt", workload->name);
    const char *job = bench_format("%s.json", workload->name);
    if (g_file_test(job, G_FILE_TEST_EXISTS))
        return job;
    if (workload->make != NULL) {
        workload->make(input);
    } else {
        g_auto(GStrv) arguments = g_strsplit(
            bench_format("generate %s --output %s", workload->generator, input), " ", -1);
        json_decref(bench_flexpsctl((const char *const *)arguments, NULL));
    }
    if (!g_file_test(input, G_FILE_TEST_EXISTS)) {
        printf("skipped, because FLEXPS_TEST_DATA is unset: %s\n", workload->name);
        return NULL;
    }
    bench_write(job, bench_format("{%s, \"input\": {\"path\": \"%s\"}}", workload->members, input));
    sync();
    return job;
}

const char *workload_job(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(workloads); i++)
        if (strcmp(workloads[i].name, name) == 0)
            return make_job(&workloads[i]);
    bench_die("there is no workload \"%s\"", name);
}
