/* Between an edge and the server that trains for it. On a thread of its own, it keeps a standing
 * job there, feeds that the rows of each full window, and brings the new speed model back. */
#pragma once

#include "ctl/stream/edge_state.h"

typedef struct fps_trainer_client fps_trainer_client;

fps_trainer_client *fps_trainer_client_start(fps_edge *edge, GError **error);

/* Cancels the job, if its server can be reached at once. */
void fps_trainer_client_finish(fps_trainer_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_trainer_client, fps_trainer_client_finish)

/* Has that server set the forecasts of the last of these rows. False, soon, if it does not. */
bool fps_trainer_client_ask(fps_trainer_client *client, struct fps_samples rows);
