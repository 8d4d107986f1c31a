/* A record's scores are weighted sums of its values, plus noise. Its label is the class with the
 * highest score; a single score is the label itself, or by its sign one of two classes. Weights are
 * regenerated from their feature's own random stream at each use, so the model takes no memory. */
#include "apps/learn/tabular/generate.h"

#include "apps/lib/decimal.h"
#include "common/base/random.h"
#include "common/model/plan.h"

#include <inttypes.h>

#define MAX_FEATURES (UINT64_C(1) << 48) /* an index is drawn as a double */
#define MAX_NOISE 1000
#define WEIGHT_VARIANCE (13.0 / 12) /* of magnitudes from 1/2 to 3/2 */
#define MIN_CHANCE 0.1              /* that a site keeps a record */

enum {
    MAX_RECORDS = 1000000000,
    MAX_CLASSES = 1000,
    MAX_VALUES = 100000, /* of a record */
    VALUE_BYTES = 24,    /* as in " 281474976710656:-3.464" */
};

enum stream {
    WEIGHTS,
    RECORDS
};

struct entry {
    uint64_t feature; /* from 1 */
    int32_t thousandths;
};

struct model {
    const struct fps_labelled_generator *generator;
    size_t width, outputs;
    double log_range; /* of the features */
    double scale;     /* gives a score a variance of about 1 */
    struct fps_random random;

    /* The current record. */
    struct entry *entries;
    double *scores;
    double label;
};

static bool check_range(const char *what, uint64_t value, uint64_t max, GError **error)
{
    return (value >= 1 && value <= max) ||
           fps_fail(error, FPS_INVALID, "the %s must be from 1 to %" PRIu64, what, max);
}

static bool check_generator(const struct fps_labelled_generator *generator, GError **error)
{
    const struct fps_site_index *site = &generator->site;
    if (!check_range("records", generator->records, MAX_RECORDS, error) ||
        !check_range("features", generator->features, MAX_FEATURES, error))
        return false;
    if (generator->nonzeros == 0 && generator->features > MAX_VALUES)
        return fps_fail(error, FPS_INVALID,
                        "a dense table has at most %d features; give --nonzeros for a sparse one",
                        MAX_VALUES);
    if (generator->nonzeros > MIN(generator->features, MAX_VALUES))
        return fps_fail(error, FPS_INVALID,
                        "the nonzeros must be at most %d, and at most the %" PRIu64 " features",
                        MAX_VALUES, generator->features);
    if (generator->classes == 1 || generator->classes > MAX_CLASSES)
        return fps_fail(error, FPS_INVALID,
                        "the classes must be from 2 to %d, or 0 for labels that are numbers",
                        MAX_CLASSES);
    if (!(generator->noise >= 0 && generator->noise <= MAX_NOISE))
        return fps_fail(error, FPS_INVALID, "the noise must be from 0 to %d", MAX_NOISE);
    return (site->number == 0 && site->count == 0) ||
           (check_range("sites", site->count, FPS_MAX_SITES, error) &&
            check_range("site's number", site->number, site->count, error));
}

/* Each entry of a sparse record has its own interval of a logarithmic scale, and `share` is its
 * position in that interval. The features ascend, and leave enough indices for the later
 * entries. */
static uint64_t feature_at(const struct model *model, size_t entry, double share, uint64_t previous)
{
    double feature = exp(model->log_range * ((double)entry + share) / (double)model->width);
    uint64_t last = model->generator->features - (model->width - 1 - entry);
    return CLAMP((uint64_t)feature, previous + 1, last);
}

/* Rare features get smaller weights, since no number of records would be enough to learn them. */
static double importance(const struct model *model, uint64_t feature)
{
    return model->generator->nonzeros > 0 ? 1 - log((double)feature) / model->log_range : 1;
}

