/* Named tables over loopback tcp: dense rows against a raw socket, sparse keys against ps-lite, the
 * memory of a stored row, and the size of a checkpoint after few rows have changed. PS_LITE names
 * that project's test_kv_app_benchmark. */
#include "common/base/clock.h"
#include "common/base/random.h"
#include "tests/bench/support/changed_files.h"
#include "tests/bench/support/table_server.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    REPEATS = 9,
    DENSE_CELLS = 1 << 24,
    CHUNK_BYTES = 1 << 20,
    KEYS = 10000000,
    SMALL_CALLS = 2000,
    WIDE_BATCH = 100000,
    WIDE_ROWS = 2000000,
    CHECKPOINTS = 9,
};

static double time_call(flexps_table *table, const struct flexps_rows *rows, float *values,
                        bool push)
{
    double began = fps_wall_seconds();
    table_server_check(push ? flexps_push(table, rows, values, NULL)
                            : flexps_pull(table, rows, values, NULL));
    return fps_wall_seconds() - began;
}

static int listen_anywhere(struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof *address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)address, size) != 0 || listen(fd, 1) != 0 ||
        getsockname(fd, (struct sockaddr *)address, &size) != 0)
        bench_die("cannot listen on loopback");
    return fd;
}

/* Receives each array a megabyte at a time, keeps nothing, and answers with a byte. */
static void *receive_arrays(void *listener)
{
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    int fd = accept(*(int *)listener, NULL, NULL);
    for (size_t got = 0; fd >= 0 && recv(fd, chunk, CHUNK_BYTES, MSG_WAITALL) == CHUNK_BYTES;)
        if ((got += CHUNK_BYTES) % (DENSE_CELLS * sizeof(float)) == 0)
            send(fd, "", 1, 0);
    if (fd >= 0)
        close(fd);
    return NULL;
}

static double time_raw(int fd, const float *values)
{
    double began = fps_wall_seconds();
    char answer;
    if (send(fd, values, DENSE_CELLS * sizeof *values, 0) != DENSE_CELLS * sizeof *values ||
        recv(fd, &answer, 1, 0) != 1)
        bench_die("the raw socket failed");
    return fps_wall_seconds() - began;
}

static void report_rate(const char *what, const char *unit, double amount,
                        struct bench_samples *ours, double other_seconds, double min)
{
    double seconds = bench_median(ours);
    if (other_seconds > 0)
        printf("%-34s %8.1f %s, against %8.1f: %5.2f (at least %.2f: %s)\n", what, amount / seconds,
               unit, amount / other_seconds, other_seconds / seconds, min,
               other_seconds / seconds >= min ? "met" : "MISSED");
    else
        printf("%-34s %8.1f %s\n", what, amount / seconds, unit);
}

static void measure_dense(flexps *cluster)
{
    flexps_table *table =
        table_server_create(cluster, "dense", (struct flexps_spec){1, .rows = DENSE_CELLS});
    struct flexps_rows rows = {.count = DENSE_CELLS, .width = 1};
    g_autofree float *values = g_new(float, DENSE_CELLS);
    g_autofree float *pulled = g_new(float, DENSE_CELLS);
    for (size_t i = 0; i < DENSE_CELLS; i++)
        values[i] = (float)(i % 1000);
    struct sockaddr_in address;
    int listener = listen_anywhere(&address), fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    GThread *receiver = g_thread_new("raw", receive_arrays, &listener);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        bench_die("cannot connect on loopback");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct bench_samples raw = {0}, pushes = {0}, pulls = {0}, small = {0};
    for (int rep = 0; rep < 5 * REPEATS; rep++) {
        bench_add(&raw, time_raw(fd, values));
        bench_add(&pushes, time_call(table, &rows, values, true));
        bench_add(&pulls, time_call(table, &rows, pulled, false));
    }
    if (pulled[DENSE_CELLS - 1] != 5 * REPEATS * values[DENSE_CELLS - 1])
        bench_die("the dense sums are wrong");
    close(fd);
    g_thread_join(receiver);
    close(listener);
    double raw_seconds = bench_median(&raw), megabytes = DENSE_CELLS * sizeof *values / 1e6;
    report_rate("dense push, raw TCP", "MB/s", megabytes, &pushes, raw_seconds, 0.5);
    report_rate("dense pull, raw TCP", "MB/s", megabytes, &pulls, raw_seconds, 0.5);
    rows.count = 16;
    for (int call = 0; call < SMALL_CALLS; call++)
        bench_add(&small, time_call(table, &rows, values, true));
    printf("%-34s %8.1f us\n", "a push of 16 values", 1e6 * bench_median(&small));
    flexps_close(table);
}

