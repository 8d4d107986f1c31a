/* What a format expects of its records, and which header names stand for what. */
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
    const char *const *names; /* no one would use these as ids, so they show a header */
    const char *const *hints; /* these only say which column is which */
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

/* The column of `record` whose name best fits `role`, or FPS_NO_COLUMN. Letter case never
 * matters. A role that was asked for by name fits that name alone. */
size_t fps_column_role_find(const struct fps_column_role *role, const struct fps_record *record,
                            enum fps_name_match *naming);

/* How many of the shape's id roles `record` names at least this well. */
size_t fps_format_spec_named(const struct fps_format_spec *shape, const struct fps_record *record,
                             enum fps_name_match naming);

size_t fps_format_spec_id_count(const struct fps_format_spec *shape);

/* Whether `record` has a name that was asked for, or well-known names for all id roles. */
bool fps_format_spec_is_header(const struct fps_format_spec *shape,
                               const struct fps_record *record);
