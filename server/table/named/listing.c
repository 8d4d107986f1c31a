/* What people are told of a named table. */
#include "proto/wire/spec_json.h"
#include "server/catalog/catalog_service.h"
#include "server/table/named/keeper.h"
#include "server/table/named/rowset.h"

json_t *fps_keeper_json(fps_keeper *keeper)
{
    g_mutex_lock(&keeper->lock);
    g_autoptr(fps_table_run) run = fps_keeper_run(keeper);
    struct flexps_spec spec = keeper->manifest.spec;
    uint64_t rows = keeper->manifest.rows;
    json_t *table = NULL;
    if (keeper->damage != NULL)
        table = json_pack("{ss ss so}", "name", keeper->name, "state", "damaged", "error",
                          fps_json_text(keeper->damage->message));
    else if (keeper->manifest.id != 0)
        table = json_pack("{ss ss so si so ss}", "name", keeper->name, "state",
                          run != NULL ? "open" : "stored", "spec", fps_spec_json(&spec), "servers",
                          run != NULL ? (int)run->members->len : 0, "clients",
                          fps_json_count(run != NULL ? fps_cohort_members(&run->cohort) : 0),
                          "saved", keeper->manifest.saved);
    g_mutex_unlock(&keeper->lock);
    if (run != NULL && spec.rows == 0)
        fps_table_run_count_rows(run, &rows);
    if (spec.width > 0)
        json_object_update_new(table, json_pack("{so so}", "rows", fps_json_count(rows), "bytes",
                                                fps_json_count(rows * fps_row_cost_bytes(&spec))));
    return table;
}

void fps_keeper_announce(const fps_keeper *keeper, const char *type, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *news = g_strdup_vprintf(format, args);
    va_end(args);
    fps_catalog_service_event(keeper->server->catalog_service, NULL, type,
                              json_pack("{ss}", "table", keeper->name), "table %s %s", keeper->name,
                              news);
}
