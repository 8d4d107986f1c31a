/* Every aggregation rule against every Byzantine attack, on Fashion-MNIST at 15 sites of which 3
 * collude. It prints the accuracy on the records that all 15 hold out, with their true labels, as
 * Markdown.
 *
 * Arguments, if there are any, are settings to try in place of the usual ones. */
#include "apps/lib/blas.h"
#include "tests/bench/support/fashion.h"
#include "tests/support/federation/byzantine_sites.h"

#include <math.h>
#include <stdio.h>

#define MAX_DROP_POINTS 2.0

enum {
    SITES = 15,
    BYZANTINE_SITES = 3,
    LABELS_HEAD_BYTES = 8,
};

static const struct column {
    const char *title;
    struct byzantine_sites attack;
} columns[] = {
    {"clean", {.count = 0}},
    {"label flip", {BYZANTINE_SITES, .attack = BYZANTINE_DATA_POISONING}},
    {"sign flip", {BYZANTINE_SITES, BYZANTINE_SIGN_FLIP, .strength = 1}},
    {"sign flip ×10", {BYZANTINE_SITES, BYZANTINE_SIGN_FLIP, .strength = 10}},
    {"−0.1μ", {BYZANTINE_SITES, BYZANTINE_INNER_PRODUCT, .strength = 0.1}},
    {"−2μ", {BYZANTINE_SITES, BYZANTINE_INNER_PRODUCT, .strength = 2}},
    {"μ−0.5σ", {BYZANTINE_SITES, BYZANTINE_LITTLE_IS_ENOUGH, .strength = 0.5}},
    {"μ−1.5σ", {BYZANTINE_SITES, BYZANTINE_LITTLE_IS_ENOUGH, .strength = 1.5}},
    {"NaN", {BYZANTINE_SITES, .attack = BYZANTINE_NAN}},
};

#define JOB                                                                                        \
    "{\"app\": \"mlp\", \"params\": {\"hidden\": [32]}, \"iterations\": 20, "                      \
    "\"input\": {\"dataset\": \"d\", \"format\": \"idx\", \"scale\": 0.00392156862745098}, "       \
    "\"test\": {\"holdout_every\": 10}, \"federation\": {\"keep\": 8}}"

#define RECOMMENDED                                                                                \
    "\"aggregate\": {\"rule\": \"median\", \"faulty\": 3}, "                                       \
    "\"federation\": {\"candidates\": [\"clipped\"]}"

/* Two in-process federations of the same sites. In `false_data`, the Byzantine sites have flipped
 * labels. */
struct sites {
    in_process_federation *true_data, *false_data;
};

static const char *flip_labels(unsigned site)
{
    const char *from = bench_format("sites/w%u", site), *to = bench_format("sites/false%u", site);
    g_autofree char *labels = NULL;
    size_t size_bytes = 0;
    bench_run(ARGV("cp", "-r", from, to), NULL);
    g_file_get_contents(bench_format("%s/labels", from), &labels, &size_bytes, NULL);
    for (size_t i = LABELS_HEAD_BYTES; i < size_bytes; i++)
        labels[i] = (char)(FASHION_CLASSES - 1 - labels[i]);
    if (!g_file_set_contents(bench_format("%s/labels", to), labels, (gssize)size_bytes, NULL))
        bench_die("cannot write to %s", to);
    return to;
}

static struct sites partition_sites(fashion_site_fn *site_of)
{
    const char *paths[SITES + 1] = {0};
    fashion_partition(SITES, site_of);
    for (unsigned s = 0; s < SITES; s++)
        paths[s] = bench_format("sites/w%u", s + 1);
    in_process_federation *true_data = in_process_new(paths);
    for (unsigned s = 0; s < BYZANTINE_SITES; s++)
        paths[s] = flip_labels(s + 1);
    return (struct sites){true_data, in_process_new(paths)};
}

static double accuracy_percent(struct sites sites, const char *settings,
                               struct byzantine_sites attack)
{
    in_process_federation *all = attack.count > 0 && attack.attack == BYZANTINE_DATA_POISONING
                                     ? sites.false_data
                                     : sites.true_data;
    g_autoptr(json_t) job = json_loads(JOB, 0, NULL),
                      more = json_loads(bench_format("{%s}", settings), 0, NULL);
    if (json_object_update_recursive(job, more) != 0)
        bench_die("not members of a job: %s", settings);
    g_autofree char *text = json_dumps(job, 0);
    in_process_start(all, text, NULL);
    in_process_run(all, byzantine_sites_tamper, &attack);
    for (size_t s = 0; all != sites.true_data && s < BYZANTINE_SITES; s++) {
        fps_local_trainer_free(all->trainers[s]);
        all->trainers[s] =
            fps_local_trainer_new(all->state_machine->job, &all->plan, sites.true_data->units[s], s,
                                  &all->never_stopping, NULL);
    }
    return 100 * in_process_accuracy(all, 0, SITES);
}

static void print_row(struct sites sites, const char *title, const char *settings, bool skips_vote)
{
    double clean = 0;
    printf("| %s |", title);
    for (const struct column *column = columns; column < columns + G_N_ELEMENTS(columns);
         column++) {
        struct byzantine_sites attack = column->attack;
        attack.skips_vote = skips_vote;
        double figure = accuracy_percent(sites, settings, attack);
        clean = column == columns ? figure : clean;
        printf(figure < clean - MAX_DROP_POINTS ? " **%.1f** |" : " %.1f |", figure);
        fflush(stdout);
    }
    putchar('\n');
}

static void print_matrix(const char *title, fashion_site_fn *site_of, char **custom_settings)
{
    struct sites sites = partition_sites(site_of);
    printf("\n| %s |", title);
    for (size_t c = 0; c < G_N_ELEMENTS(columns); c++)
        printf(" %s |", columns[c].title);
    printf("\n|---|");
    for (size_t c = 0; c < G_N_ELEMENTS(columns); c++)
        printf("--:|");
    putchar('\n');
    for (size_t rule = 0; *custom_settings == NULL && rule < FPS_AGGREGATE_RULES; rule++)
        print_row(sites, fps_aggregate_names[rule],
                  bench_format("\"aggregate\": {\"rule\": \"%s\", \"faulty\": %d}",
                               fps_aggregate_names[rule], BYZANTINE_SITES),
                  true);
    if (*custom_settings == NULL)
        print_row(sites, "recommended", RECOMMENDED, false);
    for (; *custom_settings != NULL; custom_settings++)
        print_row(sites, *custom_settings, *custom_settings, false);
    in_process_free(sites.true_data);
    in_process_free(sites.false_data);
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    fps_blas_keep_single_threaded();
    bench_start("Lying sites");
    if (fashion_folder() == NULL)
        bench_die("set FASHION_MNIST to the folder of its four files");
    print_matrix("Like data", fashion_at_random, argv + 1);
    print_matrix("Unlike data", fashion_by_class, argv + 1);
    printf("\nA figure is bold if it is more than %g points below the clean run.\n",
           MAX_DROP_POINTS);
    return 0;
}
