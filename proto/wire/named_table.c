#include "proto/wire/named_table.h"

/* clang-format off */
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

FPS_WIRE_SCHEMA(fps_receipt,
    FPS_FIELD("run", fps_receipt, run, UINT),
    FPS_FIELD("server", fps_receipt, server, UINT),
    FPS_FIELD("sender", fps_receipt, sender, UINT),
    FPS_FIELD("sequence", fps_receipt, sequence, UINT),
    FPS_FIELD("parts", fps_receipt, parts, BYTES),
    FPS_FIELD("taken", fps_receipt, taken, UINT));

FPS_WIRE_SCHEMA(fps_table_query,
    FPS_FIELD("name", fps_table_query, name, TEXT),
    FPS_FIELD("id", fps_table_query, id, UINT),
    FPS_FIELD("create", fps_table_query, create, BOOL),
    FPS_NESTED("spec", fps_table_query, spec, STRUCT, flexps_spec),
    FPS_FIELD("run", fps_table_query, run, UINT),
    FPS_FIELD("sender", fps_table_query, sender, UINT));

FPS_WIRE_SCHEMA(fps_table_description,
    FPS_FIELD("id", fps_table_description, id, UINT),
    FPS_FIELD("run", fps_table_description, run, UINT),
    FPS_FIELD("lease_ms", fps_table_description, lease_ms, UINT),
    FPS_NESTED("spec", fps_table_description, spec, STRUCT, flexps_spec),
    FPS_NESTED("servers", fps_table_description, servers, LIST, fps_server_address),
    FPS_NESTED("receipts", fps_table_description, receipts, LIST, fps_receipt));

FPS_WIRE_SCHEMA(fps_sync_request,
    FPS_FIELD("name", fps_sync_request, name, TEXT),
    FPS_FIELD("id", fps_sync_request, id, UINT),
    FPS_FIELD("run", fps_sync_request, run, UINT),
    FPS_FIELD("sender", fps_sync_request, sender, UINT),
    FPS_FIELD("rank", fps_sync_request, rank, UINT),
    FPS_FIELD("clients", fps_sync_request, clients, UINT),
    FPS_FIELD("joined", fps_sync_request, joined, BOOL),
    FPS_FIELD("clocks", fps_sync_request, clocks, UINT),
    FPS_FIELD("barriers", fps_sync_request, barriers, UINT),
    FPS_FIELD("awaits", fps_sync_request, awaits, UINT),
    FPS_PACKED("pushes", fps_sync_request, pushes),
    FPS_FIELD("wait_ms", fps_sync_request, wait_ms, UINT));

FPS_WIRE_SCHEMA(fps_sync_reply,
    FPS_FIELD("passed", fps_sync_reply, passed, BOOL),
    FPS_FIELD("awaited", fps_sync_reply, awaited, TEXT),
    FPS_FIELD("clocks", fps_sync_reply, clocks, UINT),
    FPS_FIELD("barriers", fps_sync_reply, barriers, UINT),
    FPS_FIELD("slowest", fps_sync_reply, slowest, UINT),
    FPS_FIELD("clients", fps_sync_reply, clients, UINT));

static FPS_WIRE_SCHEMA(fps_term_block,
    FPS_FIELD("cells", fps_term_block, cells, UINT),
    FPS_FIELD("exponent", fps_term_block, exponent, INT),
    FPS_FIELD("encoding", fps_term_block, encoding, UINT),
    FPS_FIELD("data", fps_term_block, data, BYTES));

FPS_WIRE_SCHEMA(fps_rows_call,
    FPS_FIELD("run", fps_rows_call, run, UINT),
    FPS_FIELD("type", fps_rows_call, type, UINT),
    FPS_FIELD("width", fps_rows_call, width, UINT),
    FPS_FIELD("first", fps_rows_call, first, UINT),
    FPS_FIELD("count", fps_rows_call, count, UINT),
    FPS_FIELD("sender", fps_rows_call, sender, UINT),
    FPS_FIELD("sequence", fps_rows_call, sequence, UINT),
    FPS_FIELD("part", fps_rows_call, part, UINT),
    FPS_FIELD("assign", fps_rows_call, assign, BOOL),
    FPS_FIELD("stage", fps_rows_call, stage, BOOL),
    FPS_FIELD("clock", fps_rows_call, clock, UINT),
    FPS_FIELD("pull", fps_rows_call, pull, BOOL),
    FPS_FIELD("learning_rate", fps_rows_call, learning_rate, REAL),
    FPS_NESTED("blocks", fps_rows_call, blocks, LIST, fps_term_block),
    FPS_ZERO_COPY("keys", fps_rows_call, keys),
    FPS_ZERO_COPY("values", fps_rows_call, values));

FPS_WIRE_SCHEMA(fps_rows_reply,
    FPS_ZERO_COPY("keys", fps_rows_reply, keys),
    FPS_ZERO_COPY("values", fps_rows_reply, values));

FPS_WIRE_SCHEMA(fps_push_commit,
    FPS_FIELD("run", fps_push_commit, run, UINT),
    FPS_FIELD("sender", fps_push_commit, sender, UINT),
    FPS_FIELD("sequence", fps_push_commit, sequence, UINT),
    FPS_FIELD("parts", fps_push_commit, parts, UINT));

FPS_WIRE_SCHEMA(fps_portion_opening,
    FPS_FIELD("run", fps_portion_opening, run, UINT),
    FPS_NESTED("spec", fps_portion_opening, spec, STRUCT, flexps_spec),
    FPS_FIELD("server", fps_portion_opening, server, UINT),
    FPS_FIELD("servers", fps_portion_opening, servers, UINT),
    FPS_FIELD("saved_rows", fps_portion_opening, saved_rows, UINT));

FPS_WIRE_SCHEMA(fps_shard_image,
    FPS_FIELD("run", fps_shard_image, run, UINT),
    FPS_FIELD("shard", fps_shard_image, shard, UINT),
    FPS_FIELD("strewn", fps_shard_image, resharded, BOOL),
    FPS_ZERO_COPY("data", fps_shard_image, data));

FPS_WIRE_SCHEMA(fps_round_end,
    FPS_FIELD("run", fps_round_end, run, UINT),
    FPS_FIELD("clock", fps_round_end, clock, UINT),
    FPS_PACKED("accepted", fps_round_end, accepted));

FPS_WIRE_SCHEMA(fps_portion_snapshot_request,
    FPS_FIELD("run", fps_portion_snapshot_request, run, UINT),
    FPS_FIELD("since", fps_portion_snapshot_request, since, UINT),
    FPS_FIELD("seal", fps_portion_snapshot_request, refuse_clients, BOOL));

FPS_WIRE_SCHEMA(fps_portion_snapshot,
    FPS_FIELD("rows", fps_portion_snapshot, rows, UINT),
    FPS_FIELD("epoch", fps_portion_snapshot, epoch, UINT),
    FPS_PACKED("changed", fps_portion_snapshot, changed),
    FPS_NESTED("receipts", fps_portion_snapshot, receipts, LIST, fps_receipt));
/* clang-format on */
