#include "proto/wire/messages.h"

/* clang-format off */
FPS_WIRE_SCHEMA(fps_request_header,
    FPS_FIELD("version", fps_request_header, version, UINT),
    FPS_FIELD("method", fps_request_header, method, TEXT),
    FPS_FIELD("deadline_ms", fps_request_header, deadline_ms, UINT));

FPS_WIRE_SCHEMA(fps_reply_header,
    FPS_FIELD("status", fps_reply_header, status, UINT),
    FPS_FIELD("message", fps_reply_header, message, TEXT));

FPS_WIRE_SCHEMA(fps_handshake,
    FPS_FIELD("nonce", fps_handshake, nonce, PLAIN),
    FPS_FIELD("proof", fps_handshake, proof, PLAIN),
    FPS_FIELD("key", fps_handshake, key, PLAIN),
    FPS_FIELD("signature", fps_handshake, signature, PLAIN));

FPS_WIRE_SCHEMA(fps_signed_term,
    FPS_FIELD("number", fps_signed_term, number, UINT),
    FPS_FIELD("proof", fps_signed_term, proof, PLAIN));

FPS_WIRE_SCHEMA(fps_heartbeat_request,
    FPS_FIELD("name", fps_heartbeat_request, name, TEXT),
    FPS_FIELD("incarnation", fps_heartbeat_request, incarnation, UINT),
    FPS_FIELD("threads", fps_heartbeat_request, threads, UINT),
    FPS_FIELD("memory_limits", fps_heartbeat_request, limits, PLAIN),
    FPS_FIELD("generation", fps_heartbeat_request, generation, UINT),
    FPS_FIELD("wait_ms", fps_heartbeat_request, wait_ms, UINT),
    FPS_FIELD("version", fps_heartbeat_request, version, TEXT),
    FPS_FIELD("cpu", fps_heartbeat_request, cpu, TEXT),
    FPS_FIELD("url", fps_heartbeat_request, url, TEXT),
    FPS_FIELD("used_bytes", fps_heartbeat_request, load.used_bytes, UINT),
    FPS_FIELD("bytes_per_second", fps_heartbeat_request, load.bytes_per_second, UINT),
    FPS_FIELD("client_bytes", fps_heartbeat_request, load.client_bytes, UINT),
    FPS_FIELD("users_revision", fps_heartbeat_request, users_revision, UINT),
    FPS_FIELD("datasets", fps_heartbeat_request, datasets, TEXT));

FPS_WIRE_SCHEMA(fps_heartbeat_reply,
    FPS_FIELD("id", fps_heartbeat_reply, id, UINT),
    FPS_FIELD("generation", fps_heartbeat_reply, generation, UINT),
    FPS_PACKED("runs", fps_heartbeat_reply, runs),
    FPS_FIELD("gaugings", fps_heartbeat_reply, calibration_epoch, UINT),
    FPS_FIELD("available_bytes", fps_heartbeat_reply, available_bytes, UINT),
    FPS_FIELD("store_epoch", fps_heartbeat_reply, store_epoch, UINT),
    FPS_NESTED("users", fps_heartbeat_reply, users, STRUCT, fps_encrypted));

FPS_WIRE_SCHEMA(fps_calibration_report,
    FPS_NESTED("worker", fps_calibration_report, worker, STRUCT, fps_heartbeat_request),
    FPS_FIELD("gauge", fps_calibration_report, calibration, PLAIN),
    FPS_FIELD("padding", fps_calibration_report, padding, BYTES));

FPS_WIRE_SCHEMA(fps_drain,
    FPS_FIELD("name", fps_drain, name, TEXT),
    FPS_FIELD("undo", fps_drain, undo, BOOL));

FPS_WIRE_SCHEMA(fps_run_query,
    FPS_FIELD("run", fps_run_query, run, UINT),
    FPS_FIELD("worker", fps_run_query, worker, UINT),
    FPS_FIELD("wait_ms", fps_run_query, wait_ms, UINT));

