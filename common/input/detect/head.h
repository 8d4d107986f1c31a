/* The head of a file: its first records, and the layout, names and column types that they show.
 * Every format of rows and columns is detected here, whether it is delimited text or JSON Lines. */
#pragma once

#include "common/input/detect/format_spec.h"
#include "common/input/detect/profile.h"

/* The columns to expect: those of a model, or of an earlier part. Starts as zeros. */
typedef struct fps_known_columns {
    GHashTable *names; /* case-folded; NULL if they had no header */
    size_t width;
    const char *separator; /* or NULL */
} fps_known_columns;

void fps_known_columns_add(fps_known_columns *known, const char *name);
void fps_known_columns_clear(fps_known_columns *known);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_known_columns, fps_known_columns_clear)

/* The caller sets the first group of members, and zeroes the rest. */
typedef struct fps_head {
    const char *name; /* of the file */
    const struct fps_input *input;
    const struct fps_format_spec *spec;
    const fps_known_columns *known; /* or NULL */
    bool is_private;                /* a site's file: FPS_CONFLICT errors may be sent to a server */

    struct fps_layout layout;
    size_t width;
    char **names;  /* one for each column, perhaps empty, and then NULL; NULL without a header */
    uint64_t line; /* of the header, or else of the first record */
    uint64_t title_count;
    fps_json_keys *keys;
    struct fps_column_profile *profiles; /* one for each column */

    /* These point into the file's first lines, and are valid until its records are read. */
    fps_record_sample sample;       /* the records below the header */
    struct fps_text_block preamble; /* all lines above the first record */
} fps_head;

/* Fails if the file is ambiguous or contradicts the settings. Leaves layout.start NULL if it has
 * neither a header nor records. */
bool fps_head_read(fps_head *head, fps_lines *lines, GError **error);

/* The same for lines that are in memory. */
bool fps_head_detect(fps_head *head, struct fps_text_block text, GError **error);

void fps_head_clear(fps_head *head);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_head, fps_head_clear)

/* Adds the file and line to an error, unless it is one that a site sends. Returns false. */
bool fps_head_fail_at(const fps_head *head, GError **error);

/* The column that a setting gives, or FPS_NO_COLUMN if it is not set. `key` follows "input." in
 * the message, which is FPS_CONFLICT. */
bool fps_head_find_column(const fps_head *head, const struct fps_column *asked, const char *key,
                          size_t *column, GError **error);

/* The type of a column. Sentences that repeat are categories. */
enum fps_column_type fps_head_type(const fps_head *head, size_t column);

/* Whether there are at least two records, and no two have the same cell in a column. */
bool fps_head_is_distinct(const fps_head *head, size_t column);

/* How a column's numbers are written: as its own cells show, or else as those of the others do. */
struct fps_column_notation fps_head_notation(const fps_head *head, size_t column);

/* "3" without a header, and "column 3" for an empty name. */
char *fps_head_column_name(const fps_head *head, size_t column);

/* The name of a separator for messages: "tabs", "commas" and so on, or itself in quotes. */
char *fps_separator_name(const char *separator);
