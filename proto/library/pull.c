/* A pull, retried through failures, and started again if the table moves. */
#include "proto/library/library.h"

bool fps_pull_rows(flexps_table *table, const struct flexps_rows *rows, void *values,
                   bool has_send_lock, GError **error)
{
    g_auto(fps_recovery) recovery = {.has_send_lock = has_send_lock};
    for (;;) {
        g_auto(fps_transfer) transfer = {table, fps_table_routing(table), *rows, .pulled = values};
        transfer.common =
            (struct fps_rows_call){transfer.routing->run, rows->type, .width = rows->width};
        do {
            if (fps_transfer_run(&transfer, error))
                return true;
            if (transfer.progressed)
                recovery.until_us = 0;
            if (!fps_recover(table, transfer.routing, &recovery, error))
                return false;
        } while (!recovery.moved);
    }
}