FPS_WIRE_SCHEMA(fps_task,
    FPS_FIELD("attempt", fps_task, attempt, UINT),
    FPS_FIELD("round", fps_task, round, UINT),
    FPS_FIELD("probe", fps_task, probe, BOOL),
    FPS_NESTED("step", fps_task, step, STRUCT, fps_step),
    FPS_FIELD("budget_seconds", fps_task, budget_seconds, REAL),
    FPS_FIELD("versions", fps_task, versions, PLAIN),
    FPS_FIELD("map_version", fps_task, map_version, UINT),
    FPS_FIELD("free_push_bytes", fps_task, free_push_bytes, UINT),
    FPS_PACKED("units", fps_task, units),
    FPS_PACKED("states", fps_task, states),
    FPS_PACKED("exports", fps_task, exports),
    FPS_PACKED("weights", fps_task, weights),
    FPS_FIELD("lingers", fps_task, carries_over, BOOL),
    FPS_FIELD("owner_weight", fps_task, owner_weight, REAL),
    FPS_FIELD("effort", fps_task, work_fraction, REAL),
    FPS_FIELD("accepted", fps_task, accepted, UINT),
    FPS_FIELD("feed", fps_task, batch, BYTES));

FPS_WIRE_SCHEMA(fps_report,
    FPS_FIELD("attempt", fps_report, attempt, UINT),
    FPS_FIELD("error", fps_report, error, TEXT),
    FPS_FIELD("blas", fps_report, blas, TEXT),
    FPS_FIELD("passes", fps_report, passes, UINT),
    FPS_FIELD("load_seconds", fps_report, load_seconds, REAL),
    FPS_FIELD("pull_seconds", fps_report, pull_seconds, REAL),
    FPS_FIELD("compute_seconds", fps_report, compute_seconds, REAL),
    FPS_FIELD("push_seconds", fps_report, push_seconds, REAL),
    FPS_FIELD("waited_seconds", fps_report, waited_seconds, REAL),
    FPS_FIELD("loaded_bytes", fps_report, loaded_bytes, UINT),
    FPS_FIELD("pulled_bytes", fps_report, pulled_bytes, UINT),
    FPS_FIELD("pushed_bytes", fps_report, pushed_bytes, UINT),
    FPS_FIELD("fetch_cpu_seconds", fps_report, fetch_cpu_seconds, REAL),
    FPS_PACKED("stage_seconds", fps_report, stage_seconds),
    FPS_FIELD("cached_bytes", fps_report, cached_bytes, UINT),
    FPS_PACKED("cpu_seconds", fps_report, cpu_seconds),
    FPS_PACKED("totals", fps_report, totals));

FPS_WIRE_SCHEMA(fps_task_request,
    FPS_FIELD("run", fps_task_request, run, UINT),
    FPS_FIELD("worker", fps_task_request, worker, UINT),
    FPS_FIELD("wait_ms", fps_task_request, wait_ms, UINT),
    FPS_NESTED("report", fps_task_request, report, STRUCT, fps_report),
    FPS_FIELD("cut_off", fps_task_request, unavailable, TEXT));

FPS_WIRE_SCHEMA(fps_prefetch_reply,
    FPS_PACKED("units", fps_prefetch_reply, units),
    FPS_FIELD("cancelled", fps_prefetch_reply, cancelled, UINT));
static FPS_WIRE_SCHEMA(fps_site_report,
    FPS_FIELD("survey", fps_site_report, profile, BYTES),
    FPS_FIELD("records", fps_site_report, records, UINT),
    FPS_FIELD("content", fps_site_report, content, PLAIN));

