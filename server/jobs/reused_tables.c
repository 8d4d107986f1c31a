/* A ref whose key is made from a table's cells and the name of a BLAS says that this BLAS computed
 * those cells. It points to the cells, so it is pruned with them. The table's own key covers the
 * version of flexps. */
#include "server/jobs/reused_tables.h"

#include "server/users/blob_owners.h"

#include <string.h>

static struct fps_digest origin_key(const struct fps_digest *cells, const char *blas)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, cells, sizeof *cells);
    fps_hasher_add(&hasher, blas, strlen(blas) + 1);
    return fps_hasher_finish(&hasher);
}

static bool has_ref(struct fps_owned_store store, struct fps_digest key,
                    const struct fps_digest *target)
{
    struct fps_digest owned = fps_owned_ref_key(store.owner, &key), found;
    return fps_store_get_ref(store.blobs, &owned, &found) && fps_digest_equal(&found, target);
}

static bool set_ref(struct fps_owned_store store, struct fps_digest key,
                    const struct fps_digest *target, GError **error)
{
    struct fps_digest owned = fps_owned_ref_key(store.owner, &key);
    return fps_store_set_ref(store.blobs, &owned, target, error);
}

bool fps_reused_table_is_foreign(struct fps_owned_store store, const struct fps_table *table,
                                 const struct fps_provenance *provenance)
{
    const struct fps_digest *cells = &table->initial;
    return *provenance->blas.first != '\0' && fps_digest_is_set(&table->key) &&
           has_ref(store, table->key, cells) && !has_ref(store, origin_key(cells, ""), cells) &&
           !has_ref(store, origin_key(cells, provenance->blas.first), cells);
}

bool fps_reused_table_store(struct fps_owned_store store, const struct fps_table *table,
                            const struct fps_digest *cells, const struct fps_provenance *provenance,
                            GError **error)
{
    g_autofree char *mismatch = provenance != NULL ? fps_provenance_mismatch(provenance) : NULL;
    return (provenance == NULL || mismatch != NULL ||
            set_ref(store, origin_key(cells, provenance->blas.first), cells, error)) &&
           set_ref(store, table->key, cells, error);
}
