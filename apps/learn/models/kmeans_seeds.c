#include "apps/learn/models/kmeans_seeds.h"

#include "apps/learn/vectors.h"
#include "common/base/yield.h"

#include <math.h>

enum {
    RESTARTS = 4,          /* of k-means++; the best is kept */
    MAX_CANDIDATES = 4096, /* records to pick from, unless there are many clusters */
    CANDIDATES_PER_CLUSTER = 8,
};

typedef struct seeding {
    const struct fps_examples *examples;
    size_t records;
    float *centre, *row;
    double *norms; /* these four are by record; all norms and distances are squared */
    double *nearest, *trial, *best;
} seeding;

void fps_kmeans_unpack(const struct fps_examples *examples, size_t record, float *values)
{
    if (examples->starts == NULL) {
        fps_dense_values(examples, record * examples->columns, examples->columns, values);
        return;
    }
    memset(values, 0, examples->columns * sizeof *values);
    for (size_t i = examples->starts[record]; i < examples->starts[record + 1]; i++)
        values[examples->indices[i]] = fps_entry_value(examples->values, i);
}

static double distance_to(const seeding *s, size_t record, double centre_norm)
{
    const struct fps_examples *e = s->examples;
    double sum = 0;
    if (e->starts == NULL) {
        fps_kmeans_unpack(e, record, s->row);
        for (size_t c = 0; c < e->columns; c++)
            s->row[c] -= s->centre[c];
        return fps_dot_floats(s->row, s->row, e->columns);
    }
    for (size_t i = e->starts[record]; i < e->starts[record + 1]; i++)
        sum += (double)fps_entry_value(e->values, i) * s->centre[e->indices[i]];
    return fmax(s->norms[record] + centre_norm - 2 * sum, 0);
}

/* Sets `trial` to each record's distance from its nearest centre if `candidate` were added, and
 * returns the sum. */
static double try_centre(const seeding *s, size_t candidate)
{
    double sum = 0;
    fps_kmeans_unpack(s->examples, candidate, s->centre);
    for (size_t r = 0; r < s->records; r++)
        sum += s->trial[r] = fmin(s->nearest[r], distance_to(s, r, s->norms[candidate]));
    return sum;
}

static uint32_t draw(const seeding *s, struct fps_random *random, double total)
{
    if (!(total > 0 && isfinite(total)))
        return (uint32_t)fps_random_below(random, s->records);
    double left = total * fps_random_real(random);
    uint32_t record = 0;
    while (record + 1 < s->records && (left -= s->nearest[record]) >= 0)
        record++;
    return record;
}

static double pick_all(seeding *s, struct fps_random *random, size_t count, uint32_t *picks)
{
    double total = INFINITY;
    for (size_t r = 0; r < s->records; r++)
        s->nearest[r] = INFINITY;
    for (size_t k = 0; k < count; k++) {
        fps_yield();
        double min = INFINITY;
        for (int trial = 0; trial < (k == 0 ? 1 : 2 + (int)log((double)count)); trial++) {
            uint32_t candidate = draw(s, random, total);
            double sum = try_centre(s, candidate);
            if (trial > 0 && sum >= min)
                continue;
            min = sum;
            picks[k] = candidate;
            memcpy(s->best, s->trial, s->records * sizeof *s->best);
        }
        total = min;
        memcpy(s->nearest, s->best, s->records * sizeof *s->best);
    }
    return total;
}

void fps_kmeans_pick_centres(const struct fps_examples *examples, struct fps_random *random,
                             size_t count, uint32_t *picks)
{
    size_t records = MIN(examples->records, MAX(MAX_CANDIDATES, CANDIDATES_PER_CLUSTER * count));
    g_autofree float *floats = g_new(float, 2 * (size_t)examples->columns + 1);
    g_autofree double *doubles = g_new0(double, 4 * records);
    g_autofree uint32_t *others = g_new0(uint32_t, count);
    seeding s = {examples,
                 records,
                 floats,
                 floats + examples->columns,
                 doubles,
                 doubles + records,
                 doubles + 2 * records,
                 doubles + 3 * records};
    for (size_t r = 0; examples->starts != NULL && r < records; r++)
        for (size_t i = examples->starts[r]; i < examples->starts[r + 1]; i++)
            s.norms[r] += pow(fps_entry_value(examples->values, i), 2);
    double min = pick_all(&s, random, count, picks);
    for (int start = 1; start < RESTARTS; start++) {
        double total = pick_all(&s, random, count, others);
        if (total < min) {
            min = total;
            memcpy(picks, others, count * sizeof *picks);
        }
    }
}
