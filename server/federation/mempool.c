#include "server/federation/mempool.h"

#include "common/base/clock.h"
#include "proto/federation/replica_set.h"

#define ABSENT_AFTER_US (FPS_US_PER_MS * FPS_FOLLOW_WAIT_MS * 5 / 2)

void fps_mempool_init(struct fps_mempool *mempool, const fps_tree *tree, double grace_seconds)
{
    *mempool = (struct fps_mempool){
        tree, (int64_t)(grace_seconds * 1e6),
        .entries = g_new0(struct fps_mempool_entry, tree->signed_job->members.all.count)};
}

void fps_mempool_open(struct fps_mempool *mempool, size_t needed)
{
    FPS_EACH (site, mempool->tree->signed_job->spec.sites) {
        struct fps_mempool_entry *entry = &mempool->entries[*site];
        g_clear_pointer(&entry->upload, g_byte_array_unref);
        *entry = (struct fps_mempool_entry){.seen_us = entry->seen_us};
    }
    *mempool =
        (struct fps_mempool){mempool->tree, mempool->grace_us, mempool->entries, .needed = needed};
}

void fps_mempool_clear(struct fps_mempool *mempool)
{
    if (mempool->entries != NULL)
        fps_mempool_open(mempool, 0);
    g_clear_pointer(&mempool->entries, g_free);
}

bool fps_mempool_assemble(struct fps_mempool *mempool, const struct fps_statement_chunk *statement,
                          GBytes **subject, GError **error)
{
    const struct fps_signed_msg *msg = &statement->msg;
    struct fps_mempool_entry *entry = &mempool->entries[msg->signer];
    size_t max_bytes = fps_tree_max_bytes(mempool->tree, (enum fps_signed_msg_kind)msg->kind);
    size_t size_bytes = g_bytes_get_size(statement->data);
    if (statement->size_bytes > max_bytes)
        return fps_fail(error, FPS_INVALID, "the statement may have at most %zu bytes", max_bytes);
    if (statement->offset == 0) {
        g_clear_pointer(&entry->upload, g_byte_array_unref);
        entry->upload = g_byte_array_new();
        entry->uploading = msg->subject;
    }
    if (entry->upload == NULL || !fps_digest_equal(&entry->uploading, &msg->subject) ||
        statement->offset != entry->upload->len ||
        statement->offset + size_bytes > statement->size_bytes)
        return fps_fail(error, FPS_STALE, "the chunk is out of order");
    g_byte_array_append(entry->upload, g_bytes_get_data(statement->data, NULL), (guint)size_bytes);
    if (entry->upload->len < statement->size_bytes)
        return true;
    g_autoptr(GBytes) whole = g_byte_array_free_to_bytes(g_steal_pointer(&entry->upload));
    struct fps_digest digest = fps_digest_of_bytes(whole);
    if (!fps_digest_equal(&digest, &msg->subject))
        return fps_fail(error, FPS_INVALID, "the statement is not the one that was signed");
    *subject = g_steal_pointer(&whole);
    return true;
}

bool fps_mempool_add(struct fps_mempool *mempool, const struct fps_signed_msg *msg, int64_t now_us)
{
    if (fps_mempool_has(mempool, msg->signer))
        return false;
    mempool->entries[msg->signer].msg = *msg;
    if (++mempool->count == mempool->needed)
        mempool->enough_us = now_us;
    return true;
}

static bool is_present(const struct fps_mempool_entry *entry, int64_t now_us)
{
    return entry->seen_us != 0 && now_us - entry->seen_us < ABSENT_AFTER_US;
}

size_t fps_mempool_present(const struct fps_mempool *mempool, int64_t now_us)
{
    size_t present = 0;
    FPS_EACH (site, mempool->tree->signed_job->spec.sites)
        present += is_present(&mempool->entries[*site], now_us);
    return present;
}

/* At the start of a job, a site may not have heard of it yet. */
static bool awaits_any(const struct fps_mempool *mempool, int64_t now_us)
{
    FPS_EACH (site, mempool->tree->signed_job->spec.sites)
        if (!fps_mempool_has(mempool, *site) && (mempool->tree->latest->next == FPS_PHASE_PROFILE ||
                                                 is_present(&mempool->entries[*site], now_us)))
            return true;
    return false;
}

int64_t fps_mempool_advance(struct fps_mempool *mempool, int64_t now_us)
{
    if (mempool->is_closed || mempool->count < mempool->needed)
        return INT64_MAX;
    if (now_us < mempool->enough_us + mempool->grace_us && awaits_any(mempool, now_us))
        return mempool->enough_us + mempool->grace_us;
    mempool->is_closed = true;
    FPS_EACH (site, mempool->tree->signed_job->spec.sites)
        mempool->entries[*site].must_include = fps_mempool_has(mempool, *site);
    return INT64_MAX;
}

fps_signed_msgs fps_mempool_msgs(const struct fps_mempool *mempool)
{
    fps_signed_msgs msgs = {0};
    FPS_EACH (site, mempool->tree->signed_job->spec.sites)
        if (fps_mempool_has(mempool, *site))
            *fps_list_add(msgs) = mempool->entries[*site].msg;
    return msgs;
}

const struct fps_member *fps_mempool_omitted(const struct fps_mempool *mempool,
                                             const fps_signed_msgs *msgs)
{
    size_t next = 0;
    FPS_EACH (site, mempool->tree->signed_job->spec.sites) {
        bool is_in = next < msgs->count && msgs->at[next].signer == *site;
        next += is_in;
        if (!is_in && mempool->entries[*site].must_include)
            return &mempool->tree->signed_job->members.all.at[*site];
    }
    return NULL;
}
