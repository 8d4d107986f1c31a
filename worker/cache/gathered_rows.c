#include "worker/cache/gathered_rows.h"

void fps_gathered_rows_clear(struct fps_gathered_rows *gathered)
{
    g_free(gathered->rows);
    g_free(gathered->keys);
    g_free(gathered->order);
    fps_list_clear(gathered->starts);
    fps_list_clear(gathered->origins);
    *gathered = (struct fps_gathered_rows){0};
}

static bool add_requests(struct fps_gathered_rows *gathered, const uint64_t *keys, size_t count,
                         size_t table, struct fps_outbox *outbox)
{
    size_t origin = 0;
    gathered->first_part = outbox->chunks.count;
    if (!fps_chunks_add_keys(&outbox->chunks, &outbox->shardings->at[table],
                             &(struct fps_chunk){table, .count = count}, keys, NULL,
                             gathered->order))
        return false;
    for (size_t part = gathered->first_part; part < outbox->chunks.count; part++) {
        *fps_list_add(gathered->origins) = origin;
        origin += outbox->chunks.at[part].count;
    }
    return true;
}

bool fps_gathered_rows_add(struct fps_gathered_rows *gathered, const struct fps_update *unit,
                           size_t table, const struct fps_sharding *sharding)
{
    const struct fps_app *app = unit->job->app;
    size_t keys = app->keys != NULL ? app->keys(unit, table, NULL) : FPS_ANY_KEYS;
    if (keys == FPS_ANY_KEYS ||
        (!sharding->sparse && gathered->count + keys > sharding->rows / 2)) {
        fps_gathered_rows_clear(gathered);
        return false;
    }
    if (gathered->count + keys >= gathered->capacity) {
        gathered->capacity = (gathered->count + keys + 1) * 2;
        gathered->keys = g_renew(uint64_t, gathered->keys, gathered->capacity);
    }
    *fps_list_add(gathered->starts) = gathered->count;
    gathered->count += app->keys(unit, table, gathered->keys + gathered->count);
    return true;
}

bool fps_gathered_rows_request(struct fps_gathered_rows *gathered, size_t table,
                               struct fps_outbox *outbox, GError **error)
{
    const struct fps_sharding *sharding = &outbox->shardings->at[table];
    g_autofree uint64_t *keys = g_steal_pointer(&gathered->keys);
    size_t count = gathered->count;
    gathered->row_bytes = fps_sharding_row_bytes(sharding);
    gathered->order = count < UINT32_MAX ? g_try_new(uint32_t, count + 1) : NULL;
    gathered->rows = g_try_malloc_n(count + 1, gathered->row_bytes);
    return (gathered->order != NULL && gathered->rows != NULL &&
            add_requests(gathered, keys, count, table, outbox)) ||
           fps_fail(error, FPS_CONFLICT, "no memory for %zu rows of table \"%s\"", count,
                    sharding->name);
}

bool fps_gathered_rows_insert(const struct fps_gathered_rows *gathered,
                              const struct fps_chunk *asked, const struct fps_chunk *chunk)
{
    const uint32_t *order =
        gathered->order + gathered->origins.at[asked->part - gathered->first_part];
    const char *rows = fps_data_of(chunk->data);
    size_t row_bytes = gathered->row_bytes;
    if (fps_size_of(chunk->data) != asked->count * row_bytes)
        return false;
    for (size_t i = 0; i < asked->count; i++)
        fps_copy_row(gathered->rows + order[i] * row_bytes, rows + i * row_bytes, row_bytes);
    return true;
}
