/* The command line of flexpsctl: one table of commands and one of options. */
#pragma once

#include "ctl/ctl.h"

struct fps_command {
    const char *name;
    const char *arguments; /* as in the usage; one in brackets may be left out */
    const char *options;   /* the names of those that it takes besides the global ones */
    fps_command_fn *run;
    const char *summary;
};

/* Fills `ctl`. Exits after --help or --version. */
const struct fps_command *fps_options_parse(fps_ctl *ctl, char **argv, GError **error);

void fps_options_clear(fps_ctl *ctl);
