/* The table of the command-line options of flexpsctl, and readers of their values. */
#pragma once

#include "ctl/ctl.h"

/* A parser that fills ctl->options. It accepts the global options and those in `names`, which are
 * separated by spaces. */
GOptionContext *fps_options_new_context(fps_ctl *ctl, const char *usage, const char *names);

/* Frees the options and the arguments. */
void fps_options_clear(fps_ctl *ctl);

/* An object with each option in `names` that was given. A value is JSON, or else a string. */
json_t *fps_options_given(const fps_ctl *ctl, const char *names);

/* Reads an option's value, leaving `value` alone if `text` is NULL. Errors name the option. */
bool fps_option_count(const char *name, const char *text, uint64_t min, uint64_t max,
                      uint64_t *value, GError **error);

/* A number with its unit, as in 30d or 50G. A size is 0 if `text` is NULL. */
bool fps_option_age(const char *name, const char *text, double *seconds, GError **error);
bool fps_option_size(const char *name, const char *text, uint64_t *size_bytes, GError **error);

/* Refuses a path that is not a folder. NULL passes. */
bool fps_option_folder(const char *name, const char *path, GError **error);

/* --timeout, or infinity. */
bool fps_option_timeout(const fps_ctl *ctl, double *seconds, GError **error);

/* The server's address and credentials, from the options or the environment. Each may be NULL. */
struct fps_ctl_target {
    const char *url, *token_file, *tls_dir;
} fps_ctl_target(const fps_ctl *ctl);

/* The two halves of --dataset SITE=PATH, once fps_sites_check has accepted the option. */
char *fps_site_name(const char *option);
const char *fps_site_path(const char *option);
