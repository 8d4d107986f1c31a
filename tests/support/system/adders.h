/* Eight clients, each in a thread, that add small whole numbers to the tables "dense" and "sparse",
 * and keep count. Any call of theirs that fails, as with FLEXPS_LOST, fails the test. */
#pragma once

#include "tests/support/system/client.h"

struct adders;

/* Creates the tables. Each client makes `pushes` pushes to each, in barrier mode one in a step. */
struct adders *adders_start(const struct cluster *cluster, struct flexps_options options,
                            enum flexps_sync sync, int pushes);

/* Waits until a few more pushes have been made. */
void adders_await_pushes(const struct adders *adders);

/* Each returns once all clients have flushed and closed. The first lets them make all pushes. */
void adders_finish(struct adders *adders);
void adders_stop(struct adders *adders);

/* Every cell of both tables has exactly what the clients have added to it. */
void adders_assert_sums(const struct adders *adders, const struct cluster *cluster);
void adders_free(struct adders *adders);
