/* What the files that choose the input settings of `predict` share. */
#pragma once

#include "apps/app.h"
#include "common/input/detect/head.h"

typedef struct chooser {
    const fps_job *trained;
    const char *path;
    char *const *overrides;
    json_t *settings;

    /* The new file, detected as a table. */
    fps_head head;
    fps_lines *lines;
    struct fps_input input;
    struct fps_format_spec spec;
} chooser;

/* Whether the first line is a header, or could be one that only the training job's settings show:
 * single words, or the numbers that pandas gives to columns. */
bool fps_chooser_may_have_header(const chooser *c);

/* The value of the last --set whose key is `key`, or NULL. */
const char *fps_chooser_override(const chooser *c, const char *key);

/* Another format than that of training starts from no settings. */
void fps_chooser_set_format(chooser *c, const char *format);

/* The format to read, going by the names of the training file and the new one. */
const char *fps_chooser_format_by_names(const chooser *c);

/* Adapts the settings for a model of text, which takes a text on each line in `format_of_lines`. */
void fps_chooser_fit_text(chooser *c, const char *format_of_lines);
