/* The table of the commands of flexpsctl, and the parser of its command line. */
#pragma once

#include "ctl/commands/commands.h"

struct fps_command {
    const char *name;
    const char *arguments; /* as in the usage; one in brackets may be left out */
    const char *options;   /* the names of its options, besides the global ones */
    fps_command_fn *run;
    const char *summary;
};

/* Fills `ctl`. Exits after --help or --version. */
const struct fps_command *fps_command_line_parse(fps_ctl *ctl, char **argv, GError **error);
