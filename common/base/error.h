/* Error handling: the one GError domain and its status codes. A code is also the status of an RPC
 * reply, and the first six are the exit statuses of flexpsctl, so the numbers never change. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum fps_status {
    FPS_OK = 0,
    FPS_FAILED = 1,      /* the work itself went wrong */
    FPS_INVALID = 2,     /* bad usage, settings, input or message */
    FPS_UNREACHABLE = 3, /* no connection to the peer */
    FPS_NOT_FOUND = 4,
    FPS_TIMEOUT = 5,
    FPS_DENIED = 6,
    FPS_STALE = 7, /* the round or run that a request names is over */
    /* A name or address is taken. Within a worker, it also says that a job is too large for it, or
     * that a site's data does not suit the job and the message may leave the site. */
    FPS_CONFLICT = 8,
    FPS_UNSUPPORTED = 9, /* an unknown method, or a newer protocol or format */
    FPS_CANCELLED = 10,
    FPS_FULL = 11,      /* a table is at its limit, or memory is short */
    FPS_DATA_LOST = 12, /* a named table rolled back to a checkpoint, or a lease expired */
    FPS_MOVED = 13,     /* the caller's shard map is out of date */
    FPS_LAST_STATUS = FPS_MOVED,
};

#define FPS_ERROR (fps_error_quark())
GQuark fps_error_quark(void);

void fps_set_error(GError **error, enum fps_status status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* As fps_set_error, followed by ": " and the text of errno. */
void fps_set_errno(GError **error, enum fps_status status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static inline bool fps_false(void)
{
    return false;
}

/* Set the error and yield false, for `return fps_fail(...)`. They are macros
 * so that a static analyzer sees the result. */
#define fps_fail(...) (fps_set_error(__VA_ARGS__), fps_false())
#define fps_fail_errno(...) (fps_set_errno(__VA_ARGS__), fps_false())

/* Adds context to an error that a callee set, and yields false. */
#define fps_fail_within(...) (g_prefix_error(__VA_ARGS__), fps_false())

/* FPS_OK for NULL, and FPS_FAILED for an error of another library. */
enum fps_status fps_error_status(const GError *error);

/* Moves an error that is already set into our domain with this status. Returns false. */
bool fps_error_recode(GError **error, enum fps_status status);
