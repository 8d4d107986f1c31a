/* A snapshot takes the checkpoints, then the catalog, then the store. So a job that the catalog
 * calls unfinished still had its checkpoints, and every blob that the catalog names is listed. */
#include "server/backup/backup_service.h"

#include "common/base/clock.h"
#include "server/backup/catalog_pages.h"
#include "server/backup/file_snapshot.h"
#include "server/backup/identity.h"
#include "server/backup/lost_blobs.h"

#include <stdatomic.h>

/* How long a silent client keeps each. The catalog's reader holds up other backups. */
enum {
    READER_SECONDS = 30,
    SNAPSHOT_SECONDS = 600,
};

struct snapshot {
    fps_file_snapshot *files;
    fps_catalog_reader *reader; /* until the copy has the pages that it needs */
    fps_store_lock *store_lock; /* as long as the reader, or to the end if it `pins_store` */
    bool pins_store;
    int64_t used_us;
};

struct fps_backup_service {
    fps_server *server;
    fps_work_queue *queue;
    fps_cluster_identity *identity;
    fps_catalog_pages *pages;
    GHashTable *snapshots; /* by connection */
    GHashTable *earlier;   /* the last snapshot's tree, until its connection closes */
    void *earlier_connection;
    atomic_bool should_tick;
    _Atomic int64_t completed_us;
};

static void free_snapshot(void *data)
{
    struct snapshot *snapshot = data;
    fps_file_snapshot_free(snapshot->files);
    g_clear_pointer(&snapshot->reader, fps_catalog_reader_close);
    fps_store_unlock(snapshot->store_lock);
    g_free(snapshot);
}

/* A prune would wait for the reader in order to shrink the catalog, and hold up its writers. */
static void release_catalog(struct snapshot *snapshot)
{
    g_clear_pointer(&snapshot->reader, fps_catalog_reader_close);
    if (!snapshot->pins_store)
        g_clear_pointer(&snapshot->store_lock, fps_store_unlock);
}

static void *connection_of(const fps_request *request)
{
    return GUINT_TO_POINTER(request->peer.connection);
}

static void add_damage(struct fps_backup_snapshot *reply, const char *path, const char *why)
{
    *fps_list_add(reply->damaged) = (struct fps_backup_damage){g_strdup(path), g_strdup(why)};
}

static bool add_catalog(fps_backup_service *service, struct snapshot *snapshot,
                        const struct fps_backup_begin *asked, struct fps_backup_snapshot *reply,
                        GError **error)
{
    g_autoptr(GError) cause = NULL;
    snapshot->reader = fps_catalog_pages_snapshot(service->pages, reply, &cause);
    if (fps_error_status(cause) == FPS_CONFLICT)
        return fps_fail(error, FPS_CONFLICT, "%s", cause->message);
    if (cause != NULL)
        add_damage(reply, FPS_BACKUP_CATALOG, cause->message);
    struct fps_digest digest = fps_backup_digest_of_all(reply->groups.at, reply->groups.count);
    if (fps_digest_equal(&digest, &asked->catalog)) {
        fps_list_clear(reply->groups);
        g_clear_pointer(&snapshot->reader, fps_catalog_reader_close);
    }
    return true;
}

static void describe_folders(GHashTable *tree, struct fps_backup_snapshot *reply)
{
    g_autoptr(GPtrArray) listings = fps_listing_tree_sorted(tree);
    for (guint i = 0; i < listings->len; i++) {
        const fps_folder_listing *listing = listings->pdata[i];
        *fps_list_add(reply->folders) =
            (struct fps_backup_folder){g_strdup(listing->path), listing->sum};
        FPS_EACH (damage, listing->unreadable)
            add_damage(reply, damage->path, damage->why);
    }
}

