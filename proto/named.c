#include "proto/named.h"

/* clang-format off */
FPS_SCHEMA(flexps_spec,
    FPS_FIELD(flexps_spec, width, UINT),
    FPS_FIELD(flexps_spec, rows, UINT),
    FPS_FIELD(flexps_spec, type, UINT),
    FPS_FIELD(flexps_spec, init, UINT),
    FPS_FIELD(flexps_spec, init_scale, REAL),
    FPS_FIELD(flexps_spec, seed, UINT),
    FPS_FIELD(flexps_spec, optimizer, UINT),
    FPS_FIELD(flexps_spec, learning_rate, REAL),
    FPS_FIELD(flexps_spec, momentum, REAL),
    FPS_FIELD(flexps_spec, l1, REAL),
    FPS_FIELD(flexps_spec, l2, REAL),
    FPS_FIELD(flexps_spec, sync, UINT),
    FPS_FIELD(flexps_spec, staleness, UINT),
    FPS_FIELD(flexps_spec, memory_bytes, UINT),
    FPS_FIELD(flexps_spec, checkpoint_seconds, REAL));

FPS_SCHEMA(fps_receipt,
    FPS_FIELD(fps_receipt, run, UINT),
    FPS_FIELD(fps_receipt, server, UINT),
    FPS_FIELD(fps_receipt, sender, UINT),
    FPS_FIELD(fps_receipt, sequence, UINT),
    FPS_FIELD(fps_receipt, parts, BYTES),
    FPS_FIELD(fps_receipt, taken, UINT));

FPS_SCHEMA(fps_table_query,
    FPS_FIELD(fps_table_query, name, TEXT),
    FPS_FIELD(fps_table_query, id, UINT),
    FPS_FIELD(fps_table_query, create, BOOL),
    FPS_NESTED(fps_table_query, spec, STRUCT, flexps_spec),
    FPS_FIELD(fps_table_query, run, UINT),
    FPS_FIELD(fps_table_query, sender, UINT));

FPS_SCHEMA(fps_table_description,
    FPS_FIELD(fps_table_description, id, UINT),
    FPS_FIELD(fps_table_description, run, UINT),
    FPS_FIELD(fps_table_description, lease_ms, UINT),
    FPS_NESTED(fps_table_description, spec, STRUCT, flexps_spec),
    FPS_NESTED(fps_table_description, servers, LIST, fps_server_address),
    FPS_NESTED(fps_table_description, receipts, LIST, fps_receipt));

FPS_SCHEMA(fps_presence,
    FPS_FIELD(fps_presence, name, TEXT),
    FPS_FIELD(fps_presence, id, UINT),
    FPS_FIELD(fps_presence, run, UINT),
    FPS_FIELD(fps_presence, sender, UINT),
    FPS_FIELD(fps_presence, rank, UINT),
    FPS_FIELD(fps_presence, clients, UINT),
    FPS_FIELD(fps_presence, joined, BOOL),
    FPS_FIELD(fps_presence, clocks, UINT),
    FPS_FIELD(fps_presence, barriers, UINT),
    FPS_FIELD(fps_presence, awaits, UINT),
    FPS_PACKED(fps_presence, pushes),
    FPS_FIELD(fps_presence, wait_ms, UINT));

FPS_SCHEMA(fps_group_news,
    FPS_FIELD(fps_group_news, passed, BOOL),
    FPS_FIELD(fps_group_news, awaited, TEXT),
    FPS_FIELD(fps_group_news, clocks, UINT),
    FPS_FIELD(fps_group_news, barriers, UINT),
    FPS_FIELD(fps_group_news, slowest, UINT),
    FPS_FIELD(fps_group_news, clients, UINT));

static FPS_SCHEMA(fps_term_block,
    FPS_FIELD(fps_term_block, cells, UINT),
    FPS_FIELD(fps_term_block, exponent, INT),
    FPS_FIELD(fps_term_block, encoding, UINT),
    FPS_FIELD(fps_term_block, data, BYTES));

FPS_SCHEMA(fps_rows_call,
    FPS_FIELD(fps_rows_call, run, UINT),
    FPS_FIELD(fps_rows_call, type, UINT),
    FPS_FIELD(fps_rows_call, width, UINT),
    FPS_FIELD(fps_rows_call, first, UINT),
    FPS_FIELD(fps_rows_call, count, UINT),
    FPS_FIELD(fps_rows_call, sender, UINT),
    FPS_FIELD(fps_rows_call, sequence, UINT),
    FPS_FIELD(fps_rows_call, part, UINT),
    FPS_FIELD(fps_rows_call, assign, BOOL),
    FPS_FIELD(fps_rows_call, stage, BOOL),
    FPS_FIELD(fps_rows_call, clock, UINT),
    FPS_FIELD(fps_rows_call, pull, BOOL),
    FPS_FIELD(fps_rows_call, learning_rate, REAL),
    FPS_NESTED(fps_rows_call, blocks, LIST, fps_term_block),
    FPS_LENT(fps_rows_call, keys),
    FPS_LENT(fps_rows_call, values));

FPS_SCHEMA(fps_rows_reply,
    FPS_LENT(fps_rows_reply, keys),
    FPS_LENT(fps_rows_reply, values));

FPS_SCHEMA(fps_push_verdict,
    FPS_FIELD(fps_push_verdict, run, UINT),
    FPS_FIELD(fps_push_verdict, sender, UINT),
    FPS_FIELD(fps_push_verdict, sequence, UINT),
    FPS_FIELD(fps_push_verdict, parts, UINT));

FPS_SCHEMA(fps_portion_opening,
    FPS_FIELD(fps_portion_opening, run, UINT),
    FPS_NESTED(fps_portion_opening, spec, STRUCT, flexps_spec),
    FPS_FIELD(fps_portion_opening, server, UINT),
    FPS_FIELD(fps_portion_opening, servers, UINT),
    FPS_FIELD(fps_portion_opening, saved_rows, UINT));

FPS_SCHEMA(fps_shard_image,
    FPS_FIELD(fps_shard_image, run, UINT),
    FPS_FIELD(fps_shard_image, shard, UINT),
    FPS_FIELD(fps_shard_image, strewn, BOOL),
    FPS_LENT(fps_shard_image, data));

FPS_SCHEMA(fps_round_end,
    FPS_FIELD(fps_round_end, run, UINT),
    FPS_FIELD(fps_round_end, clock, UINT),
    FPS_PACKED(fps_round_end, accepted));

FPS_SCHEMA(fps_freezing,
    FPS_FIELD(fps_freezing, run, UINT),
    FPS_FIELD(fps_freezing, since, UINT),
    FPS_FIELD(fps_freezing, seal, BOOL));

FPS_SCHEMA(fps_portion_view,
    FPS_FIELD(fps_portion_view, rows, UINT),
    FPS_FIELD(fps_portion_view, epoch, UINT),
    FPS_PACKED(fps_portion_view, changed),
    FPS_NESTED(fps_portion_view, receipts, LIST, fps_receipt));
/* clang-format on */
