/* A source's fingerprint is a two-level hash, so that all threads can work on it. */
#include "common/base/parallel.h"
#include "common/input/source/source_file.h"
#include "common/os/file.h"

#include <string.h>
#include <unistd.h>

enum {
    /* Raise it whenever the same bytes and settings would give other records or notes. */
    READER_VERSION = 2,
    CHUNK_BYTES = 4 << 20,
    SLICE_BYTES = 128 << 10, /* read at a time, so that it is hashed from the cache */
};

struct chunk {
    const struct fps_source_file *file;
    uint64_t offset, end;
    struct fps_digest digest;
};

static bool hash_chunk(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    struct chunk *chunk = (struct chunk *)context + index;
    int fd = fps_source_file_open(chunk->file, error);
    if (fd < 0)
        return false;
    char *slice = g_malloc(SLICE_BYTES);
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    bool ok = true;
    for (uint64_t at = chunk->offset; ok && at < chunk->end; at += SLICE_BYTES) {
        size_t size = MIN(chunk->end - at, SLICE_BYTES);
        ok = fps_file_read(fd, slice, size, at) ||
             fps_fail_errno(error, FPS_INVALID, "%s", chunk->file->name);
        fps_hasher_add(&hasher, slice, ok ? size : 0);
    }
    chunk->digest = fps_hasher_finish(&hasher);
    g_free(slice);
    close(fd);
    return ok;
}

static void hash_settings(struct fps_hasher *hasher, const struct fps_input *input)
{
    g_autoptr(json_t) settings = fps_settings_dump(fps_input_settings, input);
    json_object_del(settings, "path");
    json_object_del(settings, "vocabulary_file"); /* it only names the words */
    json_object_del(settings, "labels_file");     /* it is a source of its own */
    json_object_set_new(settings, "reader", json_integer(READER_VERSION));
    g_autofree char *text = json_dumps(settings, JSON_SORT_KEYS);
    fps_hasher_add(hasher, text, strlen(text) + 1);
}

/* Recorded runs hold this digest, so its definition never changes. */
bool fps_source_first_content(fps_source *source, uint64_t max_bytes, struct fps_digest *content,
                              GError **error)
{
    FPS_LIST(struct chunk) chunks = {0};
    for (size_t i = 0; i < fps_source_file_count(source); i++) {
        const struct fps_source_file *file = fps_source_file_at(source, i);
        uint64_t size_bytes = MIN(file->size_bytes, max_bytes);
        if (size_bytes == 0 && file->size_bytes > 0)
            break;
        for (uint64_t at = 0; at == 0 || at < size_bytes; at += CHUNK_BYTES)
            *fps_list_add(chunks) =
                (struct chunk){file, at, .end = MIN(at + CHUNK_BYTES, size_bytes)};
        max_bytes -= size_bytes;
    }
    bool ok = fps_parallel_for(chunks.count, fps_source_resources(source)->threads, hash_chunk,
                               chunks.at, error);

    struct fps_hasher hasher;
    fps_hasher_start(&hasher);

    FPS_EACH (chunk, chunks) {
        /* Offsets show where each file starts. */
        fps_hasher_add(&hasher, &chunk->offset, sizeof chunk->offset);
        fps_hasher_add(&hasher, &chunk->digest, sizeof chunk->digest);
    }
    if (ok)
        *content = fps_hasher_finish(&hasher);
    fps_list_clear(chunks);
    return ok;
}

bool fps_source_content(fps_source *source, struct fps_digest *content, GError **error)
{
    struct fps_digest *memo = fps_source_content_cache(source);
    bool ok = fps_digest_is_set(memo) || fps_source_first_content(source, UINT64_MAX, memo, error);
    *content = *memo;
    return ok;
}

bool fps_source_fingerprint(fps_source *source, struct fps_digest *fingerprint, GError **error)
{
    struct fps_digest content;
    if (!fps_source_content(source, &content, error))
        return false;
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    hash_settings(&hasher, fps_source_input(source));
    fps_hasher_add(&hasher, &content, sizeof content);
    *fingerprint = fps_hasher_finish(&hasher);
    return true;
}
