#include "server/round/gradient_code.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define MAX_RESIDUAL 1e-9
#define MIN_PIVOT 1e-11
#define MAX_GROWTH 1e5 /* of rounding errors in decoding */

/* Equations, each a row of a coefficient for each unknown and then the right side. */
struct system {
    size_t equations, unknowns;
    double *cells;
};

static double *row_of(const struct system *system, size_t equation)
{
    return system->cells + equation * (system->unknowns + 1);
}

/* The largest coefficient in the equations from `first` on. */
static double find_pivot(const struct system *system, size_t first, size_t *equation,
                         size_t *unknown)
{
    double largest = 0;
    for (size_t e = first; e < system->equations; e++) {
        for (size_t u = 0; u < system->unknowns; u++) {
            if (fabs(row_of(system, e)[u]) > largest) {
                largest = fabs(row_of(system, e)[u]);
                *equation = e;
                *unknown = u;
            }
        }
    }
    return largest;
}

/* Moves an equation to row `place`, and removes its unknown from all others. */
static void eliminate(const struct system *system, size_t equation, size_t unknown, size_t place)
{
    double *pivot = row_of(system, place), *from = row_of(system, equation), size = from[unknown];
    for (size_t u = 0; u <= system->unknowns; u++) {
        double displaced = pivot[u], moved = from[u];
        from[u] = displaced;
        pivot[u] = moved / size;
    }
    for (size_t e = 0; e < system->equations; e++) {
        double *row = row_of(system, e), factor = row[unknown];
        for (size_t u = 0; e != place && factor != 0 && u <= system->unknowns; u++)
            row[u] -= factor * pivot[u];
    }
}

/* Gauss-Jordan with full pivoting, which stops at `rank`. Unknowns that are left free are zero. */
static void solve(const struct system *system, size_t rank, double *solution)
{
    size_t unknowns[FPS_MAX_CODED_WORKERS] = {0}, solved = 0;
    for (size_t equation = 0;
         solved < rank && find_pivot(system, solved, &equation, &unknowns[solved]) > MIN_PIVOT;
         solved++)
        eliminate(system, equation, unknowns[solved], solved);
    memset(solution, 0, system->unknowns * sizeof *solution);
    for (size_t e = 0; e < solved; e++)
        solution[unknowns[e]] = row_of(system, e)[system->unknowns];
}

/* The coefficients of the product of x − e^iθ, over s angles 2π/n apart and centred on π. */
static void make_generator(size_t n, size_t s, double *coefficients)
{
    coefficients[0] = 1;
    for (size_t i = 1; i <= s; i++)
        coefficients[i] = coefficients[i - 1] * sin(M_PI * (double)(s + 1 - i) / (double)n) /
                          sin(M_PI * (double)i / (double)n);
}

/* After Raviv, Tamo, Tandon and Dimakis: the workers hold the shifts of one polynomial, and since
 * its roots are neighbours, any n − s shifts span all of them, and so every slower wave. If n + s
 * is odd, one such wave is constant. Otherwise a shift changes sign where it wraps round, and the
 * slowest wave is half a sine, by which the parts are divided. */
static void make_cyclic(struct fps_gradient_code *code)
{
    size_t n = code->workers, s = code->stragglers;
    bool twisted = (n + s) % 2 == 0;
    double generator[FPS_MAX_CODED_WORKERS];
    make_generator(n, s, generator);
    for (size_t w = 0; w < n; w++) {
        double *weights = code->weights + w * n, largest = 0;
        for (size_t i = w; i <= w + s; i++) {
            weights[i % n] =
                generator[i - w] / (twisted ? sin(M_PI * ((double)i + 0.5) / (double)n) : 1);
            largest = fmax(largest, fabs(weights[i % n]));
        }
        for (size_t part = 0; part < n; part++)
            weights[part] /= largest;
    }
}

/* The worst case is s neighbours, across which the others' weights are extrapolated. */
bool fps_gradient_code_suits_cyclic(size_t workers, size_t stragglers)
{
    double growth = 1;
    for (size_t i = 1; i < stragglers; i++)
        growth *= 2 * (double)workers / M_PI / (double)i;
    return workers % (stragglers + 1) != 0 && growth <= MAX_GROWTH;
}

void fps_gradient_code_make(struct fps_gradient_code *code, size_t workers, size_t stragglers,
                            bool cyclic)
{
    g_assert(stragglers < workers && workers <= FPS_MAX_CODED_WORKERS);
    if (code->workers == workers && code->stragglers == stragglers && code->cyclic == cyclic)
        return;
    size_t parts = cyclic ? workers : workers / (stragglers + 1);
    fps_gradient_code_clear(code);
    *code = (struct fps_gradient_code){workers, stragglers, parts, .cyclic = cyclic};
    code->weights = g_new0(double, parts *workers);
    if (cyclic)
        make_cyclic(code);
    for (size_t w = 0; !cyclic && w < workers; w++)
        code->weights[w * parts + w % parts] = 1;
}

void fps_gradient_code_clear(struct fps_gradient_code *code)
{
    g_free(code->weights);
    *code = (struct fps_gradient_code){0};
}

static bool adds_up(const struct fps_gradient_code *code, const double *weights)
{
    for (size_t part = 0; part < code->parts; part++) {
        double total = 0;
        for (size_t w = 0; w < code->workers; w++)
            total += weights[w] * code->weights[w * code->parts + part];
        if (!(fabs(total - 1) <= MAX_RESIDUAL))
            return false;
    }
    return true;
}

static void decode_cyclic(const struct fps_gradient_code *code, const bool *answered,
                          double *weights)
{
    size_t n = code->workers;
    g_autofree double *cells = g_new(double, n *(n + 1));
    struct system system = {n, n, cells};
    for (size_t part = 0; part < n; part++) {
        for (size_t w = 0; w < n; w++)
            row_of(&system, part)[w] = answered[w] ? code->weights[w * n + part] : 0;
        row_of(&system, part)[n] = 1;
    }
    solve(&system, n - code->stragglers, weights);
}

bool fps_gradient_code_decode(const struct fps_gradient_code *code, const bool *answered,
                              double *weights)
{
    size_t count = 0;
    bool taken[FPS_MAX_CODED_WORKERS] = {0};
    for (size_t w = 0; w < code->workers; w++) {
        count += answered[w];
        weights[w] = answered[w] && !taken[w % code->parts];
        taken[w % code->parts] |= answered[w];
    }
    if (code->cyclic && count < code->workers - code->stragglers)
        return false;
    if (code->cyclic)
        decode_cyclic(code, answered, weights);
    return adds_up(code, weights);
}
