/* Messages on stderr, one line each, after the program's name. Any thread may call. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Users' text is made printable first. */
void fps_log(const char *format, ...) G_GNUC_PRINTF(1, 2);
