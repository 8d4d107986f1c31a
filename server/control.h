/* Control: the roster, the queue of jobs, and the calls that concern them.
 * Every function here may be called from any thread. */
#pragma once

#include "server/order.h"
#include "server/server.h"

typedef struct fps_control fps_control;

fps_control *fps_control_new(fps_server *server);
void fps_control_enqueue(fps_control *control, fps_order *order);
void fps_control_tick(fps_control *control);

/* Before the lanes finish. A local server cancels its jobs, since nobody will resume them. */
void fps_control_wind_down(fps_control *control);

/* Once the lanes have finished. */
void fps_control_free(fps_control *control);
