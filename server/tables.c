#include "server/tables.h"

struct holding {
    uint64_t run;
    fps_order *order; /* keeps the plan alive */
    fps_shards *shards;
};

struct fps_tables {
    fps_server *server;
    GHashTable *holdings; /* by run */
};

struct errand {
    struct fps_outcome outcome;
    fps_outcome_fn *done;
    void *self;
    struct holding *holding; /* on its way to or from the disk lane */
    struct fps_commit commit;
};

static void free_holding(void *data)
{
    struct holding *holding = data;
    g_clear_pointer(&holding->shards, fps_shards_free);
    fps_order_unref(holding->order);
    g_free(holding);
}

static struct holding *find_holding(const fps_tables *tables, uint64_t run, GError **error)
{
    struct holding *holding = g_hash_table_lookup(tables->holdings, &run);
    if (holding == NULL)
        fps_set_error(error, FPS_STALE, "the run is over");
    return holding;
}

static struct errand *new_errand(uint64_t run, fps_outcome_fn *done, void *self)
{
    return g_memdup2(&(struct errand){.outcome.run = run, .done = done, .self = self},
                     sizeof(struct errand));
}

static void deliver(G_GNUC_UNUSED void *self, void *data)
{
    struct errand *errand = data;
    errand->done(errand->self, &errand->outcome);
    g_clear_error(&errand->outcome.error);
    fps_list_clear(errand->outcome.result.tables);
    fps_list_clear(errand->commit.accepted);
    g_free(errand);
}

static void report_back(fps_tables *tables, struct errand *errand)
{
    g_clear_pointer(&errand->holding, free_holding);
    fps_lane_post(tables->server->control_lane, deliver, NULL, errand);
}

static bool fill_shards(struct holding *holding, const fps_store *store, GError **error)
{
    const struct fps_plan *plan = &holding->order->plan;
    holding->shards = fps_shards_new(plan, error);
    for (size_t t = 0; holding->shards != NULL && t < plan->tables.count; t++) {
        if (!fps_digest_is_set(&plan->tables.at[t].initial))
            continue;
        g_autoptr(GBytes) cells = fps_store_get(store, &plan->tables.at[t].initial, error);
        if (cells == NULL || !fps_shards_load(holding->shards, t, cells, error))
            return false;
    }
    return holding->shards != NULL;
}

static void install(void *self, void *data)
{
    fps_tables *tables = self;
    struct errand *errand = data;
    struct holding *holding = g_steal_pointer(&errand->holding);
    g_hash_table_insert(tables->holdings, &holding->run, holding);
    report_back(tables, errand);
}

static void build(void *self, void *data)
{
    fps_tables *tables = self;
    struct errand *errand = data;
    if (fill_shards(errand->holding, tables->server->store, &errand->outcome.error))
        fps_lane_post(tables->server->tables_lane, install, tables, errand);
    else
        report_back(tables, errand);
}

void fps_tables_open(fps_tables *tables, uint64_t run, fps_order *order, fps_outcome_fn *done,
                     void *self)
{
    struct errand *errand = new_errand(run, done, self);
    errand->holding =
        g_memdup2(&(struct holding){run, fps_order_ref(order), NULL}, sizeof(struct holding));
    fps_lane_post(tables->server->disk_lane, build, tables, errand);
}

static void apply_commit(void *self, void *data)
{
    struct errand *errand = data;
    const struct holding *holding = find_holding(self, errand->outcome.run, &errand->outcome.error);
    if (holding != NULL)
        fps_shards_commit(holding->shards, &errand->commit, &errand->outcome.error);
    report_back(self, errand);
}

void fps_tables_commit(fps_tables *tables, uint64_t run, struct fps_commit *commit,
                       fps_outcome_fn *done, void *self)
{
    struct errand *errand = new_errand(run, done, self);
    errand->outcome.round = commit->round;
    errand->commit = *commit;
    *commit = (struct fps_commit){0};
    fps_lane_post(tables->server->tables_lane, apply_commit, tables, errand);
}

static bool store_table(const struct holding *holding, size_t table, const fps_store *store,
                        struct fps_digest *digest, GError **error)
{
    g_autoptr(fps_store_writer) writer = fps_store_begin(store, error);
    for (size_t s = 0; writer != NULL && s < fps_shards_count(holding->shards, table); s++) {
        size_t size_bytes = 0;
        const void *cells = fps_shards_cells(holding->shards, table, s, &size_bytes);
        if (!fps_store_append(writer, cells, size_bytes, error))
            return false;
    }
    return writer != NULL && fps_store_finish(writer, digest, error);
}

static void store_model(void *self, void *data)
{
    fps_tables *tables = self;
    struct errand *errand = data;
    struct fps_outcome *outcome = &errand->outcome;
    const struct fps_plan *plan = &errand->holding->order->plan;
    fps_list_reset(outcome->result.tables, plan->tables.count);
    for (size_t t = 0; t < plan->tables.count && outcome->error == NULL; t++)
        if (plan->tables.at[t].in_model)
            store_table(errand->holding, t, tables->server->store, &outcome->result.tables.at[t],
                        &outcome->error);
    outcome->model_digest = fps_plan_model_digest(plan, outcome->result.tables.at);
    report_back(tables, errand);
}

static void detach(void *self, void *data)
{
    fps_tables *tables = self;
    struct errand *errand = data;
    errand->holding = find_holding(tables, errand->outcome.run, &errand->outcome.error);
    g_hash_table_steal(tables->holdings, &errand->outcome.run);
    if (errand->holding != NULL)
        fps_lane_post(tables->server->disk_lane, store_model, tables, errand);
    else
        report_back(tables, errand);
}

void fps_tables_save(fps_tables *tables, uint64_t run, fps_outcome_fn *done, void *self)
{
    fps_lane_post(tables->server->tables_lane, detach, tables, new_errand(run, done, self));
}

static void discard(void *self, void *run)
{
    g_hash_table_remove(((fps_tables *)self)->holdings, run);
    g_free(run);
}

void fps_tables_close(fps_tables *tables, uint64_t run)
{
    fps_lane_post(tables->server->tables_lane, discard, tables, g_memdup2(&run, sizeof run));
}

static void pull(void *self, fps_request *request)
{
    const struct fps_pull *asked = request->body;
    struct fps_parcel parcel = {0};
    GError *error = NULL;
    const struct holding *holding = find_holding(self, asked->run, &error);
    if (holding != NULL)
        fps_shards_pull(holding->shards, asked, &parcel, &error);
    fps_request_finish(request, &parcel, error);
    fps_parcel_clear(&parcel);
}

static void push(void *self, fps_request *request)
{
    struct fps_push *pushed = request->body;
    GError *error = NULL;
    const struct holding *holding = find_holding(self, pushed->run, &error);
    if (holding != NULL)
        fps_shards_stage(holding->shards, pushed, &error);
    fps_request_finish(request, NULL, error);
}

fps_tables *fps_tables_new(fps_server *server)
{
    fps_tables *tables = g_new(fps_tables, 1);
    *tables = (fps_tables){server,
                           g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_holding)};
    fps_service_route(server->service, FPS_TABLE_PULL, server->tables_lane, pull, tables);
    fps_service_route(server->service, FPS_TABLE_PUSH, server->tables_lane, push, tables);
    return tables;
}

void fps_tables_free(fps_tables *tables)
{
    g_hash_table_unref(tables->holdings);
    g_free(tables);
}
