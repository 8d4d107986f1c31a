/* Dialect detection (sniffing): the separator, header and columns of one text file, as worked out
 * from the settings and the file's head, that is, its first lines. */
#pragma once

#include "common/input/text/format_spec.h"
#include "common/input/text/sample.h"

struct fps_layout {
    struct fps_dialect dialect;           /* of the records below the header */
    size_t columns[FPS_MAX_COLUMN_ROLES]; /* of each role, from 0 */
    char **names;                         /* of the columns; NULL without a header */
    size_t width;                         /* the usual count of fields */
    size_t max_fields; /* any more, and a field must have been split by mistake */
    bool decimal_comma;
    /* Records are short whole numbers, one for each role and in order, with one byte between
     * them. No setting or header gives such a line another meaning. */
    bool is_plain;
    uint64_t title_count;
    uint64_t comment_count; /* above `start` */
    const char *start;      /* of the records, in the head; NULL if the file has none */
};

/* What a layout is worked out from. */
struct fps_sniff_input {
    const char *name; /* of the file */
    const struct fps_input *input;
    const struct fps_format_spec *spec;
    const struct fps_layout *earlier; /* of the last file with a header or records, or NULL */
    struct fps_text_block head;
};

/* Fills the zeroed `layout`, or fails if the file is ambiguous or contradicts the settings. Clear
 * the layout either way. */
bool fps_layout_detect(struct fps_layout *layout, fps_lines *lines, struct fps_sniff_input *sniff,
                       GError **error);
void fps_layout_clear(struct fps_layout *layout);

/* A layout for numbers between blanks, with the input's comments and separator if it has any. */
struct fps_layout fps_numbers_layout(const struct fps_input *input);

/* Reads until the head holds `records` records, or fewer if they are very long. */
bool fps_layout_peek(fps_lines *lines, const char *const *comments, size_t records,
                     struct fps_text_block *head, GError **error);

/* Whether `record` repeats the header. */
bool fps_layout_is_header(const struct fps_layout *layout, const struct fps_record *record);

/* The column of `record` with the name that a role has in `layout`, which may be NULL. */
static inline size_t fps_layout_find_role(const struct fps_layout *layout, size_t role,
                                          const struct fps_record *record)
{
    if (layout == NULL || layout->names == NULL ||
        layout->columns[role] >= g_strv_length(layout->names))
        return FPS_NO_COLUMN;
    struct fps_column_role by_name = {.asked.name = layout->names[layout->columns[role]]};
    enum fps_name_match match = FPS_UNNAMED;
    return fps_column_role_find(&by_name, record, &match);
}

/* The steps of detection, each in a file of its own. */

/* Sets the separator of a dialect whose comments are set. */
bool fps_separator_detect(const struct fps_sniff_input *sniff, struct fps_dialect *dialect,
                          GError **error);

/* The name of a separator for messages: "tabs", "commas" and so on, or itself in quotes. */
char *fps_separator_name(const char *separator);

/* Where the header and the records are in a sample. */
struct fps_header_position {
    const struct fps_record *header; /* or NULL */
    size_t first;                    /* the index of the first record of data */
};

bool fps_header_detect(const struct fps_sniff_input *sniff, const struct fps_record_sample *sample,
                       struct fps_header_position *position, GError **error);

/* Gives every role a column of its own. */
bool fps_columns_assign(const struct fps_sniff_input *sniff, const struct fps_record_sample *sample,
                        const struct fps_header_position *position,
                        size_t columns[FPS_MAX_COLUMN_ROLES], GError **error);
