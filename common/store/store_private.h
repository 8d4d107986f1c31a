#pragma once

#include "common/store/store.h"

struct fps_store {
    char *folder;
    enum fps_durability durability;
};

static inline char *fps_store_path(const fps_store *store, const char *shelf,
                                   const struct fps_digest *digest)
{
    struct fps_digest_text name = fps_digest_text(digest);
    return g_build_filename(store->folder, shelf, name.hex, NULL);
}

void fps_store_gc_partial(const fps_store *store);
