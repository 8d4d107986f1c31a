/* Subprocesses, which end when this process does, however it ends. */
#pragma once

#include "common/base/error.h"

#include <signal.h>

typedef struct fps_subprocesses fps_subprocesses;

struct fps_spawn_options {
    const char *label;        /* for messages, as in "the local server" */
    const char *const *argv;  /* a bare argv[0] is looked up in PATH */
    bool has_input;           /* its stdin is a pipe, which stays open until it is stopped */
    int stop_signal;          /* sent to stop it, or if we die; 0 if closing its stdin will do */
    bool stops_with_previous; /* it is stopped together with the child before it */
    bool low_priority;        /* it runs at the lowest priority */
};

fps_subprocesses *fps_subprocesses_new(void);

/* Stops the children, newest first. One that takes too long is killed. */
void fps_subprocesses_free(fps_subprocesses *children);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_subprocesses, fps_subprocesses_free)

bool fps_subprocesses_spawn(fps_subprocesses *children, const struct fps_spawn_options *options,
                            GError **error);

/* Fails if a child has exited, with the last useful line of its stderr. */
bool fps_subprocesses_check(fps_subprocesses *children, GError **error);

/* The next line on the newest child's stdout, or NULL until there is one. A child that has printed
 * one is watching its stdin, so from then on it is stopped without a signal. */
char *fps_subprocesses_next_line(fps_subprocesses *children);

/* Writes to the newest child's stdin as much of `text` as fits without waiting. Returns the rest.
 */
const char *fps_subprocesses_write(fps_subprocesses *children, const char *text);

/* The path of one of our programs. They are installed side by side, and built so too. */
char *fps_program_path(const char *name);

/* Our environment, without what was meant for this process alone. */
GStrv fps_child_environment(void);
