/* The only writer of one named table, with a model of what it has pushed and flushed. Each push
 * adds 1 to some rows, so a row holds how many pushes to it have counted. */
#include "tests/system/soak/soak.h"

#include <stdatomic.h>

enum {
    ROWS = 8192,
    WIDTH = 32,
    COMMON_ROWS = ROWS * 3 / 4, /* the rest take a sparse table beyond its limit */
    BATCH = 256,
    STEPS_PER_FLUSH = 5,
    STEP_US = 20000,
};

struct table_client {
    const char *name;
    flexps_table *table;
    struct fps_random random;
    GThread *thread;
    atomic_bool is_stopping;
    _Atomic unsigned flushes, losses, flushed_losses, refusals;

    uint64_t keys[ROWS];
    int64_t pushed[ROWS], flushed[ROWS];
    int64_t values[ROWS * WIDTH];
};

static flexps_status pull_all(struct table_client *client)
{
    return flexps_pull(client->table, KEYS(client->table, client->keys, ROWS), client->values,
                       NULL);
}

/* The count of a row that has been pulled. */
static int64_t count_of(const struct table_client *client, size_t row)
{
    const int64_t *values = client->values + row * WIDTH;
    for (size_t column = 1; column < WIDTH; column++)
        if (values[column] != values[0])
            ck_abort_msg("row %zu of table %s has part of a push", row, client->name);
    return values[0];
}

/* After FLEXPS_LOST a row may have any earlier count, and the model starts again from those. */
static void accept_loss(struct table_client *client)
{
    flexps_status status;
    while ((status = pull_all(client)) == FLEXPS_LOST)
        ;
    MUST(status);
    bool lost_flushed = false;
    for (size_t row = 0; row < ROWS; row++) {
        int64_t count = count_of(client, row);
        if (count < 0 || count > client->pushed[row])
            ck_abort_msg("row %zu of table %s has more than was pushed", row, client->name);
        lost_flushed |= count < client->flushed[row];
        client->flushed[row] = MIN(client->flushed[row], count);
        client->pushed[row] = count;
    }
    client->flushed_losses += lost_flushed;
    client->losses++;
}

static flexps_status push(struct table_client *client, size_t first, size_t count, size_t stride)
{
    uint64_t keys[ROWS];
    for (size_t i = 0; i < count; i++)
        keys[i] = client->keys[first + i * stride];
    for (size_t i = 0; i < count * WIDTH; i++)
        client->values[i] = 1;
    flexps_status status =
        flexps_push(client->table, KEYS(client->table, keys, count), client->values, NULL);
    client->refusals += status == FLEXPS_FULL;
    for (size_t i = 0; status != FLEXPS_FULL && i < count; i++)
        client->pushed[first + i * stride]++;
    return status == FLEXPS_FULL ? FLEXPS_OK : status;
}

static flexps_status push_some(struct table_client *client)
{
    bool is_rare = fps_random_below(&client->random, 4) == 0;
    size_t stride = (is_rare ? ROWS - COMMON_ROWS : COMMON_ROWS) / BATCH;
    return push(client, (is_rare ? COMMON_ROWS : 0) + fps_random_below(&client->random, stride),
                BATCH, stride);
}

static flexps_status compare(struct table_client *client)
{
    flexps_status status = pull_all(client);
    for (size_t row = 0; status == FLEXPS_OK && row < ROWS; row++)
        if (count_of(client, row) != client->pushed[row])
            ck_abort_msg("row %zu of table %s has %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                         " pushes, and its client was not told",
                         row, client->name, count_of(client, row), client->pushed[row]);
    return status;
}

static flexps_status flush(struct table_client *client)
{
    flexps_status status = flexps_flush(client->table, NULL);
    if (status == FLEXPS_FAILED && strstr(flexps_error(), "No space left on device") != NULL)
        return FLEXPS_OK;
    if (status == FLEXPS_OK) {
        memcpy(client->flushed, client->pushed, sizeof client->flushed);
        client->flushes++;
    }
    return status;
}

static void *run(void *self)
{
    struct table_client *client = self;
    for (unsigned step = 1; !client->is_stopping; step++) {
        flexps_status status = push_some(client);
        if (status == FLEXPS_OK)
            status = compare(client);
        if (status == FLEXPS_OK && step % STEPS_PER_FLUSH == 0)
            status = flush(client);
        if (status == FLEXPS_LOST)
            accept_loss(client);
        else
            MUST(status);
        g_usleep(STEP_US);
    }
    return NULL;
}

/* Gives the sparse table room for half of its rare rows. */
static void limit(struct table_client *client, const struct cluster *cluster)
{
    struct flexps_spec spec = *flexps_spec_of(client->table);
    double size_bytes = fps_json_number_at(client_table_status(cluster, client->name), "bytes");
    spec.memory_bytes = (uint64_t)(size_bytes * (ROWS + COMMON_ROWS) / 2 / COMMON_ROWS);
    MUST(flexps_close(client_create(cluster, client->name, spec)));
}

struct table_client *table_client_start(const struct cluster *cluster, bool sparse, uint64_t seed)
{
    struct table_client *client = g_new0(struct table_client, 1);
    client->name = sparse ? "sparse" : "dense";
    client->random = fps_random_stream(seed, 1, sparse);
    for (uint64_t row = 0; row < ROWS; row++)
        client->keys[row] = sparse ? fps_mix64(row) : row;
    struct flexps_spec spec = {WIDTH, .rows = sparse ? 0 : ROWS, .type = FLEXPS_INT64,
                               .checkpoint_seconds = 1};
    MUST(flexps_close(client_create(cluster, client->name, spec)));
    client->table = client_open(
        (struct flexps_options){.server = cluster->url, .patience_seconds = AWAIT_TIMEOUT_SECONDS},
        client->name);
    MUST(push(client, 0, COMMON_ROWS, 1));
    if (sparse)
        limit(client, cluster);
    client->thread = g_thread_new(client->name, run, client);
    return client;
}

const char *table_client_name(const struct table_client *client)
{
    return client->name;
}

struct table_report table_client_report(struct table_client *client)
{
    return (struct table_report){client->flushes, client->losses, client->flushed_losses,
                                 client->refusals};
}

void table_client_stop(struct table_client *client)
{
    client->is_stopping = true;
    g_thread_join(client->thread);
    MUST(flexps_close(client->table));
    g_free(client);
}
