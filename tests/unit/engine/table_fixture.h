/* One table, a job's or a client's, on shard servers in memory. A function that takes a GError
 * fails the test instead if that is NULL. */
#pragma once

#include "proto/wire/named_table.h"
#include "server/table/control/table_client.h"
#include "server/table/shard_registry.h"
#include "tests/support/support.h"

enum {
    FIXTURE_SERVERS = 4,
    FIXTURE_MEMORY_BYTES = 64 << 20, /* of each server, for clients' tables */
};

/* How many of the servers have shards at first, and the threads of each. Zeros stand for 1. */
struct fixture_size {
    size_t servers;
    unsigned threads;
};

typedef struct table_fixture {
    fps_table_client client;
    fps_shard_registry *servers[FIXTURE_SERVERS];
    struct fps_table table; /* the next three are a job's */
    struct fps_unit unit;
    struct fps_plan plan;
    /* Optional: takes the place of fixture_serve for the calls of `client`. */
    bool (*intercept)(struct table_fixture *fixture, size_t server, enum fps_method method,
                      const void *request, void *reply, GError **error);
} table_fixture;

#define ONE_SERVER ((struct fixture_size){0})
#define SERVERS(count) ((struct fixture_size){.servers = (count)})

table_fixture *fixture_of_job(struct fps_table table, struct fixture_size size);
table_fixture *fixture_of_client(struct flexps_spec spec, struct fixture_size size);
void fixture_free(table_fixture *fixture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table_fixture, fixture_free)

bool fixture_serve(table_fixture *fixture, size_t server, enum fps_method method,
                   const void *request, void *reply, GError **error);

/* Sends each server its share of the push's chunks, in the open round unless it names another. */
bool fixture_send(table_fixture *fixture, struct fps_push push, GError **error);

/* Pushes the rows of `keys`, or if that is NULL the range, in chunks like `model`. `rows` is in the
 * model's encoding: raw, fixed, or NULL for a removal. */
bool fixture_push(table_fixture *fixture, struct fps_push_head head, struct fps_chunk model,
                  const uint64_t *keys, const void *rows, GError **error);

#define ROWS(...) ((struct fps_chunk){.count = __VA_ARGS__})
#define TERMS(...) ((struct fps_chunk){.encoding = FPS_FIXED, .count = __VA_ARGS__})
#define ATTEMPT(number) ((struct fps_push_head){(number), .mode = FPS_AWAIT_ROUND})
#define PUSH(...) ((struct fps_push_head){.sender = 1, .sequence = __VA_ARGS__})

/* Applies a staged push of sender 1 on all servers that have shards. */
bool fixture_apply(table_fixture *fixture, uint64_t sequence, GError **error);

/* Commits the open round. */
bool fixture_commit(table_fixture *fixture, struct fps_commit commit, GError **error);

/* The first value of a row. */
double fixture_get(table_fixture *fixture, uint64_t key);

/* A hash of all keys, values and slots, which does not depend on where they are. */
uint64_t fixture_hash(table_fixture *fixture);

/* The memory that all servers count as used. */
uint64_t fixture_bytes(const table_fixture *fixture);

fps_table_snapshot fixture_snapshot(table_fixture *fixture, uint64_t since);

/* Loads a snapshot of `from` into `to`, and releases it. Returns the bytes of its chunks. */
uint64_t fixture_restore(table_fixture *to, table_fixture *from, fps_table_snapshot snapshot);

/* Moves shards until the servers in the bit set `targets` have equal shares. Returns how many. */
size_t fixture_rebalance(table_fixture *fixture, unsigned targets);
