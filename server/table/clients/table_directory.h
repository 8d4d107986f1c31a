/* Finding named tables, for the files of the table service. The caller does not hold its lock. */
#pragma once

#include "server/table/clients/named_table.h"
#include "server/table/clients/table_service.h"

/* The entry for a key, whether or not it has a table. If the caller is `creating` one, this fails
 * when there are too many. */
fps_named_table *fps_table_directory_acquire(fps_table_service *service, const char *key,
                                             bool creating, GError **error);

/* The same for a caller's NAME or OWNER/NAME. A refusal does not tell whether the table exists. */
fps_named_table *fps_table_directory_acquire_for(fps_table_service *service,
                                                 const struct fps_principal *caller,
                                                 const char *reference, enum fps_access needs,
                                                 bool creating, GError **error);
void fps_table_directory_release(fps_named_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_named_table, fps_table_directory_release)

bool fps_table_directory_has(fps_table_service *service, const char *key);

/* Of the tables that the caller may read, in the order of their names. */
GStrv fps_table_directory_keys(fps_table_service *service, const struct fps_principal *caller);

static inline enum fps_access fps_named_table_access(const fps_named_table *table,
                                                     const struct fps_principal *caller)
{
    return fps_users_access(caller->users, caller->user, table->name);
}

/* The handlers of tables.list, and in group_service.c of group.*. `self` is the service. */
fps_handler fps_table_directory_list, fps_group_service_serve;
