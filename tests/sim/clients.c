/* Simulated clients of a named table, each on a fiber, and the coordinator's side of their group.
 * Routing, staging, receipts and the group are the product's. */
#include "common/base/clock.h"
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#define PAUSE_SECONDS 0.02

enum {
    MESSAGE_BYTES = 4096 /* so that a push takes several */
};

struct sim_client {
    sim *cluster;
    uint64_t rank;
    struct fps_shardings shardings;
    struct fps_table_description table; /* its run is 0 at first */
    uint64_t steps;                     /* that it has passed */
};

uint64_t sim_key(const sim *cluster, size_t index)
{
    return cluster->spec.rows == 0 ? fps_mix64(index) : index * (cluster->spec.rows / SIM_KEYS);
}

static enum fps_status call(struct sim_client *client, size_t server, enum fps_method method,
                            const void *request, void *reply)
{
    return sim_call_and_wait(client->cluster, (struct sim_route){.server = server}, method, request,
                             reply);
}

/* Fetches the map after a failure. Returns whether the table is still in the same run. */
static bool recover(struct sim_client *client, enum fps_status status)
{
    if (status != FPS_MOVED && status != FPS_STALE && status != FPS_UNREACHABLE &&
        status != FPS_CANCELLED)
        sim_abort(client->cluster, "a client's call was refused");
    uint64_t run = client->table.run;
    struct fps_table_description table = {0};
    for (double pause = PAUSE_SECONDS; !client->cluster->is_ending; pause *= 2) {
        sim_sleep(client->cluster, MIN(status == FPS_UNREACHABLE ? 1 : pause, 0.25));
        if (call(client, 0, FPS_TABLES_OPEN, &(struct fps_table_query){0}, &table) != FPS_OK)
            continue;
        fps_wire_clear(&fps_table_description_schema, &client->table);
        client->table = table;
        return table.run == run;
    }
    return false;
}

static enum fps_status send_chunks(struct sim_client *client, struct fps_outbox *outbox,
                                   struct fps_push_head head)
{
    enum fps_status status = FPS_OK;
    fps_outbox_route(outbox, &client->table.map);
    for (size_t server = 0; server < SIM_MAX_SERVERS; server++) {
        struct fps_push push = {client->table.run, .head = head};
        while (status == FPS_OK && fps_outbox_take(outbox, server, MESSAGE_BYTES, &push.chunks)) {
            status = call(client, server, FPS_TABLE_PUSH, &push, NULL);
            for (size_t i = 0; status == FPS_OK && i < push.chunks.count; i++)
                fps_outbox_finish(outbox, push.chunks.at[i].part);
            fps_list_clear(push.chunks);
        }
    }
    return status;
}

static enum fps_status apply(struct sim_client *client, struct fps_push_head head)
{
    struct fps_apply request = {client->table.run, client->table.map.version, head.sender,
                                .sequence = head.sequence};
    enum fps_status status = FPS_OK;
    GBytes *owners = client->table.map.owners;
    for (size_t server = 0; status == FPS_OK && server < SIM_MAX_SERVERS; server++)
        if (memchr(fps_data_of(owners), (int)server, fps_size_of(owners)) != NULL)
            status = call(client, server, FPS_TABLE_APPLY, &request, NULL);
    return status;
}

/* Adds 1 to the client's own column of each row. False if the run has ended meanwhile. */
static bool push(struct sim_client *client, enum fps_push_mode mode)
{
    const sim *cluster = client->cluster;
    struct fps_push_head head = {client->rank + 1, client->steps + 1, .mode = mode};
    uint64_t keys[SIM_KEYS];
    g_autofree int64_t *rows = g_new0(int64_t, SIM_KEYS * cluster->spec.width);
    for (size_t i = 0; i < SIM_KEYS; i++) {
        keys[i] = sim_key(cluster, i);
        rows[i * cluster->spec.width + client->rank] = 1;
    }
    struct fps_outbox outbox = {.shardings = &client->shardings};
    g_assert(fps_chunks_add_keys(&outbox.chunks, client->shardings.at,
                                 &(struct fps_chunk){.count = SIM_KEYS}, keys, rows, NULL));
    enum fps_status status;
    do {
        status = send_chunks(client, &outbox, head);
        status = status == FPS_OK && mode == FPS_AWAIT_SENDER ? apply(client, head) : status;
    } while (status != FPS_OK && recover(client, status));
    fps_outbox_clear(&outbox);
    return status == FPS_OK;
}

