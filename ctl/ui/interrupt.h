/* Ctrl-C, SIGTERM and the loss of the terminal. The main thread may be deep in reading input, so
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

/* Has the first interrupt only make this descriptor readable, for a command that ends in good
 * order. A second one is as usual. */
int fps_interrupt_divert(void);
