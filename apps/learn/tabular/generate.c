/* A record's scores are weighted sums of its values, plus noise. Its label is the class with the
 * highest score; a single score is the label itself, or by its sign one of two classes. Weights are
 * drawn anew from their feature's own stream at each use, so the model takes no memory. */
#include "apps/learn/tabular/generate.h"

#include "apps/learn/tabular/unit.h"
#include "apps/lib/decimal.h"
#include "common/base/random.h"
#include "common/model/plan.h"

#include <inttypes.h>

#define MAX_NOISE 1000
#define WEIGHT_VARIANCE (13.0 / 12) /* of sizes from 1/2 to 3/2 */
#define MIN_CHANCE 0.1              /* that a site keeps a record */

enum {
    MAX_RECORDS = 1000000000,
    MAX_CLASSES = 1000,
    MAX_VALUES = 100000, /* of a record */
    VALUE_BYTES = 20,    /* as in " 268435456:-3.464" */
};

enum stream {
    WEIGHTS,
    RECORDS
};

struct entry {
    uint32_t feature; /* from 1 */
    int32_t thousandths;
};

struct plant {
    const struct fps_labelled_generator *recipe;
    size_t width, outputs;
    double log_range; /* of the features */
    double scale;     /* gives a score a variance of about 1 */
    struct fps_random random;

    /* The current record. */
    struct entry *entries;
    double *scores;
    double label;
};

static bool check_range(const char *what, uint64_t value, int max, GError **error)
{
    return (value >= 1 && value <= (uint64_t)max) ||
           fps_fail(error, FPS_INVALID, "the %s must be from 1 to %d", what, max);
}

static bool check_recipe(const struct fps_labelled_generator *recipe, GError **error)
{
    const struct fps_site_index *site = &recipe->site;
    if (!check_range("records", recipe->records, MAX_RECORDS, error) ||
        !check_range("features", recipe->features, FPS_MAX_FEATURES, error))
        return false;
    if (recipe->nonzeros == 0 && recipe->features > MAX_VALUES)
        return fps_fail(error, FPS_INVALID,
                        "a dense table has at most %d features; give --nonzeros for a sparse one",
                        MAX_VALUES);
    if (recipe->nonzeros > MIN(recipe->features, MAX_VALUES))
        return fps_fail(error, FPS_INVALID,
                        "the nonzeros must be at most %d, and at most the %" PRIu64 " features",
                        MAX_VALUES, recipe->features);
    if (recipe->classes == 1 || recipe->classes > MAX_CLASSES)
        return fps_fail(error, FPS_INVALID,
                        "the classes must be from 2 to %d, or 0 for labels that are numbers",
                        MAX_CLASSES);
    if (!(recipe->noise >= 0 && recipe->noise <= MAX_NOISE))
        return fps_fail(error, FPS_INVALID, "the noise must be from 0 to %d", MAX_NOISE);
    return (site->number == 0 && site->count == 0) ||
           (check_range("sites", site->count, FPS_MAX_SITES, error) &&
            check_range("site's number", site->number, (int)site->count, error));
}

/* Each entry of a sparse record has its own stretch of a logarithmic scale, and `share` says where
 * in that it falls. The features ascend, and leave room for the later entries. */
static uint32_t feature_at(const struct plant *plant, size_t entry, double share, uint32_t previous)
{
    double feature = exp(plant->log_range * ((double)entry + share) / (double)plant->width);
    uint32_t last = (uint32_t)(plant->recipe->features - (plant->width - 1 - entry));
    return CLAMP((uint32_t)feature, previous + 1, last);
}

/* Rare features weigh less, or no number of records would teach the model. */
static double importance(const struct plant *plant, uint32_t feature)
{
    return plant->recipe->nonzeros > 0 ? 1 - log(feature) / plant->log_range : 1;
}

static double typical_variance(const struct plant *plant)
{
    double sum = 0;
    uint32_t feature = 0;
    for (size_t i = 0; i < plant->width; i++) {
        feature = feature_at(plant, i, 0.5, feature);
        sum += pow(importance(plant, feature), 2);
    }
    return sum * WEIGHT_VARIANCE;
}

/* Nearly normal, as a sum of four uniform numbers, and never zero. */
static int32_t draw_thousandths(struct fps_random *random)
{
    uint64_t bits = fps_random_next(random), sum = 0;
    for (int shift = 0; shift < 64; shift += 16)
        sum += bits >> shift & UINT16_MAX;
    int32_t thousandths = (int32_t)(((double)sum / UINT16_MAX - 2) * sqrt(3) * 1e3);
    return thousandths != 0 ? thousandths : 1;
}