FPS_WIRE_SCHEMA(fps_prefetch_request,
    FPS_FIELD("run", fps_prefetch_request, run, UINT),
    FPS_FIELD("worker", fps_prefetch_request, worker, UINT),
    FPS_FIELD("wait_ms", fps_prefetch_request, wait_ms, UINT),
    FPS_PACKED("loaded", fps_prefetch_request, loaded),
    FPS_FIELD("bytes", fps_prefetch_request, bytes, UINT),
    FPS_FIELD("seconds", fps_prefetch_request, seconds, REAL),
    FPS_FIELD("error", fps_prefetch_request, error, TEXT),
    FPS_FIELD("unfit", fps_prefetch_request, too_large, BOOL),
    FPS_FIELD("unready", fps_prefetch_request, setup_failed, BOOL),
    FPS_FIELD("metric_names", fps_prefetch_request, metric_names, TEXT),
    FPS_FIELD("plugin", fps_prefetch_request, plugin, PLAIN),
    FPS_FIELD("cancelled", fps_prefetch_request, cancelled, UINT),
    FPS_NESTED("site", fps_prefetch_request, site, STRUCT, fps_site_report));

FPS_WIRE_SCHEMA(fps_reservation,
    FPS_FIELD("run", fps_reservation, run, UINT),
    FPS_FIELD("worker", fps_reservation, worker, UINT),
    FPS_FIELD("attempt", fps_reservation, attempt, UINT),
    FPS_FIELD("bytes", fps_reservation, bytes, UINT),
    FPS_FIELD("wait_ms", fps_reservation, wait_ms, UINT),
    FPS_FIELD("granted", fps_reservation, granted, BOOL));

FPS_WIRE_SCHEMA(fps_blob_chunk,
    FPS_FIELD("digest", fps_blob_chunk, digest, PLAIN),
    FPS_FIELD("size_bytes", fps_blob_chunk, size_bytes, UINT),
    FPS_FIELD("offset", fps_blob_chunk, offset, UINT),
    FPS_FIELD("data", fps_blob_chunk, data, BYTES),
    FPS_FIELD("upload", fps_blob_chunk, upload, UINT));

FPS_WIRE_SCHEMA(fps_blob_query,
    FPS_PACKED("digests", fps_blob_query, digests),
    FPS_FIELD("verify", fps_blob_query, verify, BOOL));

FPS_WIRE_SCHEMA(fps_ref,
    FPS_FIELD("key", fps_ref, key, PLAIN),
    FPS_FIELD("digest", fps_ref, digest, PLAIN));

FPS_WIRE_SCHEMA(fps_verify_request,
    FPS_FIELD("repair", fps_verify_request, repair, BOOL));

FPS_WIRE_SCHEMA(fps_pin,
    FPS_FIELD("undo", fps_pin, undo, BOOL));

FPS_WIRE_SCHEMA(fps_prune_request,
    FPS_FIELD("before", fps_prune_request, before, TEXT),
    FPS_FIELD("limited", fps_prune_request, limited, BOOL),
    FPS_FIELD("most_bytes", fps_prune_request, max_bytes, UINT),
    FPS_FIELD("dry_run", fps_prune_request, dry_run, BOOL),
    FPS_FIELD("unfetched", fps_prune_request, unfetched, BOOL),
    FPS_FIELD("user", fps_prune_request, user, TEXT));

static FPS_WIRE_SCHEMA(fps_input_record,
    FPS_FIELD("key", fps_input_record, key, TEXT),
    FPS_FIELD("content", fps_input_record, content, PLAIN),
    FPS_FIELD("size_bytes", fps_input_record, size_bytes, UINT),
    FPS_FIELD("listing", fps_input_record, listing, PLAIN));

