/* The steps by which a part of a table of labelled records is understood. */
#pragma once

#include "common/input/formats/csv/column_set.h"
#include "common/input/text/layout.h"

/* The top of one part. Starts as zeros, apart from the first five members. */
typedef struct fps_csv_head {
    const char *name; /* of the part */
    const struct fps_input *input;
    const fps_column_set *known; /* the columns to expect, or NULL */
    bool is_private;             /* then an error that is FPS_CONFLICT may be sent to a server */
    bool is_unlabelled;          /* then only a column that is named like a label is one */
    struct fps_layout layout;
    struct fps_record_sample sample;
    size_t first;  /* the first record of data in the sample */
    uint64_t line; /* of the header, or else of that record */
    char **names;  /* one for each of layout.width columns, perhaps empty; NULL without a header */
} fps_csv_head;

/* Leaves layout.start NULL if the part has no records. */
bool fps_csv_head_read(fps_csv_head *head, fps_lines *lines, GError **error);
void fps_csv_head_clear(fps_csv_head *head);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_csv_head, fps_csv_head_clear)

/* Adds the file and line to an error, unless it is one that a site sends. Returns false. */
bool fps_csv_fail_at(const fps_csv_head *head, GError **error);

/* Moves `text` past a line that only names the separator. */
const char *fps_csv_separator(const fps_csv_head *head, struct fps_text_block *text);

/* The commonest count of written fields, and the greater in a tie. `share` gets how common. */
size_t fps_csv_usual_width(const struct fps_record_sample *sample, size_t first, double *share);

/* What the sample has in a column from a record on. Empty cells and the likes of NA are neither. */
struct fps_csv_column_stats {
    size_t numbers, words;
    size_t integers; /* among the numbers */
    size_t amounts;  /* among the words: the likes of 1,234.5, $3 and 12% */
};

struct fps_csv_column_stats fps_csv_column_stats_of(const fps_csv_head *head, size_t first,
                                                    size_t column);

/* Whether no two of those cells are alike. */
bool fps_csv_is_distinct(const fps_csv_head *head, size_t first, size_t column);

/* Whether each of those cells has its like among them. */
bool fps_csv_is_repetitive(const fps_csv_head *head, size_t first, size_t column);

/* Whether a cell is neither a number, nor empty, nor the like of NA. */
bool fps_csv_is_word(const fps_csv_head *head, struct fps_field field);

/* Whether a record below the one at `index` has its cell in `column`. */
bool fps_csv_recurs(const fps_csv_head *head, size_t index, size_t column);

/* The name of a column in a sheet. */
char *fps_csv_column_name(const fps_csv_head *head, size_t column);

/* Whether the record at `index` of the sample names the columns. Fails if it is in doubt. */
bool fps_csv_is_header(const fps_csv_head *head, size_t index, bool *is_header, GError **error);

/* Whether `record` has a name that the settings or the known columns call for, or a well-known one
 * for a label. */
bool fps_csv_has_names(const fps_csv_head *head, const struct fps_record *record);
bool fps_csv_is_label_name(struct fps_field name);

/* Fills the zeroed `sheet` from the first part. If the part is private, no column has categories
 * unless the settings say so. An error is FPS_CONFLICT and quotes no record. */
bool fps_csv_assign_uses(const fps_csv_head *head, fps_column_set *column_set, GError **error);

/* A column that looks like one of ids and is none of the known ones, or FPS_NO_COLUMN. */
size_t fps_csv_find_id(const fps_csv_head *head);
