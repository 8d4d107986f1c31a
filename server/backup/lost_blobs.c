#include "server/backup/lost_blobs.h"

#include "server/catalog/job_blobs.h"

bool fps_find_lost_blobs(const fps_store *store, fps_catalog *catalog,
                         const struct fps_blob_query *candidates, struct fps_blob_query *lost,
                         GError **error)
{
    g_auto(fps_catalog_jobs) jobs = {0};
    g_autoptr(GHashTable) needed = fps_digest_set_new();
    bool ok = fps_catalog_list_jobs(catalog, FPS_ALL_JOBS, &jobs, error);
    FPS_EACH (job, jobs.list) {
        struct fps_blob_query blobs = {0};
        ok = ok && fps_job_blobs(store, job, &blobs, error);
        FPS_EACH (digest, blobs.digests)
            fps_digest_set_add(needed, digest);
        fps_list_clear(blobs.digests);
    }
    FPS_EACH (digest, candidates->digests)
        if (g_hash_table_contains(needed, digest) && !fps_store_has(store, digest))
            *fps_list_add(lost->digests) = *digest;
    return ok;
}
