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

FPS_WIRE_SCHEMA(fps_backup_sealed,
    FPS_FIELD("nonce", fps_backup_sealed, nonce, PLAIN),
    FPS_FIELD("data", fps_backup_sealed, data, BYTES));

static FPS_WIRE_SCHEMA(fps_backup_piece,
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

static struct fps_digest sealing_key(const struct fps_digest *admin)
{
    static const char purpose[] = "flexps backup 1";
    struct fps_digest key;
    crypto_auth_hmacsha256(key.bytes, (const uint8_t *)purpose, strlen(purpose), admin->bytes);
    return key;
}

struct fps_backup_sealed fps_backup_seal(const struct fps_backup_files *files,
                                         const struct fps_digest *admin)
{
    struct fps_backup_sealed sealed = {.data = fps_wire_to_bytes(&fps_backup_files_schema, files)};
    if (admin == NULL)
        return sealed;
    g_autoptr(GBytes) plain = sealed.data;
    size_t size_bytes = g_bytes_get_size(plain);
    uint8_t *box = g_malloc(size_bytes + crypto_secretbox_MACBYTES);
    struct fps_digest key = sealing_key(admin);
    randombytes_buf(sealed.nonce.bytes, crypto_secretbox_NONCEBYTES);
    crypto_secretbox_easy(box, g_bytes_get_data(plain, NULL), size_bytes, sealed.nonce.bytes,
                          key.bytes);
    sealed.data = g_bytes_new_take(box, size_bytes + crypto_secretbox_MACBYTES);
    return sealed;
}

bool fps_backup_unseal(const struct fps_backup_sealed *sealed, const struct fps_digest *admin,
                       struct fps_backup_files *files, GError **error)
{
    if (admin == NULL)
        return fps_wire_decode(&fps_backup_files_schema, sealed->data, NULL, files, error);
    size_t box_bytes = g_bytes_get_size(sealed->data);
    size_t size_bytes = box_bytes - MIN(box_bytes, crypto_secretbox_MACBYTES);
    uint8_t *text = g_malloc(size_bytes);
    g_autoptr(GBytes) plain = g_bytes_new_take(text, size_bytes);
    struct fps_digest key = sealing_key(admin);
    if (size_bytes == 0 ||
        crypto_secretbox_open_easy(text, g_bytes_get_data(sealed->data, NULL), box_bytes,
                                   sealed->nonce.bytes, key.bytes) != 0)
        return fps_fail(error, FPS_DENIED,
                        "cannot decrypt the server's answer; give --token-file its admin.token");
    return fps_wire_decode(&fps_backup_files_schema, plain, NULL, files, error);
}
