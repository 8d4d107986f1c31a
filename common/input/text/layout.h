/* The layout of a text file: where its records start, and how they are split. */
#pragma once

#include "common/input/text/tokenizer.h"
#include "common/input/values/amount.h"

struct fps_layout {
    struct fps_dialect dialect;
    char **header;                 /* as written, so that repeats are skipped; or NULL */
    enum fps_decimal_mark decimal; /* of columns that do not show their own */

    /* A record with fewer or more fields is bad, since its fields may have shifted. */
    size_t min_fields, max_fields;
    bool allows_remarks;      /* words past max_fields, after ids that are whole numbers */
    const char *width_advice; /* for too many fields; or NULL */

    /* If not 0, column 1 has no role because it counts the records up to this line. */
    uint64_t last_counted_line;

    /* Records are short whole numbers, one for each role and in order, with one byte between
     * them. No setting or header gives such a line another meaning. */
    bool is_plain;
    uint64_t comment_count; /* above `start` */
    const char *start;      /* of the records, in the head; NULL if the file has none */
};

/* A layout for numbers between blanks, with the input's comments and separator if it has any. */
static inline struct fps_layout fps_numbers_layout(const struct fps_input *input)
{
    static const char *const usual_comments[] = {"#", "%", NULL};
    return (struct fps_layout){
        .dialect = {input->separator != NULL ? input->separator : " ",
                    .comments = input->comment != NULL ? (const char *const *)input->comment
                                                       : usual_comments},
        .decimal = input->decimal,
        .max_fields = SIZE_MAX,
    };
}

/* Fails if the tokenizer could not split the record, or if it has too few or too many fields. */
bool fps_layout_check_record(const struct fps_layout *layout, const struct fps_record *record,
                             GError **error);

/* Whether `record` repeats the header. */
bool fps_layout_is_header(const struct fps_layout *layout, const struct fps_record *record);