static bool take_snapshot(fps_backup_service *service, struct snapshot *snapshot,
                          const struct fps_backup_begin *asked, struct fps_backup_snapshot *reply,
                          GError **error)
{
    snapshot->store_lock = fps_store_take_lock(service->server->store, FPS_LOCK_SHARED, error);
    if (snapshot->store_lock == NULL ||
        !fps_file_snapshot_add_checkpoints(snapshot->files, service->earlier, asked, error) ||
        !add_catalog(service, snapshot, asked, reply, error) ||
        !fps_cluster_identity_check(service->identity, reply, error) ||
        !fps_file_snapshot_add_store(snapshot->files, service->earlier, error))
        return false;
    snapshot->pins_store = asked->pins_store;
    if (snapshot->reader == NULL)
        release_catalog(snapshot);
    describe_folders(snapshot->files->tree, reply);
    reply->term = service->server->term;
    snapshot->used_us = g_get_monotonic_time();
    return true;
}

/* Takes `tree`. */
static void set_earlier(fps_backup_service *service, GHashTable *tree, void *connection)
{
    g_hash_table_unref(service->earlier);
    service->earlier = tree;
    service->earlier_connection = connection;
}

static void begin(void *self, fps_request *request)
{
    fps_backup_service *service = self;
    struct snapshot *snapshot = g_new0(struct snapshot, 1);
    snapshot->files = fps_file_snapshot_new(service->server->config->state_dir);
    g_hash_table_insert(service->snapshots, connection_of(request), snapshot);
    struct fps_backup_snapshot reply = {0};
    GError *error = NULL;
    if (take_snapshot(service, snapshot, request->body, &reply, &error))
        set_earlier(service, g_hash_table_ref(snapshot->files->tree), connection_of(request));
    else
        g_hash_table_remove(service->snapshots, connection_of(request));
    service->should_tick = true;
    fps_request_finish(request, &reply, error);
    fps_wire_clear(&fps_backup_snapshot_schema, &reply);
}

/* Refuses the request if there is none. */
static struct snapshot *snapshot_of(fps_backup_service *service, fps_request *request)
{
    struct snapshot *snapshot = g_hash_table_lookup(service->snapshots, connection_of(request));
    if (snapshot == NULL)
        fps_request_refuse(request, FPS_STALE, "the coordinator has dropped the snapshot");
    else
        snapshot->used_us = g_get_monotonic_time();
    return snapshot;
}

static void list_files(void *self, fps_request *request)
{
    fps_backup_service *service = self;
    const struct snapshot *snapshot = snapshot_of(service, request);
    if (snapshot == NULL)
        return;
    struct fps_backup_files files = {0};
    GError *error = NULL;
    fps_file_snapshot_list(snapshot->files, request->body, &files, &error);
    struct fps_encrypted reply = /* since the files include tokens */
        fps_encrypt(&fps_backup_files_schema, &files, fps_request_token_key(request));
    fps_request_finish(request, &reply, error);
    g_bytes_unref(reply.data);
    fps_list_clear(files.buckets);
    fps_list_clear(files.files);
}

static void read_files(void *self, fps_request *request)
{
    const struct snapshot *snapshot = snapshot_of(self, request);
    if (snapshot == NULL)
        return;
    struct fps_backup_pieces reply = {0};
    GError *error = NULL;
    fps_file_snapshot_read(snapshot->files, request->body, &reply, &error);
    fps_request_finish(request, &reply, error);
    fps_wire_clear(&fps_backup_pieces_schema, &reply);
}

static void read_pages(void *self, fps_request *request)
{
    fps_backup_service *service = self;
    struct snapshot *snapshot = snapshot_of(service, request);
    if (snapshot == NULL)
        return;
    const struct fps_backup_pages *asked = request->body;
    struct fps_backup_pages reply = {0};
    GError *error = NULL;
    if (asked->numbers.count == 0)
        release_catalog(snapshot);
    else if (snapshot->reader == NULL)
        fps_set_error(&error, FPS_STALE, "the coordinator has dropped the catalog's snapshot");
    else
        fps_catalog_pages_read(service->pages, snapshot->reader, asked, &reply, &error);
    fps_request_finish(request, &reply, error);
    fps_wire_clear(&fps_backup_pages_schema, &reply);
}

