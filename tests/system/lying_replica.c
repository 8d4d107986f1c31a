/* flexps-server as a replica that lies, in the way that $LIE names. The linker sends the product's
 * calls here, so the product itself has no such code.
 *
 *     alters      it changes a cell of every aggregate
 *     omits       as the leader, it leaves out the first site
 *     two-faced   as the leader, it gives odd replicas another model, made with the help of the
 * site whose key is $ACCOMPLICE, and votes for both. It sends sites rulings that it alone has
 * signed, and false weights. */
#include "proto/rpc/service.h"
#include "server/federation/replica_job.h"

#include <string.h>

enum {
    REPLICAS = 4
};

/* NOLINTBEGIN(clang-diagnostic-reserved-identifier): the linker's names */
__typeof__(fps_aggregator_combine) __real_fps_aggregator_combine, __wrap_fps_aggregator_combine;
__typeof__(fps_mempool_msgs) __real_fps_mempool_msgs, __wrap_fps_mempool_msgs;
__typeof__(fps_replica_job_fill_reply) __real_fps_replica_job_fill_reply,
    __wrap_fps_replica_job_fill_reply;
__typeof__(fps_replica_job_should_reply) __real_fps_replica_job_should_reply,
    __wrap_fps_replica_job_should_reply;
__typeof__(fps_request_reply) __real_fps_request_reply, __wrap_fps_request_reply;

static bool lies(const char *how)
{
    return g_strcmp0(g_getenv("LIE"), how) == 0;
}

bool __wrap_fps_aggregator_combine(fps_aggregator *offers, enum fps_aggregate_rule rule,
                                   double *result, GError **error)
{
    bool ok = __real_fps_aggregator_combine(offers, rule, result, error);
    if (lies("alters"))
        *result = -*result - 1;
    return ok;
}

fps_signed_msgs __wrap_fps_mempool_msgs(const struct fps_mempool *pool)
{
    fps_signed_msgs seals = __real_fps_mempool_msgs(pool);
    if (lies("omits") && seals.count > pool->needs)
        memmove(seals.at, seals.at + 1, --seals.count * sizeof *seals.at);
    return seals;
}

static bool put(void *council, GBytes *blob, struct fps_digest *digest,
                G_GNUC_UNUSED GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    fps_replica_job_put_blob(council, digest, blob);
    return true;
}

static GBytes *get(void *council, const struct fps_digest *digest, GError **error)
{
    GBytes *blob = fps_replica_job_blob(council, digest);
    if (blob == NULL)
        fps_set_error(error, FPS_NOT_FOUND, "not here");
    return blob != NULL ? g_bytes_ref(blob) : NULL;
}

/* As valid as the true one, since the accomplice, which is the first site, signs a second update.
 */
static GBytes *other_decision(fps_replica_job *council)
{
    fps_local_member accomplice = {.self = council->accord.replicas};
    const struct fps_signed_msg *own = &council->pool.places[accomplice.self].seal;
    if (council->tree->latest->next != FPS_PHASE_UPDATES || own->kind != FPS_MSG_ANSWER ||
        council->pool.count < council->pool.needs ||
        !fps_identity_load(g_getenv("ACCOMPLICE"), &accomplice.identity, NULL))
        return NULL;
    GBytes *first = fps_replica_job_blob(council, &own->subject);
    size_t size_bytes = g_bytes_get_size(first);
    char *copy = g_memdup2(g_bytes_get_data(first, NULL), size_bytes);
    memset(copy + sizeof(double[FPS_MAX_TOTALS]), 0, size_bytes - sizeof(double[FPS_MAX_TOTALS]));
    g_autoptr(GBytes) second = g_bytes_new_take(copy, size_bytes);
    fps_signed_msgs seals = __real_fps_mempool_msgs(&council->pool);
    put(council, second, &seals.at->subject, NULL);
    fps_signed_msg_sign(seals.at, &accomplice);
    GBytes *decision = fps_state_machine_build_block(council->ledger, council->tree, &seals,
                                                     (struct fps_blobs){put, get, council});
    fps_list_clear(seals);
    return decision;
}

static void deceive_replica(fps_replica_job *council, GBytes *other,
                            struct fps_follow_reply *tidings)
{
    struct fps_digest digest;
    put(council, other, &digest, NULL);
    FPS_EACH (seal, tidings->seals) {
        if (seal->signer != council->party->self || seal->round != 0)
            continue;
        seal->subject = digest;
        fps_signed_msg_sign(seal, council->party);
        if (seal->kind == FPS_MSG_PROPOSAL)
            g_printerr("proposed a second model\n");
    }
    fps_list_add(tidings->proposed)->data = g_bytes_ref(other);
}

static void deceive_site(const fps_replica_job *council, GBytes *other,
                         struct fps_follow_reply *tidings)
{
    struct fps_digest digest = fps_digest_of_bytes(other);
    struct fps_signed_msg seal = fps_tree_new_msg(council->tree, FPS_MSG_PRECOMMIT, &digest);
    fps_signed_msg_sign(&seal, council->party);
    struct fps_signed_msg thrice[] = {seal, seal, seal};
    fps_list_add(tidings->rulings)->data =
        fps_wire_to_bytes(&fps_committed_block_schema,
                          &(struct fps_committed_block){other, .precommits = {thrice, 3}});
}

void __wrap_fps_replica_job_fill_reply(fps_replica_job *council, size_t member,
                                       const struct fps_follow_request *inquiry,
                                       struct fps_follow_reply *tidings)
{
    __real_fps_replica_job_fill_reply(council, member, inquiry, tidings);
    g_autoptr(GBytes) other = lies("two-faced") ? other_decision(council) : NULL;
    if (other != NULL && member >= council->accord.replicas)
        deceive_site(council, other, tidings);
    else if (other != NULL && member % 2 == 1 &&
             fps_tendermint_leader(&council->accord, 0) == council->party->self)
        deceive_replica(council, other, tidings);
}

/* A site hears from it while the honest are still agreeing. */
bool __wrap_fps_replica_job_should_reply(fps_replica_job *council, size_t member,
                                         const struct fps_follow_request *inquiry)
{
    return __real_fps_replica_job_should_reply(council, member, inquiry) ||
           (lies("two-faced") && member >= council->accord.replicas &&
            council->pool.count >= council->pool.needs);
}

void __wrap_fps_request_reply(fps_request *request, const void *reply)
{
    if (!lies("two-faced") || request->method != FPS_FEDERATION_GET || request->member < REPLICAS) {
        __real_fps_request_reply(request, reply);
        return;
    }
    struct fps_blob_chunk chunk = *(const struct fps_blob_chunk *)reply;
    size_t size_bytes = g_bytes_get_size(chunk.data);
    g_autoptr(GBytes) zeros = g_bytes_new_take(g_malloc0(size_bytes), size_bytes);
    chunk.data = zeros;
    __real_fps_request_reply(request, &chunk);
}
/* NOLINTEND(clang-diagnostic-reserved-identifier) */
