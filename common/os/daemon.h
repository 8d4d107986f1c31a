/* Process setup that the programs share: daemon configuration, signals and malloc tuning. */
#pragma once

#include "common/base/settings.h"
#include "common/os/machine.h"

#define FPS_DEFAULT_SERVER "ipc:///run/flexps/server.sock"
#define FPS_EXIT_BAD_CONFIG 78

/* Names in systemd's $CREDENTIALS_DIRECTORY: the token, and the file whose presence makes that
 * directory the TLS folder too. */
#define FPS_TOKEN_CREDENTIAL "token"
#define FPS_TLS_CREDENTIAL "cert.pem"

/* A command-line flag that overrides one setting. A table ends with {0}. */
struct fps_flag {
    const char *name;
    const char *key;
    const char *placeholder; /* NULL for a flag without a value */
    const char *environment; /* consulted when the flag is absent; may be NULL */
};

struct fps_daemon {
    const char *name;
    const char *summary;
    const struct fps_setting *settings;
    const struct fps_flag *flags;
    size_t config_bytes;
    /* Checks what the table of settings cannot, and fills in computed defaults. */
    bool (*apply_defaults)(void *config, GError **error);
    void (*clear)(void *config); /* frees what apply_defaults allocated */
    /* The settings that SIGHUP changes; ends with NULL. Each is an _Atomic count or real. */
    const char *const *reloadable;
};

/* A daemon's main(). It reads settings from flags, the environment, --config FILE and systemd's
 * credentials, in that order of precedence, and returns the result of `serve`. SIGINT, SIGTERM and
 * SIGHUP are blocked, for fps_process_await_stop to receive. */
int fps_daemon_main(const struct fps_daemon *daemon, char **argv, int (*serve)(const void *config));

/* Call first in main(), before any thread starts. */
void fps_process_start(const char *program);

/* Waits up to `timeout_ms` for SIGINT or SIGTERM, and says whether one came. On SIGHUP it reloads
 * the daemon's settings. Main thread only. */
bool fps_process_await_stop(int timeout_ms);

/* Gives freed memory back to the system. The allocator otherwise keeps it for the next round. */
void fps_process_trim(void);