/* If the catalog cannot tell, all count as lost. */
static void list_lost(void *self, fps_request *request)
{
    const fps_server *server = ((fps_backup_service *)self)->server;
    struct fps_blob_query lost = {0};
    g_autoptr(GError) error = NULL;
    fps_store_lock *lock = fps_store_take_lock(server->store, FPS_LOCK_SHARED, &error);
    g_autoptr(fps_catalog) catalog =
        lock != NULL ? fps_catalog_open(server->config->state_dir, &error) : NULL;
    bool is_known = catalog != NULL &&
                    fps_find_lost_blobs(server->store, catalog, request->body, &lost, &error);
    fps_store_unlock(lock);
    fps_request_reply(request, is_known ? &lost : request->body);
    fps_list_clear(lost.digests);
}

static void end(void *self, fps_request *request)
{
    fps_backup_service *service = self;
    g_hash_table_remove(service->snapshots, connection_of(request));
    if (((const struct fps_backup_end *)request->body)->is_complete)
        service->completed_us = g_get_monotonic_time();
    fps_request_reply(request, NULL);
}

static void on_hangup(void *self, void *connection)
{
    fps_backup_service *service = self;
    g_hash_table_remove(service->snapshots, connection);
    if (connection == service->earlier_connection)
        set_earlier(service, fps_listing_tree_new(), NULL);
}

fps_backup_service *fps_backup_service_new(fps_server *server)
{
    static const struct {
        enum fps_method method;
        fps_handler *handler;
    } routes[] = {
        {FPS_BACKUP_BEGIN, begin},     {FPS_BACKUP_LIST, list_files},
        {FPS_BACKUP_READ, read_files}, {FPS_BACKUP_PAGES, read_pages},
        {FPS_BACKUP_LOST, list_lost},  {FPS_BACKUP_END, end},
    };
    fps_backup_service *service = g_new(fps_backup_service, 1);
    *service = (fps_backup_service){
        server,
        fps_work_queue_new(&server->queues, "backup", 1),
        fps_cluster_identity_new(server->config->state_dir, server->user_registry),
        fps_catalog_pages_new(server),
        g_hash_table_new_full(NULL, NULL, NULL, free_snapshot),
        .earlier = fps_listing_tree_new(),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        fps_service_route(server->service, routes[i].method, service->queue, routes[i].handler,
                          service);
    fps_service_on_hangup(server->service, service->queue, on_hangup, service);
    return service;
}

static gboolean expire(G_GNUC_UNUSED void *connection, void *value, G_GNUC_UNUSED void *data)
{
    struct snapshot *snapshot = value;
    double silent_seconds = fps_seconds(g_get_monotonic_time() - snapshot->used_us);
    if (silent_seconds > READER_SECONDS)
        release_catalog(snapshot);
    return silent_seconds > SNAPSHOT_SECONDS;
}

static void tick(void *self, G_GNUC_UNUSED void *data)
{
    fps_backup_service *service = self;
    g_hash_table_foreach_remove(service->snapshots, expire, NULL);
    service->should_tick = g_hash_table_size(service->snapshots) > 0;
}

void fps_backup_service_tick(fps_backup_service *service)
{
    if (atomic_exchange(&service->should_tick, false))
        fps_work_queue_post(service->queue, tick, service, NULL);
}

void fps_backup_service_free(fps_backup_service *service)
{
    g_hash_table_unref(service->snapshots);
    g_hash_table_unref(service->earlier);
    fps_catalog_pages_free(service->pages);
    fps_cluster_identity_free(service->identity);
    g_free(service);
}

double fps_backup_service_age_seconds(const fps_backup_service *service)
{
    int64_t completed_us = service->completed_us;
    return completed_us != 0 ? fps_seconds(g_get_monotonic_time() - completed_us) : -1;
}
