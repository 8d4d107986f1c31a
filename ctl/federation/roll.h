/* The jobs of a federation, from the lists of its replicas. Any one of them may hide a job, but
 * none can make one up. */
#pragma once

#include "proto/federation/charter.h"

/* Their charters, oldest first. */
GPtrArray *fps_roll_call(const fps_party *party, GError **error);

/* `reference` is an id, a unique prefix of one, or a name, which means the newest of that name. */
GBytes *fps_roll_find(const fps_party *party, const char *reference, GError **error);
