#include "server/catalog/store_service.h"

#include "common/base/clock.h"
#include "server/catalog/catalog_service.h"
#include "server/users/blob_owners.h"
#include "server/users/quota.h"
#include "server/users/worker_access.h"

enum {
    ABANDONED_SECONDS = 300,
    MAX_UPLOADS = 512, /* each holds a descriptor */
    MAX_UPLOADS_OF_USER = 128,
};

struct upload {
    uint64_t name;
    fps_server *server;
    const char *user; /* interned */
    fps_store_writer *writer;
    uint64_t size_bytes, total_bytes; /* so far, and as first declared */
    uint64_t reserved_bytes;          /* of the user's quota */
    int64_t touched_us;
};

struct fps_store_service {
    fps_server *server;
    _Atomic int64_t measure_at_us; /* when to measure the disk's free space next */
    GMutex lock;
    GHashTable *uploads; /* by name; one is taken out while a thread writes to it */
};

static void free_upload(void *data)
{
    struct upload *upload = data;
    g_clear_pointer(&upload->writer, fps_store_writer_free);
    if (upload->reserved_bytes > 0)
        fps_blob_owners_release(upload->server->blob_owners, upload->user, upload->reserved_bytes);
    g_free(upload);
}

static struct upload *begin_upload(fps_server *server, const struct fps_user *user,
                                   const struct fps_blob_chunk *chunk, GError **error)
{
    struct upload upload = {chunk->upload, server, g_intern_string(user->name),
                            .total_bytes = chunk->size_bytes,
                            .reserved_bytes = user->max_bytes > 0 ? chunk->size_bytes : 0};
    return user->max_bytes == 0 || fps_quota_reserve_upload(server, user, chunk->size_bytes, error)
               ? g_memdup2(&upload, sizeof upload)
               : NULL;
}

/* The caller holds the lock. */
static bool has_too_many(const fps_store_service *service, const struct fps_user *user)
{
    g_autoptr(GList) all = g_hash_table_get_values(service->uploads);
    unsigned own = 0;
    for (const GList *link = all; link != NULL; link = link->next)
        own += strcmp(((const struct upload *)link->data)->user, user->name) == 0;
    return g_hash_table_size(service->uploads) >= MAX_UPLOADS ||
           (user->role == FPS_ROLE_USER && own >= MAX_UPLOADS_OF_USER);
}

static struct upload *claim_upload(fps_store_service *service, const struct fps_user *user,
                                   const struct fps_blob_chunk *chunk, GError **error)
{
    g_mutex_lock(&service->lock);
    struct upload *found = g_hash_table_lookup(service->uploads, &chunk->upload);
    bool is_foreign = found != NULL && strcmp(found->user, user->name) != 0;
    if (found != NULL && !is_foreign)
        g_hash_table_steal(service->uploads, &chunk->upload);
    bool too_many = found == NULL && has_too_many(service, user);
    g_mutex_unlock(&service->lock);
    if (found != NULL && !is_foreign)
        return found;
    if (is_foreign)
        fps_set_error(error, FPS_DENIED, "the upload is another user's");
    else if (chunk->offset > 0)
        fps_set_error(error, FPS_STALE, "the upload was interrupted");
    else if (too_many)
        fps_set_error(error, FPS_FAILED, "the server takes %d uploads at once, and %d of one user",
                      MAX_UPLOADS, MAX_UPLOADS_OF_USER);
    else
        return begin_upload(service->server, user, chunk, error);
    return NULL;
}

static bool add_chunk(const fps_store_service *service, struct upload *upload,
                      const struct fps_blob_chunk *chunk, GError **error)
{
    size_t size_bytes = g_bytes_get_size(chunk->data);
    if (upload->writer == NULL &&
        (upload->writer = fps_store_begin(service->server->store, error)) == NULL)
        return false;
    if (chunk->offset < upload->size_bytes)
        return true; /* sent twice */
    if (chunk->offset > upload->size_bytes)
        return fps_fail(error, FPS_STALE, "the upload was interrupted");
    if (size_bytes > upload->total_bytes - upload->size_bytes)
        return fps_fail(error, FPS_INVALID, "the upload is larger than it has said");
    upload->size_bytes += size_bytes;
    return fps_store_append(upload->writer, g_bytes_get_data(chunk->data, NULL), size_bytes, error);
}

