#include "proto/wire/tables.h"

/* clang-format off */
FPS_WIRE_SCHEMA(fps_server_address,
    FPS_FIELD("url", fps_server_address, url, TEXT));

FPS_WIRE_SCHEMA(fps_shard_map,
    FPS_FIELD("version", fps_shard_map, version, UINT),
    FPS_NESTED("servers", fps_shard_map, servers, LIST, fps_server_address),
    FPS_FIELD("owners", fps_shard_map, owners, BYTES));

static FPS_WIRE_SCHEMA(fps_table_use,
    FPS_FIELD("read", fps_table_use, read, BOOL),
    FPS_FIELD("combine", fps_table_use, combine, UINT),
    FPS_FIELD("fraction_bits", fps_table_use, fraction_bits, INT));

static FPS_WIRE_SCHEMA(fps_optimizer_step,
    FPS_FIELD("rule", fps_optimizer_step, kind, UINT),
    FPS_FIELD("penalized", fps_optimizer_step, penalized, UINT),
    FPS_FIELD("l2", fps_optimizer_step, l2, REAL),
    FPS_FIELD("l1", fps_optimizer_step, l1, REAL),
    FPS_FIELD("rate", fps_optimizer_step, rate, REAL),
    FPS_FIELD("momentum", fps_optimizer_step, momentum, REAL),
    FPS_FIELD("steps", fps_optimizer_step, steps, UINT),
    FPS_FIELD("rate_drop", fps_optimizer_step, rate_drop, REAL),
    FPS_FIELD("catches_up", fps_optimizer_step, catches_up, BOOL),
    FPS_FIELD("roots", fps_optimizer_step, roots, BOOL),
    FPS_FIELD("accept", fps_optimizer_step, accept, BOOL),
    FPS_FIELD("pair", fps_optimizer_step, pair, UINT),
    FPS_FIELD("pairs", fps_optimizer_step, pairs, UINT),
    FPS_FIELD("along_gradient", fps_optimizer_step, along_gradient, REAL),
    FPS_FIELD("along_s", fps_optimizer_step, along_s, PLAIN),
    FPS_FIELD("along_y", fps_optimizer_step, along_y, PLAIN));
FPS_WIRE_SCHEMA(fps_step,
    FPS_FIELD("kind", fps_step, kind, UINT),
    FPS_FIELD("group", fps_step, group, UINT),
    FPS_FIELD("args", fps_step, args, PLAIN),
    FPS_NESTED("tables", fps_step, tables, ARRAY, fps_table_use),
    FPS_NESTED("descent", fps_step, optimizer, STRUCT, fps_optimizer_step),
    FPS_FIELD("sampled", fps_step, sampled, BOOL),
    FPS_FIELD("is_fed", fps_step, takes_batch, BOOL),
    FPS_FIELD("alone", fps_step, single_unit, BOOL),
    FPS_FIELD("least_effort", fps_step, min_work_fraction, REAL),
    FPS_FIELD("skipped_rounds", fps_step, skipped_rounds, UINT));

FPS_WIRE_SCHEMA(flexps_spec,
    FPS_FIELD("width", flexps_spec, width, UINT),
    FPS_FIELD("rows", flexps_spec, rows, UINT),
    FPS_FIELD("type", flexps_spec, type, UINT),
    FPS_FIELD("init", flexps_spec, init, UINT),
    FPS_FIELD("init_scale", flexps_spec, init_scale, REAL),
    FPS_FIELD("seed", flexps_spec, seed, UINT),
    FPS_FIELD("optimizer", flexps_spec, optimizer, UINT),
    FPS_FIELD("learning_rate", flexps_spec, learning_rate, REAL),
    FPS_FIELD("momentum", flexps_spec, momentum, REAL),
    FPS_FIELD("l1", flexps_spec, l1, REAL),
    FPS_FIELD("l2", flexps_spec, l2, REAL),
    FPS_FIELD("sync", flexps_spec, sync, UINT),
    FPS_FIELD("staleness", flexps_spec, staleness, UINT),
    FPS_FIELD("memory_bytes", flexps_spec, memory_bytes, UINT),
    FPS_FIELD("checkpoint_seconds", flexps_spec, checkpoint_seconds, REAL));

static FPS_WIRE_SCHEMA(fps_chunk,
    FPS_FIELD("table", fps_chunk, table, UINT),
    FPS_FIELD("shard", fps_chunk, shard, UINT),
    FPS_FIELD("first", fps_chunk, first, UINT),
    FPS_FIELD("count", fps_chunk, count, UINT),
    FPS_ZERO_COPY("keys", fps_chunk, keys),
    FPS_ZERO_COPY("data", fps_chunk, data),
    FPS_FIELD("encoding", fps_chunk, encoding, UINT),
    FPS_FIELD("exponent", fps_chunk, exponent, INT),
    FPS_FIELD("column", fps_chunk, column, UINT),
    FPS_FIELD("more_columns", fps_chunk, more_columns, UINT),
    FPS_FIELD("part", fps_chunk, part, UINT),
    FPS_FIELD("mask", fps_chunk, mask, BYTES),
    FPS_FIELD("since", fps_chunk, since, UINT));

FPS_WIRE_SCHEMA(fps_pull,
    FPS_FIELD("run", fps_pull, run, UINT),
    FPS_FIELD("round", fps_pull, round, UINT),
    FPS_FIELD("any_round", fps_pull, any_round, BOOL),
    FPS_NESTED("chunks", fps_pull, chunks, LIST, fps_chunk));

FPS_WIRE_SCHEMA(fps_rows_reply,
    FPS_FIELD("round", fps_rows_reply, round, UINT),
    FPS_FIELD("version", fps_rows_reply, version, UINT),
    FPS_NESTED("chunks", fps_rows_reply, chunks, LIST, fps_chunk));

