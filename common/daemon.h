/* What the programs share as processes: configuration, signals and the allocator. */
#pragma once

#include "common/settings.h"

#define FPS_DEFAULT_SERVER "ipc:///run/flexps/server.sock"
#define FPS_EXIT_BAD_CONFIG 78

/* A command-line flag that overrides one setting. A table ends with {0}. */
struct fps_flag {
    const char *name;
    const char *key;
    const char *placeholder; /* NULL for a flag without a value */
    const char *environment; /* consulted when the flag is absent; may be NULL */
};

struct fps_daemon {
    const char *summary;
    const struct fps_setting *settings;
    const struct fps_flag *flags;
};

/* Fills the zeroed `config` from flags, the environment and --config FILE, in
 * that order of rank. Exits after --help or --version. */
bool fps_daemon_configure(const struct fps_daemon *daemon, char **argv, void *config,
                          bool *check_only, GError **error);

/* Prints the settings, for --check-config. */
void fps_daemon_print_config(const struct fps_daemon *daemon, const void *config);

/* Call first in main(), before any thread starts. */
void fps_process_start(const char *program);

/* Keeps SIGINT and SIGTERM for fps_process_await_stop. Call before any thread starts. */
void fps_process_hold_signals(void);

/* Waits up to `timeout_ms` for SIGINT or SIGTERM, and says whether one came. */
bool fps_process_await_stop(int timeout_ms);

/* Bytes of physical memory. */
uint64_t fps_machine_memory_bytes(void);
