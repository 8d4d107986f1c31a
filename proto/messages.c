#include "proto/messages.h"

/* clang-format off */
FPS_SCHEMA(fps_request_header,
    FPS_FIELD(fps_request_header, version, UINT),
    FPS_FIELD(fps_request_header, method, TEXT),
    FPS_FIELD(fps_request_header, deadline_ms, UINT));

FPS_SCHEMA(fps_reply_header,
    FPS_FIELD(fps_reply_header, status, UINT),
    FPS_FIELD(fps_reply_header, message, TEXT));

FPS_SCHEMA(fps_handshake,
    FPS_FIELD(fps_handshake, nonce, PLAIN),
    FPS_FIELD(fps_handshake, proof, PLAIN),
    FPS_FIELD(fps_handshake, key, PLAIN),
    FPS_FIELD(fps_handshake, signature, PLAIN));

FPS_SCHEMA(fps_beat,
    FPS_FIELD(fps_beat, name, TEXT),
    FPS_FIELD(fps_beat, incarnation, UINT),
    FPS_FIELD(fps_beat, threads, UINT),
    FPS_FIELD(fps_beat, memory_bytes, UINT),
    FPS_FIELD(fps_beat, generation, UINT),
    FPS_FIELD(fps_beat, wait_ms, UINT),
    FPS_FIELD(fps_beat, version, TEXT),
    FPS_FIELD(fps_beat, cpu, TEXT),
    FPS_FIELD(fps_beat, datasets, TEXT));

FPS_SCHEMA(fps_beat_reply,
    FPS_FIELD(fps_beat_reply, id, UINT),
    FPS_FIELD(fps_beat_reply, generation, UINT),
    FPS_PACKED(fps_beat_reply, runs),
    FPS_FIELD(fps_beat_reply, gaugings, UINT),
    FPS_FIELD(fps_beat_reply, worker_token, PLAIN),
    FPS_FIELD(fps_beat_reply, user_token, PLAIN));

FPS_SCHEMA(fps_gauging,
    FPS_NESTED(fps_gauging, worker, STRUCT, fps_beat),
    FPS_FIELD(fps_gauging, gauge, PLAIN),
    FPS_FIELD(fps_gauging, padding, BYTES));

FPS_SCHEMA(fps_drain,
    FPS_FIELD(fps_drain, name, TEXT),
    FPS_FIELD(fps_drain, undo, BOOL));

FPS_SCHEMA(fps_run_query,
    FPS_FIELD(fps_run_query, run, UINT),
    FPS_FIELD(fps_run_query, round, UINT));

static FPS_SCHEMA(fps_table_use,
    FPS_FIELD(fps_table_use, read, BOOL),
    FPS_FIELD(fps_table_use, combine, UINT),
    FPS_FIELD(fps_table_use, fraction_bits, INT));

static FPS_SCHEMA(fps_descent,
    FPS_FIELD(fps_descent, rule, UINT),
    FPS_FIELD(fps_descent, penalized, UINT),
    FPS_FIELD(fps_descent, l2, REAL),
    FPS_FIELD(fps_descent, l1, REAL),
    FPS_FIELD(fps_descent, rate, REAL),
    FPS_FIELD(fps_descent, momentum, REAL),
    FPS_FIELD(fps_descent, steps, UINT),
    FPS_FIELD(fps_descent, roots, BOOL),
    FPS_FIELD(fps_descent, accept, BOOL),
    FPS_FIELD(fps_descent, pair, UINT),
    FPS_FIELD(fps_descent, pairs, UINT),
    FPS_FIELD(fps_descent, along_gradient, REAL),
    FPS_FIELD(fps_descent, along_s, PLAIN),
    FPS_FIELD(fps_descent, along_y, PLAIN));
FPS_SCHEMA(fps_step,
    FPS_FIELD(fps_step, kind, UINT),
    FPS_FIELD(fps_step, group, UINT),
    FPS_FIELD(fps_step, args, PLAIN),
    FPS_NESTED(fps_step, tables, SLOTS, fps_table_use),
    FPS_NESTED(fps_step, descent, STRUCT, fps_descent),
    FPS_FIELD(fps_step, sampled, BOOL),
    FPS_FIELD(fps_step, is_fed, BOOL),
    FPS_FIELD(fps_step, alone, BOOL),
    FPS_FIELD(fps_step, least_effort, REAL));

