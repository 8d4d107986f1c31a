/* flexpsctl on many distinct ids, categories and words, with --memory and under memory caps. */
#include "common/os/kernel_file.h"
#include "tests/support/quota.h"
#include "tests/support/system/cluster.h"

#include <stdio.h>

enum {
    MEMORY_MIB = 8,
    OVERHEAD_MIB = 24, /* as flexpsctl(1) promises */
    CAP_MIB = 64,
};

static void write_edge(FILE *file, unsigned i)
{
    fprintf(file, "vertex-%u vertex-%u\n", i, i * 7919U % 700001);
}

static void write_numeric_edge(FILE *file, unsigned i)
{
    fprintf(file, "%u %u\n", 2 * i, 2 * i + 1);
}

static void write_rating(FILE *file, unsigned i)
{
    fprintf(file, "user-%u,item-%u,%u\n", i, i % 1000, 1 + i % 5);
}

static void write_category(FILE *file, unsigned i)
{
    fprintf(file, "%sc%u,%u\n", i == 0 ? "kind,label\n" : "", i, i % 2);
}

static void write_document(FILE *file, unsigned i)
{
    for (unsigned word = 10 * i; word < 10 * i + 20; word++) {
        fputs(" word", file);
        for (unsigned rest = word; rest > 0; rest /= 26)
            fputc('a' + (int)(rest % 26), file);
    }
    fputc('\n', file);
}

static void write_labelled_text(FILE *file, unsigned i)
{
    fputs(i % 2 == 0 ? "spam\t" : "ham\t", file);
    write_document(file, i);
}

static const struct workload {
    const char *job, *input;
    void (*write_line)(FILE *file, unsigned i);
    unsigned lines;
} workloads[] = {
    {"\"app\": \"lda\", \"params\": {\"topics\": 2}", "\"format\": \"text\"", write_document,
     70000},
    {"\"app\": \"pagerank\"", "\"format\": \"edges\"", write_edge, 700000},
    {"\"app\": \"pagerank\"", "\"format\": \"edges\"", write_numeric_edge, 500000},
    {"\"app\": \"mf\", \"params\": {\"rank\": 2}", "\"header\": false", write_rating, 700000},
    {"\"app\": \"linear\"",
     "\"format\": \"csv\", \"columns\": {\"label\": \"label\", \"categorical\": [\"kind\"]}",
     write_category, 250000},
    {"\"app\": \"linear\", \"pipeline\": [{\"op\": \"tokenize\"}, {\"op\": \"ngrams\"}, "
     "{\"op\": \"vocabulary\"}]",
     "\"format\": \"labelled-text\"", write_labelled_text, 15000},
};

enum {
    WORDS,
    TEXT_IDS,
    NUMERIC_IDS,
    RATINGS,
    CATEGORIES,
    NGRAMS,
};

/* Writes job.json and its input. */
static void write_job(size_t index, unsigned scale)
{
    const struct workload *workload = &workloads[index];
    FILE *file = fopen("input", "w");
    for (unsigned i = 0; i < scale * workload->lines; i++)
        workload->write_line(file, i);
    ck_assert_int_eq(fclose(file), 0);
    test_write("job.json",
               test_format("{%s, \"iterations\": 1, \"input\": {\"path\": \"input\", %s}}",
                           workload->job, workload->input));
}

/* Samples the command's anonymous memory until it ends. */
static uint64_t peak_mib(struct command *command)
{
    const char *path = test_format("/proc/%d/status", (int)test_process_id(command->process));
    struct fps_kernel_file file;
    uint64_t peak_kib = 0;
    for (uint64_t kib; (kib = fps_kernel_file_number(fps_kernel_file_read(&file, path),
                                                     "RssAnon:", UINT64_MAX)) != UINT64_MAX;
         g_usleep(1000))
        peak_kib = MAX(peak_kib, kib);
    command_finish(command, 0);
    return peak_kib >> 10;
}

