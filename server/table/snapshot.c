/* Snapshots, which checkpoints, moves and exports read, and the loading of what they gave.
 *
 * Taking one copies nothing. A shard's image is made when the reader comes to it, or when the shard
 * is about to change, whichever is first. It has only what has changed since the given version. */
#include "server/table/combine.h"

enum {
    MAX_SNAPSHOTS = 64,
    CHUNK_OVERHEAD_BYTES = 256,
};

struct capture {
    bool is_due; /* under the shard's lock, as is the making of the image */
    struct fps_image image;
    uint64_t charged_bytes; /* the most that the image takes, in the host's `snapshot_bytes` */
};

struct fps_snapshot {
    uint64_t id, since, content;
    struct fps_snapshot_reply counts;
    struct capture *captures; /* by shard */
    atomic_bool lacked_memory;

    GMutex lock; /* of readers, and of the rest */
    size_t released, reached;
    unsigned idle_seconds;
};

static GBytes *keys_of(const fps_shard *shard, struct fps_selection selection)
{
    if (!shard->sharding->sparse)
        return selection.rows != NULL ? g_bytes_new(selection.rows, selection.count * 4) : NULL;
    uint64_t *keys = g_new(uint64_t, selection.count);
    for (size_t i = 0; i < selection.count; i++)
        keys[i] = fps_rows_key(&shard->rows, fps_selected(selection, i));
    return g_bytes_new_take(keys, selection.count * sizeof *keys);
}

/* Whole planes go column by column, so that the image can share them. */
static void add_rows(struct fps_snapshot *snapshot, const fps_shard *shard,
                     struct fps_selection all, struct fps_chunks *chunks)
{
    size_t columns = fps_sharding_columns(shard->sharding);
    size_t step = all.rows != NULL || shard->sharding->interleaved ? columns : 1;
    for (size_t column = 0; column < columns; column += step) {
        struct fps_chunk model = {shard->table, shard->number, .column = column,
                                  .more_columns = step - 1};
        size_t max = FPS_MAX_PAYLOAD_BYTES / (fps_chunk_row_bytes(&model, shard->sharding) + 8) + 1;
        for (size_t first = 0; first < all.count; first += max) {
            struct fps_selection part = {all.rows != NULL ? all.rows + first : NULL, first,
                                         MIN(all.count - first, max)};
            struct fps_chunk *chunk = fps_list_add(*chunks);
            *chunk = model;
            chunk->keys = keys_of(shard, part);
            chunk->first = chunk->keys == NULL ? first : 0;
            chunk->count = part.count;
            if (snapshot->content != FPS_SNAPSHOT_KEYS &&
                (chunk->data = fps_rows_get(&shard->rows, part, chunk)) == NULL)
                snapshot->lacked_memory = true;
        }
    }
}

static void add_changes(struct fps_snapshot *snapshot, fps_shard *shard, struct fps_chunks *chunks)
{
    size_t max = FPS_MAX_PAYLOAD_BYTES / fps_row_cost_bytes(shard->sharding) + 1;
    g_autoptr(GByteArray) keys = g_byte_array_new();
    FPS_EACH (removal, shard->changes.removals)
        if (removal->version >= snapshot->since)
            g_byte_array_append(keys, (const uint8_t *)&removal->key, sizeof removal->key);
    for (size_t first = 0, count = keys->len / 8; first < count; first += max)
        *fps_list_add(*chunks) =
            (struct fps_chunk){shard->table,
                               shard->number,
                               0,
                               MIN(count - first, max),
                               g_bytes_new(keys->data + 8 * first, 8 * MIN(count - first, max)),
                               .encoding = FPS_REMOVAL};
    size_t count = 0;
    g_autofree uint32_t *rows =
        fps_changes_rows(&shard->changes, snapshot->since, shard->rows.count, &count);
    add_rows(snapshot, shard, (struct fps_selection){rows, .count = count}, chunks);
}

static void add_whole(struct fps_snapshot *snapshot, const fps_shard *shard,
                      struct fps_chunks *chunks)
{
    if (shard->sharding->type == FPS_STATES)
        fps_chunks_add_state(chunks, shard->table, shard->number, shard->blob);
    if (shard->sharding->type == FPS_COUNTS)
        *fps_list_add(*chunks) = fps_chunk_ref(&(struct fps_chunk){
            shard->table, shard->number, .data = shard->blob, .encoding = FPS_SPARSE});
    if (shard->sharding->sparse && snapshot->since > 0)
        *fps_list_add(*chunks) =
            (struct fps_chunk){shard->table, shard->number, .encoding = FPS_RESET};
    add_rows(snapshot, shard, (struct fps_selection){.count = shard->rows.count}, chunks);
}

static void add_receipts(const fps_shard *shard, uint64_t since, struct fps_chunks *chunks)
{
    g_autoptr(GByteArray) pairs = g_byte_array_new();
    FPS_EACH (receipt, shard->receipts)
        if (receipt->version >= since)
            g_byte_array_append(pairs, (const uint8_t *)receipt, 2 * sizeof(uint64_t));
    if (pairs->len > 0)
        *fps_list_add(*chunks) =
            (struct fps_chunk){shard->table, shard->number, .encoding = FPS_RECEIPTS,
                               .data = g_byte_array_free_to_bytes(g_steal_pointer(&pairs))};
}

