/* Exponents make scaling exact, and offsets are round numbers, so whole numbers stay exact too. A
 * feature of a usual size is left as it is.
 *
 * The replicas of a federation must choose alike, so only exactly rounded functions are used. */
#include "apps/learn/tabular/encoding/choose_encoding.h"

#include <math.h>

/* An offset is worth subtracting if the mean is over this many spreads. At 1, over half of the
 * values are not zero, so no sparse feature is centred. */
#define ANY_OFFSET 1.0
#define LARGE_OFFSET 16.0
#define PIVOT_OFFSET 4.0
#define L1_PIVOT_OFFSET 64.0 /* higher, since l1 never makes the pivot's weight exactly zero */

#define L1_PIVOT_SPREAD 1024.0 /* favours a large pivot, whose weight l1 hardly bears on */

#define MAX_CENTRED_PIXELS 0x1p24 /* beyond it, bytes save more time than centring does */
#define MIN_SIZE 0x1p-100         /* its inverse must be a float */

enum {
    OFFSET_BITS = 4, /* of an offset, below the spread */
    USUAL_EXPONENT = 1,
    MIN_SPARSE_EXPONENT = -12, /* the small weights of rare words, say, are as they should be */
    MAX_SPARSE_EXPONENT = 2,
    EXTREME_EXPONENT = 12,
    MAX_SCALED_PIXELS = 1 << 20, /* each takes a code, and a site may claim any number */
};

struct chooser {
    const fps_input_stats *stats;
    const fps_tabular_schema *schema;
    struct fps_encoding_policy policy;
    bool keeps_pixels;
    double min_offset;                     /* in spreads */
    const struct fps_feature_stats *pivot; /* or NULL */
};

static double root_of_squares(double a, double b)
{
    return sqrt(a * a + b * b);
}

static int nearest_exponent(double size)
{
    return ilogb(size * M_SQRT2);
}

static bool has_offset(const struct fps_feature_stats *stats, double spreads)
{
    return fabs(stats->mean) > spreads * stats->spread && fabs(stats->mean) > MIN_SIZE;
}

/* Zeros and ones stay, unless they are all ones and could stand in for an intercept. */
static bool is_centred(const struct chooser *c, const struct fps_feature_stats *stats)
{
    return (!stats->is_binary || (c->policy.lacks_intercept && stats->spread == 0)) &&
           has_offset(stats, c->min_offset);
}

static double offset_of(const struct fps_feature_stats *stats)
{
    if (stats->spread == 0)
        return stats->mean;
    int exponent = ilogb(stats->spread) - OFFSET_BITS;
    return ldexp(round(ldexp(stats->mean, -exponent)), exponent);
}

static int exponent_of(double size, const fps_tabular_schema *schema)
{
    return size > 0 ? nearest_exponent(fmax(size, MIN_SIZE) * schema->scale) : 0;
}

/* That of the root mean square of the values that are not zero, unless it is usual. */
static int uncentred_exponent(const struct fps_feature_stats *stats,
                              const fps_tabular_schema *schema)
{
    int exponent = exponent_of(
        stats->share > 0 ? root_of_squares(stats->mean, stats->spread) / sqrt(stats->share) : 0,
        schema);
    bool is_sparse = !fps_schema_has_columns(schema) && stats->share < 0.5;
    return is_sparse && exponent >= MIN_SPARSE_EXPONENT && exponent <= MAX_SPARSE_EXPONENT
               ? 0
               : exponent;
}

bool fps_needs_scaling(const struct fps_feature_stats *stats, const fps_tabular_schema *schema)
{
    return uncentred_exponent(stats, schema) != 0;
}

/* A constant counts as large as its value, in case it varies in the records to predict. */
static int centred_exponent(const struct chooser *c, const struct fps_feature_stats *stats)
{
    double spread = stats->spread;
    if (c->pivot != NULL)
        spread = root_of_squares(spread, stats->mean / c->pivot->mean * c->pivot->spread);
    return exponent_of(spread > 0 ? spread : fabs(stats->mean), c->schema);
}

/* Under SGD, a feature is not scaled up so far that its penalty outweighs its loss. */
static int limit_exponent(const struct chooser *c, int exponent)
{
    if (exponent < 0 && c->policy.sgd_l2 > 0)
        exponent = CLAMP(nearest_exponent(sqrt(c->policy.sgd_l2 / c->stats->records)), exponent, 0);
    int usual = c->policy.scope == FPS_ENCODE_ALL ? USUAL_EXPONENT : EXTREME_EXPONENT;
    return c->policy.scope >= FPS_ENCODE_EXTREMES && ABS(exponent) > usual ? exponent : 0;
}

