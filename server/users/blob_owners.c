#include "server/users/blob_owners.h"

#include "common/base/log.h"
#include "common/os/file.h"
#include "server/catalog/job_blobs.h"
#include "server/users/job_access.h"

#include <fcntl.h>
#include <unistd.h>

struct owner {
    char *name, *log_path;
    _Atomic uint64_t reserved_bytes;
    GMutex lock;     /* guards the rest */
    GHashTable *own; /* digests; NULL until they are needed */
    uint64_t own_bytes;
    GHashTable *shared; /* likewise, of the jobs that others have shared */
    uint64_t shared_revision;
};

struct fps_blob_owners {
    fps_server *server;
    char *folder;
    GMutex lock;
    GHashTable *by_name;
};

static void forget(struct owner *owner)
{
    g_clear_pointer(&owner->own, g_hash_table_unref);
    g_clear_pointer(&owner->shared, g_hash_table_unref);
    owner->own_bytes = 0;
}

static void free_owner(void *data)
{
    struct owner *owner = data;
    forget(owner);
    g_free(owner->name);
    g_free(owner->log_path);
    g_free(owner);
}

fps_blob_owners *fps_blob_owners_new(fps_server *server)
{
    fps_blob_owners *owners = g_new0(fps_blob_owners, 1);
    owners->server = server;
    owners->folder = g_build_filename(server->config->state_dir, "store/partial/owners", NULL);
    owners->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_owner);
    return owners;
}

void fps_blob_owners_free(fps_blob_owners *owners)
{
    g_hash_table_unref(owners->by_name);
    g_free(owners->folder);
    g_free(owners);
}

static struct owner *owner_named(fps_blob_owners *owners, const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&owners->lock);
    struct owner *owner = g_hash_table_lookup(owners->by_name, name);
    if (owner == NULL) {
        owner = g_new0(struct owner, 1);
        owner->name = g_strdup(name);
        owner->log_path = g_build_filename(owners->folder, name, NULL);
        g_hash_table_insert(owners->by_name, owner->name, owner);
    }
    return owner;
}

/* The logged blobs that the store still has. */
static struct fps_blob_query read_log(const fps_blob_owners *owners, const struct owner *owner)
{
    struct fps_blob_query blobs = {0};
    g_autofree char *data = NULL;
    gsize size_bytes = 0;
    g_file_get_contents(owner->log_path, &data, &size_bytes, NULL);
    const struct fps_digest *digests = (const struct fps_digest *)data;
    for (size_t i = 0; i < size_bytes / sizeof *digests; i++)
        if (fps_store_has(owners->server->store, &digests[i]))
            *fps_list_add(blobs.digests) = digests[i];
    return blobs;
}

/* A failure costs the user the blob only at a restart before its job has been submitted. */
static void append_to_log(const fps_blob_owners *owners, const struct owner *owner,
                          const struct fps_digest *digest)
{
    g_mkdir_with_parents(owners->folder, 0700);
    int fd = open(owner->log_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    uint64_t end = (uint64_t)lseek(fd, 0, SEEK_END);
    fps_file_write(fd, digest, sizeof *digest, end - end % sizeof *digest);
    close(fd);
}

static void remember(const fps_blob_owners *owners, struct owner *owner,
                     const struct fps_digest *digest)
{
    if (fps_digest_set_add(owner->own, digest))
        owner->own_bytes += fps_store_size(owners->server->store, digest);
}

static bool add_own_jobs(fps_server *server, const char *user, struct fps_blob_query *blobs,
                         GError **error)
{
    g_autoptr(fps_users) users = fps_service_users(server->service);
    g_autoptr(fps_catalog) catalog = fps_catalog_open(server->config->state_dir, error);
    g_auto(fps_catalog_jobs) jobs = {0};
    if (catalog == NULL || !fps_catalog_list_jobs(catalog, FPS_ALL_JOBS, &jobs, error))
        return false;
    FPS_EACH (job, jobs.list) {
        g_autoptr(GError) ignored = NULL;
        if (!job->is_damaged && fps_is_job_of(users, user, &job->record.submission))
            fps_job_blobs(server->store, job, blobs, &ignored);
    }
    return true;
}

/* The caller holds the owner's lock. After a failure, the next call tries again. */
static bool load_own(const fps_blob_owners *owners, struct owner *owner)
{
    if (owner->own != NULL)
        return true;
    g_autoptr(GError) error = NULL;
    struct fps_blob_query blobs = read_log(owners, owner);
    if (add_own_jobs(owners->server, owner->name, &blobs, &error)) {
        owner->own = fps_digest_set_new();
        FPS_EACH (digest, blobs.digests)
            remember(owners, owner, digest);
    } else {
        fps_log("%s", error->message);
    }
    fps_list_clear(blobs.digests);
    return owner->own != NULL;
}

void fps_blob_owners_add(fps_blob_owners *owners, const char *user, const struct fps_digest *digest)
{
    g_autoptr(fps_users) users = fps_service_users(owners->server->service);
    const struct fps_user *found = fps_users_find(users, user);
    if (found == NULL || found->role != FPS_ROLE_USER)
        return;
    struct owner *owner = owner_named(owners, user);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&owner->lock);
    if (owner->own != NULL && g_hash_table_contains(owner->own, digest))
        return;
    append_to_log(owners, owner, digest);
    if (owner->own != NULL)
        remember(owners, owner, digest);
}

