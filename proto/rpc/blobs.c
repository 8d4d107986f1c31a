#include "proto/rpc/blobs.h"

#include "common/os/memory/spill_buffer.h"

#include <string.h>

enum {
    MAX_UPLOADS = 3
};

bool fps_blobs_present(const struct fps_caller *caller, const struct fps_blob_query *query,
                       bool *present, GError **error)
{
    struct fps_blob_query missing = {0};
    if (!fps_call(caller, FPS_STORE_MISSING, query, &missing, FPS_BULK_MS, error))
        return false;
    *present = missing.digests.count == 0;
    fps_list_clear(missing.digests);
    return true;
}

static bool upload(const struct fps_caller *caller, GBytes *blob, const struct fps_digest *digest,
                   GError **error)
{
    struct fps_blob_chunk chunk = {*digest, g_bytes_get_size(blob), .upload = fps_unique_number()};
    do {
        size_t size_bytes = MIN(chunk.size_bytes - chunk.offset, FPS_MAX_PAYLOAD_BYTES);
        g_autoptr(GBytes) data = g_bytes_new_from_bytes(blob, chunk.offset, size_bytes);
        chunk.data = data;
        if (!fps_call(caller, FPS_STORE_PUT, &chunk, NULL, FPS_BULK_MS, error))
            return false;
        chunk.offset += size_bytes;
    } while (chunk.offset < chunk.size_bytes);
    return true;
}

bool fps_blob_put(const struct fps_caller *caller, GBytes *blob, struct fps_digest *digest,
                  GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    bool present = false;
    /* Having the stored copy verified lets a new upload repair a damaged one. */
    if (!fps_blobs_present(caller, &(struct fps_blob_query){{digest, 1}, .verify = true}, &present,
                           error))
        return false;
    for (int tries = 1; !present; tries++) {
        g_autoptr(GError) cause = NULL;
        present = upload(caller, blob, digest, &cause);
        /* FPS_STALE: the server lost track of the upload, as it does when it restarts. */
        if (!present && (fps_error_status(cause) != FPS_STALE || tries == MAX_UPLOADS)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
    return true;
}

static GBytes *download(const struct fps_caller *caller, const struct fps_digest *digest,
                        GError **error)
{
    g_autoptr(GBytes) whole = NULL;
    void *buffer = NULL;
    struct fps_blob_chunk next = {.digest = *digest};
    do {
        struct fps_blob_chunk chunk = {0};
        if (!fps_call(caller, FPS_STORE_GET, &next, &chunk, FPS_BULK_MS, error))
            return NULL;
        g_autoptr(GBytes) data = chunk.data;
        size_t size_bytes = g_bytes_get_size(data);
        if (whole == NULL) {
            next.size_bytes = chunk.size_bytes;
            if ((whole = fps_spill_buffer_new(next.size_bytes, &buffer, error)) == NULL)
                return NULL;
        }
        if (size_bytes == 0 || size_bytes > next.size_bytes - next.offset)
            break; /* the digest check will fail */
        memcpy((char *)buffer + next.offset, g_bytes_get_data(data, NULL), size_bytes);
        next.offset += size_bytes;
    } while (next.offset < next.size_bytes);
    return g_steal_pointer(&whole);
}

GBytes *fps_blob_get(const struct fps_caller *caller, const struct fps_digest *digest,
                     GError **error)
{
    g_autoptr(GBytes) blob = download(caller, digest, error);
    if (blob == NULL)
        return NULL;
    struct fps_digest found = fps_digest_of_bytes(blob);
    if (fps_digest_equal(&found, digest))
        return g_steal_pointer(&blob);

    /* Have the server verify the blob, so that it drops a damaged copy and the next run replaces
     * it. */
    struct fps_digest suspect = *digest;
    bool intact = false;
    fps_blobs_present(caller, &(struct fps_blob_query){{&suspect, 1}, .verify = true}, &intact,
                      NULL);
    struct fps_digest_text name = fps_digest_text(digest);
    fps_set_error(error, FPS_NOT_FOUND, "blob %.12s was damaged %s; run the job again", name.hex,
                  intact ? "on its way here" : "in the server's store and has been set aside");
    return NULL;
}

bool fps_blob_get_plan(const struct fps_caller *caller, const struct fps_digest *digest,
                       struct fps_plan *plan, GError **error)
{
    g_autoptr(GBytes) blob = fps_blob_get(caller, digest, error);
    return blob != NULL && fps_plan_decode(blob, plan, error);
}
