#include "server/catalog/store_service.h"

#include "common/base/clock.h"
#include "server/catalog/catalog_service.h"

enum {
    ABANDONED_SECONDS = 300,
    MAX_UPLOADS = 512, /* each holds a descriptor */
};

struct upload {
    uint64_t name;
    fps_store_writer *writer;
    uint64_t size_bytes; /* so far */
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
    g_free(upload);
}

static struct upload *claim_upload(fps_store_service *service, const struct fps_blob_chunk *chunk,
                                   GError **error)
{
    void *found = NULL;
    g_mutex_lock(&service->lock);
    g_hash_table_steal_extended(service->uploads, &chunk->upload, NULL, &found);
    bool too_many = g_hash_table_size(service->uploads) >= MAX_UPLOADS;
    g_mutex_unlock(&service->lock);
    if (found != NULL)
        return found;
    if (chunk->offset > 0)
        fps_set_error(error, FPS_STALE, "the upload was interrupted");
    else if (too_many)
        fps_set_error(error, FPS_FAILED, "the server already has %d uploads under way",
                      MAX_UPLOADS);
    else
        return g_memdup2(&(struct upload){.name = chunk->upload}, sizeof(struct upload));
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
    upload->size_bytes += size_bytes;
    return fps_store_append(upload->writer, g_bytes_get_data(chunk->data, NULL), size_bytes, error);
}

static void put(void *self, fps_request *request)
{
    fps_store_service *service = self;
    const struct fps_blob_chunk *chunk = request->body;
    GError *error = NULL;
    struct upload *upload = claim_upload(service, chunk, &error);
    bool added = upload != NULL && add_chunk(service, upload, chunk, &error);
    struct fps_digest digest;
    if (added && upload->size_bytes < chunk->size_bytes) {
        upload->touched_us = g_get_monotonic_time();
        g_mutex_lock(&service->lock);
        g_hash_table_replace(service->uploads, &upload->name, upload);
        g_mutex_unlock(&service->lock);
        upload = NULL;
    } else if (added && fps_store_finish(upload->writer, &digest, &error) &&
               !fps_digest_equal(&digest, &chunk->digest)) {
        fps_set_error(&error, FPS_INVALID, "the upload does not match its digest");
    }
    g_clear_pointer(&upload, free_upload);
    fps_request_finish(request, NULL, error);
}

static void get(void *self, fps_request *request)
{
    const fps_store_service *service = self;
    const struct fps_blob_chunk *asked = request->body;
    GError *error = NULL;
    struct fps_blob_chunk reply = {.offset = asked->offset};
    g_autoptr(GBytes) data = reply.data =
        fps_store_read(service->server->store, &asked->digest, asked->offset, FPS_MAX_PAYLOAD_BYTES,
                       &reply.size_bytes, &error);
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

static void list_missing(void *self, fps_request *request)
{
    const fps_server *server = ((const fps_store_service *)self)->server;
    const struct fps_blob_query *query = request->body;
    struct fps_blob_query missing = {0};
    FPS_EACH (digest, query->digests)
        if (!fps_store_has(server->store, digest) || (query->verify && !is_intact(server, digest)))
            *fps_list_add(missing.digests) = *digest;
    fps_request_reply(request, &missing);
    fps_list_clear(missing.digests);
}

static void set_ref(void *self, fps_request *request)
{
    const struct fps_ref *ref = request->body;
    GError *error = NULL;
    fps_store_set_ref(((const fps_store_service *)self)->server->store, &ref->key, &ref->digest,
                      &error);
    fps_request_finish(request, NULL, error);
}

/* An unset digest in the reply means that there is no such ref. */
static void get_ref(void *self, fps_request *request)
{
    struct fps_ref reply = {.key = ((const struct fps_ref *)request->body)->key};
    fps_store_get_ref(((const fps_store_service *)self)->server->store, &reply.key, &reply.digest);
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
