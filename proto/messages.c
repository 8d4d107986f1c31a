#include "proto/messages.h"

/* clang-format off */
FPS_SCHEMA(fps_request_header,
    FPS_FIELD("version", fps_request_header, version, UINT),
    FPS_FIELD("method", fps_request_header, method, TEXT),
    FPS_FIELD("deadline_ms", fps_request_header, deadline_ms, UINT));

FPS_SCHEMA(fps_reply_header,
    FPS_FIELD("status", fps_reply_header, status, UINT),
    FPS_FIELD("message", fps_reply_header, message, TEXT));

FPS_SCHEMA(fps_handshake,
    FPS_FIELD("nonce", fps_handshake, nonce, PLAIN),
    FPS_FIELD("proof", fps_handshake, proof, PLAIN),
    FPS_FIELD("key", fps_handshake, key, PLAIN),
    FPS_FIELD("signature", fps_handshake, signature, PLAIN));

FPS_SCHEMA(fps_beat,
    FPS_FIELD("name", fps_beat, name, TEXT),
    FPS_FIELD("incarnation", fps_beat, incarnation, UINT),
    FPS_FIELD("threads", fps_beat, threads, UINT),
    FPS_FIELD("memory_bytes", fps_beat, memory_bytes, UINT),
    FPS_FIELD("generation", fps_beat, generation, UINT),
    FPS_FIELD("wait_ms", fps_beat, wait_ms, UINT),
    FPS_FIELD("version", fps_beat, version, TEXT),
    FPS_FIELD("cpu", fps_beat, cpu, TEXT),
    FPS_FIELD("datasets", fps_beat, datasets, TEXT));

FPS_SCHEMA(fps_beat_reply,
    FPS_FIELD("id", fps_beat_reply, id, UINT),
    FPS_FIELD("generation", fps_beat_reply, generation, UINT),
    FPS_PACKED("runs", fps_beat_reply, runs),
    FPS_FIELD("gaugings", fps_beat_reply, gaugings, UINT),
    FPS_FIELD("worker_token", fps_beat_reply, worker_token, PLAIN),
    FPS_FIELD("user_token", fps_beat_reply, user_token, PLAIN));

FPS_SCHEMA(fps_gauging,
    FPS_NESTED("worker", fps_gauging, worker, STRUCT, fps_beat),
    FPS_FIELD("gauge", fps_gauging, gauge, PLAIN),
    FPS_FIELD("padding", fps_gauging, padding, BYTES));

FPS_SCHEMA(fps_drain,
    FPS_FIELD("name", fps_drain, name, TEXT),
    FPS_FIELD("undo", fps_drain, undo, BOOL));

FPS_SCHEMA(fps_run_query,
    FPS_FIELD("run", fps_run_query, run, UINT),
    FPS_FIELD("round", fps_run_query, round, UINT));

static FPS_SCHEMA(fps_table_use,
    FPS_FIELD("read", fps_table_use, read, BOOL),
    FPS_FIELD("combine", fps_table_use, combine, UINT),
    FPS_FIELD("fraction_bits", fps_table_use, fraction_bits, INT));

static FPS_SCHEMA(fps_descent,
    FPS_FIELD("rule", fps_descent, rule, UINT),
    FPS_FIELD("penalized", fps_descent, penalized, UINT),
    FPS_FIELD("l2", fps_descent, l2, REAL),
    FPS_FIELD("l1", fps_descent, l1, REAL),
    FPS_FIELD("rate", fps_descent, rate, REAL),
    FPS_FIELD("momentum", fps_descent, momentum, REAL),
    FPS_FIELD("steps", fps_descent, steps, UINT),
    FPS_FIELD("roots", fps_descent, roots, BOOL),
    FPS_FIELD("accept", fps_descent, accept, BOOL),
    FPS_FIELD("pair", fps_descent, pair, UINT),
    FPS_FIELD("pairs", fps_descent, pairs, UINT),
    FPS_FIELD("along_gradient", fps_descent, along_gradient, REAL),
    FPS_FIELD("along_s", fps_descent, along_s, PLAIN),
    FPS_FIELD("along_y", fps_descent, along_y, PLAIN));
FPS_SCHEMA(fps_step,
    FPS_FIELD("kind", fps_step, kind, UINT),
    FPS_FIELD("group", fps_step, group, UINT),
    FPS_FIELD("args", fps_step, args, PLAIN),
    FPS_NESTED("tables", fps_step, tables, SLOTS, fps_table_use),
    FPS_NESTED("descent", fps_step, descent, STRUCT, fps_descent),
    FPS_FIELD("sampled", fps_step, sampled, BOOL),
    FPS_FIELD("is_fed", fps_step, is_fed, BOOL),
    FPS_FIELD("alone", fps_step, alone, BOOL),
    FPS_FIELD("least_effort", fps_step, least_effort, REAL));

