/* One server on loopback tcp, with its state in the folder "state", and a libflexps client. */
#pragma once

#include "tests/bench/support/bench.h"

#include <flexps.h>

struct table_server {
    test_process *process;
    flexps *cluster;
};

/* Starts a server with no tables, and connects to it. */
struct table_server table_server_start(void);
void table_server_stop(struct table_server *server);

/* Creates a table that writes a checkpoint only when it is flushed. The caller closes it. */
flexps_table *table_server_create(flexps *cluster, const char *name, struct flexps_spec spec);

/* Ends the benchmark if a call of libflexps has failed. */
void table_server_check(flexps_status status);