FPS_WIRE_SCHEMA(fps_submission,
    FPS_FIELD("id", fps_submission, id, TEXT),
    FPS_FIELD("owner", fps_submission, owner, TEXT),
    FPS_FIELD("is_owner_proved", fps_submission, is_owner_proved, BOOL),
    FPS_FIELD("job", fps_submission, job, TEXT),
    FPS_FIELD("plan", fps_submission, plan, PLAIN),
    FPS_FIELD("prepare_seconds", fps_submission, prepare_seconds, REAL),
    FPS_NESTED("inputs", fps_submission, inputs, LIST, fps_input_record),
    FPS_FIELD("reproduces", fps_submission, reproduces, TEXT),
    FPS_FIELD("script", fps_submission, replay_log, TEXT),
    FPS_FIELD("version", fps_submission, version, TEXT));

FPS_WIRE_SCHEMA(fps_run_description,
    FPS_NESTED("submission", fps_run_description, submission, STRUCT, fps_submission),
    FPS_FIELD("patience_ms", fps_run_description, retry_timeout_ms, UINT),
    FPS_FIELD("threads", fps_run_description, threads, UINT),
    FPS_FIELD("run_bytes", fps_run_description, run_bytes, UINT),
    FPS_FIELD("granted_bytes", fps_run_description, granted_bytes, UINT),
    FPS_FIELD("available_bytes", fps_run_description, available_bytes, UINT));

FPS_WIRE_SCHEMA(fps_stream_batch,
    FPS_FIELD("id", fps_stream_batch, id, TEXT),
    FPS_FIELD("round", fps_stream_batch, round, UINT),
    FPS_FIELD("data", fps_stream_batch, data, BYTES),
    FPS_FIELD("table", fps_stream_batch, table, UINT),
    FPS_FIELD("wait_ms", fps_stream_batch, wait_ms, UINT),
    FPS_FIELD("is_fed", fps_stream_batch, has_batch, BOOL));

FPS_WIRE_SCHEMA(fps_job_query,
    FPS_FIELD("id", fps_job_query, id, TEXT),
    FPS_FIELD("revision", fps_job_query, revision, UINT),
    FPS_FIELD("wait_ms", fps_job_query, wait_ms, UINT));

FPS_WIRE_SCHEMA(fps_result,
    FPS_PACKED("tables", fps_result, tables));

FPS_WIRE_SCHEMA(fps_job_record,
    FPS_FIELD("revision", fps_job_record, revision, UINT),
    FPS_FIELD("summary", fps_job_record, summary, TEXT),
    FPS_NESTED("submission", fps_job_record, submission, STRUCT, fps_submission),
    FPS_NESTED("result", fps_job_record, result, STRUCT, fps_result));

FPS_WIRE_SCHEMA(fps_import,
    FPS_NESTED("record", fps_import, record, STRUCT, fps_job_record),
    FPS_FIELD("ended", fps_import, ended, BOOL),
    FPS_FIELD("rounds", fps_import, rounds, TEXT),
    FPS_FIELD("events", fps_import, events, TEXT));

static FPS_WIRE_SCHEMA(fps_job_filter,
    FPS_FIELD("name", fps_job_filter, name, TEXT),
    FPS_FIELD("app", fps_job_filter, app, TEXT),
    FPS_FIELD("state", fps_job_filter, state, TEXT),
    FPS_FIELD("since", fps_job_filter, since, TEXT),
    FPS_FIELD("before", fps_job_filter, before, TEXT));

FPS_WIRE_SCHEMA(fps_page_query,
    FPS_FIELD("job", fps_page_query, job, TEXT),
    FPS_FIELD("after", fps_page_query, after, UINT),
    FPS_NESTED("filter", fps_page_query, filter, STRUCT, fps_job_filter));

FPS_WIRE_SCHEMA(fps_page,
    FPS_FIELD("last", fps_page, last, UINT),
    FPS_FIELD("text", fps_page, text, TEXT));

FPS_WIRE_SCHEMA(fps_json_reply,
    FPS_FIELD("json", fps_json_reply, json, TEXT));

FPS_WIRE_SCHEMA(fps_notification,
    FPS_FIELD("last", fps_notification, last, UINT));
/* clang-format on */