FPS_SCHEMA(fps_task,
    FPS_FIELD("attempt", fps_task, attempt, UINT),
    FPS_FIELD("round", fps_task, round, UINT),
    FPS_FIELD("probe", fps_task, probe, BOOL),
    FPS_NESTED("step", fps_task, step, STRUCT, fps_step),
    FPS_FIELD("budget_seconds", fps_task, budget_seconds, REAL),
    FPS_FIELD("versions", fps_task, versions, PLAIN),
    FPS_PACKED("units", fps_task, units),
    FPS_PACKED("states", fps_task, states),
    FPS_PACKED("exports", fps_task, exports),
    FPS_PACKED("weights", fps_task, weights),
    FPS_FIELD("lingers", fps_task, lingers, BOOL),
    FPS_FIELD("effort", fps_task, effort, REAL),
    FPS_FIELD("accepted", fps_task, accepted, UINT),
    FPS_FIELD("feed", fps_task, feed, BYTES));

FPS_SCHEMA(fps_report,
    FPS_FIELD("attempt", fps_report, attempt, UINT),
    FPS_FIELD("error", fps_report, error, TEXT),
    FPS_PACKED("pushes", fps_report, pushes),
    FPS_FIELD("passes", fps_report, passes, UINT),
    FPS_FIELD("load_seconds", fps_report, load_seconds, REAL),
    FPS_FIELD("pull_seconds", fps_report, pull_seconds, REAL),
    FPS_FIELD("compute_seconds", fps_report, compute_seconds, REAL),
    FPS_FIELD("push_seconds", fps_report, push_seconds, REAL),
    FPS_FIELD("loaded_bytes", fps_report, loaded_bytes, UINT),
    FPS_FIELD("pulled_bytes", fps_report, pulled_bytes, UINT),
    FPS_FIELD("pushed_bytes", fps_report, pushed_bytes, UINT),
    FPS_FIELD("fetch_cpu_seconds", fps_report, fetch_cpu_seconds, REAL),
    FPS_PACKED("stage_seconds", fps_report, stage_seconds),
    FPS_FIELD("cached_bytes", fps_report, cached_bytes, UINT),
    FPS_PACKED("cpu_seconds", fps_report, cpu_seconds),
    FPS_PACKED("totals", fps_report, totals));

FPS_SCHEMA(fps_task_request,
    FPS_FIELD("run", fps_task_request, run, UINT),
    FPS_FIELD("worker", fps_task_request, worker, UINT),
    FPS_FIELD("wait_ms", fps_task_request, wait_ms, UINT),
    FPS_NESTED("report", fps_task_request, report, STRUCT, fps_report),
    FPS_FIELD("cut_off", fps_task_request, cut_off, TEXT));

FPS_SCHEMA(fps_wishes,
    FPS_PACKED("units", fps_wishes, units),
    FPS_FIELD("cancelled", fps_wishes, cancelled, UINT));
static FPS_SCHEMA(fps_site_news,
    FPS_FIELD("survey", fps_site_news, survey, BYTES),
    FPS_FIELD("records", fps_site_news, records, UINT),
    FPS_FIELD("content", fps_site_news, content, PLAIN));

FPS_SCHEMA(fps_fetch_request,
    FPS_FIELD("run", fps_fetch_request, run, UINT),
    FPS_FIELD("worker", fps_fetch_request, worker, UINT),
    FPS_FIELD("wait_ms", fps_fetch_request, wait_ms, UINT),
    FPS_PACKED("loaded", fps_fetch_request, loaded),
    FPS_FIELD("bytes", fps_fetch_request, bytes, UINT),
    FPS_FIELD("seconds", fps_fetch_request, seconds, REAL),
    FPS_FIELD("error", fps_fetch_request, error, TEXT),
    FPS_FIELD("unfit", fps_fetch_request, unfit, BOOL),
    FPS_FIELD("unready", fps_fetch_request, unready, BOOL),
    FPS_FIELD("metric_names", fps_fetch_request, metric_names, TEXT),
    FPS_FIELD("plugin", fps_fetch_request, plugin, PLAIN),
    FPS_FIELD("cancelled", fps_fetch_request, cancelled, UINT),
    FPS_NESTED("site", fps_fetch_request, site, STRUCT, fps_site_news));