/* False if the run has ended meanwhile. */
static bool await_group(struct sim_client *client, enum fps_awaited awaits)
{
    uint64_t sequence = client->steps + 1;
    for (struct fps_sync_reply reply = {0}; !reply.passed; g_free(reply.awaited)) {
        struct fps_sync_request request = {.run = client->table.run,
                                           client->rank + 1,
                                           client->rank + 1,
                                           client->rank,
                                           client->cluster->clients.count,
                                           client->cluster->have_joined,
                                           client->steps,
                                           .awaits = awaits,
                                           {&sequence, awaits == FPS_AWAIT_CLOCK}};
        reply = (struct fps_sync_reply){0};
        enum fps_status status = call(client, 0, FPS_GROUP_WAIT, &request, &reply);
        if (status != FPS_OK && !recover(client, status))
            return false;
        if (!reply.passed)
            sim_sleep(client->cluster, PAUSE_SECONDS);
    }
    return true;
}

/* Without a barrier, a client starts over in each new run, and receipts skip what was kept. */
static void run_client(sim *cluster, void *data)
{
    struct sim_client *client = data;
    bool in_steps = cluster->spec.sync == FLEXPS_BARRIER;
    recover(client, FPS_STALE);
    while (!cluster->is_ending) {
        if (in_steps && !cluster->have_joined) {
            bool joined = await_group(client, FPS_AWAIT_ALL);
            cluster->have_joined |= joined;
        } else if (client->steps == cluster->client_steps) {
            if (in_steps)
                await_group(client, FPS_AWAIT_NOTHING);
            client->steps = recover(client, FPS_UNREACHABLE) || in_steps ? client->steps : 0;
        } else if (in_steps) {
            client->steps += push(client, FPS_AWAIT_ROUND) && await_group(client, FPS_AWAIT_CLOCK);
        } else {
            bool pushed = push(client, client->steps % 2 == 0 ? FPS_APPLY_NOW : FPS_AWAIT_SENDER);
            client->steps = pushed ? client->steps + 1 : 0;
        }
        sim_tend_named_table(cluster);
    }
    fps_wire_clear(&fps_table_description_schema, &client->table);
}

void sim_add_client(sim *cluster)
{
    struct sim_client *client = g_new(struct sim_client, 1);
    *client = (struct sim_client){cluster, .rank = cluster->clients.count};
    fps_shardings_of_spec(&client->shardings, &cluster->spec, "t");
    *fps_list_add(cluster->clients) = client;
    sim_spawn(cluster, run_client, client);
}

void sim_tend_named_table(sim *cluster)
{
    struct sim_tables *tables = cluster->tables;
    bool all_done = cluster->active && !cluster->is_ending;
    FPS_EACH (client, cluster->clients)
        all_done &=
            (*client)->steps == cluster->client_steps && (*client)->table.run == cluster->run_id;
    if (all_done) {
        cluster->active = false;
        sim_spawn(cluster, sim_save_tables, tables);
    } else if (cluster->active && !cluster->is_ending && !tables->is_checkpointing &&
               cluster->options.checkpoint_rounds > 0 &&
               ++cluster->client_calls % cluster->options.checkpoint_rounds == 0) {
        tables->is_checkpointing = true;
        sim_spawn(cluster, sim_write_checkpoint, tables);
    }
}

static void commit_steps(sim *cluster, void *data)
{
    struct sim_tables *tables = data;
    struct fps_commit commit = {0};
    uint64_t clock = 0;
    if (tables == cluster->tables && fps_group_next_step(&cluster->group, &commit, &clock) &&
        sim_commit(tables, &commit, NULL))
        fps_group_end_step(&cluster->group, clock, commit.round + 1);
    fps_wire_clear(&fps_commit_schema, &commit);
    tables->is_committing = false;
}

void sim_serve_client(sim *cluster, const struct sim_message *request, const void *body)
{
    const struct fps_sync_request *member = body;
    if (!cluster->active || (request->method == FPS_GROUP_WAIT && member->run != cluster->run_id)) {
        sim_reply(cluster, request, FPS_STALE, NULL);
    } else if (request->method == FPS_TABLES_OPEN) {
        sim_reply(
            cluster, request, FPS_OK,
            &(struct fps_table_description){.run = cluster->run_id, .map = cluster->tables->map});
    } else {
        struct fps_sync_reply reply = {0};
        g_autoptr(GError) error = NULL;
        fps_group_hear(&cluster->group, member, cluster->now_us, cluster->now_us, &reply, &error);
        sim_reply(cluster, request, fps_error_status(error), &reply);
        g_free(reply.awaited);
        if (!reply.passed && !cluster->tables->is_committing) {
            cluster->tables->is_committing = true;
            sim_spawn(cluster, commit_steps, cluster->tables);
        }
    }
}
