/* CSV sniffing: detects the separator, header and column types of a file from its first records. */
#pragma once

#include "common/input/formats/csv/column_set.h"
#include "common/input/text/layout.h"

/* The first records of one file, and what was detected in them. Set the first five members, and
 * zero the rest. */
typedef struct fps_csv_head {
    const char *name; /* of the file */
    const struct fps_input *input;
    const fps_column_set *known; /* the columns to expect, or NULL */
    bool is_private;             /* a site's file: FPS_CONFLICT errors may be sent to a server */
    bool is_unlabelled;          /* only a column with a label's name is taken as the label */
    struct fps_layout layout;
    struct fps_record_sample sample;
    size_t first;  /* the first record of data in the sample */
    uint64_t line; /* of the header, or else of that record */
    char **names;  /* one for each of layout.width columns, perhaps empty; NULL without a header */
} fps_csv_head;

/* Leaves layout.start NULL if the file has no records. */
bool fps_csv_head_read(fps_csv_head *head, fps_lines *lines, GError **error);
void fps_csv_head_clear(fps_csv_head *head);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_csv_head, fps_csv_head_clear)

/* Adds the file and line to an error, unless it is one that a site sends. Returns false. */
bool fps_csv_fail_at(const fps_csv_head *head, GError **error);

/* Returns the file's separator. Moves `text` past a line that only names it, as in "sep=;". */
const char *fps_csv_separator(const fps_csv_head *head, struct fps_text_block *text);

/* The commonest count of written fields, and the greater in a tie. `share` gets the fraction of
 * records that have it. */
size_t fps_csv_usual_width(const struct fps_record_sample *sample, size_t first, double *share);

/* Counts of the cells in one column of the sample, from record `first` on. Empty cells and missing
 * values such as NA are neither numbers nor words. */
struct fps_csv_column_stats {
    size_t numbers, words;
    size_t integers; /* among the numbers */
    size_t amounts;  /* among the words: the likes of 1,234.5, $3 and 12% */
};

struct fps_csv_column_stats fps_csv_column_stats_of(const fps_csv_head *head, size_t first,
                                                    size_t column);

/* Whether the cells of `column`, from record `first` on, all differ. */
bool fps_csv_is_distinct(const fps_csv_head *head, size_t first, size_t column);

/* Whether each cell of `column`, from record `first` on, occurs more than once. */
bool fps_csv_is_repetitive(const fps_csv_head *head, size_t first, size_t column);

/* Whether a cell is neither a number, nor empty, nor a missing value such as NA. */
bool fps_csv_is_word(const fps_csv_head *head, struct fps_field field);

/* Whether a record below the one at `index` has the same cell in `column`. */
bool fps_csv_recurs(const fps_csv_head *head, size_t index, size_t column);

/* The name of a column in a column set. */
char *fps_csv_column_name(const fps_csv_head *head, size_t column);

/* Whether the record at `index` of the sample names the columns. Fails if it is in doubt. */
bool fps_csv_is_header(const fps_csv_head *head, size_t index, bool *is_header, GError **error);

/* Whether `record` has a name that the settings or the known columns call for, or a well-known one
 * for a label. */
bool fps_csv_has_names(const fps_csv_head *head, const struct fps_record *record);
bool fps_csv_is_label_name(struct fps_field name);

/* Fills the zeroed `column_set` from the first file. If the file is private, no column has
 * categories unless the settings say so. An error is FPS_CONFLICT and quotes no record. */
bool fps_csv_assign_uses(const fps_csv_head *head, fps_column_set *column_set, GError **error);

/* A column that looks like ids and is not among the known columns, or FPS_NO_COLUMN. */
size_t fps_csv_find_id(const fps_csv_head *head);