static FPS_SCHEMA(fps_range,
    FPS_FIELD("table", fps_range, table, UINT),
    FPS_FIELD("shard", fps_range, shard, UINT),
    FPS_FIELD("mask", fps_range, mask, BYTES),
    FPS_FIELD("slot", fps_range, slot, UINT));

static FPS_SCHEMA(fps_state_range,
    FPS_FIELD("unit", fps_state_range, unit, UINT),
    FPS_FIELD("offset", fps_state_range, offset, UINT));

FPS_SCHEMA(fps_pull,
    FPS_FIELD("run", fps_pull, run, UINT),
    FPS_FIELD("round", fps_pull, round, UINT),
    FPS_FIELD("any_round", fps_pull, any_round, BOOL),
    FPS_NESTED("ranges", fps_pull, ranges, LIST, fps_range),
    FPS_NESTED("states", fps_pull, states, LIST, fps_state_range));

static FPS_SCHEMA(fps_piece,
    FPS_FIELD("table", fps_piece, table, UINT),
    FPS_FIELD("first", fps_piece, first, UINT),
    FPS_FIELD("encoding", fps_piece, encoding, UINT),
    FPS_FIELD("data", fps_piece, data, BYTES),
    FPS_FIELD("cells", fps_piece, cells, UINT),
    FPS_FIELD("slot", fps_piece, slot, UINT));

static FPS_SCHEMA(fps_state_piece,
    FPS_FIELD("unit", fps_state_piece, unit, UINT),
    FPS_FIELD("offset", fps_state_piece, offset, UINT),
    FPS_FIELD("size_bytes", fps_state_piece, size_bytes, UINT),
    FPS_FIELD("data", fps_state_piece, data, BYTES));

FPS_SCHEMA(fps_parcel,
    FPS_NESTED("pieces", fps_parcel, pieces, LIST, fps_piece),
    FPS_NESTED("states", fps_parcel, states, LIST, fps_state_piece));

FPS_SCHEMA(fps_push,
    FPS_FIELD("run", fps_push, run, UINT),
    FPS_FIELD("round", fps_push, round, UINT),
    FPS_FIELD("attempt", fps_push, attempt, UINT),
    FPS_FIELD("sequence", fps_push, sequence, UINT),
    FPS_NESTED("parcel", fps_push, parcel, STRUCT, fps_parcel),
    FPS_FIELD("any_round", fps_push, any_round, BOOL));

FPS_SCHEMA(fps_opening,
    FPS_FIELD("run", fps_opening, run, UINT),
    FPS_FIELD("round", fps_opening, round, UINT),
    FPS_FIELD("plan", fps_opening, plan, BYTES),
    FPS_FIELD("index", fps_opening, index, UINT),
    FPS_FIELD("servers", fps_opening, servers, UINT));

static FPS_SCHEMA(fps_accepted,
    FPS_FIELD("attempt", fps_accepted, attempt, UINT),
    FPS_FIELD("pushes", fps_accepted, pushes, UINT),
    FPS_FIELD("weight", fps_accepted, weight, REAL),
    FPS_FIELD("size", fps_accepted, size, REAL));

FPS_SCHEMA(fps_commit,
    FPS_FIELD("run", fps_commit, run, UINT),
    FPS_FIELD("round", fps_commit, round, UINT),
    FPS_NESTED("step", fps_commit, step, STRUCT, fps_step),
    FPS_NESTED("accepted", fps_commit, accepted, LIST, fps_accepted),
    FPS_FIELD("scale", fps_commit, scale, REAL),
    FPS_FIELD("lingering", fps_commit, lingering, UINT),
    FPS_FIELD("robust", fps_commit, robust, BOOL),
    FPS_FIELD("rule", fps_commit, rule, UINT),
    FPS_FIELD("faulty", fps_commit, faulty, UINT));
FPS_SCHEMA(fps_commit_reply,
    FPS_PACKED("measures", fps_commit_reply, measures));

FPS_SCHEMA(fps_chunk,
    FPS_FIELD("digest", fps_chunk, digest, PLAIN),
    FPS_FIELD("size_bytes", fps_chunk, size_bytes, UINT),
    FPS_FIELD("offset", fps_chunk, offset, UINT),
    FPS_FIELD("data", fps_chunk, data, BYTES),
    FPS_FIELD("upload", fps_chunk, upload, UINT));

FPS_SCHEMA(fps_blob_query,
    FPS_PACKED("digests", fps_blob_query, digests),
    FPS_FIELD("verify", fps_blob_query, verify, BOOL));

FPS_SCHEMA(fps_link,
    FPS_FIELD("key", fps_link, key, PLAIN),
    FPS_FIELD("digest", fps_link, digest, PLAIN));

