/* The servers of methods_test.c, and those who call them: over tcp with tokens, or over ipc with
 * real uids and no tokens. */
#pragma once

#include "proto/rpc/call.h"
#include "tests/support/system/identities.h"

/* Bits, so that a rule can name several. */
enum caller {
    NOBODY = 1 << 0, /* it has no token, or the uid of a revoked user */
    OWNER = 1 << 1,  /* ada */
    OTHER = 1 << 2,
    READER = 1 << 3,
    WRITER = 1 << 4,
    WORKER = 1 << 5, /* of ada's running job: worker.token, or the worker_account */
    OTHER_WORKER = 1 << 6,
    ADMIN = 1 << 7,
    MEMBER = 1 << 8, /* of the replica's federation */
};

enum target {
    COORDINATOR = 1 << 0,
    SHARD_SERVER = 1 << 1,
    REPLICA = 1 << 2,
    LOCAL_SERVER = 1 << 3,
};

struct callers {
    bool by_uid;
    struct cluster cluster;
    const char *shard_server_url;
    struct fps_identity member, replica;
};

/* Starts a server of each kind, and adds the users. */
struct callers callers_start(bool by_uid);

const char *caller_name(enum caller caller);
const char *target_name(enum target target);

/* A new connection, which has proved what it could. */
fps_channel *callers_connect(const struct callers *callers, enum caller caller, enum target target);
