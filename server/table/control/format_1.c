/* Reads the checkpoints and named tables that flexps 0.1.0 stored, as chunks of today. */
#include "common/store/damage.h"
#include "common/store/store.h"
#include "server/table/control/checkpoint.h"

#include <unistd.h>

enum {
    SHARD_BYTES = 1 << 20 /* a dense table's shard had the most rows that fit, as a power of two */
};

/* Cells from `first` on, counted over the whole table. */
struct piece {
    uint64_t table, first, encoding, slot;
    GBytes *data;
};

struct batch {
    FPS_LIST(struct piece) pieces;
    struct fps_chunks states;
};

struct manifest {
    uint64_t version;
    struct fps_table_record record;
    FPS_LIST(struct fps_digest) shards; /* unset if never written */
};

/* clang-format off */
static FPS_WIRE_SCHEMA(piece,
    FPS_FIELD("table", piece, table, UINT),
    FPS_FIELD("first", piece, first, UINT),
    FPS_FIELD("encoding", piece, encoding, UINT),
    FPS_FIELD("slot", piece, slot, UINT),
    FPS_FIELD("data", piece, data, BYTES));

static FPS_WIRE_SCHEMA(fps_chunk,
    FPS_FIELD("unit", fps_chunk, shard, UINT),
    FPS_FIELD("offset", fps_chunk, first, UINT),
    FPS_FIELD("size_bytes", fps_chunk, count, UINT),
    FPS_FIELD("data", fps_chunk, data, BYTES));

static FPS_WIRE_SCHEMA(batch,
    FPS_NESTED("pieces", batch, pieces, LIST, piece),
    FPS_NESTED("states", batch, states, LIST, fps_chunk));

static FPS_WIRE_SCHEMA(manifest,
    FPS_FIELD("version", manifest, version, UINT),
    FPS_FIELD("id", manifest, record.id, UINT),
    FPS_NESTED("spec", manifest, record.spec, STRUCT, flexps_spec),
    FPS_FIELD("servers", manifest, record.servers, UINT),
    FPS_FIELD("rows", manifest, record.rows, UINT),
    FPS_FIELD("saved", manifest, record.saved, TEXT),
    FPS_PACKED("shards", manifest, shards));
/* clang-format on */

/* A piece was one whole shard, and a job's shards are still cut in the same places. */
bool fps_format_1_read_batch(GBytes *checkpoint, size_t *offset,
                             const struct fps_shardings *shardings, struct fps_chunks *chunks,
                             GError **error)
{
    struct batch batch = {0};
    bool ok = fps_wire_decode(&batch_schema, checkpoint, offset, &batch, error);
    FPS_EACH (piece, batch.pieces) {
        const struct fps_sharding *sharding =
            piece->table < shardings->count ? &shardings->at[piece->table] : NULL;
        if (sharding == NULL || sharding->shard_rows == 0) {
            ok = ok && fps_fail(error, FPS_INVALID, "it has rows of an unknown table");
            continue;
        }
        *fps_list_add(*chunks) = fps_chunk_ref(&(struct fps_chunk){
            piece->table, piece->first / sharding->width / sharding->shard_rows, 0,
            fps_size_of(piece->data) / fps_sharding_row_bytes(sharding), .data = piece->data,
            .encoding = piece->encoding, .column = piece->slot});
    }
    FPS_EACH (state, batch.states) {
        state->table = shardings->count - 1;
        *fps_list_add(*chunks) = fps_chunk_ref(state);
    }
    fps_wire_clear(&batch_schema, &batch);
    return ok;
}

/* Each column's rows in turn. */
static void add_dense(struct fps_chunks *chunks, const struct fps_sharding *sharding,
                      uint64_t shard, GBytes *image, size_t rows)
{
    unsigned shift = g_bit_storage(MAX(SHARD_BYTES / fps_sharding_row_bytes(sharding), 1)) - 1;
    for (size_t column = 0; column < fps_sharding_columns(sharding); column++) {
        g_autoptr(GBytes) data =
            g_bytes_new_from_bytes(image, rows * fps_columns_bytes(sharding, 0, column),
                                   rows * fps_columns_bytes(sharding, column, 1));
        fps_chunks_add_range(
            chunks, sharding,
            &(struct fps_chunk){.first = shard << shift, rows, .data = data, .column = column});
    }
}

