/* Format specs: the column roles that a format expects, and the header names that match each. */
#pragma once

#include "common/input/text/column_batch.h"

enum {
    FPS_MAX_COLUMN_ROLES = 4
};

/* What a role holds, which also says how it is found where no name shows it. */
enum fps_role_kind {
    FPS_ROLE_ID,     /* by position */
    FPS_ROLE_NUMBER, /* by position, after the ids */
    FPS_ROLE_TEXT,   /* the column of sentences */
    FPS_ROLE_LABEL,  /* the last column */
    FPS_ROLE_EXTRA,  /* not at all */
};

/* Names are listed in lower case and without punctuation, and end with NULL. */
struct fps_column_role {
    const char *key; /* in input.columns, and in messages */
    enum fps_role_kind kind;
    struct fps_column asked;
    const char *const *names; /* unlikely as cells, so they identify a header */
    const char *const *hints; /* weaker names, which only tell columns apart */
    bool is_optional;         /* its column may be FPS_NO_COLUMN */
};

struct fps_format_spec {
    struct fps_column_role roles[FPS_MAX_COLUMN_ROLES]; /* in their usual order */
    size_t role_count;
    bool needs_two_columns;
    bool is_ragged;   /* a record is a list of any length, and roles only serve to spot a header */
    bool is_verbatim; /* as in struct fps_dialect */
    bool shares_ids;  /* its two ids name things of one kind, as the ends of an edge do */
    const char *width_advice; /* as in struct fps_layout */
};

/* For a format that gives its columns their roles itself. */
extern const struct fps_format_spec fps_any_columns;

bool fps_format_spec_has(const struct fps_format_spec *spec, enum fps_role_kind kind);

/* Roles that several formats have. */
struct fps_column_role fps_user_role(const struct fps_input *input);
struct fps_column_role fps_item_role(const struct fps_input *input);
struct fps_column_role fps_text_role(const struct fps_input *input);
struct fps_column_role fps_label_role(const struct fps_input *input);

enum fps_name_match {
    FPS_UNNAMED,
    FPS_MENTIONED, /* one word of the name fits, as in ORIGIN_AIRPORT */
    FPS_HINTED,
    FPS_NAMED,
};

/* How well a name fits the role's usual ones. Letter case, punctuation and an ending such as _id do
 * not matter. */
enum fps_name_match fps_column_role_match(const struct fps_column_role *role,
                                          struct fps_field name);

/* The best match of any field. */
enum fps_name_match fps_column_role_match_any(const struct fps_column_role *role,
                                              const struct fps_record *record);

/* The first of `names` that is `name` in any letter case, or FPS_NO_COLUMN. `names` may be NULL. */
size_t fps_names_find(char *const *names, const char *name);

/* Whether one of the words in a name such as "unit_price" or "UnitPrice" is among `words`. The name
 * may be NULL. */
bool fps_name_has(const char *name, const char *const *words);

/* Whether a column of this name is usually the one to predict. */
bool fps_name_is_label(struct fps_field name);

/* Whether a column of this name usually names or numbers the records: id, order_id, RowNumber. */
bool fps_name_is_like_id(const char *name);

bool fps_name_is_time(const char *name);

/* Whether two names are those of the sides of a bipartite graph, such as author and paper_id. */
bool fps_names_are_sides(struct fps_field one, struct fps_field other);

/* Whether a column of this name usually holds the parents in a tree. */
bool fps_name_is_parent(const char *name);

/* Whether pandas or R gave this name to the row numbers, which are in the first column if it is
 * empty. */
bool fps_name_is_row_number(const char *name, size_t column);
