/* A ref whose key is made from a table's cells and the name of a BLAS says that this BLAS computed
 * those cells. It points to the cells, so it is pruned with them. The table's own key covers the
 * version of flexps. */
#include "server/jobs/reused_tables.h"

#include <string.h>

static struct fps_digest origin_key(const struct fps_digest *cells, const char *blas)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, cells, sizeof *cells);
    fps_hasher_add(&hasher, blas, strlen(blas) + 1);
    return fps_hasher_finish(&hasher);
}

static bool has_ref(const fps_store *store, struct fps_digest key, const struct fps_digest *target)
{
    struct fps_digest found;
    return fps_store_get_ref(store, &key, &found) && fps_digest_equal(&found, target);
}

bool fps_reused_table_is_foreign(const fps_store *store, const struct fps_table *table,
                                 const struct fps_provenance *provenance)
{
    const struct fps_digest *cells = &table->initial;
    return *provenance->blas.first != '\0' && fps_digest_is_set(&table->key) &&
           has_ref(store, table->key, cells) && !has_ref(store, origin_key(cells, ""), cells) &&
           !has_ref(store, origin_key(cells, provenance->blas.first), cells);
}

bool fps_reused_table_store(const fps_store *store, const struct fps_table *table,
                            const struct fps_digest *cells, const struct fps_provenance *provenance,
                            GError **error)
{
    g_autofree char *mismatch = provenance != NULL ? fps_provenance_mismatch(provenance) : NULL;
    if (provenance != NULL && mismatch == NULL) {
        struct fps_digest key = origin_key(cells, provenance->blas.first);
        if (!fps_store_set_ref(store, &key, cells, error))
            return false;
    }
    return fps_store_set_ref(store, &table->key, cells, error);
}
