#include "common/base/log.h"

#include "common/base/text.h"

#include <stdio.h>

void fps_log(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *printable = fps_text_printable(message);
    const char *program = g_get_prgname();
    fprintf(stderr, "%s: %s\n", program != NULL ? program : "flexps", printable);
}
