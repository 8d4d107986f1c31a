/* Named tables over loopback tcp: dense rows against a raw socket, sparse keys against ps-lite, and
 * the memory of a stored row. PS_LITE names that project's test_kv_app_benchmark. */
#include "common/base/clock.h"
#include "common/base/random.h"
#include "tests/bench/support/bench.h"

#include <arpa/inet.h>
#include <flexps.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

enum {
    REPEATS = 9,
    DENSE_CELLS = 1 << 24,
    CHUNK_BYTES = 1 << 20,
    KEYS = 10000000,
    SMALL_CALLS = 2000,
    WIDE_BATCH = 100000,
};

static void must(flexps_status status)
{
    if (status != FLEXPS_OK)
        bench_die("%s", flexps_error());
}

static test_process *start_server(flexps **cluster)
{
    bench_remove("state");
    test_process *server = bench_daemon((struct test_launch){
        ARGV("flexps-server", "--state-dir", "state", "--listen", "tcp://127.0.0.1:0"),
        .err_path = "server.log"});
    const char *url;
    BENCH_AWAIT((url = strstr(bench_read("server.log"), "tcp://")) != NULL &&
                strchr(url, '\n') != NULL);
    url = bench_format("%.*s", (int)strcspn(url, "\n"), url);
    must(flexps_connect(&(struct flexps_options){url, .token_file = "state/user.token"}, cluster));
    return server;
}

static flexps_table *create(flexps *cluster, const char *name, struct flexps_spec spec)
{
    flexps_table *table = NULL;
    spec.checkpoint_seconds = 3600;
    must(flexps_create(cluster, name, &spec, &table));
    return table;
}

static double time_call(flexps_table *table, const struct flexps_rows *rows, float *values,
                        bool push)
{
    double began = fps_wall_seconds();
    must(push ? flexps_push(table, rows, values, NULL) : flexps_pull(table, rows, values, NULL));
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
    flexps_table *table = create(cluster, "dense", (struct flexps_spec){1, .rows = DENSE_CELLS});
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
    tables[1] = create(cluster, "shuffled", (struct flexps_spec){.width = 1});
    struct bench_samples first = {0}, pushes[2] = {0}, pulls[2] = {0}, peer_pushes = {0},
                         peer_pulls = {0};
    bench_add(&first, time_call(tables[1], &rows, values, true));
    for (size_t i = 0; i < KEYS; i++)
        keys[i] = UINT64_MAX / KEYS * i;
    tables[0] = create(cluster, "ordered", (struct flexps_spec){.width = 1});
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
                    &pushes[t], push_seconds, 1);
        report_rate(bench_format("sparse pull %s, ps-lite", order), "M keys/s", KEYS / 1e6,
                    &pulls[t], pull_seconds, 1);
        flexps_close(tables[t]);
    }
    report_rate("sparse push of new keys", "M keys/s", KEYS / 1e6, &first, 0, 0);
}

static double resident_bytes(const test_process *server)
{
    return 1024 *
           bench_number_after(bench_read(bench_format("/proc/%d/status", test_process_id(server))),
                              "VmRSS:");
}

/* The memory of a row at its worst from 2 million rows on, which includes the moments at which the
 * index has just grown. */
static void measure_memory(flexps *cluster, const test_process *server)
{
    g_autofree uint64_t *keys = g_new(uint64_t, WIDE_BATCH);
    g_autofree float *values = g_new0(float, (size_t)16 * WIDE_BATCH);
    double before = resident_bytes(server), worst = 0, last = 0;
    flexps_table *table = create(cluster, "wide", (struct flexps_spec){.width = 16});
    struct fps_random random = {1};
    for (size_t stored = WIDE_BATCH; stored <= KEYS; stored += WIDE_BATCH) {
        for (size_t i = 0; i < WIDE_BATCH; i++)
            keys[i] = fps_random_next(&random);
        time_call(table, &(struct flexps_rows){keys, .count = WIDE_BATCH, .width = 16}, values,
                  true);
        last = (resident_bytes(server) - before) / (double)stored;
        worst = stored >= KEYS / 5 ? MAX(worst, last) : 0;
    }
    bench_report("a row of 16 among 10M, its values", "B", last, 16 * sizeof(float), 1.5);
    bench_report("the same at its worst, from 2M on", "B", worst, 16 * sizeof(float), 1.5);
    flexps_close(table);
}

int main(void)
{
    const char *peer = bench_env_path("PS_LITE");
    bench_start("Named tables");
    flexps *cluster = NULL;
    test_process *server = start_server(&cluster);
    measure_dense(cluster);
    measure_sparse(cluster, peer);
    flexps_disconnect(cluster);
    bench_stop(&server, SIGKILL);
    server = start_server(&cluster);
    measure_memory(cluster, server);
    flexps_disconnect(cluster);
    bench_stop(&server, SIGKILL);
    return 0;
}
