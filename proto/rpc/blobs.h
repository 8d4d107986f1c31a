/* Client of the server's blob store. Blobs of any size travel in chunks. */
#pragma once

#include "proto/rpc/client.h"

/* Skips the transfer if the store has the blob already. */
bool fps_blob_put(const struct fps_caller *caller, GBytes *blob, struct fps_digest *digest,
                  GError **error);

/* The result is checked against `digest`, and is 16-byte aligned. */
GBytes *fps_blob_get(const struct fps_caller *caller, const struct fps_digest *digest,
                     GError **error);

/* Fetches and decodes a plan. Clear it whether or not this succeeded. */
bool fps_blob_get_plan(const struct fps_caller *caller, const struct fps_digest *digest,
                       struct fps_plan *plan, GError **error);

/* Sets `present` to whether the store holds every blob of the query. */
bool fps_blobs_present(const struct fps_caller *caller, const struct fps_blob_query *query,
                       bool *present, GError **error);
