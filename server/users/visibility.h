/* What an ordinary user is shown of the lists of jobs and events. */
#pragma once

#include "proto/rpc/authenticator.h"
#include "server/catalog/catalog.h"

/* Fails unless the caller may read the job whose rounds or events it asks for. */
bool fps_may_list(fps_catalog *catalog, const struct fps_principal *caller,
                  enum fps_listing listing, const struct fps_page_query *query, GError **error);

/* Replaces a page's JSON lines. Of a job that the caller may not read, it sees that the job exists,
 * and none of its events. */
void fps_hide_private_lines(fps_catalog *catalog, const struct fps_principal *caller,
                            enum fps_listing listing, char **lines);
