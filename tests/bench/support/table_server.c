#include "tests/bench/support/table_server.h"

#include <signal.h>

void table_server_check(flexps_status status)
{
    if (status != FLEXPS_OK)
        bench_die("%s", flexps_error());
}

struct table_server table_server_start(void)
{
    bench_remove("state");
    struct table_server server = {0};
    server.process = bench_daemon((struct test_launch){
        ARGV("flexps-server", "--state-dir", "state", "--listen", "tcp://127.0.0.1:0"),
        .err_path = "server.log"});
    const char *url;
    BENCH_AWAIT((url = strstr(bench_read("server.log"), "tcp://")) != NULL &&
                strchr(url, '\n') != NULL);
    url = bench_format("%.*s", (int)strcspn(url, "\n"), url);
    table_server_check(flexps_connect(
        &(struct flexps_options){url, .token_file = "state/user.token"}, &server.cluster));
    return server;
}

void table_server_stop(struct table_server *server)
{
    g_clear_pointer(&server->cluster, flexps_disconnect);
    bench_stop(&server->process, SIGKILL);
}

flexps_table *table_server_create(flexps *cluster, const char *name, struct flexps_spec spec)
{
    flexps_table *table = NULL;
    spec.checkpoint_seconds = 3600;
    table_server_check(flexps_create(cluster, name, &spec, &table));
    return table;
}