FPS_WIRE_SCHEMA(fps_push,
    FPS_FIELD("run", fps_push, run, UINT),
    FPS_FIELD("round", fps_push, round, UINT),
    FPS_FIELD("any_round", fps_push, any_round, BOOL),
    FPS_FIELD("sender", fps_push, head.sender, UINT),
    FPS_FIELD("sequence", fps_push, head.sequence, UINT),
    FPS_FIELD("mode", fps_push, head.mode, UINT),
    FPS_FIELD("assign", fps_push, head.assign, BOOL),
    FPS_FIELD("learning_rate", fps_push, head.learning_rate, REAL),
    FPS_FIELD("pull", fps_push, pull, BOOL),
    FPS_NESTED("chunks", fps_push, chunks, LIST, fps_chunk));

FPS_WIRE_SCHEMA(fps_apply,
    FPS_FIELD("run", fps_apply, run, UINT),
    FPS_FIELD("map_version", fps_apply, map_version, UINT),
    FPS_FIELD("sender", fps_apply, sender, UINT),
    FPS_FIELD("sequence", fps_apply, sequence, UINT),
    FPS_FIELD("withdraw", fps_apply, withdraw, BOOL));

FPS_WIRE_SCHEMA(fps_read,
    FPS_FIELD("run", fps_read, run, UINT),
    FPS_FIELD("snapshot", fps_read, snapshot, UINT),
    FPS_FIELD("shard", fps_read, shard, UINT),
    FPS_FIELD("index", fps_read, index, UINT));

static FPS_WIRE_SCHEMA(fps_slice,
    FPS_FIELD("sender", fps_slice, head.sender, UINT),
    FPS_FIELD("sequence", fps_slice, head.sequence, UINT),
    FPS_FIELD("mode", fps_slice, head.mode, UINT),
    FPS_FIELD("assign", fps_slice, head.assign, BOOL),
    FPS_FIELD("learning_rate", fps_slice, head.learning_rate, REAL),
    FPS_NESTED("chunk", fps_slice, chunk, STRUCT, fps_chunk));

FPS_WIRE_SCHEMA(fps_image,
    FPS_FIELD("run", fps_image, run, UINT),
    FPS_FIELD("sequence", fps_image, sequence, UINT),
    FPS_NESTED("chunks", fps_image, chunks, LIST, fps_chunk),
    FPS_NESTED("staged", fps_image, staged, LIST, fps_slice),
    FPS_FIELD("next_shard", fps_image, next_shard, UINT),
    FPS_FIELD("next_index", fps_image, next_index, UINT));

FPS_WIRE_SCHEMA(fps_open,
    FPS_FIELD("run", fps_open, run, UINT),
    FPS_FIELD("sequence", fps_open, sequence, UINT),
    FPS_FIELD("round", fps_open, round, UINT),
    FPS_FIELD("map_version", fps_open, map_version, UINT),
    FPS_FIELD("roles", fps_open, roles, BYTES),
    FPS_FIELD("plan", fps_open, plan, BYTES),
    FPS_FIELD("has_states", fps_open, has_states, BOOL),
    FPS_FIELD("memory_bytes", fps_open, memory_bytes, UINT),
    FPS_FIELD("quota_bytes", fps_open, quota_bytes, UINT),
    FPS_FIELD("is_update", fps_open, is_update, BOOL),
    FPS_FIELD("name", fps_open, name, TEXT),
    FPS_FIELD("owner", fps_open, owner, TEXT),
    FPS_NESTED("spec", fps_open, spec, STRUCT, flexps_spec));

static FPS_WIRE_SCHEMA(fps_accepted,
    FPS_FIELD("sender", fps_accepted, sender, UINT),
    FPS_FIELD("sequence", fps_accepted, sequence, UINT),
    FPS_FIELD("weight", fps_accepted, weight, REAL),
    FPS_FIELD("size", fps_accepted, size, REAL));

FPS_WIRE_SCHEMA(fps_commit,
    FPS_FIELD("run", fps_commit, run, UINT),
    FPS_FIELD("round", fps_commit, round, UINT),
    FPS_NESTED("step", fps_commit, step, STRUCT, fps_step),
    FPS_NESTED("accepted", fps_commit, accepted, LIST, fps_accepted),
    FPS_FIELD("scale", fps_commit, scale, REAL),
    FPS_PACKED("kept", fps_commit, kept),
    FPS_FIELD("keeps_all", fps_commit, keeps_all, BOOL),
    FPS_FIELD("folds", fps_commit, folds, BOOL),
    FPS_FIELD("robust", fps_commit, robust, BOOL),
    FPS_FIELD("rule", fps_commit, rule, UINT),
    FPS_FIELD("faulty", fps_commit, faulty, UINT));

FPS_WIRE_SCHEMA(fps_commit_reply,
    FPS_PACKED("optimizer_stats", fps_commit_reply, optimizer_stats));

FPS_WIRE_SCHEMA(fps_snapshot_request,
    FPS_FIELD("run", fps_snapshot_request, run, UINT),
    FPS_FIELD("id", fps_snapshot_request, id, UINT),
    FPS_FIELD("shards", fps_snapshot_request, shards, BYTES),
    FPS_FIELD("since", fps_snapshot_request, since, UINT),
    FPS_FIELD("content", fps_snapshot_request, content, UINT));

FPS_WIRE_SCHEMA(fps_snapshot_reply,
    FPS_FIELD("rows", fps_snapshot_reply, rows, UINT),
    FPS_FIELD("changed", fps_snapshot_reply, changed, UINT),
    FPS_FIELD("partial", fps_snapshot_reply, partial, UINT));
/* clang-format on */
