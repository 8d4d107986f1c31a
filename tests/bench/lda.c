/* LDA on KOS beside WarpLDA, whose programs are in the folder $WARPLDA; and the cost of many
 * topics. Each program is timed for the sweeps that it needs to reach the same likelihood, which
 * is recomputed from its files by one formula. */
#include "tests/bench/support/bench.h"
#include "tests/support/data/likelihood.h"

#include <stdio.h>
#include <stdlib.h>

#define TARGET (-8.17)
#define ALPHA 0.1
#define BETA 0.01

enum {
    REPEATS = 3,
    TOPICS = 50,
    MANY_TOPICS = 1000,
    TIMED_SWEEPS = 100,
    MAX_SWEEPS = 4000,
};

struct corpus {
    size_t documents, words;
    const char *peer;
};

struct result {
    double seconds, likelihood;
};

static json_t *run_job(unsigned topics, unsigned sweeps, double *wall_seconds)
{
    bench_remove("state");
    return bench_flexpsctl(ARGV("run", "job.json", "--local", "--state-dir", "state", "--set",
                                bench_format("params.topics=%u", topics), "--set",
                                bench_format("iterations=%u", sweeps)),
                           wall_seconds);
}

static struct result run_flexps(G_GNUC_UNUSED const struct corpus *corpus, unsigned sweeps)
{
    double seconds = 0;
    json_decref(run_job(TOPICS, sweeps, &seconds));
    g_auto(count_matrix) words = count_matrix_parse(bench_read("job-out/word_topic.tsv"), TOPICS);
    g_auto(count_matrix) documents =
        count_matrix_parse(bench_read("job-out/doc_topic.tsv"), TOPICS);
    return (struct result){seconds, likelihood_per_token(&words, &documents, ALPHA, BETA)};
}

static size_t next_number(const char **at)
{
    char *end = NULL;
    size_t number = strtoul(*at, &end, 10);
    if (end == *at)
        bench_die("expected a number at \"%.20s\"", *at);
    *at = end + (*end == ':');
    return number;
}

/* WarpLDA's assignments are a line for each document: the count of tokens, and WORD:TOPIC for
 * each. */
static struct result run_peer(const struct corpus *corpus, unsigned sweeps)
{
    double seconds = bench_run(ARGV(bench_format("%s/warplda", corpus->peer), "-prefix", "kos",
                                    "-estimate", "-k", bench_format("%d", TOPICS), "-alpha",
                                    bench_format("%g", ALPHA * TOPICS), "-beta",
                                    bench_format("%g", BETA), "-niter", bench_format("%u", sweeps)),
                               NULL);
    g_auto(count_matrix) words = {corpus->words, TOPICS, g_new0(int32_t, corpus->words * TOPICS)};
    g_auto(count_matrix) documents = {corpus->documents, TOPICS,
                                      g_new0(int32_t, corpus->documents * TOPICS)};
    const char *at = bench_read("kos.z.estimate");
    for (size_t document = 0; document < corpus->documents; document++) {
        for (size_t left = next_number(&at); left > 0; left--) {
            size_t word = next_number(&at);
            size_t topic = next_number(&at);
            if (word >= corpus->words || topic >= TOPICS)
                bench_die("WarpLDA wrote an unknown word or topic");
            words.cells[word * TOPICS + topic]++;
            documents.cells[document * TOPICS + topic]++;
        }
    }
    return (struct result){seconds, likelihood_per_token(&words, &documents, ALPHA, BETA)};
}

/* WarpLDA's input is a line for each document: two ids, and the words. That step is not timed. */
static void format_for_peer(struct corpus *corpus, const char *path)
{
    const char *at = bench_read(path);
    corpus->documents = next_number(&at);
    corpus->words = next_number(&at);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t left = next_number(&at), last = 0; left > 0; left--) {
        size_t document = next_number(&at);
        size_t word = next_number(&at);
        if (document != last)
            g_string_append_printf(text, "%sd%zu d", last > 0 ? "\n" : "", document);
        last = document;
        for (size_t count = next_number(&at); count > 0; count--)
            g_string_append_printf(text, " w%zu", word);
    }
    bench_write("kos.txt", g_string_append(text, "\n")->str);
    bench_run(ARGV(bench_format("%s/format", corpus->peer), "-input", "kos.txt", "-prefix", "kos"),
              NULL);
}

/* The sweeps that reach TARGET, to within about 6%, by doubling and then bisection. */
static unsigned sweeps_needed(struct result (*run)(const struct corpus *, unsigned),
                              const struct corpus *corpus)
{
    unsigned few = 0, enough = 100;
    for (; !(run(corpus, enough).likelihood >= TARGET); enough *= 2) {
        if (enough > MAX_SWEEPS)
            bench_die("%u sweeps do not reach %g", enough, TARGET);
        few = enough;
    }
    while (enough - few > MAX(enough / 16, 1)) {
        unsigned middle = (few + enough) / 2;
        *(run(corpus, middle).likelihood >= TARGET ? &enough : &few) = middle;
    }
    return enough;
}

static void compare_with_peer(const char *path)
{
    struct corpus corpus = {.peer = bench_env_path("WARPLDA")};
    if (corpus.peer == NULL) {
        puts("WARPLDA is unset, so the comparison with WarpLDA is skipped");
        return;
    }
    g_setenv("OMP_NUM_THREADS", "2", TRUE);
    format_for_peer(&corpus, path);
    unsigned ours = sweeps_needed(run_flexps, &corpus), theirs = sweeps_needed(run_peer, &corpus);
    printf("%g takes %u sweeps, and %u of WarpLDA's; medians of %d turns\n", TARGET, ours, theirs,
           REPEATS);
    struct bench_samples flexps = {0}, peer = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        bench_add(&peer, run_peer(&corpus, theirs).seconds);
        bench_add(&flexps, run_flexps(&corpus, ours).seconds);
    }
    bench_report("whole process, to that likelihood", "s", bench_median(&flexps),
                 bench_median(&peer), 0.5);
}

static double sweep_ms(unsigned topics)
{
    g_autoptr(json_t) summary = run_job(topics, TIMED_SWEEPS, NULL);
    return 1e3 * fps_json_number_at(summary, "seconds.train") / TIMED_SWEEPS;
}

static void compare_topics(void)
{
    struct bench_samples few = {0}, many = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        bench_add(&few, sweep_ms(TOPICS));
        bench_add(&many, sweep_ms(MANY_TOPICS));
    }
    bench_report("a sweep with 1,000 topics, and with 50", "ms", bench_median(&many),
                 bench_median(&few), 3);
}

int main(void)
{
    bench_start("LDA on two cores");
    const char *data = bench_env_path("FLEXPS_TEST_DATA");
    if (data == NULL) {
        puts("FLEXPS_TEST_DATA is unset, so the rows on KOS are skipped");
        return 0;
    }
    const char *path = bench_format("%s/text/docword.kos.txt", data);
    g_autofree char *quoted = fps_json_line(fps_json_text(path));
    bench_write("job.json", bench_format("{\"app\": \"lda\", \"input\": {\"format\": \"uci\", "
                                         "\"path\": %s}}",
                                         quoted));
    compare_with_peer(path);
    compare_topics();
    return 0;
}