/* Whatever was sent is the sender's, and counts towards its quota. */
static bool finish_upload(const struct upload *upload, const struct fps_digest *expected,
                          GError **error)
{
    struct fps_digest digest;
    if (!fps_store_finish(upload->writer, &digest, error))
        return false;
    fps_blob_owners_add(upload->server->blob_owners, upload->user, &digest);
    return fps_digest_equal(&digest, expected) ||
           fps_fail(error, FPS_INVALID, "the upload does not match its digest");
}

static void put(void *self, fps_request *request)
{
    fps_store_service *service = self;
    const struct fps_blob_chunk *chunk = request->body;
    GError *error = NULL;
    struct upload *upload = claim_upload(service, request->caller.user, chunk, &error);
    bool added = upload != NULL && add_chunk(service, upload, chunk, &error);
    if (added && upload->size_bytes < upload->total_bytes) {
        upload->touched_us = g_get_monotonic_time();
        g_mutex_lock(&service->lock);
        g_hash_table_replace(service->uploads, &upload->name, upload);
        g_mutex_unlock(&service->lock);
        upload = NULL;
    } else if (added) {
        finish_upload(upload, &chunk->digest, &error);
    }
    g_clear_pointer(&upload, free_upload);
    fps_request_finish(request, NULL, error);
}

/* The answer for another's blob is the same as for one that does not exist. */
static bool check_readable(fps_server *server, const struct fps_principal *caller,
                           const struct fps_digest *digest, GError **error)
{
    if (caller->role == FPS_ROLE_WORKER)
        return fps_worker_access_check_blob(server->worker_access, caller->user, digest, error);
    struct fps_digest_text name = fps_digest_text(digest);
    return fps_blob_owners_may_read(server->blob_owners, caller, digest) ||
           fps_fail(error, FPS_DENIED,
                    "blob %.12s belongs to no job that you may read, or has been pruned", name.hex);
}

static void get(void *self, fps_request *request)
{
    fps_server *server = ((const fps_store_service *)self)->server;
    const struct fps_blob_chunk *asked = request->body;
    GError *error = NULL;
    struct fps_blob_chunk reply = {.offset = asked->offset};
    g_autoptr(GBytes) data = reply.data =
        check_readable(server, &request->caller, &asked->digest, &error)
            ? fps_store_read(server->store, &asked->digest, asked->offset, FPS_MAX_PAYLOAD_BYTES,
                             &reply.size_bytes, &error)
            : NULL;
    fps_request_finish(request, &reply, error);
}

static bool is_intact(const fps_server *server, const struct fps_digest *digest)
{
    g_autoptr(GError) error = NULL;
    if (!fps_store_check(server->store, digest, &error))
        fps_catalog_service_event(server->catalog_service, NULL, "damage_found", NULL, "%s",
                                  error->message);
    return error == NULL;
}

/* A worker asks about all of its cache, to learn what has been pruned. */
static bool is_present(const fps_server *server, const fps_request *request,
                       const struct fps_digest *digest)
{
    bool verifies = ((const struct fps_blob_query *)request->body)->verify;
    return (request->caller.role == FPS_ROLE_WORKER ||
            fps_blob_owners_has(server->blob_owners, request->caller.user, digest)) &&
           fps_store_has(server->store, digest) && (!verifies || is_intact(server, digest));
}

static void list_missing(void *self, fps_request *request)
{
    const fps_server *server = ((const fps_store_service *)self)->server;
    const struct fps_blob_query *query = request->body;
    struct fps_blob_query missing = {0};
    FPS_EACH (digest, query->digests)
        if (!is_present(server, request, digest))
            *fps_list_add(missing.digests) = *digest;
    fps_request_reply(request, &missing);
    fps_list_clear(missing.digests);
}

