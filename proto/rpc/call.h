/* Calls on one connection, of which client.c keeps one for each address. */
#pragma once

#include "proto/rpc/client.h"

void fps_pending_call_send(struct fps_pending_call *call, const void *request);
bool fps_pending_call_receive(struct fps_pending_call *call, void *reply, GError **error);

/* Both halves in one. */
bool fps_channel_call(fps_channel *channel, enum fps_method method, const void *request,
                      void *reply, int deadline_ms, GError **error);

/* Proves the credentials to the server at `url`, and has it prove its own. */
bool fps_channel_authenticate(fps_channel *channel, const char *url,
                              const struct fps_credentials *credentials, GError **error);
