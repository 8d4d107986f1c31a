/* Reading a whole table from a snapshot: its keys, or all that it has. */
#include "proto/library/internal.h"
#include "proto/library/library.h"

#include <stdlib.h>

enum {
    RELEASE_MS = 1000
};

struct reading {
    flexps_table *table;
    const struct fps_export *export;
    struct fps_table_description description;
    uint64_t rows_left; /* of a sparse table */
};

static bool take(struct reading *reading, const struct fps_chunk *chunk, GError **error)
{
    const struct fps_shardings *shardings = &reading->table->shardings;
    if (!(reading->export->keys_only ? fps_chunk_check_rows : fps_chunk_check)(chunk, shardings,
                                                                               error))
        return false;
    if (chunk->encoding != FPS_RAW || (shardings->at->sparse && chunk->count > reading->rows_left))
        return fps_fail(error, FPS_FAILED, "a server sent other rows than were asked for");
    reading->rows_left -= chunk->count;
    reading->export->take(reading->export->self, shardings->at, chunk);
    return true;
}

static bool read_server(struct reading *reading, fps_client *client, GError **error)
{
    const struct fps_table_description *description = &reading->description;
    struct fps_caller caller = {client,
                                .retry_timeout_ms = (int)MIN(description->lease_ms, FPS_QUICK_MS)};
    struct fps_read read = {description->run, .snapshot = description->snapshot};
    bool ok = true;
    while (ok && read.shard != FPS_END_OF_SNAPSHOT) {
        struct fps_image image = {0};
        ok = fps_call(&caller, FPS_TABLE_READ, &read, &image,
                      MIN(reading->table->cluster->retry_timeout_ms, FPS_BULK_MS), error);
        FPS_EACH (chunk, image.chunks)
            ok = ok && take(reading, chunk, error);
        read.shard = image.next_shard;
        read.index = image.next_index;
        fps_wire_clear(&fps_image_schema, &image);
    }
    return ok;
}

static bool read_snapshot(struct reading *reading, GError **error)
{
    flexps_table *table = reading->table;
    const struct fps_table_description *description = &reading->description;
    struct fps_table_query query = {table->name, table->id,
                                    .keys_only = reading->export->keys_only};
    if (!fps_client_call(table->cluster->coordinator, FPS_TABLES_SNAPSHOT, &query,
                         &reading->description, table->cluster->retry_timeout_ms, error))
        return false;
    reading->rows_left = description->rows;
    bool ok = reading->export->begin(reading->export->self, description->rows, error);
    FPS_EACH (server, description->map.servers) {
        fps_client *client = fps_cluster_client(table->cluster, server->url, ok ? error : NULL);
        ok = ok && client != NULL && read_server(reading, client, error);
        if (client != NULL)
            fps_client_call(client, FPS_TABLE_READ,
                            &(struct fps_read){description->run, description->snapshot,
                                               .shard = FPS_END_OF_SNAPSHOT},
                            &(struct fps_image){0}, RELEASE_MS, NULL);
    }
    return ok;
}

static bool export_table(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    fps_recovery recovery = {.has_send_lock = true};
    for (;;) {
        g_autoptr(fps_routing) routing = fps_table_routing(table);
        struct reading reading = {table, .export = op->pushed};
        bool ok = read_snapshot(&reading, error),
             is_current = reading.description.run == routing->run;
        fps_wire_clear(&fps_table_description_schema, &reading.description);
        if (ok && is_current)
            return true;
        if (ok) /* the handle must learn whether its pushes are among those rows */
            fps_set_error(error, FPS_STALE, "the table has been opened anew");
        if (!fps_recover(table, routing, &recovery, error))
            return false;
    }
}

flexps_status fps_export_table(flexps_table *table, const struct fps_export *export)
{
    return fps_async_op_run(table, (struct fps_async_op){export_table, true, .pushed = export},
                            NULL);
}

struct key_list {
    const flexps_table *table;
    uint64_t *at;
    size_t count;
};

static bool begin_keys(void *self, uint64_t rows, GError **error)
{
    struct key_list *list = self;
    if (list->table->spec.rows > 0)
        return fps_fail(error, FPS_INVALID, "it is dense, so its keys are its rows from 0 up");
    free(list->at);
    list->count = 0;
    list->at = reallocarray(NULL, MIN(rows, SIZE_MAX - 1) + 1, sizeof *list->at);
    return list->at != NULL || fps_fail(error, FPS_FULL, "no memory for %zu keys", (size_t)rows);
}

static void take_keys(void *self, G_GNUC_UNUSED const struct fps_sharding *sharding,
                      const struct fps_chunk *chunk)
{
    struct key_list *list = self;
    if (chunk->count > 0)
        memcpy(list->at + list->count, fps_data_of(chunk->keys), chunk->count * sizeof *list->at);
    list->count += chunk->count;
}

flexps_status flexps_keys(flexps_table *table, uint64_t **keys, uint64_t *count)
{
    struct key_list list = {.table = table};
    flexps_status status =
        fps_export_table(keys != NULL && count != NULL ? table : NULL,
                         &(struct fps_export){true, begin_keys, take_keys, &list});
    if (status != FLEXPS_OK || keys == NULL || count == NULL) {
        free(list.at);
        return status;
    }
    *keys = list.at;
    *count = list.count;
    return FLEXPS_OK;
}
