#include "ctl/archive/input_archive.h"

#include "common/base/parallel.h"
#include "common/input/source/source_file.h"
#include "common/os/file.h"
#include "proto/rpc/blobs.h"

#include <unistd.h>
#include <zstd.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

enum {
    CHUNK_BYTES = 4 << 20,
    ZSTD_LEVEL = 1, /* fast, since a first run waits for it */
    MAX_NAME_BYTES = 72,
};

struct chunk {
    const struct fps_source_file *source_file;
    uint64_t offset;
    struct fps_archived_file *file;
    uint64_t packed_bytes;
    struct fps_digest digest;
};

struct archiver {
    const struct fps_caller *caller;
    FPS_LIST(struct chunk) chunks;
};

bool fps_input_archive_name_is_valid(const char *name)
{
    return g_ascii_isalnum(*name) && name[strspn(name, NAME_CHARACTERS)] == '\0' &&
           strlen(name) <= MAX_NAME_BYTES;
}

/* Files get a number in front, so that a folder of them is read in their original order. */
static char *archived_name(const struct fps_source_file *source_file, size_t index, bool numbered)
{
    g_autofree char *base =
        g_strcanon(g_path_get_basename(source_file->name), NAME_CHARACTERS, '_');
    g_autofree char *number = g_strdup_printf("%06zu-", index + 1);
    g_autofree char *name =
        g_strconcat(numbered && !g_str_has_prefix(base, number) ? number : "", base, NULL);
    return g_strndup(name, MAX_NAME_BYTES);
}

static GBytes *compress(const struct chunk *chunk, GError **error)
{
    int fd = fps_source_file_open(chunk->source_file, error);
    if (fd < 0)
        return NULL;
    size_t size_bytes = MIN(chunk->source_file->size_bytes - chunk->offset, CHUNK_BYTES);
    g_autofree char *plain = g_malloc(size_bytes);
    bool ok = fps_file_read(fd, plain, size_bytes, chunk->offset) ||
              fps_fail_errno(error, FPS_INVALID, "%s", chunk->source_file->name);
    close(fd);
    if (!ok)
        return NULL;
    void *packed = g_malloc(ZSTD_compressBound(size_bytes));
    size_t packed_bytes =
        ZSTD_compress(packed, ZSTD_compressBound(size_bytes), plain, size_bytes, ZSTD_LEVEL);
    if (ZSTD_isError(packed_bytes))
        g_error("zstd: %s", ZSTD_getErrorName(packed_bytes));
    return g_bytes_new_take(packed, packed_bytes);
}

static bool store_chunk(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct archiver *archiver = context;
    struct chunk *chunk = &archiver->chunks.at[index];
    g_autoptr(GBytes) packed = compress(chunk, error);
    if (packed == NULL)
        return false;
    chunk->packed_bytes = g_bytes_get_size(packed);
    return fps_blob_put(archiver->caller, packed, &chunk->digest, error);
}

/* Stores the source's files, and adds their chunks to `archived`, which already has their names. */
static bool store_files(fps_ctl *ctl, const fps_source *source, struct fps_archived_files *archived,
                        GError **error)
{
    struct archiver archiver = {.caller = &ctl->caller};
    for (size_t i = 0; i < archived->files.count; i++) {
        const struct fps_source_file *source_file = fps_source_file_at(source, i);
        for (uint64_t at = 0; at == 0 || at < source_file->size_bytes; at += CHUNK_BYTES)
            *fps_list_add(archiver.chunks) =
                (struct chunk){source_file, at, .file = &archived->files.at[i]};
    }
    bool ok = fps_parallel_for(archiver.chunks.count, fps_source_resources(source)->threads,
                               store_chunk, &archiver, error);
    FPS_EACH (chunk, archiver.chunks) {
        *fps_list_add(chunk->file->chunks) = chunk->digest;
        chunk->file->packed_bytes += chunk->packed_bytes;
    }
    fps_list_clear(archiver.chunks);
    return ok && fps_source_check_unchanged(source, error);
}

static bool get_listing(fps_ctl *ctl, const struct fps_digest *digest,
                        struct fps_archived_files *archived, GError **error)
{
    g_autoptr(GBytes) blob = fps_blob_get(&ctl->caller, digest, error);
    return blob != NULL && fps_archived_files_decode(blob, archived, error);
}

static bool is_complete(fps_ctl *ctl, const struct fps_digest *listing)
{
    struct fps_archived_files archived = {0};
    bool complete = false;
    if (fps_digest_is_set(listing) && get_listing(ctl, listing, &archived, NULL)) {
        struct fps_blob_query query = fps_archived_files_blobs(&archived);
        fps_blobs_present(&ctl->caller, &query, &complete, NULL);
        fps_list_clear(query.digests);
    }
    fps_wire_clear(&fps_archived_files_schema, &archived);
    return complete;
}

