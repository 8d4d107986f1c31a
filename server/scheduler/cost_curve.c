/* With five terms, non-negative least squares is a search of the 31 subsets: the
 * answer is the plain fit of one of them. Scoring the subsets by an information
 * criterion chooses the degree in the same pass. */
#include "server/scheduler/cost_curve.h"

#include <math.h>

enum {
    TERMS = FPS_COST_CURVE_TERMS
};

/* Timings are never better than this, so no term is added to explain less. */
#define MIN_RELATIVE_ERROR 0.01
#define MIN_SECONDS 1e-7
#define MIN_PIVOT 1e-9

/* The penalty for each term, in units of ln(samples). Higher powers extrapolate worse. */
static const double price[TERMS] = {1.25, 1, 1, 2, 3};

static double feature(const struct fps_unit *unit, int term)
{
    return term == 0 ? 1 : unit->moments[term - 1];
}

void fps_cost_curve_sample(struct fps_cost_curve_samples *samples, const struct fps_unit *unit,
                           double seconds)
{
    /* Timings err in proportion to their size, so it is relative errors that are squared. */
    double scale = 1 / fmax(seconds, MIN_SECONDS);
    double scaled[TERMS];
    for (int i = 0; i < TERMS; i++)
        scaled[i] = feature(unit, i) * scale;
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++)
            samples->gram[i][j] += scaled[i] * scaled[j];
        samples->cross[i] += scaled[i];
    }
    samples->count++;
}

/* Gauss-Jordan elimination over the terms in `subset`. Fails if they are dependent. */
static bool solve(const struct fps_cost_curve_samples *samples, unsigned subset,
                  struct fps_cost_curve *curve)
{
    struct fps_cost_curve_samples system = *samples;
    for (int p = 0; p < TERMS; p++) {
        if (!(subset >> p & 1))
            continue;
        if (!(system.gram[p][p] > MIN_PIVOT * samples->gram[p][p]))
            return false;
        for (int i = 0; i < TERMS; i++) {
            double factor = i == p ? 0 : system.gram[i][p] / system.gram[p][p];
            for (int j = 0; j < TERMS; j++)
                system.gram[i][j] -= factor * system.gram[p][j];
            system.cross[i] -= factor * system.cross[p];
        }
    }
    for (int i = 0; i < TERMS; i++)
        curve->terms[i] = subset >> i & 1 ? system.cross[i] / system.gram[i][i] : 0;
    return true;
}

static double score(const struct fps_cost_curve_samples *samples,
                    const struct fps_cost_curve *curve)
{
    double residual = samples->count;
    double penalty = 0;
    for (int i = 0; i < TERMS; i++) {
        if (curve->terms[i] < 0)
            return INFINITY;
        residual -= curve->terms[i] * samples->cross[i];
        penalty += curve->terms[i] > 0 ? price[i] : 0;
    }
    double min = MIN_RELATIVE_ERROR * MIN_RELATIVE_ERROR * samples->count;
    return samples->count * log(fmax(residual, min)) + penalty * log(samples->count + 1);
}

struct fps_cost_curve fps_cost_curve_fit(const struct fps_cost_curve_samples *samples)
{
    struct fps_cost_curve best = {0};
    double best_score = INFINITY;
    for (unsigned subset = 1; subset < 1U << TERMS; subset++) {
        struct fps_cost_curve curve;
        double found = solve(samples, subset, &curve) ? score(samples, &curve) : INFINITY;
        if (found < best_score) {
            best = curve;
            best_score = found;
        }
    }
    return best;
}

double fps_cost_curve_seconds(const struct fps_cost_curve *curve, const struct fps_unit *unit)
{
    double seconds = 0;
    for (int i = 0; i < TERMS; i++)
        seconds += curve->terms[i] * feature(unit, i);
    return seconds;
}