static bool has_changes(const fps_shard *shard, uint64_t since, uint64_t content)
{
    return since <= shard->changes.latest && (shard->has_changed || content >= FPS_SNAPSHOT_ROWS);
}

static struct capture *capture(const fps_shard_set *set, struct fps_snapshot *snapshot,
                               fps_shard *shard)
{
    struct capture *capture =
        &snapshot->captures[set->shardings.at[shard->table].first_shard + shard->number];
    if (!capture->is_due)
        return capture;
    capture->is_due = false;
    bool whole = snapshot->since <= shard->changes.horizon;
    if (has_changes(shard, snapshot->since, snapshot->content)) {
        if (whole)
            add_whole(snapshot, shard, &capture->image.chunks);
        else
            add_changes(snapshot, shard, &capture->image.chunks);
        if (snapshot->content < FPS_SNAPSHOT_ROWS)
            add_receipts(shard, whole ? 0 : snapshot->since, &capture->image.chunks);
    }
    for (size_t i = 0; snapshot->content == FPS_SNAPSHOT_STAGED && i < shard->staged.count; i++)
        *fps_list_add(capture->image.staged) = (struct fps_slice){
            shard->staged.at[i].head, .chunk = fps_chunk_ref(&shard->staged.at[i].chunk)};
    return capture;
}

void fps_shard_preserve(fps_shard_set *set, fps_shard *shard)
{
    FPS_EACH (snapshot, set->snapshots)
        capture(set, *snapshot, shard);
}

static struct fps_snapshot **find(const fps_shard_set *set, uint64_t id)
{
    FPS_EACH (snapshot, set->snapshots)
        if ((*snapshot)->id == id)
            return snapshot;
    return NULL;
}

static void release_before(const fps_shard_set *set, struct fps_snapshot *snapshot, size_t end)
{
    for (; snapshot->released < end; snapshot->released++) {
        fps_wire_clear(&fps_image_schema, &snapshot->captures[snapshot->released].image);
        set->host->snapshot_bytes -= snapshot->captures[snapshot->released].charged_bytes;
    }
}

static void drop(fps_shard_set *set, struct fps_snapshot **place)
{
    g_autofree struct fps_snapshot *snapshot = *place;
    *place = set->snapshots.at[--set->snapshots.count];
    release_before(set, snapshot, set->shardings.shards);
    g_free(snapshot->captures);
    if (set->snapshots.count == 0)
        fps_list_clear(set->snapshots);
}

void fps_shard_set_expire_snapshots(fps_shard_set *set, unsigned seconds)
{
    for (size_t i = set->snapshots.count; i-- > 0;)
        if (++set->snapshots.at[i]->idle_seconds > seconds)
            drop(set, &set->snapshots.at[i]);
}

/* A job's reservation covers its snapshots. A change log has at most a quarter of the rows. */
static void charge(const fps_shard_set *set, const fps_shard *shard,
                   const struct fps_snapshot_request *request, struct capture *capture)
{
    if (set->of_client && has_changes(shard, request->since, request->content))
        capture->charged_bytes =
            shard->charged_bytes / (request->since <= shard->changes.horizon ? 1 : 4);
    set->host->snapshot_bytes += capture->charged_bytes;
}

bool fps_shard_set_snapshot(fps_shard_set *set, const struct fps_snapshot_request *request,
                            struct fps_snapshot_reply *reply, GError **error)
{
    if (find(set, request->id) != NULL) {
        *reply = (*find(set, request->id))->counts;
        return true;
    }
    if (fps_size_of(request->shards) != set->shardings.shards)
        return fps_fail(error, FPS_INVALID, "the snapshot does not fit the run's shards");
    /* Checkpoints and moves take one at a time, and are never refused. */
    if (request->content >= FPS_SNAPSHOT_ROWS && set->snapshots.count >= MAX_SNAPSHOTS)
        return fps_fail(error, FPS_FULL, "a table has at most %d snapshots at once", MAX_SNAPSHOTS);
    const uint8_t *wanted = fps_data_of(request->shards);
    struct capture *captures =
        request->id != 0 ? g_new0(struct capture, set->shardings.shards + 1) : NULL;
    for (size_t index = 0; index < set->shardings.shards; index++) {
        const fps_shard *shard = wanted[index] ? set->shards[index] : NULL;
        if (shard == NULL)
            continue;
        if (captures != NULL) {
            captures[index].is_due = true;
            charge(set, shard, request, &captures[index]);
        }
        reply->rows += shard->rows.count;
        reply->changed += has_changes(shard, request->since, request->content);
        reply->partial += shard->has_changed && request->since > shard->changes.horizon;
    }
    struct fps_snapshot snapshot = {request->id, request->since, request->content, *reply,
                                    .captures = captures};
    if (captures != NULL)
        *fps_list_add(set->snapshots) = g_memdup2(&snapshot, sizeof snapshot);
    return true;
}