static struct fps_digest ref_key(const struct fps_digest *content,
                                 const struct fps_archived_files *archived)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, "kept input", sizeof "kept input");
    fps_hasher_add(&hasher, content, sizeof *content);
    FPS_EACH (file, archived->files)
        fps_hasher_add(&hasher, file->name, strlen(file->name) + 1);
    return fps_hasher_finish(&hasher);
}

static bool find_or_store(fps_ctl *ctl, const fps_source *source,
                          struct fps_archived_files *archived, struct fps_input_record *record,
                          GError **error)
{
    struct fps_ref ref = {.key = ref_key(&record->content, archived)};
    struct fps_ref found = {0};
    if (!fps_call(&ctl->caller, FPS_STORE_GET_REF, &ref, &found, FPS_BULK_MS, error))
        return false;
    record->listing = found.digest;
    if (is_complete(ctl, &found.digest))
        return true;
    g_autoptr(GBytes) listing =
        store_files(ctl, source, archived, error) ? fps_archived_files_encode(archived) : NULL;
    if (listing == NULL || !fps_blob_put(&ctl->caller, listing, &record->listing, error))
        return false;
    ref.digest = record->listing;
    return fps_call(&ctl->caller, FPS_STORE_SET_REF, &ref, NULL, FPS_BULK_MS, error);
}

static bool copy_source(fps_ctl *ctl, const fps_source *source, bool numbered,
                        struct fps_input_record *record, GError **error)
{
    size_t count = fps_source_file_count(source);
    if (count > FPS_MAX_ARCHIVED_FILES)
        return fps_fail(
            error, FPS_INVALID,
            "%s: a copy of at most %d files is kept, and these are %zu; set keep_input to false",
            record->key, FPS_MAX_ARCHIVED_FILES, count);
    struct fps_archived_files archived = {0};
    for (size_t i = 0; i < count; i++)
        fps_list_add(archived.files)->name =
            archived_name(fps_source_file_at(source, i), i, numbered);
    bool ok = find_or_store(ctl, source, &archived, record, error);
    fps_wire_clear(&fps_archived_files_schema, &archived);
    return ok;
}

bool fps_input_archive_store(fps_ctl *ctl, const struct fps_data *data, bool copy,
                             struct fps_submission *submission, GError **error)
{
    for (size_t m = 0; m < FPS_INPUT_KINDS; m++) {
        fps_source *source = data->sources[m];
        if (source == NULL)
            continue;
        struct fps_input_record *record = fps_list_add(submission->inputs);
        record->key = g_strdup(fps_input_kind_keys[m]);
        for (size_t i = 0; i < fps_source_file_count(source); i++)
            record->size_bytes += fps_source_file_at(source, i)->size_bytes;
        if (!fps_source_content(source, &record->content, error) ||
            (copy && !copy_source(ctl, source, m != FPS_INPUT_INIT, record, error)))
            return false;
    }
    return true;
}

static bool read_file(fps_ctl *ctl, const char *key, const struct fps_archived_file *file,
                      const struct fps_input_archive_sink *sink, GError **error)
{
    g_autofree char *name = g_build_filename(key, file->name, NULL);
    if (!g_strv_contains(fps_input_kind_keys, key) || !fps_input_archive_name_is_valid(file->name))
        return fps_fail(error, FPS_INVALID,
                        "\"%.100s\" is not a valid name for an archived input file", name);
    bool ok = sink->begin(sink->self, name, file->packed_bytes, error);
    for (size_t i = 0; ok && i < file->chunks.count; i++) {
        g_autoptr(GBytes) blob = fps_blob_get(&ctl->caller, &file->chunks.at[i], error);
        ok = blob != NULL &&
             sink->add(sink->self, g_bytes_get_data(blob, NULL), g_bytes_get_size(blob), error);
    }
    return ok;
}

bool fps_input_archive_read(fps_ctl *ctl, const struct fps_input_record *input,
                            const struct fps_input_archive_sink *sink, GError **error)
{
    struct fps_archived_files archived = {0};
    bool ok = get_listing(ctl, &input->listing, &archived, error);
    FPS_EACH (file, archived.files)
        ok = ok && read_file(ctl, input->key, file, sink, error);
    fps_wire_clear(&fps_archived_files_schema, &archived);
    if (!ok && fps_error_status(*error) != FPS_FAILED)
        g_prefix_error(error, "the stored copy of %s: ", input->key);
    return ok;
}
