/* Who may call each RPC method, said apart from the server's own table and checks. */
#pragma once

#include "tests/system/users/scene.h"

struct rule {
    unsigned targets; /* that route the method; 0 if it has no rule */
    unsigned served;  /* callers; all others are refused */
    const void *request;
    enum fps_status status; /* that those who are served get */
    unsigned told_stale;    /* callers who are told that there is no such run, instead of DENIED */

    /* Of those who are served, exactly `marked` have the `mark` in their reply. */
    const char *mark;
    const struct fps_digest *marking_digest; /* in place of `mark` */
    unsigned marked;

    bool needs_backup; /* begun on the same connection */
    void (*restore)(struct scene *scene);
};

struct trial {
    struct scene *scene;
    enum fps_method method;
    enum caller caller;
    enum target target;
};

/* Calls `run` with the method's rule, whose request names what the scene has now. */
void rules_apply(const struct trial *trial,
                 void (*run)(const struct trial *trial, const struct rule *rule));
