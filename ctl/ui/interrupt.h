/* Signal handling, for Ctrl-C, SIGTERM and SIGHUP. The main thread may be busy reading input, so
 * another thread runs the registered clean-ups, newest first, and exits with status 130. */
#pragma once

typedef void fps_cleanup_fn(void *data);

/* Call before any other thread starts. */
void fps_interrupt_start(void);

void fps_interrupt_add(fps_cleanup_fn *cleanup, void *data);

/* Never returns if an interrupt is being handled, so `data` may be freed afterwards. */
void fps_interrupt_remove(void *data);

/* Keeps an interrupt waiting until fps_interrupt_allow. Never returns if one is being handled. */
void fps_interrupt_defer(void);
void fps_interrupt_allow(void);

/* For a command that shuts down gracefully: the first interrupt then only makes the returned
 * descriptor readable. A second one exits as usual. */
int fps_interrupt_divert(void);