FPS_SCHEMA(fps_task,
    FPS_FIELD(fps_task, attempt, UINT),
    FPS_FIELD(fps_task, round, UINT),
    FPS_FIELD(fps_task, probe, BOOL),
    FPS_NESTED(fps_task, step, STRUCT, fps_step),
    FPS_FIELD(fps_task, budget_seconds, REAL),
    FPS_FIELD(fps_task, versions, PLAIN),
    FPS_PACKED(fps_task, units),
    FPS_PACKED(fps_task, states),
    FPS_PACKED(fps_task, exports),
    FPS_PACKED(fps_task, weights),
    FPS_FIELD(fps_task, lingers, BOOL),
    FPS_FIELD(fps_task, effort, REAL),
    FPS_FIELD(fps_task, accepted, UINT),
    FPS_FIELD(fps_task, feed, BYTES));

FPS_SCHEMA(fps_report,
    FPS_FIELD(fps_report, attempt, UINT),
    FPS_FIELD(fps_report, error, TEXT),
    FPS_PACKED(fps_report, pushes),
    FPS_FIELD(fps_report, passes, UINT),
    FPS_FIELD(fps_report, load_seconds, REAL),
    FPS_FIELD(fps_report, pull_seconds, REAL),
    FPS_FIELD(fps_report, compute_seconds, REAL),
    FPS_FIELD(fps_report, push_seconds, REAL),
    FPS_FIELD(fps_report, loaded_bytes, UINT),
    FPS_FIELD(fps_report, pulled_bytes, UINT),
    FPS_FIELD(fps_report, pushed_bytes, UINT),
    FPS_FIELD(fps_report, fetch_cpu_seconds, REAL),
    FPS_PACKED(fps_report, stage_seconds),
    FPS_FIELD(fps_report, cached_bytes, UINT),
    FPS_PACKED(fps_report, cpu_seconds),
    FPS_PACKED(fps_report, totals));

FPS_SCHEMA(fps_task_request,
    FPS_FIELD(fps_task_request, run, UINT),
    FPS_FIELD(fps_task_request, worker, UINT),
    FPS_FIELD(fps_task_request, wait_ms, UINT),
    FPS_NESTED(fps_task_request, report, STRUCT, fps_report),
    FPS_FIELD(fps_task_request, cut_off, TEXT));

FPS_SCHEMA(fps_wishes,
    FPS_PACKED(fps_wishes, units),
    FPS_FIELD(fps_wishes, cancelled, UINT));
static FPS_SCHEMA(fps_site_news,
    FPS_FIELD(fps_site_news, survey, BYTES),
    FPS_FIELD(fps_site_news, records, UINT),
    FPS_FIELD(fps_site_news, content, PLAIN));

FPS_SCHEMA(fps_fetch_request,
    FPS_FIELD(fps_fetch_request, run, UINT),
    FPS_FIELD(fps_fetch_request, worker, UINT),
    FPS_FIELD(fps_fetch_request, wait_ms, UINT),
    FPS_PACKED(fps_fetch_request, loaded),
    FPS_FIELD(fps_fetch_request, bytes, UINT),
    FPS_FIELD(fps_fetch_request, seconds, REAL),
    FPS_FIELD(fps_fetch_request, error, TEXT),
    FPS_FIELD(fps_fetch_request, unfit, BOOL),
    FPS_FIELD(fps_fetch_request, unready, BOOL),
    FPS_FIELD(fps_fetch_request, metric_names, TEXT),
    FPS_FIELD(fps_fetch_request, plugin, PLAIN),
    FPS_FIELD(fps_fetch_request, cancelled, UINT),
    FPS_NESTED(fps_fetch_request, site, STRUCT, fps_site_news));

static FPS_SCHEMA(fps_range,
    FPS_FIELD(fps_range, table, UINT),
    FPS_FIELD(fps_range, shard, UINT),
    FPS_FIELD(fps_range, mask, BYTES),
    FPS_FIELD(fps_range, slot, UINT));

