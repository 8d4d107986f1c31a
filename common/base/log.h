/* Logging: messages on stderr, one line each, after the program's name. Any thread may call. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Escapes the message with fps_text_printable, so it may hold users' text. */
void fps_log(const char *format, ...) G_GNUC_PRINTF(1, 2);
