/* The connection of flexpsctl to a server or to the replicas of a federation, and common calls. */
#pragma once

#include "ctl/ctl.h"

static inline bool fps_ctl_is_member(const fps_ctl *ctl)
{
    return ctl->options.members != NULL || ctl->options.key != NULL;
}

/* Reaches the server that the options name, or the replicas. */
bool fps_ctl_connect(fps_ctl *ctl, GError **error);

/* A client for that server, which dials in the background. */
fps_client *fps_ctl_dial(const fps_ctl *ctl, GError **error);

/* Refuses --server beside --local or --slurm. */
bool fps_ctl_check_place(const fps_ctl *ctl, GError **error);

/* For commands that read records: those of local runs if the options say so, or else the server's.
 */
bool fps_ctl_connect_to_records(fps_ctl *ctl, GError **error);

/* Keeps prune away from the blobs that we store, until this is undone or we hang up. */
bool fps_ctl_pin_store(fps_ctl *ctl, bool undo, GError **error);

/* Stops our own daemons too. May be called twice. */
void fps_ctl_disconnect(fps_ctl *ctl);

/* Calls a method whose reply is a JSON document. */
json_t *fps_ctl_call_json(fps_ctl *ctl, enum fps_method method, GError **error);

/* Appends to `lines` every page after `query->after`, and moves that to the end. */
bool fps_ctl_pages(fps_ctl *ctl, enum fps_method method, struct fps_page_query *query,
                   GString *lines, GError **error);