static void add_to_scores(const struct plant *plant, struct entry entry)
{
    struct fps_random weights = fps_random_stream(plant->recipe->seed, WEIGHTS, entry.feature);
    double value = entry.thousandths * 1e-3 * plant->scale * importance(plant, entry.feature);
    for (size_t k = 0; k < plant->outputs; k++) {
        double weight = 2 * fps_random_real(&weights) - 1;
        plant->scores[k] += value * (weight + copysign(0.5, weight));
    }
}

static double label_of(const struct plant *plant)
{
    if (plant->outputs == 1)
        return plant->recipe->classes == 0 ? plant->scores[0] : plant->scores[0] > 0;
    size_t best = 0;
    for (size_t k = 1; k < plant->outputs; k++)
        if (plant->scores[k] > plant->scores[best])
            best = k;
    return (double)best;
}

static void draw_record(struct plant *plant)
{
    for (size_t k = 0; k < plant->outputs; k++)
        plant->scores[k] = plant->recipe->noise * fps_random_normal(&plant->random);
    uint32_t feature = 0;
    for (size_t i = 0; i < plant->width; i++) {
        feature = plant->recipe->nonzeros > 0
                      ? feature_at(plant, i, fps_random_real(&plant->random), feature)
                      : feature + 1;
        plant->entries[i] = (struct entry){feature, draw_thousandths(&plant->random)};
        add_to_scores(plant, plant->entries[i]);
    }
    plant->label = label_of(plant);
}

/* Sites and labels each lie in order from 0 to 1, and a site prefers the labels near it. */
static bool site_keeps(struct plant *plant)
{
    const struct fps_labelled_generator *recipe = plant->recipe;
    if (recipe->site.count < 2)
        return true;
    double site = (double)(recipe->site.number - 1) / (double)(recipe->site.count - 1);
    double label = recipe->classes > 0
                       ? plant->label / (double)(recipe->classes - 1)
                       : erfc(-plant->label / hypot(1, recipe->noise) / M_SQRT2) / 2;
    return fps_random_real(&plant->random) < pow(MIN_CHANCE, fabs(site - label));
}

static char *format_label(char *at, const struct plant *plant)
{
    return plant->recipe->classes > 0 ? fps_format_count(at, (uint64_t)plant->label)
                                      : fps_format_thousandths(at, lrint(plant->label * 1e3));
}

static char *format_sparse(char *at, const struct plant *plant)
{
    at = format_label(at, plant);
    for (size_t i = 0; i < plant->width; i++) {
        *at++ = ' ';
        at = fps_format_count(at, plant->entries[i].feature);
        *at++ = ':';
        at = fps_format_thousandths(at, plant->entries[i].thousandths);
    }
    return at;
}

/* No two sites have the same id. */
static char *format_dense(char *at, const struct plant *plant, uint64_t record)
{
    const struct fps_site_index *site = &plant->recipe->site;
    at = fps_format_count(at, record * MAX(site->count, 1) + MAX(site->number, 1));
    for (size_t i = 0; i < plant->width; i++) {
        *at++ = ',';
        at = fps_format_thousandths(at, plant->entries[i].thousandths);
    }
    *at++ = ',';
    return format_label(at, plant);
}

static void write_header(size_t features, FILE *out)
{
    fputs("id", out);
    for (size_t feature = 1; feature <= features; feature++)
        fprintf(out, ",f%zu", feature);
    fputs(",label\n", out);
}

static bool write_records(struct plant *plant, FILE *out)
{
    bool dense = plant->recipe->nonzeros == 0;
    g_autofree char *line = g_malloc((plant->width + 4) * VALUE_BYTES);
    if (dense)
        write_header(plant->width, out);
    for (uint64_t record = 0; record < plant->recipe->records && !ferror(out); record++) {
        do
            draw_record(plant);
        while (!site_keeps(plant));
        char *end = dense ? format_dense(line, plant, record) : format_sparse(line, plant);
        *end++ = '\n';
        fwrite(line, 1, (size_t)(end - line), out);
    }
    return !ferror(out) && fflush(out) == 0;
}

bool fps_generate_labelled(const struct fps_labelled_generator *recipe, FILE *out,
                           uint64_t *records, GError **error)
{
    if (!check_recipe(recipe, error))
        return false;
    struct plant plant = {
        recipe,
        .width = recipe->nonzeros > 0 ? recipe->nonzeros : recipe->features,
        .outputs = recipe->classes > 2 ? recipe->classes : 1,
        .log_range = log1p((double)recipe->features),
        .random =
            fps_random_stream(recipe->seed, RECORDS + recipe->site.count, recipe->site.number),
    };
    g_autofree struct entry *entries = plant.entries = g_new(struct entry, plant.width);
    g_autofree double *scores = plant.scores = g_new0(double, plant.outputs);
    plant.scale = 1 / sqrt(typical_variance(&plant));
    *records = recipe->records;
    return write_records(&plant, out) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write the table");
}
