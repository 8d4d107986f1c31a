/* The internals of fps_store, shared by the files of this folder. */
#pragma once

#include "common/store/store.h"

struct fps_store {
    char *folder;
    enum fps_durability durability;
};

static inline char *fps_store_path(const fps_store *store, const char *subfolder,
                                   const struct fps_digest *digest)
{
    struct fps_digest_text name = fps_digest_text(digest);
    return g_build_filename(store->folder, subfolder, name.hex, NULL);
}

void fps_store_gc_partial(const fps_store *store);