static double typical_variance(const struct model *model)
{
    double sum = 0;
    uint64_t feature = 0;
    for (size_t i = 0; i < model->width; i++) {
        feature = feature_at(model, i, 0.5, feature);
        sum += pow(importance(model, feature), 2);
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

static void add_to_scores(const struct model *model, struct entry entry)
{
    struct fps_random weights = fps_random_stream(model->generator->seed, WEIGHTS, entry.feature);
    double value = entry.thousandths * 1e-3 * model->scale * importance(model, entry.feature);
    for (size_t k = 0; k < model->outputs; k++) {
        double weight = 2 * fps_random_real(&weights) - 1;
        model->scores[k] += value * (weight + copysign(0.5, weight));
    }
}

static double label_of(const struct model *model)
{
    if (model->outputs == 1)
        return model->generator->classes == 0 ? model->scores[0] : model->scores[0] > 0;
    size_t best = 0;
    for (size_t k = 1; k < model->outputs; k++)
        if (model->scores[k] > model->scores[best])
            best = k;
    return (double)best;
}

static void draw_record(struct model *model)
{
    for (size_t k = 0; k < model->outputs; k++)
        model->scores[k] = model->generator->noise * fps_random_normal(&model->random);
    uint64_t feature = 0;
    for (size_t i = 0; i < model->width; i++) {
        feature = model->generator->nonzeros > 0
                      ? feature_at(model, i, fps_random_real(&model->random), feature)
                      : feature + 1;
        model->entries[i] = (struct entry){feature, draw_thousandths(&model->random)};
        add_to_scores(model, model->entries[i]);
    }
    model->label = label_of(model);
}

/* Makes the sites non-IID: sites and labels are each spread from 0 to 1, and a site prefers the
 * labels near it. */
static bool site_keeps(struct model *model)
{
    const struct fps_labelled_generator *generator = model->generator;
    if (generator->site.count < 2)
        return true;
    double site = (double)(generator->site.number - 1) / (double)(generator->site.count - 1);
    double label = generator->classes > 0
                       ? model->label / (double)(generator->classes - 1)
                       : erfc(-model->label / hypot(1, generator->noise) / M_SQRT2) / 2;
    return fps_random_real(&model->random) < pow(MIN_CHANCE, fabs(site - label));
}

static char *format_label(char *at, const struct model *model)
{
    return model->generator->classes > 0 ? fps_format_count(at, (uint64_t)model->label)
                                         : fps_format_thousandths(at, lrint(model->label * 1e3));
}

static char *format_sparse(char *at, const struct model *model)
{
    at = format_label(at, model);
    for (size_t i = 0; i < model->width; i++) {
        *at++ = ' ';
        at = fps_format_count(at, model->entries[i].feature);
        *at++ = ':';
        at = fps_format_thousandths(at, model->entries[i].thousandths);
    }
    return at;
}

/* Record ids are unique across sites. */
static char *format_dense(char *at, const struct model *model, uint64_t record)
{
    const struct fps_site_index *site = &model->generator->site;
    at = fps_format_count(at, record * MAX(site->count, 1) + MAX(site->number, 1));
    for (size_t i = 0; i < model->width; i++) {
        *at++ = ',';
        at = fps_format_thousandths(at, model->entries[i].thousandths);
    }
    *at++ = ',';
    return format_label(at, model);
}

static void write_header(size_t features, FILE *out)
{
    fputs("id", out);
    for (size_t feature = 1; feature <= features; feature++)
        fprintf(out, ",f%zu", feature);
    fputs(",label\n", out);
}

static bool write_records(struct model *model, FILE *out)
{
    bool dense = model->generator->nonzeros == 0;
    g_autofree char *line = g_malloc((model->width + 4) * VALUE_BYTES);
    if (dense)
        write_header(model->width, out);
    for (uint64_t record = 0; record < model->generator->records && !ferror(out); record++) {
        do
            draw_record(model);
        while (!site_keeps(model));
        char *end = dense ? format_dense(line, model, record) : format_sparse(line, model);
        *end++ = '\n';
        fwrite(line, 1, (size_t)(end - line), out);
    }
    return !ferror(out) && fflush(out) == 0;
}

bool fps_generate_labelled(const struct fps_labelled_generator *generator, FILE *out,
                           uint64_t *records, GError **error)
{
    if (!check_generator(generator, error))
        return false;
    struct model model = {
        generator,
        .width = generator->nonzeros > 0 ? generator->nonzeros : generator->features,
        .outputs = generator->classes > 2 ? generator->classes : 1,
        .log_range = log1p((double)generator->features),
        .random = fps_random_stream(generator->seed, RECORDS + generator->site.count,
                                    generator->site.number),
    };
    g_autofree struct entry *entries = model.entries = g_new(struct entry, model.width);
    g_autofree double *scores = model.scores = g_new0(double, model.outputs);
    model.scale = 1 / sqrt(typical_variance(&model));
    *records = generator->records;
    return write_records(&model, out) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write the table");
}
