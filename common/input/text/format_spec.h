/* Format specs: the column roles that a format expects, and the header names that match each. */
#pragma once

#include "common/input/text/tokenizer.h"

enum {
    FPS_MAX_COLUMN_ROLES = 4
};

#define FPS_NO_COLUMN SIZE_MAX

/* Names are listed in lower case and without punctuation, and end with NULL. */
struct fps_column_role {
    const char *key; /* in input.columns, and in messages */
    struct fps_column asked;
    const char *const *names; /* unlikely as ids, so they identify a header */
    const char *const *hints; /* weaker names, which only tell columns apart */
    bool is_number;           /* otherwise it is an id */
    bool is_optional;         /* then it comes last, and its column may be FPS_NO_COLUMN */
};

struct fps_format_spec {
    struct fps_column_role roles[FPS_MAX_COLUMN_ROLES]; /* in their usual order */
    size_t role_count;
    bool ragged; /* a record is a list of any length, and roles only serve to spot a header */
};

enum fps_name_match {
    FPS_UNNAMED,
    FPS_HINTED,
    FPS_NAMED,
};

/* The column of `record` whose name best fits `role`, or FPS_NO_COLUMN. Letter case never matters.
 * A role that input.columns names matches that name alone. */
size_t fps_column_role_find(const struct fps_column_role *role, const struct fps_record *record,
                            enum fps_name_match *match);

/* How many of the spec's id roles `record` names with a match of at least `match`. */
size_t fps_format_spec_named(const struct fps_format_spec *spec, const struct fps_record *record,
                             enum fps_name_match match);

size_t fps_format_spec_id_count(const struct fps_format_spec *spec);

/* Whether `record` has a name from input.columns, or well-known names for all id roles. */
bool fps_format_spec_is_header(const struct fps_format_spec *spec, const struct fps_record *record);
