/* Moving shards between servers while they are in use.
 *
 * The rows are copied first, while pushes and commits go on. Then commits wait, the source turns
 * its callers away, and what has changed meanwhile follows, with the staged pushes. The map changes
 * last, so a failure before that only takes the move back. */
#include "server/table/control/table_client.h"

enum {
    MIN_MOVE_SHARDS = 16,
    MOVE_DIVISOR = 16, /* of all shards, so that commits never wait for a large part of a table */
};

static void count_shards(const fps_table_client *client, const struct fps_sharding *sharding,
                         uint64_t counts[FPS_MAX_SERVERS])
{
    memset(counts, 0, FPS_MAX_SERVERS * sizeof *counts);
    for (uint64_t s = 0; s < sharding->shards; s++)
        counts[client->owners[sharding->first_shard + s]]++;
}

/* A server that is no target gives its shards up first. */
static bool find_imbalance(const uint64_t *counts, const bool *targets, struct fps_shard_move *move)
{
    uint64_t max = 0, min = UINT64_MAX;
    for (size_t server = 0; server < FPS_MAX_SERVERS; server++) {
        uint64_t excess = !targets[server] && counts[server] > 0 ? UINT64_MAX : counts[server];
        move->from = excess > max ? server : move->from;
        max = MAX(max, excess);
        move->to = targets[server] && counts[server] < min ? server : move->to;
        min = targets[server] ? MIN(min, counts[server]) : min;
    }
    return max > min + 1;
}

bool fps_plan_shard_move(const fps_table_client *client, const bool targets[FPS_MAX_SERVERS],
                         struct fps_shard_move *move)
{
    const struct fps_sharding *first = client->shardings.at, *end = first + client->shardings.count;
    uint64_t counts[FPS_MAX_SERVERS], servers = 0;
    *move = (struct fps_shard_move){0};
    for (size_t server = 0; server < FPS_MAX_SERVERS; server++)
        servers += targets[server];
    for (bool found = false; !found; first += !found) {
        if (first == end || servers == 0)
            return false;
        count_shards(client, first, counts);
        found = find_imbalance(counts, targets, move);
    }
    size_t max = client->is_indivisible
                     ? SIZE_MAX
                     : MAX(MIN_MOVE_SHARDS, client->shardings.shards / MOVE_DIVISOR);
    uint8_t *moving = g_malloc0(client->shardings.shards);
    for (const struct fps_sharding *sharding = first; sharding < end; sharding++) {
        uint64_t *from = &counts[move->from], *to = &counts[move->to];
        count_shards(client, sharding, counts);
        for (uint64_t index = sharding->first_shard;
             index < sharding->first_shard + sharding->shards; index++) {
            if (client->owners[index] != move->from || *to * servers >= sharding->shards ||
                (targets[move->from] &&
                 (*from <= *to + 1 || *from <= sharding->shards / servers)) ||
                move->count == max)
                continue;
            moving[index] = 1;
            move->count++;
            --*from;
            ++*to;
        }
    }
    move->shards = g_bytes_new_take(moving, client->shardings.shards);
    return true;
}

struct copying {
    fps_table_client *client;
    size_t to;
};

static bool forward(void *self, const struct fps_image *image, GError **error)
{
    const struct copying *copying = self;
    fps_table_client *client = copying->client;
    struct fps_image load = *image;
    load.run = client->definition.run;
    load.sequence = ++client->sequence;
    return client->hooks->call(client->self, copying->to, FPS_TABLE_LOAD, &load, NULL, error);
}

/* Copies what has changed from the version `*since` on, and moves that on. */
static bool copy(fps_table_client *client, const struct fps_shard_move *move, bool is_last,
                 uint64_t *since, GError **error)
{
    struct fps_snapshot_request request = {
        .shards = move->shards, *since, is_last ? FPS_SNAPSHOT_STAGED : FPS_SNAPSHOT_STORED};
    fps_table_snapshot snapshot = {0};
    bool ok = (is_last ? fps_table_client_snapshot_paused
                       : fps_table_client_snapshot)(client, request, &snapshot, error) &&
              fps_table_client_read(
                  client, &snapshot,
                  (struct fps_image_sink){forward, &(struct copying){client, move->to}}, error);
    *since = snapshot.round + 1;
    fps_table_client_release(client, &snapshot);
    return ok;
}

/* Tells a server what the map says. That must succeed if it has any shards. */
static void confirm(fps_table_client *client, size_t server)
{
    bool owning[FPS_MAX_SERVERS];
    g_autoptr(GError) ignored = NULL;
    fps_owning_servers(client, client->owners, owning);
    if (!fps_table_client_open_on(client, server, NULL, FPS_SHARD_ABSENT, &ignored) &&
        owning[server])
        client->is_broken = true;
}

static bool hand_over(fps_table_client *client, const struct fps_shard_move *move, uint64_t since,
                      GError **error)
{
    const uint8_t *moving = fps_data_of(move->shards);
    client->map_version++;
    bool ok = fps_table_client_open_on(client, move->from, moving, FPS_SHARD_PAUSED, error) &&
              copy(client, move, true, &since, error) &&
              fps_table_client_open_on(client, move->to, moving, FPS_SHARD_SERVED, error);
    for (uint64_t shard = 0; ok && shard < client->shardings.shards; shard++)
        client->owners[shard] = moving[shard] ? (uint8_t)move->to : client->owners[shard];
    /* A caller with the new map would take a shard that is still paused for one that has gone. */
    if (!ok) {
        confirm(client, move->to);
        confirm(client, move->from);
    }
    if (client->hooks->publish != NULL)
        client->hooks->publish(client->self);
    if (ok)
        confirm(client, move->from);
    return ok;
}

bool fps_table_client_move(fps_table_client *client, const struct fps_shard_move *move,
                           GError **error)
{
    uint64_t since = 0;
    if (!fps_table_client_open_on(client, move->to, fps_data_of(move->shards), FPS_SHARD_INCOMING,
                                  error) ||
        !copy(client, move, false, &since, error)) {
        confirm(client, move->to);
        return false;
    }
    fps_table_client_pause(client, true);
    bool ok = hand_over(client, move, since, error);
    fps_table_client_pause(client, false);
    return ok;
}
