#include "proto/federation/replica_set.h"

enum {
    MAX_ARTIFACT_BYTES = 256 << 20
};

fps_replica_set *fps_replica_set_new(const fps_local_member *local_member)
{
    fps_replica_set *replicas = g_new0(fps_replica_set, 1);
    replicas->local_member = local_member;
    for (size_t r = 0; r < fps_local_member_replicas(local_member); r++) {
        struct fps_credentials credentials = fps_local_member_credentials(local_member, r);
        if (r != local_member->self)
            replicas->clients[r] =
                fps_client_new(local_member->members.all.at[r].url, &credentials);
    }
    return replicas;
}

void fps_replica_set_close(fps_replica_set *replicas)
{
    for (size_t r = 0; r < FPS_MAX_REPLICAS; r++)
        if (replicas->clients[r] != NULL)
            fps_client_close(replicas->clients[r]);
}

void fps_replica_set_free(fps_replica_set *replicas)
{
    fps_replica_set_close(replicas);
    for (size_t r = 0; r < FPS_MAX_REPLICAS; r++)
        g_clear_pointer(&replicas->clients[r], fps_client_free);
    g_free(replicas);
}

bool fps_replica_set_follow(const fps_replica_set *replicas, size_t replica,
                            const fps_signed_job *signed_job,
                            const struct fps_follow_request *request,
                            struct fps_follow_reply *reply, GError **error)
{
    fps_client *client = replicas->clients[replica];
    if (fps_client_call(client, FPS_FEDERATION_FOLLOW, request, reply, FPS_QUICK_MS, error))
        return true;
    if (fps_error_status(*error) != FPS_NOT_FOUND)
        return false;
    g_clear_error(error);
    return fps_client_call(client, FPS_FEDERATION_SUBMIT,
                           &(struct fps_inline_blob){signed_job->bytes}, NULL, FPS_BULK_MS,
                           error) &&
           fps_client_call(client, FPS_FEDERATION_FOLLOW, request, reply, FPS_QUICK_MS, error);
}

bool fps_replica_set_put_statement(const fps_replica_set *replicas, size_t replica,
                                   const struct fps_signed_msg *msg, GBytes *subject,
                                   GError **error)
{
    struct fps_statement_chunk statement = {*msg, .size_bytes = g_bytes_get_size(subject)};
    do {
        size_t size_bytes = MIN(statement.size_bytes - statement.offset, FPS_MAX_PAYLOAD_BYTES);
        g_autoptr(GBytes) chunk = g_bytes_new_from_bytes(subject, statement.offset, size_bytes);
        statement.data = chunk;
        if (!fps_client_call(replicas->clients[replica], FPS_FEDERATION_PUT_STATEMENT, &statement,
                             NULL, FPS_BULK_MS, error))
            return false;
        statement.offset += size_bytes;
    } while (statement.offset < statement.size_bytes);
    return true;
}

/* Every chunk but the last must be full, or a replica could drag the transfer out. */
static bool get_chunk(fps_client *client, const struct fps_blob_fetch *fetch, GByteArray *blob,
                      bool *is_whole, GError **error)
{
    struct fps_blob_chunk chunk = {0};
    if (!fps_client_call(client, FPS_FEDERATION_GET,
                         &(struct fps_blob_request){fetch->job, fetch->digest, blob->len}, &chunk,
                         fetch->deadline_ms, error))
        return false;
    g_autoptr(GBytes) data = chunk.data;
    if (chunk.size_bytes > fetch->max_bytes || chunk.size_bytes < blob->len ||
        g_bytes_get_size(data) != MIN(chunk.size_bytes - blob->len, FPS_MAX_PAYLOAD_BYTES))
        return fps_fail(error, FPS_INVALID, "it sent a chunk of the wrong size");
    g_byte_array_append(blob, g_bytes_get_data(data, NULL), (guint)g_bytes_get_size(data));
    *is_whole = blob->len == chunk.size_bytes;
    return true;
}

GBytes *fps_replica_set_get(const fps_replica_set *replicas, size_t replica,
                            struct fps_blob_fetch fetch, GError **error)
{
    g_autoptr(GByteArray) blob = g_byte_array_new();
    for (bool is_whole = false; !is_whole;)
        if (!get_chunk(replicas->clients[replica], &fetch, blob, &is_whole, error))
            return NULL;
    struct fps_digest digest = fps_digest_of(blob->data, blob->len);
    if (fps_digest_equal(&digest, &fetch.digest))
        return g_byte_array_free_to_bytes(g_steal_pointer(&blob));
    fps_set_error(error, FPS_INVALID, "it sent another blob than was asked for");
    return NULL;
}

size_t fps_tree_max_blob_bytes(const fps_tree *tree)
{
    return MAX(MAX_ARTIFACT_BYTES,
               MAX(tree->latest->slots, 2) * tree->latest->cells * sizeof(float));
}
