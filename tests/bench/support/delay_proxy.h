/* A relay that holds every byte back for a while, as a long cable does. Not every kernel has netem.
 */
#pragma once

#include <stdint.h>

/* From now on, connections to `port` in the calling thread's network lead to `far_port` on its
 * loopback, with this delay each way. */
void distance_start(uint16_t port, uint16_t far_port, int64_t delay_us);
