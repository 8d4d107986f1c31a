#include "server/federation/mempool.h"

#include "common/base/clock.h"
#include "proto/federation/replica_set.h"

#define ABSENT_AFTER_US (FPS_US_PER_MS * FPS_FOLLOW_WAIT_MS * 5 / 2)

void fps_mempool_init(struct fps_mempool *pool, const fps_tree *tree, double grace_seconds)
{
    *pool = (struct fps_mempool){
        tree, (int64_t)(grace_seconds * 1e6),
        .entries = g_new0(struct fps_mempool_entry, tree->signed_job->members.all.count)};
}

void fps_mempool_open(struct fps_mempool *pool, size_t needs)
{
    FPS_EACH (site, pool->tree->signed_job->spec.sites) {
        struct fps_mempool_entry *place = &pool->entries[*site];
        g_clear_pointer(&place->upload, g_byte_array_unref);
        *place = (struct fps_mempool_entry){.seen_us = place->seen_us};
    }
    *pool = (struct fps_mempool){pool->tree, pool->grace_us, pool->entries, .needed = needs};
}

void fps_mempool_clear(struct fps_mempool *pool)
{
    if (pool->entries != NULL)
        fps_mempool_open(pool, 0);
    g_clear_pointer(&pool->entries, g_free);
}

bool fps_mempool_assemble(struct fps_mempool *pool, const struct fps_statement_chunk *statement,
                          GBytes **subject, GError **error)
{
    const struct fps_signed_msg *msg = &statement->msg;
    struct fps_mempool_entry *place = &pool->entries[msg->signer];
    size_t max_bytes = fps_tree_max_bytes(pool->tree, (enum fps_signed_msg_kind)msg->kind);
    size_t size_bytes = g_bytes_get_size(statement->data);
    if (statement->size_bytes > max_bytes)
        return fps_fail(error, FPS_INVALID, "the statement may have at most %zu bytes", max_bytes);
    if (statement->offset == 0) {
        g_clear_pointer(&place->upload, g_byte_array_unref);
        place->upload = g_byte_array_new();
        place->uploading = msg->subject;
    }
    if (place->upload == NULL || !fps_digest_equal(&place->uploading, &msg->subject) ||
        statement->offset != place->upload->len ||
        statement->offset + size_bytes > statement->size_bytes)
        return fps_fail(error, FPS_STALE, "the chunk is out of order");
    g_byte_array_append(place->upload, g_bytes_get_data(statement->data, NULL), (guint)size_bytes);
    if (place->upload->len < statement->size_bytes)
        return true;
    g_autoptr(GBytes) whole = g_byte_array_free_to_bytes(g_steal_pointer(&place->upload));
    struct fps_digest digest = fps_digest_of_bytes(whole);
    if (!fps_digest_equal(&digest, &msg->subject))
        return fps_fail(error, FPS_INVALID, "the statement is not the one that was signed");
    *subject = g_steal_pointer(&whole);
    return true;
}

bool fps_mempool_add(struct fps_mempool *pool, const struct fps_signed_msg *msg, int64_t now_us)
{
    if (fps_mempool_has(pool, msg->signer))
        return false;
    pool->entries[msg->signer].msg = *msg;
    if (++pool->count == pool->needed)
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
    FPS_EACH (site, pool->tree->signed_job->spec.sites)
        present += is_present(&pool->entries[*site], now_us);
    return present;
}

/* At the start of a job, a site may not have heard of it yet. */
static bool awaits_any(const struct fps_mempool *pool, int64_t now_us)
{
    FPS_EACH (site, pool->tree->signed_job->spec.sites)
        if (!fps_mempool_has(pool, *site) && (pool->tree->latest->next == FPS_PHASE_PROFILE ||
                                              is_present(&pool->entries[*site], now_us)))
            return true;
    return false;
}

int64_t fps_mempool_advance(struct fps_mempool *pool, int64_t now_us)
{
    if (pool->is_closed || pool->count < pool->needed)
        return INT64_MAX;
    if (now_us < pool->enough_us + pool->grace_us && awaits_any(pool, now_us))
        return pool->enough_us + pool->grace_us;
    pool->is_closed = true;
    FPS_EACH (site, pool->tree->signed_job->spec.sites)
        pool->entries[*site].must_include = fps_mempool_has(pool, *site);
    return INT64_MAX;
}

fps_signed_msgs fps_mempool_msgs(const struct fps_mempool *pool)
{
    fps_signed_msgs msgs = {0};
    FPS_EACH (site, pool->tree->signed_job->spec.sites)
        if (fps_mempool_has(pool, *site))
            *fps_list_add(msgs) = pool->entries[*site].msg;
    return msgs;
}

const struct fps_member *fps_mempool_omitted(const struct fps_mempool *pool,
                                             const fps_signed_msgs *msgs)
{
    size_t next = 0;
    FPS_EACH (site, pool->tree->signed_job->spec.sites) {
        bool is_in = next < msgs->count && msgs->at[next].signer == *site;
        next += is_in;
        if (!is_in && pool->entries[*site].must_include)
            return &pool->tree->signed_job->members.all.at[*site];
    }
    return NULL;
}