/* Runs ps-lite's scheduler, a server and a worker. Adds the worker's seconds for a push and a
 * pull. */
static void run_peer(const char *program, struct bench_samples *pushes, struct bench_samples *pulls)
{
    static const char *const roles[] = {"scheduler", "server", "worker"};
    struct sockaddr_in address;
    close(listen_anywhere(&address));
    test_process *processes[G_N_ELEMENTS(roles)];
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        processes[i] = bench_daemon(
            (struct test_launch){ARGV(program),
                                 ARGV("DMLC_NUM_SERVER=1", "DMLC_NUM_WORKER=1",
                                      "DMLC_PS_ROOT_URI=127.0.0.1", "DMLC_NODE_HOST=127.0.0.1",
                                      bench_format("DMLC_PS_ROOT_PORT=%d", ntohs(address.sin_port)),
                                      bench_format("DMLC_ROLE=%s", roles[i])),
                                 .err_path = roles[i]});
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        if (!test_process_wait(processes[i], 60, &(struct test_exit){0}, NULL))
            bench_die("ps-lite's %s did not end", roles[i]);
        test_process_free(processes[i]);
    }
    bench_add(pushes, bench_number_after(bench_read("worker"), "Push average time cost:") / 1e3);
    bench_add(pulls, bench_number_after(bench_read("worker"), "Pull average time cost:") / 1e3);
}

/* The peer's keys, in its order. They were stored in that order, or else in a random one. */
static void measure_sparse(flexps *cluster, const char *peer)
{
    g_autofree uint64_t *keys = g_new(uint64_t, KEYS);
    g_autofree float *values = g_new(float, KEYS);
    struct flexps_rows rows = {keys, .count = KEYS, .width = 1};
    struct fps_random random = {1};
    flexps_table *tables[2];
    for (size_t i = 0; i < KEYS; i++) {
        keys[i] = 0;
        size_t other = fps_random_below(&random, i + 1);
        keys[i] = keys[other];
        keys[other] = UINT64_MAX / KEYS * i;
        values[i] = (float)(i % 1000);
    }
    tables[1] = table_server_create(cluster, "shuffled", (struct flexps_spec){.width = 1});
    struct bench_samples first = {0}, pushes[2] = {0}, pulls[2] = {0}, peer_pushes = {0},
                         peer_pulls = {0};
    bench_add(&first, time_call(tables[1], &rows, values, true));
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = UINT64_MAX / KEYS * i;
    tables[0] = table_server_create(cluster, "ordered", (struct flexps_spec){.width = 1});
    time_call(tables[0], &rows, values, true);
    for (int rep = 0; rep < REPEATS; rep++) {
        if (peer != NULL)
            run_peer(peer, &peer_pushes, &peer_pulls);
        for (int t = 0; t < 2; t++) {
            g_autofree float *pulled = g_new(float, KEYS); /* untouched, as the peer's is */
            bench_add(&pushes[t], time_call(tables[t], &rows, values, true));
            bench_add(&pulls[t], time_call(tables[t], &rows, pulled, false));
            if (t == 0 && pulled[KEYS - 1] != (float)(rep + 2) * values[KEYS - 1])
                bench_die("the sparse sums are wrong");
        }
    }
    double push_seconds = peer != NULL ? bench_median(&peer_pushes) : 0;
    double pull_seconds = peer != NULL ? bench_median(&peer_pulls) : 0;
    for (int t = 0; t < 2; t++) {
        const char *order = t == 0 ? "as stored" : "shuffled";
        report_rate(bench_format("sparse push %s, ps-lite", order), "M keys/s", KEYS / 1e6,
                    &pushes[t], push_seconds, t == 0 ? 1 : 2);
        report_rate(bench_format("sparse pull %s, ps-lite", order), "M keys/s", KEYS / 1e6,
                    &pulls[t], pull_seconds, 1);
        flexps_close(tables[t]);
    }
    report_rate("sparse push of new keys", "M keys/s", KEYS / 1e6, &first, 0, 0);
}

/* The memory of a row at its worst from 2 million rows on, which includes the moments at which the
 * index has just grown. */
