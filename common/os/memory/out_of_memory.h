/* Ends a program with one message and status 1 when it cannot allocate or start a thread, where
 * GLib and nng would abort. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Call before any thread starts. Under `ulimit -v` or `-d`, this also makes threads' stacks small
 * and has them share one malloc arena, since both take far more address space than memory. */
void fps_out_of_memory_start(void);

/* Has fps_out_of_memory send SIGTERM, and wait a few seconds for the program to clean up and exit
 * with status 1. */
void fps_out_of_memory_use_sigterm(void);

/* Prints "out of memory: ", the cause and any limits of the process, and exits. Allocates nothing.
 * Any thread; only the first call prints. */
_Noreturn void fps_out_of_memory(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* What fps_out_of_memory has printed after the program's name, or NULL. */
const char *fps_out_of_memory_message(void);
