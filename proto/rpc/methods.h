/* The RPC methods: their names, who may call them, and what they carry. */
#pragma once

#include "proto/federation/messages.h"
#include "proto/wire/backup.h"
#include "proto/wire/named_table.h"
#include "proto/wire/users.h"

/* What a connection has proved. An administrator may do what users and workers may. Stored, so
 * the numbers never change. */
enum fps_role {
    FPS_ROLE_NONE = 0,
    FPS_ROLE_USER = 1,
    FPS_ROLE_WORKER = 2,
    FPS_ROLE_ADMIN = 7,
    FPS_ROLE_MEMBER = 8,  /* of a federation, by its key; no token gives that */
    FPS_ROLE_ANYONE = 16, /* for methods that need no proof */
};

enum fps_method {
    FPS_AUTH_HELLO,
    FPS_AUTH_PROVE,
    FPS_SERVER_STATUS,
    FPS_SERVER_TERM,
    FPS_SERVER_VERIFY,
    FPS_WORKER_LIST,
    FPS_WORKER_HEARTBEAT,
    FPS_WORKER_RETIRE,
    FPS_WORKER_LEAVE,
    FPS_WORKER_DRAIN,
    FPS_SERVER_HEARTBEAT,
    FPS_SERVER_RETIRE,
    FPS_SERVER_LEAVE,
    FPS_RUN_DESCRIBE,
    FPS_TASK_NEXT,
    FPS_UNIT_NEXT,
    FPS_TASK_RESERVE,
    FPS_RUN_MAP,
    FPS_SERVER_LIST,
    FPS_TABLE_PULL,
    FPS_TABLE_PUSH,
    FPS_TABLE_APPLY,
    FPS_TABLE_READ,
    FPS_TABLE_OPEN,
    FPS_TABLE_LOAD,
    FPS_TABLE_COMMIT,
    FPS_TABLE_SNAPSHOT,
    FPS_STORE_GET,
    FPS_STORE_PUT,
    FPS_STORE_MISSING,
    FPS_STORE_SET_REF,
    FPS_STORE_GET_REF,
    FPS_JOB_SUBMIT,
    FPS_JOB_SHOW,
    FPS_JOB_CANCEL,
    FPS_JOB_RESUME,
    FPS_JOB_FETCHED,
    FPS_JOB_LIST,
    FPS_JOB_ROUNDS,
    FPS_EVENT_LIST,
    FPS_STORE_PIN,
    FPS_STORE_PRUNE,
    FPS_JOB_IMPORT,
    FPS_WORKER_CALIBRATE,
    FPS_WORKER_CALIBRATED,
    FPS_TABLES_OPEN,
    FPS_TABLES_SNAPSHOT,
    FPS_TABLES_FLUSH,
    FPS_TABLES_DROP,
    FPS_TABLES_LIST,
    FPS_GROUP_WAIT,
    FPS_GROUP_LEAVE,
    FPS_JOB_SEND_BATCH,
    FPS_JOB_ASK,
    FPS_USERS_LIST,
    FPS_USERS_ADD,
    FPS_USERS_SET,
    FPS_USERS_REVOKE,
    FPS_USERS_SHARE,
    FPS_BACKUP_BEGIN,
    FPS_BACKUP_LIST,
    FPS_BACKUP_READ,
    FPS_BACKUP_PAGES,
    FPS_BACKUP_LOST,
    FPS_BACKUP_END,
    FPS_FEDERATION_SUBMIT,
    FPS_FEDERATION_JOBS,
    FPS_FEDERATION_FOLLOW,
    FPS_FEDERATION_PUT_STATEMENT,
    FPS_FEDERATION_GET,
    FPS_METHOD_COUNT,
};

struct fps_method_info {
    const char *name;
    unsigned roles; /* any one of these will do; a handler checks whose job or table it is */
    const struct fps_wire_schema *request;
    const struct fps_wire_schema *reply;
};

extern const struct fps_method_info fps_methods[FPS_METHOD_COUNT];