static FPS_SCHEMA(fps_state_range,
    FPS_FIELD(fps_state_range, unit, UINT),
    FPS_FIELD(fps_state_range, offset, UINT));

FPS_SCHEMA(fps_pull,
    FPS_FIELD(fps_pull, run, UINT),
    FPS_FIELD(fps_pull, round, UINT),
    FPS_FIELD(fps_pull, any_round, BOOL),
    FPS_NESTED(fps_pull, ranges, LIST, fps_range),
    FPS_NESTED(fps_pull, states, LIST, fps_state_range));

static FPS_SCHEMA(fps_piece,
    FPS_FIELD(fps_piece, table, UINT),
    FPS_FIELD(fps_piece, first, UINT),
    FPS_FIELD(fps_piece, encoding, UINT),
    FPS_FIELD(fps_piece, data, BYTES),
    FPS_FIELD(fps_piece, cells, UINT),
    FPS_FIELD(fps_piece, slot, UINT));

static FPS_SCHEMA(fps_state_piece,
    FPS_FIELD(fps_state_piece, unit, UINT),
    FPS_FIELD(fps_state_piece, offset, UINT),
    FPS_FIELD(fps_state_piece, size_bytes, UINT),
    FPS_FIELD(fps_state_piece, data, BYTES));

FPS_SCHEMA(fps_parcel,
    FPS_NESTED(fps_parcel, pieces, LIST, fps_piece),
    FPS_NESTED(fps_parcel, states, LIST, fps_state_piece));

FPS_SCHEMA(fps_push,
    FPS_FIELD(fps_push, run, UINT),
    FPS_FIELD(fps_push, round, UINT),
    FPS_FIELD(fps_push, attempt, UINT),
    FPS_FIELD(fps_push, sequence, UINT),
    FPS_NESTED(fps_push, parcel, STRUCT, fps_parcel),
    FPS_FIELD(fps_push, any_round, BOOL));

FPS_SCHEMA(fps_opening,
    FPS_FIELD(fps_opening, run, UINT),
    FPS_FIELD(fps_opening, round, UINT),
    FPS_FIELD(fps_opening, plan, BYTES),
    FPS_FIELD(fps_opening, index, UINT),
    FPS_FIELD(fps_opening, servers, UINT));

static FPS_SCHEMA(fps_accepted,
    FPS_FIELD(fps_accepted, attempt, UINT),
    FPS_FIELD(fps_accepted, pushes, UINT),
    FPS_FIELD(fps_accepted, weight, REAL),
    FPS_FIELD(fps_accepted, size, REAL));

FPS_SCHEMA(fps_commit,
    FPS_FIELD(fps_commit, run, UINT),
    FPS_FIELD(fps_commit, round, UINT),
    FPS_NESTED(fps_commit, step, STRUCT, fps_step),
    FPS_NESTED(fps_commit, accepted, LIST, fps_accepted),
    FPS_FIELD(fps_commit, scale, REAL),
    FPS_FIELD(fps_commit, lingering, UINT),
    FPS_FIELD(fps_commit, robust, BOOL),
    FPS_FIELD(fps_commit, rule, UINT),
    FPS_FIELD(fps_commit, faulty, UINT));
FPS_SCHEMA(fps_commit_reply,
    FPS_PACKED(fps_commit_reply, measures));

FPS_SCHEMA(fps_chunk,
    FPS_FIELD(fps_chunk, digest, PLAIN),
    FPS_FIELD(fps_chunk, size_bytes, UINT),
    FPS_FIELD(fps_chunk, offset, UINT),
    FPS_FIELD(fps_chunk, data, BYTES),
    FPS_FIELD(fps_chunk, upload, UINT));

FPS_SCHEMA(fps_blob_query,
    FPS_PACKED(fps_blob_query, digests),
    FPS_FIELD(fps_blob_query, verify, BOOL));

FPS_SCHEMA(fps_link,
    FPS_FIELD(fps_link, key, PLAIN),
    FPS_FIELD(fps_link, digest, PLAIN));

