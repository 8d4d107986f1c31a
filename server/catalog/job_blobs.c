#include "server/catalog/job_blobs.h"

#include "server/table/control/checkpoint_store.h"

#include <sys/stat.h>

typedef bool index_reader(GBytes *blob, struct fps_blob_query *named, GError **error);

static bool read_plan_with(GBytes *blob, bool with_units, struct fps_blob_query *named,
                           GError **error)
{
    struct fps_plan plan = {0};
    bool ok = fps_plan_decode(blob, &plan, error);
    if (!with_units)
        fps_list_clear(plan.units);
    *named = fps_plan_blobs(&plan);
    fps_plan_clear(&plan);
    return ok;
}

static bool read_plan(GBytes *blob, struct fps_blob_query *named, GError **error)
{
    return read_plan_with(blob, true, named, error);
}

static bool read_plan_without_units(GBytes *blob, struct fps_blob_query *named, GError **error)
{
    return read_plan_with(blob, false, named, error);
}

static bool read_listing(GBytes *blob, struct fps_blob_query *named, GError **error)
{
    struct fps_archived_files kept = {0};
    bool ok = fps_archived_files_decode(blob, &kept, error);
    *named = fps_archived_files_blobs(&kept);
    fps_wire_clear(&fps_archived_files_schema, &kept);
    return ok;
}

static void append(struct fps_blob_query *blobs, const struct fps_digest *digest)
{
    if (fps_digest_is_set(digest))
        *fps_list_add(blobs->digests) = *digest;
}

/* Appends a blob and the blobs that it names. */
static bool append_index(const fps_store *store, const struct fps_digest *digest,
                         index_reader *read, struct fps_blob_query *blobs, GError **error)
{
    if (!fps_digest_is_set(digest))
        return true;
    append(blobs, digest);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) blob = fps_store_get(store, digest, &cause);
    struct fps_blob_query named = {0};
    if (blob != NULL && read(blob, &named, &cause))
        FPS_EACH (one, named.digests)
            append(blobs, one);
    fps_list_clear(named.digests);
    enum fps_status status = fps_error_status(cause);
    return status == FPS_OK || status == FPS_NOT_FOUND || status == FPS_INVALID ||
           fps_fail(error, status, "%s", cause->message);
}

bool fps_job_blobs(const fps_store *store, const fps_catalog_job *job, struct fps_blob_query *blobs,
                   GError **error)
{
    const struct fps_submission *submission = &job->record.submission;
    if (job->is_damaged || job->is_set_aside)
        return fps_fail(error, FPS_FAILED,
                        "job %s may need any stored data, since its record was damaged; "
                        "flexpsctl prune --unfetched gives it up",
                        submission->id);
    FPS_EACH (table, job->record.result.tables)
        append(blobs, table);
    bool ok = append_index(
        store, &submission->plan,
        job->records == FPS_RECORDS_REMOVED ? read_plan_without_units : read_plan, blobs, error);
    FPS_EACH (input, submission->inputs)
        ok = ok && append_index(store, &input->listing, read_listing, blobs, error);
    return ok || fps_fail_within(error, "job %s: ", submission->id);
}

/* NULL for an id that is not hexadecimal, as that of a job which was set aside may be. */
static char *checkpoint_folder(const char *state_dir, const fps_catalog_job *job)
{
    const char *id = job->record.submission.id;
    return *id != '\0' && id[strspn(id, "0123456789abcdef")] == '\0'
               ? fps_checkpoint_store_folder(state_dir, id)
               : NULL;
}

uint64_t fps_job_checkpoint_bytes(const char *state_dir, const fps_catalog_job *job)
{
    g_autofree char *folder = checkpoint_folder(state_dir, job);
    g_autoptr(GDir) dir = folder != NULL ? g_dir_open(folder, 0, NULL) : NULL;
    uint64_t size_bytes = 0;
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat info;
        if (stat(path, &info) == 0)
            size_bytes += (uint64_t)info.st_size;
    }
    return size_bytes;
}

void fps_job_erase_checkpoints(const char *state_dir, const fps_catalog_job *job)
{
    g_autofree char *folder = checkpoint_folder(state_dir, job);
    if (folder != NULL)
        fps_checkpoint_store_erase(folder);
}

GHashTable *fps_digest_set_new(void)
{
    return g_hash_table_new_full(fps_digest_key_hash, fps_digest_key_equal, g_free, NULL);
}

bool fps_digest_set_add(GHashTable *set, const struct fps_digest *digest)
{
    return !g_hash_table_contains(set, digest) &&
           g_hash_table_add(set, g_memdup2(digest, sizeof *digest));
}