static struct fps_feature_code code_of(const struct chooser *c,
                                       const struct fps_feature_stats *stats)
{
    struct fps_feature_code code = {stats->feature, .mean = stats->mean};
    if (c->keeps_pixels)
        return code;
    struct fps_feature_stats bulk = {
        .share = stats->share, .mean = stats->bulk_mean, .spread = stats->bulk_spread};
    if (bulk.spread > 0)
        stats = &bulk;
    bool centres = stats != c->pivot && is_centred(c, stats);
    code.offset = centres ? offset_of(stats) : 0;
    code.exponent = limit_exponent(c, centres ? centred_exponent(c, stats)
                                              : uncentred_exponent(stats, c->schema));
    return code;
}

/* The feature that is most like a constant, counting a typical penalty as part of its spread. NULL
 * unless another feature or the label has an offset for it to cancel. */
static const struct fps_feature_stats *choose_pivot(const struct chooser *c)
{
    const struct fps_feature_stats *pivot = NULL;
    size_t count = c->policy.shifts_labels && has_offset(&c->stats->label, LARGE_OFFSET);
    double max = 0, penalty = (c->policy.has_l1 ? L1_PIVOT_SPREAD : 1 / sqrt(c->stats->records)) /
                              c->schema->scale;
    FPS_EACH (stats, c->stats->features) {
        double ratio =
            is_centred(c, stats) ? fabs(stats->mean) / root_of_squares(stats->spread, penalty) : 0;
        count += ratio > 0;
        if (ratio > max) {
            max = ratio;
            pivot = stats;
        }
    }
    return count > 1 && !c->keeps_pixels ? pivot : NULL;
}

static void choose_centring(struct chooser *c)
{
    c->min_offset = c->policy.scope == FPS_ENCODE_ALL    ? ANY_OFFSET
                    : c->policy.scope > FPS_ENCODE_MEANS ? LARGE_OFFSET
                                                         : INFINITY;
    if (!c->policy.lacks_intercept)
        return;
    c->min_offset = c->policy.has_l1 ? L1_PIVOT_OFFSET : PIVOT_OFFSET;
    if ((c->pivot = choose_pivot(c)) == NULL) {
        c->min_offset = INFINITY;
        c->policy.shifts_labels = false;
    }
}

/* Pixels share one exponent, which keeps them bytes. Only SGD needs it. */
static void scale_pixels(const struct chooser *c, struct fps_input_encoding *encoding)
{
    int exponent = ilogb(nextafter(c->stats->pixel_bound * c->schema->scale, 0)) + 1;
    if (!c->policy.is_for_sgd || c->policy.scope != FPS_ENCODE_ALL || exponent <= USUAL_EXPONENT ||
        c->schema->features > MAX_SCALED_PIXELS)
        return;
    struct fps_input_encoding means = *encoding;
    encoding->codes = (__typeof__(encoding->codes)){0};
    for (uint32_t feature = 0; feature < c->schema->features; feature++)
        if (!fps_schema_is_indicator(c->schema, feature))
            *fps_list_add(encoding->codes) = (struct fps_feature_code){
                feature, exponent, .mean = fps_encoding_code(&means, feature).mean};
    fps_list_clear(means.codes);
}

struct fps_input_encoding fps_choose_encoding(const fps_input_stats *stats,
                                              const fps_tabular_schema *schema,
                                              struct fps_encoding_policy policy)
{
    struct chooser c = {stats, schema, .policy = policy};
    c.keeps_pixels =
        stats->pixel_bound > 0 && (policy.is_for_sgd || policy.scope != FPS_ENCODE_ALL ||
                                   stats->records * (double)schema->features > MAX_CENTRED_PIXELS);
    choose_centring(&c);
    struct fps_input_encoding encoding = {.pivot =
                                              c.pivot != NULL ? c.pivot->feature : FPS_NO_FEATURE};
    if (c.policy.shifts_labels && stats->label.spread > 0 &&
        has_offset(&stats->label, LARGE_OFFSET))
        encoding.label_offset = offset_of(&stats->label);
    FPS_EACH (feature, stats->features) {
        struct fps_feature_code code = code_of(&c, feature);
        if (fps_schema_has_columns(schema) || feature == c.pivot || code.offset != 0 ||
            code.exponent != 0)
            *fps_list_add(encoding.codes) = code;
    }
    if (c.keeps_pixels)
        scale_pixels(&c, &encoding);
    return encoding;
}
