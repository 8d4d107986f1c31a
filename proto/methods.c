#include "proto/methods.h"

enum {
    USER = FPS_ROLE_USER,
    WORKER = FPS_ROLE_WORKER,
};

const struct fps_method_info fps_methods[FPS_METHOD_COUNT] = {
    [FPS_AUTH_HELLO] = {"auth.hello", 0, NULL, &fps_handshake_schema},
    [FPS_AUTH_PROVE] = {"auth.prove", 0, &fps_handshake_schema, &fps_handshake_schema},
    [FPS_SERVER_STATUS] = {"server.status", USER, NULL, &fps_document_schema},
    [FPS_WORKER_LIST] = {"worker.list", USER, NULL, &fps_document_schema},
    [FPS_WORKER_BEAT] = {"worker.beat", WORKER, &fps_beat_schema, &fps_beat_reply_schema},
    [FPS_WORKER_LEAVE] = {"worker.leave", WORKER, &fps_beat_schema, NULL},
    [FPS_RUN_DESCRIBE] = {"run.describe", WORKER, &fps_run_query_schema, &fps_submission_schema},
    [FPS_TASK_NEXT] = {"task.next", WORKER, &fps_task_request_schema, &fps_task_schema},
    [FPS_UNIT_NEXT] = {"unit.next", WORKER, &fps_fetch_request_schema, &fps_units_schema},
    [FPS_TABLE_PULL] = {"table.pull", WORKER, &fps_pull_schema, &fps_parcel_schema},
    [FPS_TABLE_PUSH] = {"table.push", WORKER, &fps_push_schema, NULL},
    [FPS_STORE_GET] = {"store.get", USER | WORKER, &fps_chunk_schema, &fps_chunk_schema},
    [FPS_STORE_PUT] = {"store.put", USER, &fps_chunk_schema, NULL},
    [FPS_STORE_MISSING] = {"store.missing", USER | WORKER, &fps_blob_query_schema,
                           &fps_blob_query_schema},
    [FPS_STORE_LINK] = {"store.link", USER, &fps_link_schema, NULL},
    [FPS_STORE_FOLLOW] = {"store.follow", USER, &fps_link_schema, &fps_link_schema},
    [FPS_JOB_SUBMIT] = {"job.submit", USER, &fps_submission_schema, NULL},
    [FPS_JOB_SHOW] = {"job.show", USER, &fps_job_query_schema, &fps_record_schema},
    [FPS_JOB_CANCEL] = {"job.cancel", USER, &fps_job_query_schema, NULL},
    [FPS_JOB_LIST] = {"job.list", USER, &fps_page_query_schema, &fps_page_schema},
    [FPS_JOB_ROUNDS] = {"job.rounds", USER, &fps_page_query_schema, &fps_page_schema},
    [FPS_EVENT_LIST] = {"event.list", USER, &fps_page_query_schema, &fps_page_schema},
};