static void measure_memory(flexps *cluster, const test_process *server)
{
    g_autofree uint64_t *keys = g_new(uint64_t, WIDE_BATCH);
    g_autofree float *values = g_new0(float, (size_t)16 * WIDE_BATCH);
    double before = bench_resident_bytes(server), worst = 0, last = 0;
    flexps_table *table = table_server_create(cluster, "wide", (struct flexps_spec){.width = 16});
    struct fps_random random = {1};
    for (size_t stored = WIDE_BATCH; stored <= KEYS; stored += WIDE_BATCH) {
        for (size_t i = 0; i < WIDE_BATCH; i++)
            keys[i] = fps_random_next(&random);
        time_call(table, &(struct flexps_rows){keys, .count = WIDE_BATCH, .width = 16}, values,
                  true);
        last = (bench_resident_bytes(server) - before) / (double)stored;
        worst = stored >= KEYS / 5 ? MAX(worst, last) : 0;
    }
    bench_report("a row of 16 among 10M, its values", "B", last, 16 * sizeof(float), 1.5);
    bench_report("the same at its worst, from 2M on", "B", worst, 16 * sizeof(float), 1.5);
    flexps_close(table);
}

/* Pushes to one row in every `one_in`, chosen at random. The values are random too, so that
 * compression gains little. */
static void push_to_some(flexps_table *table, size_t rows, size_t one_in, struct fps_random *random)
{
    const struct flexps_spec *spec = flexps_spec_of(table);
    size_t count = rows / one_in;
    g_autofree uint64_t *keys = g_new(uint64_t, count);
    g_autofree float *values = g_new(float, count * spec->width);
    for (size_t row = 0, chosen = 0; chosen < count; row++)
        if (fps_random_below(random, rows - row) < count - chosen)
            keys[chosen++] = spec->rows > 0 ? row : fps_mix64(row);
    fps_random_normals(random, 1, values, count * spec->width);
    time_call(table, &(struct flexps_rows){keys, .count = count, .width = spec->width}, values,
              true);
}

static double flushed_megabytes(flexps_table *table, GHashTable *seen)
{
    table_server_check(flexps_flush(table, NULL));
    double bytes = changed_files_bytes(seen, "state/tables");
    if (bytes == 0)
        bench_die("a flush changed no file in state/tables");
    return bytes / 1e6;
}

/* `row_bytes` counts a row's values, its optimizer state and its key. The largest checkpoint is
 * printed too, since the median would hide one that rewrites the table now and then. */
static void measure_checkpoints(const char *name, struct flexps_spec spec, size_t rows,
                                size_t row_bytes)
{
    struct table_server server = table_server_start();
    flexps_table *table = table_server_create(server.cluster, name, spec);
    g_autoptr(GHashTable) seen = changed_files_new();
    struct fps_random random = {1};
    push_to_some(table, rows, 1, &random);
    double first = flushed_megabytes(table, seen), largest = 0;
    struct bench_samples written = {0};
    for (int rep = 0; rep < CHECKPOINTS; rep++) {
        push_to_some(table, rows, 100, &random);
        double megabytes = flushed_megabytes(table, seen);
        bench_add(&written, megabytes);
        largest = MAX(largest, megabytes);
    }
    bench_report(bench_format("%s: a checkpoint of 1%% of rows, the table", name), "MB",
                 bench_median(&written), (double)(rows * row_bytes) / 1e6, 0.03);
    printf("  the largest of %d wrote %.4g MB, and that of all rows %.4g MB\n", CHECKPOINTS,
           largest, first);
    flexps_close(table);
    table_server_stop(&server);
}

int main(void)
{
    const char *peer = bench_env_path("PS_LITE");
    bench_start("Named tables");
    struct table_server server = table_server_start();
    measure_dense(server.cluster);
    measure_sparse(server.cluster, peer);
    table_server_stop(&server);
    server = table_server_start();
    measure_memory(server.cluster, server.process);
    table_server_stop(&server);
    measure_checkpoints("sparse",
                        (struct flexps_spec){16, .optimizer = FLEXPS_ADAGRAD, .learning_rate = 0.1},
                        WIDE_ROWS, sizeof(float[2][16]) + sizeof(uint64_t));
    measure_checkpoints("dense", (struct flexps_spec){1, .rows = DENSE_CELLS}, DENSE_CELLS,
                        sizeof(float));
    return 0;
}
