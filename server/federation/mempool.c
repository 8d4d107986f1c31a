#include "server/federation/mempool.h"

#include "common/base/clock.h"
#include "proto/federation/replica_set.h"

#define ABSENT_AFTER_US (FPS_US_PER_MS * FPS_FOLLOW_WAIT_MS * 5 / 2)

void fps_mempool_init(struct fps_mempool *pool, const fps_tree *tree, double grace_seconds)
{
    *pool = (struct fps_mempool){
        tree, (int64_t)(grace_seconds * 1e6),
        .places = g_new0(struct fps_mempool_entry, tree->charter->members.all.count)};
}

void fps_mempool_open(struct fps_mempool *pool, size_t needs)
{
    FPS_EACH (site, pool->tree->charter->mandate.sites) {
        struct fps_mempool_entry *place = &pool->places[*site];
        g_clear_pointer(&place->upload, g_byte_array_unref);
        *place = (struct fps_mempool_entry){.seen_us = place->seen_us};
    }
    *pool = (struct fps_mempool){pool->tree, pool->grace_us, pool->places, .needs = needs};
}

void fps_mempool_clear(struct fps_mempool *pool)
{
    if (pool->places != NULL)
        fps_mempool_open(pool, 0);
    g_clear_pointer(&pool->places, g_free);
}

bool fps_mempool_assemble(struct fps_mempool *pool, const struct fps_statement_chunk *saying,
                          GBytes **subject, GError **error)
{
    const struct fps_signed_msg *seal = &saying->seal;
    struct fps_mempool_entry *place = &pool->places[seal->signer];
    size_t most_bytes = fps_tree_max_bytes(pool->tree, (enum fps_signed_msg_kind)seal->kind);
    size_t size_bytes = g_bytes_get_size(saying->data);
    if (saying->size_bytes > most_bytes)
        return fps_fail(error, FPS_INVALID, "the statement may have at most %zu bytes", most_bytes);
    if (saying->offset == 0) {
        g_clear_pointer(&place->upload, g_byte_array_unref);
        place->upload = g_byte_array_new();
        place->uploading = seal->subject;
    }
    if (place->upload == NULL || !fps_digest_equal(&place->uploading, &seal->subject) ||
        saying->offset != place->upload->len || saying->offset + size_bytes > saying->size_bytes)
        return fps_fail(error, FPS_STALE, "the chunk is out of order");
    g_byte_array_append(place->upload, g_bytes_get_data(saying->data, NULL), (guint)size_bytes);
    if (place->upload->len < saying->size_bytes)
        return true;
    g_autoptr(GBytes) whole = g_byte_array_free_to_bytes(g_steal_pointer(&place->upload));
    struct fps_digest digest = fps_digest_of_bytes(whole);
    if (!fps_digest_equal(&digest, &seal->subject))
        return fps_fail(error, FPS_INVALID, "the statement is not the one that was signed");
    *subject = g_steal_pointer(&whole);
    return true;
}

bool fps_mempool_add(struct fps_mempool *pool, const struct fps_signed_msg *seal, int64_t now_us)
{
    if (fps_mempool_has(pool, seal->signer))
        return false;
    pool->places[seal->signer].seal = *seal;
    if (++pool->count == pool->needs)
        pool->enough_us = now_us;
    return true;
}

static bool is_present(const struct fps_mempool_entry *place, int64_t now_us)
{
    return place->seen_us != 0 && now_us - place->seen_us < ABSENT_AFTER_US;
}

size_t fps_mempool_present(const struct fps_mempool *pool, int64_t now_us)
{
    size_t present = 0;
    FPS_EACH (site, pool->tree->charter->mandate.sites)
        present += is_present(&pool->places[*site], now_us);
    return present;
}

/* At the start of a job, a site may not have heard of it yet. */
static bool awaits_any(const struct fps_mempool *pool, int64_t now_us)
{
    FPS_EACH (site, pool->tree->charter->mandate.sites)
        if (!fps_mempool_has(pool, *site) && (pool->tree->latest->next == FPS_PHASE_PROFILE ||
                                              is_present(&pool->places[*site], now_us)))
            return true;
    return false;
}

int64_t fps_mempool_advance(struct fps_mempool *pool, int64_t now_us)
{
    if (pool->is_closed || pool->count < pool->needs)
        return INT64_MAX;
    if (now_us < pool->enough_us + pool->grace_us && awaits_any(pool, now_us))
        return pool->enough_us + pool->grace_us;
    pool->is_closed = true;
    FPS_EACH (site, pool->tree->charter->mandate.sites)
        pool->places[*site].is_owed = fps_mempool_has(pool, *site);
    return INT64_MAX;
}

fps_signed_msgs fps_mempool_msgs(const struct fps_mempool *pool)
{
    fps_signed_msgs seals = {0};
    FPS_EACH (site, pool->tree->charter->mandate.sites)
        if (fps_mempool_has(pool, *site))
            *fps_list_add(seals) = pool->places[*site].seal;
    return seals;
}

const struct fps_member *fps_mempool_omitted(const struct fps_mempool *pool,
                                             const fps_signed_msgs *seals)
{
    size_t next = 0;
    FPS_EACH (site, pool->tree->charter->mandate.sites) {
        bool is_in = next < seals->count && seals->at[next].signer == *site;
        next += is_in;
        if (!is_in && pool->places[*site].is_owed)
            return &pool->tree->charter->members.all.at[*site];
    }
    return NULL;
}