void fps_blob_owners_add_to_job(fps_blob_owners *owners, const struct fps_submission *job,
                                const struct fps_digest *digest)
{
    fps_blob_owners_add(owners, job->owner, digest);
    if (!job->is_owner_proved)
        fps_blob_owners_add(owners, FPS_DEFAULT_USER, digest);
}

bool fps_blob_owners_has(fps_blob_owners *owners, const struct fps_user *user,
                         const struct fps_digest *digest)
{
    if (user->role != FPS_ROLE_USER)
        return user->role == FPS_ROLE_ADMIN;
    struct owner *owner = owner_named(owners, user->name);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&owner->lock);
    return load_own(owners, owner) && g_hash_table_contains(owner->own, digest);
}

static void add_shared_job(fps_server *server, fps_catalog *catalog,
                           const struct fps_principal *caller, const char *id, GHashTable *set)
{
    g_autoptr(GError) ignored = NULL;
    g_auto(fps_catalog_job) job = {0};
    struct fps_blob_query blobs = {0};
    if (fps_catalog_get_job(catalog, id, &job, &ignored) &&
        fps_job_access(caller, &job.record.submission) > FPS_NO_ACCESS)
        fps_job_blobs(server->store, &job, &blobs, &ignored);
    FPS_EACH (digest, blobs.digests)
        fps_digest_set_add(set, digest);
    fps_list_clear(blobs.digests);
}

static GHashTable *load_shared(fps_server *server, const struct fps_principal *caller)
{
    GHashTable *set = fps_digest_set_new();
    g_autoptr(GError) ignored = NULL;
    g_autoptr(fps_catalog) catalog = NULL;
    FPS_EACH (share, caller->users->shares) {
        if (!share->object.is_job || strcmp(share->user, caller->user->name) != 0)
            continue;
        if (catalog == NULL &&
            (catalog = fps_catalog_open(server->config->state_dir, &ignored)) == NULL)
            break;
        add_shared_job(server, catalog, caller, share->object.name, set);
    }
    return set;
}

/* A shared job may have ended since the set was made, so a miss makes it anew. */
bool fps_blob_owners_may_read(fps_blob_owners *owners, const struct fps_principal *caller,
                              const struct fps_digest *digest)
{
    if (fps_blob_owners_has(owners, caller->user, digest))
        return true;
    struct owner *owner = owner_named(owners, caller->user->name);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&owner->lock);
    if (owner->shared == NULL || owner->shared_revision != caller->users->revision ||
        !g_hash_table_contains(owner->shared, digest)) {
        g_clear_pointer(&owner->shared, g_hash_table_unref);
        owner->shared = load_shared(owners->server, caller);
        owner->shared_revision = caller->users->revision;
    }
    return g_hash_table_contains(owner->shared, digest);
}

uint64_t fps_blob_owners_bytes(fps_blob_owners *owners, const char *user)
{
    struct owner *owner = owner_named(owners, user);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&owner->lock);
    load_own(owners, owner);
    return owner->own_bytes + owner->reserved_bytes;
}

bool fps_blob_owners_reserve(fps_blob_owners *owners, const char *user, uint64_t size_bytes,
                             uint64_t max_bytes)
{
    struct owner *owner = owner_named(owners, user);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&owner->lock);
    load_own(owners, owner);
    bool fits = size_bytes <= max_bytes - MIN(owner->own_bytes + owner->reserved_bytes, max_bytes);
    owner->reserved_bytes += fits ? size_bytes : 0;
    return fits;
}

void fps_blob_owners_release(fps_blob_owners *owners, const char *user, uint64_t size_bytes)
{
    owner_named(owners, user)->reserved_bytes -= size_bytes;
}

static void trim_log(const fps_blob_owners *owners, const struct owner *owner, bool was_prune)
{
    struct fps_blob_query kept = was_prune ? (struct fps_blob_query){0} : read_log(owners, owner);
    if (kept.digests.count == 0)
        unlink(owner->log_path);
    else
        g_file_set_contents_full(owner->log_path, (const char *)kept.digests.at,
                                 (gssize)(kept.digests.count * sizeof *kept.digests.at),
                                 G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    fps_list_clear(kept.digests);
}

void fps_blob_owners_on_collection(fps_blob_owners *owners, bool was_prune)
{
    g_autoptr(GDir) logs = g_dir_open(owners->folder, 0, NULL);
    for (const char *name; logs != NULL && (name = g_dir_read_name(logs)) != NULL;)
        owner_named(owners, name);
    g_mutex_lock(&owners->lock);
    g_autoptr(GList) all = g_hash_table_get_values(owners->by_name);
    g_mutex_unlock(&owners->lock);
    for (const GList *link = all; link != NULL; link = link->next) {
        struct owner *owner = link->data;
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&owner->lock);
        trim_log(owners, owner, was_prune);
        forget(owner);
    }
}

/* The administrator's refs are those of a local server too. */
struct fps_digest fps_owned_ref_key(const char *owner, const struct fps_digest *key)
{
    if (strcmp(owner, FPS_ADMIN) == 0)
        return *key;
    struct fps_digest owned;
    crypto_auth_hmacsha256(owned.bytes, (const uint8_t *)owner, strlen(owner), key->bytes);
    return owned;
}
