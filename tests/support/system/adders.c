#include "tests/support/system/adders.h"

#include "common/base/random.h"

#include <stdatomic.h>

enum {
    CLIENTS = 8,
    WIDTH = 256,
    ROWS = 2500, /* three shards, or three messages of keys */
};

struct adder {
    flexps_table *dense, *sparse;
    const uint64_t *keys;
    uint64_t rank;
    struct fps_random random;
    atomic_int pushes, max_pushes;
    float expected[ROWS];
    GThread *thread;
};

struct adders {
    struct adder at[CLIENTS];
    uint64_t *keys;
};

static void add_once(struct adder *adder, float *values)
{
    uint64_t first = fps_random_below(&adder->random, adder->pushes % 4 == 0 ? 100 : ROWS);
    uint64_t count = adder->pushes % 4 == 0 ? ROWS - first : MIN(ROWS - first, 3);
    float amount = (float)fps_random_below(&adder->random, 9) + 1;
    for (size_t i = 0; i < count * WIDTH; i++)
        values[i] = amount;
    for (size_t row = first; row < first + count; row++)
        adder->expected[row] += amount;
    MUST(flexps_push(adder->dense, RANGE(adder->dense, first, count), values, NULL));
    MUST(flexps_push(adder->sparse, KEYS(adder->sparse, adder->keys + first, count), values, NULL));
}

static void *keep_adding(void *data)
{
    struct adder *adder = data;
    flexps_table *tables[] = {adder->dense, adder->sparse};
    bool has_steps = flexps_spec_of(adder->dense)->sync == FLEXPS_BARRIER;
    g_autofree float *values = g_new(float, (size_t)ROWS *WIDTH);
    for (size_t t = 0; has_steps && t < 2; t++)
        MUST(flexps_join(tables[t], adder->rank, CLIENTS, NULL));
    for (; adder->pushes < adder->max_pushes; adder->pushes++) {
        add_once(adder, values);
        for (size_t t = 0; has_steps && t < 2; t++)
            MUST(flexps_clock(tables[t], NULL));
    }
    for (size_t t = 0; t < 2; t++) {
        MUST(flexps_flush(tables[t], NULL));
        flexps_close(tables[t]);
    }
    return NULL;
}

struct adders *adders_start(const struct cluster *cluster, struct flexps_options options,
                            enum flexps_sync sync, int pushes)
{
    flexps_close(client_create(cluster, "dense", (struct flexps_spec){WIDTH, ROWS, .sync = sync}));
    flexps_close(client_create(cluster, "sparse", (struct flexps_spec){WIDTH, .sync = sync}));
    struct adders *adders = g_new0(struct adders, 1);
    adders->keys = client_keys(ROWS);
    for (unsigned c = 0; c < CLIENTS; c++) {
        struct adder *adder = &adders->at[c];
        g_autoptr(flexps) connection = NULL;
        AWAIT(flexps_connect(&options, &connection) == FLEXPS_OK);
        MUST(flexps_open(connection, "dense", &adder->dense));
        MUST(flexps_open(connection, "sparse", &adder->sparse));
        adder->keys = adders->keys;
        adder->rank = adder->random.state = c;
        adder->max_pushes = pushes;
    }
    for (unsigned c = 0; c < CLIENTS; c++)
        adders->at[c].thread = g_thread_new("adder", keep_adding, &adders->at[c]);
    return adders;
}

void adders_await_pushes(const struct adders *adders)
{
    int before = adders->at[0].pushes;
    AWAIT(adders->at[0].pushes > before + 2);
}

void adders_finish(struct adders *adders)
{
    for (unsigned c = 0; c < CLIENTS; c++)
        g_thread_join(adders->at[c].thread);
}

void adders_stop(struct adders *adders)
{
    for (unsigned c = 0; c < CLIENTS; c++)
        adders->at[c].max_pushes = 0;
    adders_finish(adders);
}

void adders_assert_sums(const struct adders *adders, const struct cluster *cluster)
{
    g_autofree float *values = g_new(float, (size_t)ROWS *WIDTH);
    for (int sparse = 0; sparse <= 1; sparse++) {
        g_autoptr(flexps_table) table = client_open((struct flexps_options){.server = cluster->url},
                                                    sparse ? "sparse" : "dense");
        MUST(flexps_pull(table, KEYS(table, sparse ? adders->keys : NULL, ROWS), values, NULL));
        for (size_t row = 0; row < ROWS; row++) {
            float sum = 0;
            for (unsigned c = 0; c < CLIENTS; c++)
                sum += adders->at[c].expected[row];
            for (size_t i = row * WIDTH; i < (row + 1) * WIDTH; i++)
                if (values[i] != sum)
                    ck_abort_msg("sparse %d, row %zu: %g, not %g", sparse, row, values[i], sum);
        }
    }
}

void adders_free(struct adders *adders)
{
    g_free(adders->keys);
    g_free(adders);
}
