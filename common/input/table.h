/* The steps by which a part of a table of labelled records is understood. */
#pragma once

#include "common/input/layout.h"
#include "common/input/sheet.h"

/* The top of one part. Starts as zeros, apart from the first five members. */
typedef struct fps_table_head {
    const char *name; /* of the part */
    const struct fps_input *input;
    const fps_sheet *known; /* the columns to expect, or NULL */
    bool is_private;        /* then an error that is FPS_CONFLICT may be sent to a server */
    bool is_unlabelled;     /* then only a column that is named like a label is one */
    struct fps_layout layout;
    struct fps_sample sample;
    size_t first;  /* the first record of data in the sample */
    uint64_t line; /* of the header, or else of that record */
    char **names;  /* one for each of layout.width columns, perhaps empty; NULL without a header */
} fps_table_head;

/* Leaves layout.start NULL if the part has no records. */
bool fps_table_head_read(fps_table_head *head, fps_lines *lines, GError **error);
void fps_table_head_clear(fps_table_head *head);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_table_head, fps_table_head_clear)

/* Adds the file and line to an error, unless it is one that a site sends. Returns false. */
bool fps_table_fail_at(const fps_table_head *head, GError **error);

/* Moves `text` past a line that only names the separator. */
const char *fps_table_separator(const fps_table_head *head, struct fps_block *text);

/* The commonest count of written fields, and the greater in a tie. `share` gets how common. */
size_t fps_table_usual_width(const struct fps_sample *sample, size_t first, double *share);

/* What the sample has in a column from a record on. Empty cells and the likes of NA are neither. */
struct fps_contents {
    size_t numbers, words;
    size_t integers; /* among the numbers */
    size_t amounts;  /* among the words: the likes of 1,234.5, $3 and 12% */
};

struct fps_contents fps_table_contents(const fps_table_head *head, size_t first, size_t column);

/* Whether no two of those cells are alike. */
bool fps_table_is_distinct(const fps_table_head *head, size_t first, size_t column);

/* Whether each of those cells has its like among them. */
bool fps_table_is_repetitive(const fps_table_head *head, size_t first, size_t column);

/* Whether a cell is neither a number, nor empty, nor the like of NA. */
bool fps_table_is_word(const fps_table_head *head, struct fps_field field);

/* Whether a record below the one at `index` has its cell in `column`. */
bool fps_table_recurs(const fps_table_head *head, size_t index, size_t column);

/* The name of a column in a sheet. */
char *fps_table_column_name(const fps_table_head *head, size_t column);

/* Whether the record at `index` of the sample names the columns. Fails if it is in doubt. */
bool fps_table_is_header(const fps_table_head *head, size_t index, bool *is_header, GError **error);

/* Whether `record` has a name that the settings or the known columns call for, or a well-known one
 * for a label. */
bool fps_table_has_names(const fps_table_head *head, const struct fps_record *record);
bool fps_table_is_label_name(struct fps_field name);

/* Fills the zeroed `sheet` from the first part. If the part is private, no column has categories
 * unless the settings say so. An error is FPS_CONFLICT and quotes no record. */
bool fps_table_assign(const fps_table_head *head, fps_sheet *sheet, GError **error);

/* A column that looks like one of ids and is none of the known ones, or FPS_NO_COLUMN. */
size_t fps_table_find_id(const fps_table_head *head);