/* Runs the first line as it is, and the second with --memory. */
static void assert_bounded(const char *lines[2], struct command *commands[2])
{
    commands[0] = command_start("%s", lines[0]);
    ck_assert_uint_gt(peak_mib(commands[0]), MEMORY_MIB + OVERHEAD_MIB);
    commands[1] = command_start("%s --memory %d", lines[1], MEMORY_MIB);
    ck_assert_uint_le(peak_mib(commands[1]), MEMORY_MIB + OVERHEAD_MIB);
}

static const char *digest_of(const struct command *run)
{
    return summary_digest(system_json(run->out));
}

START_TEST(memory_bounds_a_run_and_leaves_its_model_the_same)
{
    write_job((size_t)_i, 1);
    const char *lines[] = {"flexpsctl run job.json --local --json --state-dir first",
                           "flexpsctl run job.json --local --json --state-dir second"};
    struct command *runs[2];
    assert_bounded(lines, runs);
    ck_assert_str_eq(digest_of(runs[1]), digest_of(runs[0]));
}
END_TEST

START_TEST(memory_bounds_predictions_and_leaves_them_the_same)
{
    write_job(CATEGORIES, 1);
    command_run(0, "flexpsctl run job.json --local --output model");
    const char *lines[] = {"flexpsctl predict model input", "flexpsctl predict model input"};
    struct command *predictions[2];
    assert_bounded(lines, predictions);
    ck_assert(strcmp(predictions[1]->out, predictions[0]->out) == 0);
}
END_TEST

/* The scratch folder may be a tmpfs, so this spills to /var/tmp. */
static struct command *run_capped(int status, const char *line)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(test_quota) cap = test_quota_new_memory(CAP_MIB << 20, &error);
    assert_ok(cap != NULL, error);
    struct command *command =
        command_finish(command_launch((struct test_launch){.cgroup = test_quota_folder(cap)},
                                      test_format("TMPDIR=/var/tmp %s", line)),
                       status);
    ck_assert_int_le(test_quota_oom_kills(cap), 0);
    return command;
}

START_TEST(a_cap_needs_no_option_and_leaves_the_model_the_same)
{
    write_job((size_t)_i, 1);
    struct cluster cluster = cluster_start(1, NULL);
    struct command *capped = run_capped(0, ctl_line(&cluster, "run job.json --json"));
    struct command *uncapped = command_run(0, "flexpsctl run job.json --local --workers 1 --json");
    ck_assert_str_eq(digest_of(capped), digest_of(uncapped));
    const char *predict = "flexpsctl predict job-out input";
    if (_i == WORDS)
        ck_assert(strcmp(run_capped(0, predict)->out, command_run(0, "%s", predict)->out) == 0);
}
END_TEST

START_TEST(a_vocabulary_far_beyond_the_cap_is_refused_with_the_cause)
{
    write_job(NGRAMS, 10);
    const char *message = run_capped(1, "flexpsctl check job.json")->err;
    assert_contains(message, "out of memory: ids, words, categories and parameters take");
    assert_contains(message, "with 64 MiB of memory");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("client memory");
    TCase *tcase = system_case(suite, "option");
    const struct test_skip *skip = test_under_sanitizer("it replaces flexpsctl's heap");
    test_add_loop_unless(skip, tcase, memory_bounds_a_run_and_leaves_its_model_the_same, 0,
                         G_N_ELEMENTS(workloads));
    test_add_unless(skip, tcase, memory_bounds_predictions_and_leaves_them_the_same);
    tcase = system_case(suite, "caps");
    skip = test_lacks_memory_caps();
    test_add_loop_unless(skip, tcase, a_cap_needs_no_option_and_leaves_the_model_the_same, WORDS,
                         NUMERIC_IDS);
    test_add_unless(skip, tcase, a_vocabulary_far_beyond_the_cap_is_refused_with_the_cause);
    return suite;
}
