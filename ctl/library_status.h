/* Error handling for the parts of flexpsctl that use the client library, libflexps. */
#pragma once

#include "common/base/error.h"
#include "proto/library/include/flexps.h"

/* Returns true for FLEXPS_OK, and otherwise sets `error` to the library's status and message. */
bool fps_library_ok(flexps_status status, GError **error);
