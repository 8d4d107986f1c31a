/* The connection of flexpsctl to a server or to the replicas of a federation, and common calls. */
#pragma once

#include "ctl/ctl.h"

static inline bool fps_ctl_is_member(const fps_ctl *ctl)
{
    return ctl->options.members != NULL || ctl->options.key != NULL;
}

/* Connects to the server that the options name, or to the replicas of a federation. */
bool fps_ctl_connect(fps_ctl *ctl, GError **error);

/* A client for the server that the options name. It connects in the background. */
fps_client *fps_ctl_dial(const fps_ctl *ctl, GError **error);

/* Refuses --server beside --local or --slurm. */
bool fps_ctl_check_server_option(const fps_ctl *ctl, GError **error);

/* For commands that read the job history. Starts a server on the local state folder if the options
 * say so, and otherwise connects as usual. */
bool fps_ctl_connect_to_history(fps_ctl *ctl, GError **error);

/* Pins the store against garbage collection, until a call with `undo` or until we disconnect. Waits
 * for a prune that is under way. */
bool fps_ctl_pin_store(fps_ctl *ctl, bool undo, GError **error);

/* Closes the connection, and stops the daemons that this process started. May be called twice. */
void fps_ctl_disconnect(fps_ctl *ctl);

/* Calls a method whose reply is a JSON document. */
json_t *fps_ctl_call_json(fps_ctl *ctl, enum fps_method method, GError **error);
json_t *fps_ctl_request_json(fps_ctl *ctl, enum fps_method method, const void *request,
                             GError **error);

/* Appends to `lines` every page after `query->after`, and advances `query->after` past them. */
bool fps_ctl_read_pages(fps_ctl *ctl, enum fps_method method, struct fps_page_query *query,
                        GString *lines, GError **error);
