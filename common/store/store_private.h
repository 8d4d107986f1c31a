#pragma once

#include "common/store/store.h"

struct fps_store {
    char *folder;
    enum fps_durability durability;
};

char *fps_store_path(const fps_store *store, const char *shelf, const struct fps_digest *digest);
void fps_store_gc_partial(const fps_store *store);
