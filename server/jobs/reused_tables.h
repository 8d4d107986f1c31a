/* Which BLAS computed the tables that jobs store under a key for later jobs to reuse. */
#pragma once

#include "common/model/plan.h"
#include "common/store/store.h"
#include "server/round/provenance.h"

/* Each owner has refs of its own; see fps_owned_ref_key. */
struct fps_owned_store {
    const fps_store *blobs;
    const char *owner;
};

/* Whether the table started as one that an earlier job stored, and that job computed it with other
 * software than `provenance` names. Ask before fps_reused_table_store. */
bool fps_reused_table_is_foreign(struct fps_owned_store store, const struct fps_table *table,
                                 const struct fps_provenance *provenance);

/* Stores the blob `cells` under the table's key, as computed by `provenance`. That is NULL if it is
 * not fully known. */
bool fps_reused_table_store(struct fps_owned_store store, const struct fps_table *table,
                            const struct fps_digest *cells, const struct fps_provenance *provenance,
                            GError **error);
