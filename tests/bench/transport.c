/* What TLS costs: calls between two processes, and a dense table's pushes and pulls, over ipc, tcp
 * and TLS. The three take turns, so that the machine's other load falls on them alike. */
#include "common/base/clock.h"
#include "common/os/daemon.h"
#include "proto/rpc/client.h"
#include "proto/rpc/service.h"
#include "tests/bench/support/table_server.h"
#include "tests/support/users.h"

#include <signal.h>
#include <stdio.h>

enum {
    IPC,
    TCP,
    TLS,
    KINDS,
};

enum {
    TURNS = 40 * KINDS,
    CHUNK_CALLS = 8, /* in a turn */

    /* A round trip takes thrice as long for a while when the kernel moves threads apart. Short
     * turns give each address its share of those. */
    SMALL_TURNS = 2000 * KINDS,
    SMALL_CALLS = 10,

    DENSE_CELLS = 1 << 24,
};

static const char *const urls[KINDS] = {"ipc://socket", "tcp://127.0.0.1:0",
                                        "tls+tcp://127.0.0.1:0"};

static void discard(G_GNUC_UNUSED void *self, fps_request *request)
{
    fps_request_reply(request, NULL);
}

/* Logs its addresses as flexps-server does. */
G_NORETURN static void serve(void)
{
    g_autoptr(fps_users) users = test_users();
    g_autoptr(GError) error = NULL;
    fps_service *service = fps_service_new(users, NULL);
    fps_service_route(service, FPS_STORE_PUT, NULL, discard, NULL);
    for (size_t kind = 0; kind < KINDS; kind++) {
        const char *bound =
            fps_socket_listen(fps_service_socket(service), urls[kind], 0600, "server", &error);
        if (bound == NULL)
            g_error("%s", error->message);
        fprintf(stderr, "listening on %s\n", bound);
    }
    fps_socket_serve(fps_service_socket(service));
    for (;;)
        g_usleep(FPS_US_PER_SECOND);
}

static const char *await_url(const char *log, size_t kind)
{
    const char *line = bench_format(" %.*s", (int)strcspn(urls[kind], "/"), urls[kind]), *url;
    BENCH_AWAIT((url = strstr(bench_read(log), line)) != NULL && strchr(url, '\n') != NULL);
    return bench_format("%.*s", (int)strcspn(url + 1, "\n"), url + 1);
}

static void report_time(const char *what, struct bench_samples seconds[KINDS], double max)
{
    double ipc = bench_median(&seconds[IPC]), tcp = bench_median(&seconds[TCP]),
           tls = bench_median(&seconds[TLS]);
    printf("%-28s %8.1f %8.1f %8.1f us   %5.2f (at most %.2f: %s)\n", what, 1e6 * ipc, 1e6 * tcp,
           1e6 * tls, tls / tcp, max, tls / tcp <= max ? "met" : "MISSED");
}

static void report_rate(const char *what, size_t size_bytes, struct bench_samples seconds[KINDS],
                        double min)
{
    double megabytes = (double)size_bytes / 1e6;
    double ipc = megabytes / bench_median(&seconds[IPC]),
           tcp = megabytes / bench_median(&seconds[TCP]),
           tls = megabytes / bench_median(&seconds[TLS]);
    printf("%-28s %8.0f %8.0f %8.0f MB/s %5.2f (at least %.2f: %s)\n", what, ipc, tcp, tls,
           tls / tcp, min, tls / tcp >= min ? "met" : "MISSED");
}

static void time_calls(fps_client *client, GBytes *data, int count, struct bench_samples *seconds)
{
    for (int call = 0; call < count; call++) {
        double began = fps_wall_seconds();
        if (!fps_client_call(client, FPS_STORE_PUT, &(struct fps_blob_chunk){.data = data}, NULL,
                             FPS_QUICK_MS, NULL))
            bench_die("a call failed");
        bench_add(seconds, fps_wall_seconds() - began);
    }
}

