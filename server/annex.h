/* What makes a server a shard server: it has joined a coordinator, and holds shards for it in
 * memory. It stores nothing, and decides nothing. */
#pragma once

#include "server/server.h"

typedef struct fps_annex fps_annex;

fps_annex *fps_annex_start(fps_server *server);

/* Why the coordinator will not have it, or NULL while there is hope. */
const GError *fps_annex_refusal(const fps_annex *annex);
bool fps_annex_is_heard(const fps_annex *annex);

/* Asks the coordinator to take checkpoints and go on without this server. */
void fps_annex_wind_down(fps_annex *annex);
bool fps_annex_has_wound_down(const fps_annex *annex);

void fps_annex_stop(fps_annex *annex);
