#include "tests/bench/support/shapes.h"

#include "common/base/random.h"

#include <stdlib.h>

#define LIKENESS 0.95 /* of neighbours */

enum {
    HIDDEN = 24,
    RUN = 4, /* of sparse neighbours that occur together */
    MAX_CLASSES = 10,
    IDX_BYTES = 0x800,
    IDX_FLOATS = 0xD00,
};

const char *shape_name(const struct shape *shape)
{
    static const char *const kinships[] = {"", ", neighbourly", ", entangled"};
    return bench_format("%u x %u, %s%s, %u classes", shape->records, shape->features,
                        shape->entries > 0 ? bench_format("%u entries", shape->entries) : "dense",
                        kinships[shape->kinship], shape->classes);
}

/* Each feature votes for one class. */
static void vote(const struct shape *shape, double *scores, unsigned feature, double value)
{
    scores[fps_mix64(feature + 1) % shape->classes] += value;
}

static unsigned elect(const struct shape *shape, double *scores, struct fps_random *random)
{
    unsigned best = 0;
    for (unsigned k = 0; k < shape->classes; k++) {
        scores[k] += fps_random_normal(random);
        best = scores[k] > scores[best] ? k : best;
    }
    return best;
}

static void draw_dense(const struct shape *shape, const float *waves, struct fps_random *random,
                       float *values)
{
    float hidden[HIDDEN] = {1};
    fps_random_normals(random, 1, hidden + 1, HIDDEN - 1);
    fps_random_normals(random, 1, values, shape->features);
    for (size_t f = 1; shape->kinship == NEIGHBOURLY && f < shape->features; f++)
        values[f] = (float)(LIKENESS * values[f - 1] + sqrt(1 - LIKENESS * LIKENESS) * values[f]);
    for (size_t f = 0; shape->kinship == ENTANGLED && f < shape->features; f++) {
        float angle = (float)f;
        for (size_t h = 0; h < HIDDEN; h++)
            angle += hidden[h] * waves[f * HIDDEN + h];
        values[f] = cosf(angle);
    }
}

static void put_word(GString *file, uint32_t word)
{
    g_string_append_len(file, (const char *)&(uint32_t){GUINT32_TO_BE(word)}, sizeof word);
}

static void save(const char *path, const GString *file)
{
    if (!g_file_set_contents(path, file->str, (gssize)file->len, NULL))
        bench_die("cannot write %s", path);
}

static const char *write_dense(const struct shape *shape, struct fps_random *random)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    g_autoptr(GString) labels = g_string_new(NULL);
    g_autofree float *waves = g_new(float, (size_t)shape->features *HIDDEN);
    g_autofree float *values = g_new(float, shape->features);
    fps_random_normals(random, 1 / sqrt(HIDDEN), waves, (size_t)shape->features * HIDDEN);
    put_word(rows, IDX_FLOATS + 2);
    put_word(rows, shape->records);
    put_word(rows, shape->features);
    put_word(labels, IDX_BYTES + 1);
    put_word(labels, shape->records);
    for (unsigned r = 0; r < shape->records; r++) {
        double scores[MAX_CLASSES] = {0};
        draw_dense(shape, waves, random, values);
        for (unsigned f = 0; f < shape->features; f++) {
            uint32_t bits = 0;
            memcpy(&bits, &values[f], sizeof bits);
            put_word(rows, bits);
            vote(shape, scores, f, values[f]);
        }
        g_string_append_c(labels, (char)elect(shape, scores, random));
    }
    save("rows", rows);
    save("labels", labels);
    return "\"input\": {\"path\": \"rows\", \"labels_file\": \"labels\", \"format\": \"idx\"}";
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static const char *write_sparse(const struct shape *shape, struct fps_random *random)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    unsigned run = shape->kinship == NEIGHBOURLY ? RUN : 1, count = shape->entries / run,
             choices = shape->features / run;
    g_autofree unsigned *picks = g_new(unsigned, count);
    for (unsigned r = 0; r < shape->records; r++) {
        double scores[MAX_CLASSES] = {0};
        for (unsigned i = 0; i < count; i++)
            picks[i] = (unsigned)pow(choices + 1, fps_random_real(random)) - 1;
        qsort(picks, count, sizeof *picks, ascending);
        g_string_truncate(line, 0);
        for (unsigned i = 0; i < count * run; i++) {
            if (i >= run && picks[i / run] == picks[i / run - 1])
                continue;
            unsigned feature = picks[i / run] * run + i % run,
                     value = 3 + (unsigned)fps_random_below(random, 2);
            g_string_append_printf(line, " %u:%u", feature + 1, value);
            vote(shape, scores, feature, value);
        }
        g_string_append_printf(rows, "%u%s\n", elect(shape, scores, random), line->str);
    }
    save("rows", rows);
    return "\"input\": {\"path\": \"rows\", \"scale\": 0.25}";
}

const char *shape_write(const struct shape *shape)
{
    return (shape->entries > 0 ? write_sparse : write_dense)(shape, &(struct fps_random){1});
}