static void measure_calls(void)
{
    test_process *server =
        bench_daemon((struct test_launch){ARGV("transport", "serve"), .err_path = "calls.log"});
    fps_client *clients[KINDS];
    for (size_t kind = 0; kind < KINDS; kind++)
        clients[kind] =
            fps_client_new(await_url("calls.log", kind),
                           &(struct fps_credentials){true, test_token(FPS_ROLE_USER),
                                                     .tls_dir = kind == TLS ? "server" : NULL});
    g_autoptr(GBytes) chunk = g_bytes_new_take(
        memset(g_malloc(FPS_MAX_PAYLOAD_BYTES), 1, FPS_MAX_PAYLOAD_BYTES), FPS_MAX_PAYLOAD_BYTES);
    g_autoptr(GBytes) few = g_bytes_new_from_bytes(chunk, 0, 64);
    struct bench_samples small[KINDS] = {0}, large[KINDS] = {0};
    for (size_t turn = 0; turn < SMALL_TURNS; turn++)
        time_calls(clients[turn % KINDS], few, SMALL_CALLS, &small[turn % KINDS]);
    for (size_t turn = 0; turn < TURNS; turn++)
        time_calls(clients[turn % KINDS], chunk, CHUNK_CALLS, &large[turn % KINDS]);
    report_time("a call of 64 bytes", small, 1.2);
    report_rate("calls of 4 MiB, one by one", FPS_MAX_PAYLOAD_BYTES, large, 0.5);
    for (size_t kind = 0; kind < KINDS; kind++)
        fps_client_free(clients[kind]);
    bench_stop(&server, SIGKILL);
}

static double time_rows(flexps_table *table, uint64_t count, float *values, bool push)
{
    struct flexps_rows rows = {.count = count, .width = 1};
    double began = fps_wall_seconds();
    table_server_check(push ? flexps_push(table, &rows, values, NULL)
                            : flexps_pull(table, &rows, values, NULL));
    return fps_wall_seconds() - began;
}

static void time_tables(flexps_table *tables[KINDS])
{
    g_autofree float *values = g_new(float, DENSE_CELLS);
    g_autofree float *pulled = g_new(float, DENSE_CELLS);
    for (size_t i = 0; i < DENSE_CELLS; i++)
        values[i] = (float)(i % 1000);
    struct bench_samples pushes[KINDS] = {0}, pulls[KINDS] = {0}, small[KINDS] = {0};
    for (size_t turn = 0; turn < TURNS; turn++) {
        size_t kind = turn % KINDS;
        bench_add(&pushes[kind], time_rows(tables[kind], DENSE_CELLS, values, true));
        bench_add(&pulls[kind], time_rows(tables[kind], DENSE_CELLS, pulled, false));
        if (pulled[DENSE_CELLS - 1] != (float)(turn + 1) * values[DENSE_CELLS - 1])
            bench_die("the dense sums are wrong");
    }
    for (size_t turn = 0; turn < SMALL_TURNS; turn++)
        for (int call = 0; call < SMALL_CALLS; call++)
            bench_add(&small[turn % KINDS], time_rows(tables[turn % KINDS], 16, values, true));
    report_time("a push of 16 values", small, 1.2);
    report_rate("a dense push of 64 MiB", DENSE_CELLS * sizeof *values, pushes, 0.5);
    report_rate("a dense pull of 64 MiB", DENSE_CELLS * sizeof *values, pulls, 0.5);
}

static void measure_table(void)
{
    test_process *server = bench_daemon((struct test_launch){
        ARGV("flexps-server", "--state-dir", "state", "--tls-dir", "server", "--listen", urls[IPC],
             "--listen", urls[TCP], "--listen", urls[TLS]),
        .err_path = "server.log"});
    flexps *clusters[KINDS];
    flexps_table *tables[KINDS];
    for (size_t kind = 0; kind < KINDS; kind++) {
        struct flexps_options options = {await_url("server.log", kind), "state/admin.token",
                                         .tls_dir = kind == TLS ? "server" : NULL};
        table_server_check(flexps_connect(&options, &clusters[kind]));
        tables[kind] = table_server_create(clusters[kind], "dense",
                                           (struct flexps_spec){1, .rows = DENSE_CELLS});
    }
    time_tables(tables);
    for (size_t kind = 0; kind < KINDS; kind++) {
        table_server_check(flexps_close(tables[kind]));
        flexps_disconnect(clusters[kind]);
    }
    bench_stop(&server, SIGKILL);
}

int main(int argc, G_GNUC_UNUSED char **argv)
{
    fps_process_start("transport");
    if (argc == 2)
        serve();
    bench_start("Calls on one host");
    bench_run(ARGV("flexpsctl", "tls", "init", "ca"), NULL);
    bench_run(
        ARGV("flexpsctl", "tls", "issue", "ca", "bench", "--role", "server", "--output", "server"),
        NULL);
    printf("%-28s %8s %8s %8s      TLS against tcp\n", "", "ipc", "tcp", "TLS");
    measure_calls();
    measure_table();
    return 0;
}
