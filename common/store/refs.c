/* Refs: names under which a blob can be found again, such as the key of a prepared input. */
#include "common/store/store_private.h"

#include <string.h>

bool fps_store_set_ref(const fps_store *store, const struct fps_digest *key,
                       const struct fps_digest *digest, GError **error)
{
    g_autofree char *path = fps_store_path(store, "links", key);
    return g_file_set_contents_full(path, (const char *)digest->bytes, sizeof digest->bytes,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

bool fps_store_get_ref(const fps_store *store, const struct fps_digest *key,
                       struct fps_digest *digest)
{
    g_autofree char *path = fps_store_path(store, "links", key);
    g_autofree char *target = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &target, &size, NULL) || size != sizeof digest->bytes)
        return false;
    memcpy(digest->bytes, target, size);
    return true;
}