/* Adds a shard's chunks and then its slices, from `next_index` on. False if the image is full. */
static bool read_shard(const struct fps_image *captured, struct fps_image *image,
                       size_t *size_bytes)
{
    for (; image->next_index < captured->chunks.count + captured->staged.count;
         image->next_index++) {
        const struct fps_slice *slice =
            image->next_index >= captured->chunks.count
                ? &captured->staged.at[image->next_index - captured->chunks.count]
                : NULL;
        const struct fps_chunk *chunk =
            slice != NULL ? &slice->chunk : &captured->chunks.at[image->next_index];
        if (*size_bytes >= FPS_MAX_PAYLOAD_BYTES)
            return false;
        *size_bytes += fps_chunk_bytes(chunk) + CHUNK_OVERHEAD_BYTES;
        if (slice != NULL)
            *fps_list_add(image->staged) =
                (struct fps_slice){slice->head, .chunk = fps_chunk_ref(chunk)};
        else
            *fps_list_add(image->chunks) = fps_chunk_ref(chunk);
    }
    return true;
}

bool fps_shard_set_read(fps_shard_set *set, const struct fps_read *read, struct fps_image *image,
                        GError **error)
{
    struct fps_snapshot **found = find(set, read->snapshot),
                        *snapshot = found != NULL ? *found : NULL;
    if (read->shard == FPS_END_OF_SNAPSHOT) {
        if (found != NULL)
            drop(set, found);
        return true;
    }
    g_autoptr(GMutexLocker) locker = snapshot != NULL ? g_mutex_locker_new(&snapshot->lock) : NULL;
    if (snapshot == NULL || read->shard < snapshot->released || read->shard > snapshot->reached)
        return fps_fail(error, FPS_NOT_FOUND, "the snapshot has expired, or is not read in order");
    snapshot->idle_seconds = 0;
    release_before(set, snapshot, read->shard);
    *image = (struct fps_image){.next_shard = read->shard, .next_index = read->index};
    for (size_t size_bytes = 0; image->next_shard < set->shardings.shards; image->next_shard++) {
        fps_shard *shard = set->shards[image->next_shard];
        if (shard != NULL) {
            g_mutex_lock(&shard->lock);
            capture(set, snapshot, shard);
            g_mutex_unlock(&shard->lock);
        }
        snapshot->reached = MAX(snapshot->reached, image->next_shard);
        if (!read_shard(&snapshot->captures[image->next_shard].image, image, &size_bytes))
            break;
        image->next_index = 0;
    }
    if (image->next_shard == set->shardings.shards)
        image->next_shard = FPS_END_OF_SNAPSHOT;
    return !snapshot->lacked_memory ||
           fps_fail(error, FPS_FULL, "a server had no memory to keep a snapshot of its shards");
}

static bool load_chunk(fps_shard_set *set, fps_shard *shard, const struct fps_chunk *chunk,
                       GError **error)
{
    const fps_loose_u64 *pairs = fps_data_of(chunk->data);
    shard->has_changed = true;
    shard->is_measured = false;
    if (chunk->encoding == FPS_RESET && shard->sharding->sparse)
        fps_rows_remove_all(&shard->rows);
    for (size_t i = 0; chunk->encoding == FPS_RECEIPTS && i < fps_size_of(chunk->data) / 8; i += 2)
        fps_shard_add_receipt(shard, (struct fps_receipt){pairs[i], pairs[i + 1], set->round});
    if (fps_chunk_has_terms(chunk))
        return fps_fail(error, FPS_INVALID, "a sum cannot be loaded");
    return chunk->encoding >= FPS_RESET || fps_shard_write(set, shard, chunk, 0, error);
}

/* A slice without data has only its name left. */
static bool load(fps_shard_set *set, const struct fps_chunk *chunk, const struct fps_slice *slice,
                 GError **error)
{
    if (!(slice != NULL && slice->head.mode >= FPS_FOLDED ? fps_chunk_check_rows : fps_chunk_check)(
            chunk, &set->shardings, error))
        return false;
    fps_shard *shard = *fps_shard_of(set, chunk);
    if (shard == NULL)
        return fps_fail(error, FPS_INVALID, "rows were loaded on the wrong server");
    g_mutex_lock(&shard->lock);
    if (slice != NULL)
        fps_shard_stage(shard, (struct fps_slice){slice->head, .chunk = fps_chunk_ref(chunk)});
    bool ok = slice != NULL || load_chunk(set, shard, chunk, error);
    fps_shard_unlock(set, shard);
    return ok;
}

bool fps_shard_set_load(fps_shard_set *set, const struct fps_image *image, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->load_lock);
    if (image->sequence < set->loads)
        return true;
    FPS_EACH (chunk, image->chunks)
        if (!load(set, chunk, NULL, error))
            return false;
    if (!fps_shard_set_check_quota(set, error))
        return false;
    FPS_EACH (slice, image->staged)
        if (!load(set, &slice->chunk, slice, error))
            return false;
    set->loads = image->sequence + 1;
    return true;
}
