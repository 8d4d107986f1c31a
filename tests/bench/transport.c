/* Calls between two processes: the round trip of a small one, and the rate of 4 MiB chunks. */
#include "common/base/clock.h"
#include "common/os/daemon.h"
#include "proto/rpc/client.h"
#include "proto/rpc/service.h"
#include "tests/bench/support/bench.h"
#include "tests/support/users.h"

#include <stdio.h>

enum {
    REPEATS = 5,
    START_MS = 10000,
    REPEAT_MS = 400,
};

static void discard(G_GNUC_UNUSED void *self, fps_request *request)
{
    fps_request_reply(request, NULL);
}

/* Leaves the address that it has bound in the file "url". */
G_NORETURN static void serve(const char *url)
{
    g_autoptr(fps_users) users = test_users();
    g_autoptr(GError) error = NULL;
    fps_service *service = fps_service_new(users, NULL);
    fps_service_route(service, FPS_STORE_PUT, NULL, discard, NULL);
    const char *bound = fps_socket_listen(fps_service_socket(service), url, 0600, "server", &error);
    if (bound == NULL || !g_file_set_contents("url", bound, -1, &error))
        g_error("%s", error->message);
    fps_socket_serve(fps_service_socket(service));
    for (;;)
        g_usleep(FPS_US_PER_SECOND);
}

static double seconds_of_call(fps_client *client, size_t size_bytes)
{
    g_autoptr(GBytes) data = g_bytes_new_take(g_malloc0(size_bytes), size_bytes);
    struct bench_samples samples = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        double began = fps_wall_seconds();
        int calls = 0;
        for (; fps_wall_seconds() - began < REPEAT_MS / 1e3; calls++)
            if (!fps_client_call(client, FPS_STORE_PUT, &(struct fps_blob_chunk){.data = data},
                                 NULL, FPS_QUICK_MS, NULL))
                bench_die("a call failed");
        bench_add(&samples, (fps_wall_seconds() - began) / calls);
    }
    return bench_median(&samples);
}

static void measure(const char *url, const char *tls_dir)
{
    g_autoptr(test_process) server =
        test_process_start(&(struct test_launch){.argv = ARGV("transport", url)}, NULL);
    for (int waited_ms = 0; !g_file_test("url", G_FILE_TEST_EXISTS); waited_ms++) {
        if (server == NULL || waited_ms > START_MS)
            bench_die("cannot serve %s", url);
        g_usleep(FPS_US_PER_MS);
    }
    g_autoptr(fps_client) client =
        fps_client_new(bench_read("url"), &(struct fps_credentials){true, test_token(FPS_ROLE_USER),
                                                                    .tls_dir = tls_dir});
    bench_remove("url");
    double trip_seconds = seconds_of_call(client, 64);
    printf("%-24s %6.1f us a round trip, %6.0f MB/s\n", url, 1e6 * trip_seconds,
           FPS_MAX_PAYLOAD_BYTES / 1e6 / seconds_of_call(client, FPS_MAX_PAYLOAD_BYTES));
}

int main(int argc, char **argv)
{
    fps_process_start("transport");
    if (argc == 2)
        serve(argv[1]);
    bench_start("Calls on one host");
    bench_run(ARGV("flexpsctl", "tls", "init", "ca"), NULL);
    bench_run(
        ARGV("flexpsctl", "tls", "issue", "ca", "bench", "--role", "server", "--output", "server"),
        NULL);
    measure("ipc://socket", NULL);
    measure("tcp://127.0.0.1:0", NULL);
    measure("tls+tcp://127.0.0.1:0", "server");
    return 0;
}