/* Each row after its key. */
static bool add_sparse(struct fps_chunks *chunks, const struct fps_sharding *sharding,
                       const char *image, size_t rows)
{
    size_t row_bytes = fps_columns_bytes(sharding, 0, fps_sharding_columns(sharding));
    g_autofree uint64_t *keys = g_new(uint64_t, rows);
    g_autofree char *data = g_malloc_n(rows, row_bytes);
    for (size_t row = 0; row < rows; row++, image += sizeof *keys + row_bytes) {
        keys[row] = fps_key_at(image, 0);
        memcpy(data + row * row_bytes, image + sizeof *keys, row_bytes);
    }
    struct fps_chunk model = {.count = rows, .more_columns = fps_sharding_columns(sharding) - 1};
    return fps_chunks_add_keys(chunks, sharding, &model, keys, data, NULL);
}

static bool load_shard(GBytes *image, uint64_t shard, fps_table_client *client, GError **error)
{
    const struct fps_sharding *sharding = client->shardings.at;
    size_t record_bytes =
        fps_columns_bytes(sharding, 0, fps_sharding_columns(sharding)) + (sharding->sparse ? 8 : 0);
    g_assert(record_bytes > 0);
    struct fps_chunks chunks = {0};
    size_t rows = fps_size_of(image) / record_bytes;
    if (!sharding->sparse)
        add_dense(&chunks, sharding, shard, image, rows);
    bool ok = (!sharding->sparse || add_sparse(&chunks, sharding, fps_data_of(image), rows) ||
               fps_fail(error, FPS_FULL, "no memory for a shard")) &&
              fps_table_client_load(client, &chunks, error);
    fps_chunks_clear(&chunks);
    return ok;
}

/* The file is the digest of what follows, and then the manifest as a message. */
static bool read_manifest(const char *folder, struct manifest *manifest, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "manifest", NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (file == NULL)
        return fps_error_recode(error, g_error_matches(*error, G_FILE_ERROR, G_FILE_ERROR_NOENT)
                                           ? FPS_NOT_FOUND
                                           : FPS_FAILED);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    const char *data = fps_data_of(bytes);
    size_t size_bytes = fps_size_of(bytes), offset = FPS_DIGEST_BYTES;
    if (size_bytes < offset ||
        memcmp(data, fps_digest_of(data + offset, size_bytes - offset).bytes, offset) != 0)
        return fps_fail(error, FPS_FAILED,
                        "%s: is damaged; restore it from a backup, or drop the table", path);
    return fps_wire_decode(&manifest_schema, bytes, &offset, manifest, error) &&
           (manifest->version == 1 ||
            fps_fail(error, FPS_UNSUPPORTED, "%s: has an unknown format", path)) &&
           fps_spec_apply_defaults(&manifest->record.spec, error);
}

bool fps_format_1_read_record(const char *folder, struct fps_table_record *record, GError **error)
{
    struct manifest manifest = {0};
    bool ok = read_manifest(folder, &manifest, error);
    if (ok) {
        *record = manifest.record;
        manifest.record.saved = NULL;
    }
    fps_wire_clear(&manifest_schema, &manifest);
    return ok;
}

bool fps_format_1_load_table(const char *folder, fps_table_client *client, GString *losses,
                             GError **error)
{
    struct manifest manifest = {0};
    g_autoptr(fps_store) store =
        read_manifest(folder, &manifest, error) ? fps_store_open(folder, FPS_SYNCED, error) : NULL;
    bool ok = store != NULL;
    for (size_t s = 0; ok && s < manifest.shards.count; s++) {
        if (!fps_digest_is_set(&manifest.shards.at[s]))
            continue;
        g_autoptr(GBytes) image = fps_store_get(store, &manifest.shards.at[s], error);
        if (fps_error_status(*error) == FPS_NOT_FOUND) {
            g_string_append_printf(losses, "%sshard %zu in %s/blobs", losses->len > 0 ? "; " : "",
                                   s, folder);
            g_clear_error(error);
        } else {
            ok = image != NULL && load_shard(image, s, client, error);
        }
    }
    fps_wire_clear(&manifest_schema, &manifest);
    return ok;
}

/* The manifest goes first, so that a crash leaves no table of format 1 with missing shards. */
void fps_format_1_remove_table(const char *folder)
{
    static const char *const names[] = {"manifest", "links", "partial", "kept", "format"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);
        fps_remove_tree(path);
    }
    g_autofree char *blobs = g_build_filename(folder, "blobs", NULL);
    g_autoptr(GDir) dir = g_dir_open(blobs, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *path = g_build_filename(blobs, name, NULL);
        if (!g_str_has_suffix(name, FPS_DAMAGED_SUFFIX))
            unlink(path);
    }
    rmdir(blobs);
}
