/* The edge's client of the server that trains for it. On a thread of its own, it keeps a streaming
 * job there, sends each full window of rows as a batch, and fetches the new speed model. */
#pragma once

#include "ctl/stream/edge_state.h"

typedef struct fps_trainer_client fps_trainer_client;

fps_trainer_client *fps_trainer_client_start(fps_edge *edge, GError **error);

/* Cancels the job if the server is connected, and frees the client. */
void fps_trainer_client_finish(fps_trainer_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_trainer_client, fps_trainer_client_finish)

/* Asks the server for the forecasts of the last of `rows`, and sets them there. Returns false soon
 * if there is no answer. */
bool fps_trainer_client_predict(fps_trainer_client *client, struct fps_samples rows);
