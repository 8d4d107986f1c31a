/* Opening and closing a handle, and the calls that concern a table as a whole. */
#include "common/base/clock.h"
#include "proto/library/library.h"

static bool call_coordinator(flexps *cluster, enum fps_method method,
                             const struct fps_table_query *query, void *reply, GError **error)
{
    struct fps_caller caller = {cluster->coordinator,
                                .retry_timeout_ms = cluster->retry_timeout_ms};
    return fps_call(&caller, method, query, reply, MIN(cluster->retry_timeout_ms, FPS_BULK_MS),
                    error);
}

static bool attach(flexps_table *table, const struct flexps_spec *spec, GError **error)
{
    struct fps_table_query query = {table->name, .create = spec != NULL};
    if (spec != NULL)
        query.spec = *spec;
    struct fps_table_description description = {0};
    if ((spec != NULL && !fps_spec_apply_defaults(&query.spec, error)) ||
        !call_coordinator(table->cluster, FPS_TABLES_OPEN, &query, &description, error))
        return false;
    table->id = description.id;
    if (*description.losses != '\0')
        table->losses = g_steal_pointer(&description.losses);
    table->spec = description.spec;
    bool ok = fps_spec_apply_defaults(&table->spec, error);
    if (ok)
        fps_shardings_of_spec(&table->shardings, &table->spec, table->name);
    ok = ok && fps_table_set_routing(table, NULL, &description, error);
    fps_wire_clear(&fps_table_description_schema, &description);
    return ok;
}

static flexps_status open_table(flexps *cluster, const char *name, const struct flexps_spec *spec,
                                flexps_table **table)
{
    flexps_status refusal = fps_check_handle(table != NULL ? cluster : NULL);
    if (refusal != FLEXPS_OK || table == NULL)
        return refusal;
    GError *error = NULL;
    *table = NULL;
    if (!fps_check_table_reference(name, &error))
        return fps_status_from_error(NULL, error);
    *table = g_new0(flexps_table, 1);
    (*table)->cluster = g_atomic_rc_box_acquire(cluster);
    (*table)->name = g_strdup(name);
    (*table)->sender = fps_unique_number();
    if (!attach(*table, spec, &error))
        g_clear_pointer(table, flexps_close);
    return fps_status_from_error(name, error);
}

flexps_status flexps_create(flexps *cluster, const char *name, const struct flexps_spec *spec,
                            flexps_table **table)
{
    return open_table(spec != NULL ? cluster : NULL, name, spec, table);
}

flexps_status flexps_open(flexps *cluster, const char *name, flexps_table **table)
{
    return open_table(cluster, name, NULL, table);
}

const struct flexps_spec *flexps_spec_of(const flexps_table *table)
{
    return table != NULL ? &table->spec : NULL;
}

static bool save(flexps_table *table, GError **error)
{
    fps_recovery recovery = {.has_send_lock = true};
    for (;;) {
        g_autoptr(fps_routing) routing = fps_table_routing(table);
        struct fps_table_query query = {table->name, table->id, .run = routing->run,
                                        .version = table->version};
        if (fps_client_call(table->cluster->coordinator, FPS_TABLES_FLUSH, &query, NULL,
                            table->cluster->retry_timeout_ms, error))
            break;
        if (fps_recover(table, routing, &recovery, error))
            continue;
        if (fps_error_status(*error) == FPS_UNREACHABLE)
            table->cluster->unreachable_us = g_get_monotonic_time();
        return false;
    }
    table->is_unflushed = false;
    return fps_check_no_rollback(table, error);
}

/* A table that has been dropped has nothing left to save. Tables that are closed one after the
 * other wait only once for a coordinator that is down. */
static flexps_status save_on_close(flexps_table *table)
{
    GError *error = NULL;
    if (!table->is_unflushed)
        return FLEXPS_OK;
    if (g_get_monotonic_time() - table->cluster->unreachable_us < FPS_US_PER_SECOND)
        fps_set_error(&error, FPS_UNREACHABLE, "it is not saved: the coordinator does not answer");
    else if (!save(table, &error) && fps_error_status(error) == FPS_NOT_FOUND)
        g_clear_error(&error);
    return fps_status_from_error(table->name, error);
}

flexps_status flexps_close(flexps_table *table)
{
    if (table == NULL || fps_is_forked())
        return FLEXPS_OK;
    g_mutex_lock(&table->lock);
    table->closing = true;
    g_cond_broadcast(&table->changed);
    g_mutex_unlock(&table->lock);
    g_clear_pointer(&table->io_thread, g_thread_join);
    fps_leave_group(table);
    flexps_status status = save_on_close(table);
    g_clear_pointer(&table->routing, fps_routing_unref);
    flexps_disconnect(table->cluster);
    fps_forget_step(table);
    g_free(table->compressor.unsent);
    g_free(table->losses);
    g_free(table->name);
    g_free(table);
    return status;
}

/* If an answer was lost, the repeat finds no table. */
static bool drop(flexps *cluster, const char *name, GError **error)
{
    struct fps_table_query query = {.name = (char *)name};
    if (fps_client_call(cluster->coordinator, FPS_TABLES_DROP, &query, NULL,
                        MIN(cluster->retry_timeout_ms, FPS_BULK_MS), error))
        return true;
    if (fps_error_status(*error) != FPS_UNREACHABLE)
        return false;
    g_clear_error(error);
    if (!call_coordinator(cluster, FPS_TABLES_DROP, &query, NULL, error) &&
        fps_error_status(*error) == FPS_NOT_FOUND)
        g_clear_error(error);
    return *error == NULL;
}

flexps_status flexps_drop(flexps *cluster, const char *name)
{
    flexps_status refusal = fps_check_handle(cluster);
    if (refusal != FLEXPS_OK)
        return refusal;
    GError *error = NULL;
    if (!fps_check_table_reference(name, &error))
        return fps_status_from_error(NULL, error);
    drop(cluster, name, &error);
    return fps_status_from_error(name, error);
}

static bool flush(flexps_table *table, G_GNUC_UNUSED const struct fps_async_op *op, GError **error)
{
    if (table->step_pushes.count > 0)
        return fps_fail(error, FPS_INVALID,
                        "in barrier mode, pushes count at the next clock; call that first");
    return save(table, error);
}

flexps_status flexps_flush(flexps_table *table, flexps_ticket **ticket)
{
    return fps_async_op_run(table, (struct fps_async_op){flush, .takes_send_lock = true}, ticket);
}

static bool set_rate(flexps_table *table, const struct fps_async_op *op, GError **error)
{
    struct flexps_spec spec = table->spec;
    spec.learning_rate = op->learning_rate;
    if (op->learning_rate != 0 && !fps_spec_apply_defaults(&spec, error))
        return false;
    table->learning_rate = op->learning_rate;
    return true;
}

flexps_status flexps_set_rate(flexps_table *table, double learning_rate)
{
    return fps_async_op_run(
        table, (struct fps_async_op){set_rate, true, .learning_rate = learning_rate}, NULL);
}
