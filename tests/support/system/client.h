/* Shorthands for using libflexps in a test: calls that must succeed, and row selections. */
#pragma once

#include "tests/support/system/cluster.h"

#include <flexps.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(flexps, flexps_disconnect)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(flexps_table, flexps_close)

/* Unlike Check's assertions, it costs nothing when it holds, so threads and loops may use it. */
#define MUST(call) ((call) == FLEXPS_OK ? (void)0 : client_fail(#call, __FILE__, __LINE__))
void client_fail(const char *call, const char *file, int line);

#define assert_status(call, status, part)                                                          \
    do {                                                                                           \
        ck_assert_int_eq((call), (status));                                                        \
        assert_contains(flexps_error(), (part));                                                   \
    } while (0)

/* A running coordinator with this many servers in all, and no worker. */
struct cluster client_cluster(unsigned servers, const char *settings);

flexps_table *client_create(const struct cluster *cluster, const char *name,
                            struct flexps_spec spec);

/* A handle with a connection of its own. */
flexps_table *client_open(struct flexps_options options, const char *name);

/* Fills in the table's width and type, and returns `rows`. */
struct flexps_rows *client_rows(const flexps_table *table, struct flexps_rows *rows);
#define RANGE(table, from, size)                                                                   \
    client_rows(table, &(struct flexps_rows){.first = (from), .count = (size)})
#define KEYS(table, array, size)                                                                   \
    client_rows(table, &(struct flexps_rows){.keys = (array), .count = (size)})

/* For float32 tables of width 1. */
float client_get(flexps_table *table, uint64_t key);
flexps_status client_add(flexps_table *table, uint64_t key, float value);

/* Distinct keys from all over the 64 bits. The caller frees them. */
uint64_t *client_keys(size_t count);

/* The table's line of `flexpsctl tables`, or NULL. */
json_t *client_table_status(const struct cluster *cluster, const char *name);

/* The table's newest checkpoint file. The caller unrefs it. */
GMappedFile *client_newest_checkpoint(const struct cluster *cluster, const char *name);

/* Waits until that is a base, as it is soon after a large flush, so that the next is a delta. */
void client_await_base(const struct cluster *cluster, const char *name);

/* Joins `count` handles to the table's sync group, as ranks from 0. */
void client_join_all(flexps_table *const *tables, size_t count);
