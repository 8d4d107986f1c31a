#include "tests/bench/support/shapes.h"

#include "common/base/random.h"

#include <stdlib.h>

#define NEIGHBOUR_CORRELATION 0.95 /* of adjacent features */

enum {
    HIDDEN = 24,
    GROUP_SIZE = 4, /* adjacent sparse features that occur together */
    MAX_CLASSES = 10,
    IDX_BYTES = 0x800,
    IDX_FLOATS = 0xD00,
};

const char *shape_name(const struct shape *shape)
{
    static const char *const correlations[] = {"", ", neighbourly", ", entangled"};
    return bench_format("%u x %u, %s%s, %u classes", shape->records, shape->features,
                        shape->entries > 0 ? bench_format("%u entries", shape->entries) : "dense",
                        correlations[shape->correlation], shape->classes);
}

/* Each feature adds to the score of one class. */
static void add_to_score(const struct shape *shape, double *scores, unsigned feature, double value)
{
    scores[fps_mix64(feature + 1) % shape->classes] += value;
}

static unsigned noisy_argmax(const struct shape *shape, double *scores, struct fps_random *random)
{
    unsigned best = 0;
    for (unsigned k = 0; k < shape->classes; k++) {
        scores[k] += fps_random_normal(random);
        best = scores[k] > scores[best] ? k : best;
    }
    return best;
}

static void draw_dense(const struct shape *shape, const float *projection,
                       struct fps_random *random, float *values)
{
    float hidden[HIDDEN] = {1};
    fps_random_normals(random, 1, hidden + 1, HIDDEN - 1);
    fps_random_normals(random, 1, values, shape->features);
    for (size_t f = 1; shape->correlation == AUTOCORRELATED && f < shape->features; f++)
        values[f] = (float)(NEIGHBOUR_CORRELATION * values[f - 1] +
                            sqrt(1 - NEIGHBOUR_CORRELATION * NEIGHBOUR_CORRELATION) * values[f]);
    for (size_t f = 0; shape->correlation == LATENT_FACTORS && f < shape->features; f++) {
        float angle = (float)f;
        for (size_t h = 0; h < HIDDEN; h++)
            angle += hidden[h] * projection[f * HIDDEN + h];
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
    g_autofree float *projection = g_new(float, (size_t)shape->features *HIDDEN);
    g_autofree float *values = g_new(float, shape->features);
    fps_random_normals(random, 1 / sqrt(HIDDEN), projection, (size_t)shape->features * HIDDEN);
    put_word(rows, IDX_FLOATS + 2);
    put_word(rows, shape->records);
    put_word(rows, shape->features);
    put_word(labels, IDX_BYTES + 1);
    put_word(labels, shape->records);
    for (unsigned r = 0; r < shape->records; r++) {
        double scores[MAX_CLASSES] = {0};
        draw_dense(shape, projection, random, values);
        for (unsigned f = 0; f < shape->features; f++) {
            uint32_t bits = 0;
            memcpy(&bits, &values[f], sizeof bits);
            put_word(rows, bits);
            add_to_score(shape, scores, f, values[f]);
        }
        g_string_append_c(labels, (char)noisy_argmax(shape, scores, random));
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
    unsigned group_size = shape->correlation == AUTOCORRELATED ? GROUP_SIZE : 1,
             count = shape->entries / group_size, choices = shape->features / group_size;
    g_autofree unsigned *picks = g_new(unsigned, count);
    for (unsigned r = 0; r < shape->records; r++) {
        double scores[MAX_CLASSES] = {0};
        for (unsigned i = 0; i < count; i++)
            picks[i] = (unsigned)pow(choices + 1, fps_random_real(random)) - 1;
        qsort(picks, count, sizeof *picks, ascending);
        g_string_truncate(line, 0);
        for (unsigned i = 0; i < count * group_size; i++) {
            if (i >= group_size && picks[i / group_size] == picks[i / group_size - 1])
                continue;
            unsigned feature = picks[i / group_size] * group_size + i % group_size,
                     value = 3 + (unsigned)fps_random_below(random, 2);
            g_string_append_printf(line, " %u:%u", feature + 1, value);
            add_to_score(shape, scores, feature, value);
        }
        g_string_append_printf(rows, "%u%s\n", noisy_argmax(shape, scores, random), line->str);
    }
    save("rows", rows);
    return "\"input\": {\"path\": \"rows\", \"scale\": 0.25}";
}

const char *shape_write(const struct shape *shape)
{
    return (shape->entries > 0 ? write_sparse : write_dense)(shape, &(struct fps_random){1});
}
