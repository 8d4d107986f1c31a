/* What the files that choose the input settings of `predict` share. */
#pragma once

#include "apps/app.h"

typedef struct chooser {
    const fps_job *trained;
    const char *path;
    char *const *overrides;
    GStrv lines; /* the first that are not blank, and then an empty one */
    json_t *settings;
} chooser;

/* Searches for a regular expression, ignoring case. */
static inline bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* The value of the last --set whose key is `key`, or NULL. */
const char *fps_chooser_override(const chooser *c, const char *key);

/* Another format than that of training starts from no settings. */
void fps_chooser_set_format(chooser *c, const char *format);

/* The format to read, going by the names of the training file and the new one. */
const char *fps_chooser_format_by_names(const chooser *c);

/* Adapts the settings for a model of text, which takes a text on each line in `format_of_lines`. */
void fps_chooser_fit_text(chooser *c, const char *format_of_lines);
