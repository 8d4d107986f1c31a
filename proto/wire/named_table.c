#include "proto/wire/named_table.h"

/* clang-format off */
FPS_WIRE_SCHEMA(fps_table_query,
    FPS_FIELD("name", fps_table_query, name, TEXT),
    FPS_FIELD("id", fps_table_query, id, UINT),
    FPS_FIELD("create", fps_table_query, create, BOOL),
    FPS_NESTED("spec", fps_table_query, spec, STRUCT, flexps_spec),
    FPS_FIELD("run", fps_table_query, run, UINT),
    FPS_FIELD("version", fps_table_query, version, UINT),
    FPS_FIELD("keys_only", fps_table_query, keys_only, BOOL));

FPS_WIRE_SCHEMA(fps_table_description,
    FPS_FIELD("id", fps_table_description, id, UINT),
    FPS_FIELD("run", fps_table_description, run, UINT),
    FPS_FIELD("lease_ms", fps_table_description, lease_ms, UINT),
    FPS_NESTED("spec", fps_table_description, spec, STRUCT, flexps_spec),
    FPS_NESTED("map", fps_table_description, map, STRUCT, fps_shard_map),
    FPS_FIELD("saved_version", fps_table_description, saved_version, UINT),
    FPS_FIELD("losses", fps_table_description, losses, TEXT),
    FPS_FIELD("snapshot", fps_table_description, snapshot, UINT),
    FPS_FIELD("rows", fps_table_description, rows, UINT));

FPS_WIRE_SCHEMA(fps_sync_request,
    FPS_FIELD("name", fps_sync_request, name, TEXT),
    FPS_FIELD("id", fps_sync_request, id, UINT),
    FPS_FIELD("run", fps_sync_request, run, UINT),
    FPS_FIELD("sender", fps_sync_request, sender, UINT),
    FPS_FIELD("process", fps_sync_request, process, UINT),
    FPS_FIELD("rank", fps_sync_request, rank, UINT),
    FPS_FIELD("clients", fps_sync_request, clients, UINT),
    FPS_FIELD("joined", fps_sync_request, joined, BOOL),
    FPS_FIELD("clocks", fps_sync_request, clocks, UINT),
    FPS_FIELD("barriers", fps_sync_request, barriers, UINT),
    FPS_FIELD("awaits", fps_sync_request, awaits, UINT),
    FPS_PACKED("pushes", fps_sync_request, pushes),
    FPS_FIELD("rolled_back", fps_sync_request, rolled_back, BOOL),
    FPS_FIELD("wait_ms", fps_sync_request, wait_ms, UINT));

FPS_WIRE_SCHEMA(fps_sync_reply,
    FPS_FIELD("passed", fps_sync_reply, passed, BOOL),
    FPS_FIELD("awaited", fps_sync_reply, awaited, TEXT),
    FPS_FIELD("clocks", fps_sync_reply, clocks, UINT),
    FPS_FIELD("barriers", fps_sync_reply, barriers, UINT),
    FPS_FIELD("slowest", fps_sync_reply, slowest, UINT),
    FPS_FIELD("clients", fps_sync_reply, clients, UINT),
    FPS_FIELD("version", fps_sync_reply, version, UINT),
    FPS_FIELD("rolled_back", fps_sync_reply, rolled_back, BOOL));
/* clang-format on */