static struct fps_digest key_of(const fps_request *request)
{
    return fps_owned_ref_key(fps_user_as_owner(request->caller.user),
                             &((const struct fps_ref *)request->body)->key);
}

static void set_ref(void *self, fps_request *request)
{
    const fps_server *server = ((const fps_store_service *)self)->server;
    const struct fps_ref *ref = request->body;
    struct fps_digest key = key_of(request);
    GError *error = NULL;
    if (fps_blob_owners_has(server->blob_owners, request->caller.user, &ref->digest))
        fps_store_set_ref(server->store, &key, &ref->digest, &error);
    else
        fps_set_error(&error, FPS_DENIED, "a ref must lead to a blob that you have stored");
    fps_request_finish(request, NULL, error);
}

/* No job names the plan of a preparation, so after a prune it is a user's only through its blobs.
 */
static bool owns_target(const fps_server *server, const struct fps_user *user,
                        const struct fps_digest *target)
{
    if (fps_blob_owners_has(server->blob_owners, user, target))
        return true;
    g_autoptr(GBytes) blob = fps_store_get(server->store, target, NULL);
    struct fps_plan plan = {0};
    bool owns = blob != NULL && fps_plan_decode(blob, &plan, NULL);
    struct fps_blob_query named = fps_plan_blobs(&plan);
    FPS_EACH (digest, named.digests)
        owns = owns && fps_blob_owners_has(server->blob_owners, user, digest);
    fps_list_clear(named.digests);
    fps_plan_clear(&plan);
    if (owns)
        fps_blob_owners_add(server->blob_owners, user->name, target);
    return owns;
}

/* An unset digest in the reply means that there is no such ref. */
static void get_ref(void *self, fps_request *request)
{
    const fps_server *server = ((const fps_store_service *)self)->server;
    struct fps_ref reply = {.key = ((const struct fps_ref *)request->body)->key};
    struct fps_digest key = key_of(request), target;
    if (fps_store_get_ref(server->store, &key, &target) &&
        owns_target(server, request->caller.user, &target))
        reply.digest = target;
    fps_request_reply(request, &reply);
}

static void measure_disk(void *self, G_GNUC_UNUSED void *data)
{
    fps_store_service *service = self;
    struct fps_disk disk = fps_machine_disk(service->server->config->state_dir);
    service->server->disk_free_bytes = disk.free_bytes;
    service->server->disk_size_bytes = disk.size_bytes;
    service->measure_at_us = g_get_monotonic_time() + FPS_US_PER_SECOND;
}

fps_store_service *fps_store_service_new(fps_server *server)
{
    fps_store_service *service = g_new0(fps_store_service, 1);
    service->server = server;
    measure_disk(service, NULL);
    service->uploads = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_upload);
    fps_service_route(server->service, FPS_STORE_PUT, server->disk_queue, put, service);
    fps_service_route(server->service, FPS_STORE_GET, server->disk_queue, get, service);
    fps_service_route(server->service, FPS_STORE_MISSING, server->disk_queue, list_missing,
                      service);
    fps_service_route(server->service, FPS_STORE_SET_REF, server->disk_queue, set_ref, service);
    fps_service_route(server->service, FPS_STORE_GET_REF, server->disk_queue, get_ref, service);
    return service;
}

static gboolean is_abandoned(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *data)
{
    const struct upload *upload = value;
    return g_get_monotonic_time() - upload->touched_us > ABANDONED_SECONDS * FPS_US_PER_SECOND;
}

void fps_store_service_tick(fps_store_service *service)
{
    if (g_get_monotonic_time() >= service->measure_at_us) {
        service->measure_at_us = INT64_MAX;
        fps_work_queue_post(service->server->disk_queue, measure_disk, service, NULL);
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_hash_table_foreach_remove(service->uploads, is_abandoned, NULL);
}

void fps_store_service_free(fps_store_service *service)
{
    g_hash_table_unref(service->uploads);
    g_free(service);
}
