/* The memory ledger: how much is reserved under each limit that the daemons have reported. Daemons
 * on one host, or in one cgroup, share a limit. It does no I/O. */
#pragma once

#include "common/os/memory/memory_limits.h"

#include <glib.h>

typedef struct fps_ledger fps_ledger;

enum fps_daemon_kind {
    FPS_WORKERS,
    FPS_SERVERS,
    FPS_ONE_DAEMON, /* which has no part with the others, or asks for all */
};

fps_ledger *fps_ledger_new(void);
void fps_ledger_free(fps_ledger *ledger);

/* A daemon must be added before the other calls name its limits. */
void fps_ledger_add_daemon(fps_ledger *ledger, const struct fps_memory_limits *limits,
                           enum fps_daemon_kind kind, uint64_t idle_bytes);

/* It may exceed a limit, as when a daemon has joined a full host. */
void fps_ledger_reserve(fps_ledger *ledger, const struct fps_memory_limits *limits,
                        uint64_t size_bytes);

/* Takes back the reservations that were made since fps_ledger_mark gave `mark`. */
size_t fps_ledger_mark(const fps_ledger *ledger);
void fps_ledger_undo(fps_ledger *ledger, size_t mark);

/* What the daemon can have if each limit's free memory goes in equal parts to the daemons of this
 * kind under it, or else all to the one daemon. */
uint64_t fps_ledger_share(const fps_ledger *ledger, const struct fps_memory_limits *limits,
                          enum fps_daemon_kind kind);
