#include "common/base/error.h"

#include <errno.h>

GQuark fps_error_quark(void)
{
    return g_quark_from_static_string("flexps");
}

void fps_set_error(GError **error, enum fps_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(FPS_ERROR, (int)status, format, args));
    va_end(args);
}

void fps_set_errno(GError **error, enum fps_status status, const char *format, ...)
{
    const char *cause = g_strerror(errno);
    va_list args;
    va_start(args, format);
    g_autofree char *context = g_strdup_vprintf(format, args);
    va_end(args);
    fps_set_error(error, status, "%s: %s", context, cause);
}

enum fps_status fps_error_status(const GError *error)
{
    if (error == NULL)
        return FPS_OK;
    return error->domain == FPS_ERROR ? (enum fps_status)error->code : FPS_FAILED;
}

bool fps_error_recode(GError **error, enum fps_status status)
{
    if (error != NULL && *error != NULL) {
        (*error)->domain = FPS_ERROR;
        (*error)->code = (int)status;
    }
    return false;
}
