/* A TCP proxy that delays every byte, to emulate network latency. Not every kernel has netem. */
#pragma once

#include <stdint.h>

/* From now on, connections to `port` in the calling thread's network lead to `target_port` on its
 * loopback, with this delay each way. */
void delay_proxy_start(uint16_t port, uint16_t target_port, int64_t delay_us);
