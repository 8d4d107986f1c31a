#include "ctl/library_status.h"

bool fps_library_ok(flexps_status status, GError **error)
{
    return status == FLEXPS_OK || fps_fail(error, (enum fps_status)status, "%s", flexps_error());
}
