#include "proto/wire/backup.h"

/* clang-format off */
FPS_WIRE_SCHEMA(fps_backup_begin,
    FPS_FIELD("catalog", fps_backup_begin, catalog, PLAIN),
    FPS_PACKED("newest", fps_backup_begin, newest),
    FPS_FIELD("pins_store", fps_backup_begin, pins_store, BOOL));

static FPS_WIRE_SCHEMA(fps_backup_folder,
    FPS_FIELD("path", fps_backup_folder, path, TEXT),
    FPS_FIELD("sum", fps_backup_folder, sum, UINT));

static FPS_WIRE_SCHEMA(fps_backup_damage,
    FPS_FIELD("path", fps_backup_damage, path, TEXT),
    FPS_FIELD("why", fps_backup_damage, why, TEXT));

FPS_WIRE_SCHEMA(fps_backup_snapshot,
    FPS_FIELD("cluster", fps_backup_snapshot, cluster, PLAIN),
    FPS_FIELD("term", fps_backup_snapshot, term, UINT),
    FPS_FIELD("restored", fps_backup_snapshot, restored, REAL),
    FPS_NESTED("folders", fps_backup_snapshot, folders, LIST, fps_backup_folder),
    FPS_NESTED("damaged", fps_backup_snapshot, damaged, LIST, fps_backup_damage),
    FPS_FIELD("page_bytes", fps_backup_snapshot, page_bytes, UINT),
    FPS_FIELD("pages", fps_backup_snapshot, pages, UINT),
    FPS_PACKED("groups", fps_backup_snapshot, groups));

FPS_WIRE_SCHEMA(fps_backup_list,
    FPS_FIELD("path", fps_backup_list, path, TEXT),
    FPS_FIELD("sums", fps_backup_list, sums, PLAIN),
    FPS_FIELD("first", fps_backup_list, first, UINT));

static FPS_WIRE_SCHEMA(fps_backup_file,
    FPS_FIELD("name", fps_backup_file, name, TEXT),
    FPS_FIELD("content", fps_backup_file, content, BYTES));

FPS_WIRE_SCHEMA(fps_backup_files,
    FPS_PACKED("buckets", fps_backup_files, buckets),
    FPS_NESTED("files", fps_backup_files, files, LIST, fps_backup_file),
    FPS_FIELD("next", fps_backup_files, next, UINT));

FPS_WIRE_SCHEMA(fps_backup_piece,
    FPS_FIELD("path", fps_backup_piece, path, TEXT),
    FPS_FIELD("offset", fps_backup_piece, offset, UINT),
    FPS_ZERO_COPY("data", fps_backup_piece, data),
    FPS_FIELD("ends_file", fps_backup_piece, ends_file, BOOL),
    FPS_FIELD("is_gone", fps_backup_piece, is_gone, BOOL),
    FPS_FIELD("failure", fps_backup_piece, failure, TEXT));

FPS_WIRE_SCHEMA(fps_backup_pieces,
    FPS_NESTED("pieces", fps_backup_pieces, pieces, LIST, fps_backup_piece));

FPS_WIRE_SCHEMA(fps_backup_pages,
    FPS_PACKED("numbers", fps_backup_pages, numbers),
    FPS_PACKED("digests", fps_backup_pages, digests),
    FPS_ZERO_COPY("data", fps_backup_pages, data),
    FPS_FIELD("failure", fps_backup_pages, failure, TEXT));

FPS_WIRE_SCHEMA(fps_backup_end,
    FPS_FIELD("is_complete", fps_backup_end, is_complete, BOOL));
/* clang-format on */