FPS_SCHEMA(fps_hold,
    FPS_FIELD("undo", fps_hold, undo, BOOL));

FPS_SCHEMA(fps_pruning,
    FPS_FIELD("before", fps_pruning, before, TEXT),
    FPS_FIELD("limited", fps_pruning, limited, BOOL),
    FPS_FIELD("most_bytes", fps_pruning, most_bytes, UINT),
    FPS_FIELD("dry_run", fps_pruning, dry_run, BOOL));

static FPS_SCHEMA(fps_input_record,
    FPS_FIELD("key", fps_input_record, key, TEXT),
    FPS_FIELD("content", fps_input_record, content, PLAIN),
    FPS_FIELD("size_bytes", fps_input_record, size_bytes, UINT),
    FPS_FIELD("listing", fps_input_record, listing, PLAIN));

FPS_SCHEMA(fps_submission,
    FPS_FIELD("id", fps_submission, id, TEXT),
    FPS_FIELD("owner", fps_submission, owner, TEXT),
    FPS_FIELD("job", fps_submission, job, TEXT),
    FPS_FIELD("plan", fps_submission, plan, PLAIN),
    FPS_FIELD("prepare_seconds", fps_submission, prepare_seconds, REAL),
    FPS_NESTED("inputs", fps_submission, inputs, LIST, fps_input_record),
    FPS_FIELD("reproduces", fps_submission, reproduces, TEXT),
    FPS_FIELD("script", fps_submission, script, TEXT));

FPS_SCHEMA(fps_server_address,
    FPS_FIELD("url", fps_server_address, url, TEXT));

FPS_SCHEMA(fps_run_description,
    FPS_NESTED("submission", fps_run_description, submission, STRUCT, fps_submission),
    FPS_NESTED("servers", fps_run_description, servers, LIST, fps_server_address),
    FPS_FIELD("patience_ms", fps_run_description, patience_ms, UINT));

FPS_SCHEMA(fps_feeding,
    FPS_FIELD("id", fps_feeding, id, TEXT),
    FPS_FIELD("round", fps_feeding, round, UINT),
    FPS_FIELD("data", fps_feeding, data, BYTES),
    FPS_FIELD("table", fps_feeding, table, UINT),
    FPS_FIELD("wait_ms", fps_feeding, wait_ms, UINT),
    FPS_FIELD("is_fed", fps_feeding, is_fed, BOOL));

FPS_SCHEMA(fps_job_query,
    FPS_FIELD("id", fps_job_query, id, TEXT),
    FPS_FIELD("revision", fps_job_query, revision, UINT),
    FPS_FIELD("wait_ms", fps_job_query, wait_ms, UINT));

FPS_SCHEMA(fps_result,
    FPS_PACKED("tables", fps_result, tables));

FPS_SCHEMA(fps_job_record,
    FPS_FIELD("revision", fps_job_record, revision, UINT),
    FPS_FIELD("summary", fps_job_record, summary, TEXT),
    FPS_NESTED("submission", fps_job_record, submission, STRUCT, fps_submission),
    FPS_NESTED("result", fps_job_record, result, STRUCT, fps_result));

FPS_SCHEMA(fps_import,
    FPS_NESTED("record", fps_import, record, STRUCT, fps_job_record),
    FPS_FIELD("ended", fps_import, ended, BOOL),
    FPS_FIELD("rounds", fps_import, rounds, TEXT),
    FPS_FIELD("events", fps_import, events, TEXT));

static FPS_SCHEMA(fps_job_filter,
    FPS_FIELD("name", fps_job_filter, name, TEXT),
    FPS_FIELD("app", fps_job_filter, app, TEXT),
    FPS_FIELD("state", fps_job_filter, state, TEXT),
    FPS_FIELD("since", fps_job_filter, since, TEXT),
    FPS_FIELD("before", fps_job_filter, before, TEXT));

FPS_SCHEMA(fps_page_query,
    FPS_FIELD("job", fps_page_query, job, TEXT),
    FPS_FIELD("after", fps_page_query, after, UINT),
    FPS_NESTED("filter", fps_page_query, filter, STRUCT, fps_job_filter));

FPS_SCHEMA(fps_page,
    FPS_FIELD("last", fps_page, last, UINT),
    FPS_FIELD("text", fps_page, text, TEXT));

FPS_SCHEMA(fps_document,
    FPS_FIELD("json", fps_document, json, TEXT));

FPS_SCHEMA(fps_hint,
    FPS_FIELD("last", fps_hint, last, UINT));
/* clang-format on */