FPS_SCHEMA(fps_hold,
    FPS_FIELD(fps_hold, undo, BOOL));

FPS_SCHEMA(fps_pruning,
    FPS_FIELD(fps_pruning, before, TEXT),
    FPS_FIELD(fps_pruning, limited, BOOL),
    FPS_FIELD(fps_pruning, most_bytes, UINT),
    FPS_FIELD(fps_pruning, dry_run, BOOL));

static FPS_SCHEMA(fps_input_record,
    FPS_FIELD(fps_input_record, key, TEXT),
    FPS_FIELD(fps_input_record, content, PLAIN),
    FPS_FIELD(fps_input_record, size_bytes, UINT),
    FPS_FIELD(fps_input_record, listing, PLAIN));

FPS_SCHEMA(fps_submission,
    FPS_FIELD(fps_submission, id, TEXT),
    FPS_FIELD(fps_submission, owner, TEXT),
    FPS_FIELD(fps_submission, job, TEXT),
    FPS_FIELD(fps_submission, plan, PLAIN),
    FPS_FIELD(fps_submission, prepare_seconds, REAL),
    FPS_NESTED(fps_submission, inputs, LIST, fps_input_record),
    FPS_FIELD(fps_submission, reproduces, TEXT),
    FPS_FIELD(fps_submission, script, TEXT));

FPS_SCHEMA(fps_server_address,
    FPS_FIELD(fps_server_address, url, TEXT));

FPS_SCHEMA(fps_run_description,
    FPS_NESTED(fps_run_description, submission, STRUCT, fps_submission),
    FPS_NESTED(fps_run_description, servers, LIST, fps_server_address),
    FPS_FIELD(fps_run_description, patience_ms, UINT));

FPS_SCHEMA(fps_feeding,
    FPS_FIELD(fps_feeding, id, TEXT),
    FPS_FIELD(fps_feeding, round, UINT),
    FPS_FIELD(fps_feeding, data, BYTES),
    FPS_FIELD(fps_feeding, table, UINT),
    FPS_FIELD(fps_feeding, wait_ms, UINT),
    FPS_FIELD(fps_feeding, is_fed, BOOL));

FPS_SCHEMA(fps_job_query,
    FPS_FIELD(fps_job_query, id, TEXT),
    FPS_FIELD(fps_job_query, revision, UINT),
    FPS_FIELD(fps_job_query, wait_ms, UINT));

FPS_SCHEMA(fps_result,
    FPS_PACKED(fps_result, tables));

FPS_SCHEMA(fps_job_record,
    FPS_FIELD(fps_job_record, revision, UINT),
    FPS_FIELD(fps_job_record, summary, TEXT),
    FPS_NESTED(fps_job_record, submission, STRUCT, fps_submission),
    FPS_NESTED(fps_job_record, result, STRUCT, fps_result));

FPS_SCHEMA(fps_import,
    FPS_NESTED(fps_import, record, STRUCT, fps_job_record),
    FPS_FIELD(fps_import, ended, BOOL),
    FPS_FIELD(fps_import, rounds, TEXT),
    FPS_FIELD(fps_import, events, TEXT));

static FPS_SCHEMA(fps_job_filter,
    FPS_FIELD(fps_job_filter, name, TEXT),
    FPS_FIELD(fps_job_filter, app, TEXT),
    FPS_FIELD(fps_job_filter, state, TEXT),
    FPS_FIELD(fps_job_filter, since, TEXT),
    FPS_FIELD(fps_job_filter, before, TEXT));

FPS_SCHEMA(fps_page_query,
    FPS_FIELD(fps_page_query, job, TEXT),
    FPS_FIELD(fps_page_query, after, UINT),
    FPS_NESTED(fps_page_query, filter, STRUCT, fps_job_filter));

FPS_SCHEMA(fps_page,
    FPS_FIELD(fps_page, last, UINT),
    FPS_FIELD(fps_page, text, TEXT));

FPS_SCHEMA(fps_document,
    FPS_FIELD(fps_document, json, TEXT));

FPS_SCHEMA(fps_hint,
    FPS_FIELD(fps_hint, last, UINT));
/* clang-format on */
