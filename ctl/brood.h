/* Child processes that end with this one, however it ends. */
#pragma once

#include "common/error.h"

#include <signal.h>

typedef struct fps_brood fps_brood;

struct fps_birth {
    const char *label;       /* for messages, as in "the local server" */
    const char *const *argv; /* a bare argv[0] is looked up in PATH */
    const char *input;       /* a few kilobytes for its stdin, which stays open; may be NULL */
    int stop_signal; /* sent when it is to stop, or we die; 0 if the end of its stdin will do */
    bool alongside;  /* it is stopped together with the child before it */
    bool yields;     /* it runs at the lowest priority */
};

fps_brood *fps_brood_new(void);

/* Stops the children, newest first. One that takes too long is killed. */
void fps_brood_free(fps_brood *brood);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_brood, fps_brood_free)

bool fps_brood_add(fps_brood *brood, const struct fps_birth *birth, GError **error);

/* Fails, with its last words, if a child has exited. */
bool fps_brood_check(fps_brood *brood, GError **error);

/* The first line on the newest child's stdout, or NULL until there is one. A child that has
 * answered is watching its stdin, and so is stopped without a signal. */
char *fps_brood_answer(fps_brood *brood);

/* The path of one of our programs. They are installed side by side, and built so too. */
char *fps_program_path(const char *name);

/* Our environment, without what was meant for this process alone. */
GStrv fps_child_environment(void);
