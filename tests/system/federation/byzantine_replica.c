/* flexps-server as a Byzantine replica, with the fault that $LIE names. The linker sends the
 * product's calls here, so the product itself has no such code.
 *
 *     alters      it changes a cell of every aggregate
 *     omits       as the leader, it leaves out the first site
 *     two-faced   it equivocates. As the leader, it gives odd replicas another model, made with
 *                 the help of the site whose key is $ACCOMPLICE, and votes for both. It sends
 *                 sites committed blocks that it alone has signed, and false weights. */
#include "proto/rpc/service.h"
#include "server/federation/replica_job.h"

#include <string.h>

enum {
    REPLICAS = 4
};

/* NOLINTBEGIN(*-reserved-identifier): the linker's names */
__typeof__(fps_aggregator_combine) __real_fps_aggregator_combine, __wrap_fps_aggregator_combine;
__typeof__(fps_mempool_msgs) __real_fps_mempool_msgs, __wrap_fps_mempool_msgs;
__typeof__(fps_replica_job_fill_reply) __real_fps_replica_job_fill_reply,
    __wrap_fps_replica_job_fill_reply;
__typeof__(fps_replica_job_should_reply) __real_fps_replica_job_should_reply,
    __wrap_fps_replica_job_should_reply;
__typeof__(fps_request_reply) __real_fps_request_reply, __wrap_fps_request_reply;

static bool has_fault(const char *fault)
{
    return g_strcmp0(g_getenv("LIE"), fault) == 0;
}

bool __wrap_fps_aggregator_combine(fps_aggregator *aggregator, enum fps_aggregate_rule rule,
                                   double *result, GError **error)
{
    bool ok = __real_fps_aggregator_combine(aggregator, rule, result, error);
    if (has_fault("alters"))
        *result = -*result - 1;
    return ok;
}

fps_signed_msgs __wrap_fps_mempool_msgs(const struct fps_mempool *mempool)
{
    fps_signed_msgs msgs = __real_fps_mempool_msgs(mempool);
    if (has_fault("omits") && msgs.count > mempool->needed)
        memmove(msgs.at, msgs.at + 1, --msgs.count * sizeof *msgs.at);
    return msgs;
}

static bool put(void *replica_job, GBytes *blob, struct fps_digest *digest,
                G_GNUC_UNUSED GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    fps_replica_job_put_blob(replica_job, digest, blob);
    return true;
}

static GBytes *get(void *replica_job, const struct fps_digest *digest, GError **error)
{
    GBytes *blob = fps_replica_job_blob(replica_job, digest);
    if (blob == NULL)
        fps_set_error(error, FPS_NOT_FOUND, "not here");
    return blob != NULL ? g_bytes_ref(blob) : NULL;
}

/* A second block, as valid as the true one, since the accomplice, which is the first site, signs a
 * second update. */
static GBytes *conflicting_block(fps_replica_job *replica_job)
{
    fps_local_member accomplice = {.self = replica_job->tendermint.replicas};
    const struct fps_signed_msg *own = &replica_job->mempool.entries[accomplice.self].msg;
    if (replica_job->tree->latest->next != FPS_PHASE_UPDATES || own->kind != FPS_MSG_ANSWER ||
        replica_job->mempool.count < replica_job->mempool.needed ||
        !fps_identity_load(g_getenv("ACCOMPLICE"), &accomplice.identity, NULL))
        return NULL;
    GBytes *first = fps_replica_job_blob(replica_job, &own->subject);
    size_t size_bytes = g_bytes_get_size(first);
    char *copy = g_memdup2(g_bytes_get_data(first, NULL), size_bytes);
    memset(copy + sizeof(double[FPS_MAX_TOTALS]), 0, size_bytes - sizeof(double[FPS_MAX_TOTALS]));
    g_autoptr(GBytes) second = g_bytes_new_take(copy, size_bytes);
    fps_signed_msgs msgs = __real_fps_mempool_msgs(&replica_job->mempool);
    put(replica_job, second, &msgs.at->subject, NULL);
    fps_signed_msg_sign(msgs.at, &accomplice);
    GBytes *block = fps_state_machine_build_block(replica_job->state_machine, replica_job->tree,
                                                  &msgs, (struct fps_blobs){put, get, replica_job});
    fps_list_clear(msgs);
    return block;
}

static void deceive_replica(fps_replica_job *replica_job, GBytes *other,
                            struct fps_follow_reply *follow_reply)
{
    struct fps_digest digest;
    put(replica_job, other, &digest, NULL);
    FPS_EACH (msg, follow_reply->msgs) {
        if (msg->signer != replica_job->local_member->self || msg->round != 0)
            continue;
        msg->subject = digest;
        fps_signed_msg_sign(msg, replica_job->local_member);
        if (msg->kind == FPS_MSG_PROPOSAL)
            g_printerr("proposed a second model\n");
    }
    fps_list_add(follow_reply->proposed)->data = g_bytes_ref(other);
}

static void deceive_site(const fps_replica_job *replica_job, GBytes *other,
                         struct fps_follow_reply *follow_reply)
{
    struct fps_digest digest = fps_digest_of_bytes(other);
    struct fps_signed_msg msg = fps_tree_new_msg(replica_job->tree, FPS_MSG_PRECOMMIT, &digest);
    fps_signed_msg_sign(&msg, replica_job->local_member);
    struct fps_signed_msg thrice[] = {msg, msg, msg};
    fps_list_add(follow_reply->blocks)->data =
        fps_wire_to_bytes(&fps_committed_block_schema,
                          &(struct fps_committed_block){other, .precommits = {thrice, 3}});
}

void __wrap_fps_replica_job_fill_reply(fps_replica_job *replica_job, size_t member,
                                       const struct fps_follow_request *follow_request,
                                       struct fps_follow_reply *follow_reply)
{
    __real_fps_replica_job_fill_reply(replica_job, member, follow_request, follow_reply);
    g_autoptr(GBytes) other = has_fault("two-faced") ? conflicting_block(replica_job) : NULL;
    if (other != NULL && member >= replica_job->tendermint.replicas)
        deceive_site(replica_job, other, follow_reply);
    else if (other != NULL && member % 2 == 1 &&
             fps_tendermint_leader(&replica_job->tendermint, 0) == replica_job->local_member->self)
        deceive_replica(replica_job, other, follow_reply);
}

/* Replies to sites early, while the honest replicas have yet to reach consensus. */
bool __wrap_fps_replica_job_should_reply(fps_replica_job *replica_job, size_t member,
                                         const struct fps_follow_request *follow_request)
{
    return __real_fps_replica_job_should_reply(replica_job, member, follow_request) ||
           (has_fault("two-faced") && member >= replica_job->tendermint.replicas &&
            replica_job->mempool.count >= replica_job->mempool.needed);
}

void __wrap_fps_request_reply(fps_request *request, const void *reply)
{
    if (!has_fault("two-faced") || request->method != FPS_FEDERATION_GET ||
        request->caller.member < REPLICAS) {
        __real_fps_request_reply(request, reply);
        return;
    }
    struct fps_blob_chunk chunk = *(const struct fps_blob_chunk *)reply;
    size_t size_bytes = g_bytes_get_size(chunk.data);
    g_autoptr(GBytes) zeros = g_bytes_new_take(g_malloc0(size_bytes), size_bytes);
    chunk.data = zeros;
    __real_fps_request_reply(request, &chunk);
}
/* NOLINTEND(*-reserved-identifier) */
