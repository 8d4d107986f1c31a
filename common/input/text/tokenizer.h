/* The tokenizer for CSV and other delimited text: splits a block of lines into records, and records
 * into fields. */
#pragma once

#include "common/input/text/json_lines.h"

/* What tells a record that begins with a comment mark, such as "#tag,7", from a comment. */
struct fps_record_shape {
    size_t width;     /* 0 if every such line is a comment; SIZE_MAX for records of any width */
    uint64_t numbers; /* a bit for each of the first columns that holds numbers */
    bool starts_with_text; /* then "# " can begin a record too */
};

struct fps_dialect {
    const char *separator;       /* " " stands for any run of spaces and tabs */
    const char *const *comments; /* the marks that start a comment, ending with NULL */
    bool is_verbatim;          /* a line is split at its first tab alone, and quotes mean nothing */
    bool keeps_blank_lines;    /* as records of one empty field; unless verbatim, not at the end */
    bool keeps_empty_rows;     /* a line of nothing but separators and quotes is a record */
    bool has_attributes;       /* a third field may be NetworkX's, as in {'weight': 2} */
    bool refuses_new_keys;     /* that are not among `keys` */
    const fps_json_keys *keys; /* if set, each line is a JSON object */
    struct fps_record_shape shape;
};

/* Fields come unquoted, trimmed and padded, and are valid as long as both the tokenizer and its
 * block. Empty fields at the end may be left out, but there is at least one. */
struct fps_record {
    struct fps_field *fields;
    size_t count;
    size_t written; /* the count with the empty fields at the end */
    uint64_t line;
    const char *start;
    const char *error; /* if set, why the last field could not be read */
};

typedef struct fps_tokenizer {
    struct fps_record record; /* the latest */
    const char *at, *end;
    uint64_t line; /* of `at` */
    uint64_t comment_count;
    uint64_t blank_count; /* of the blank verbatim lines and empty rows that were skipped */
    bool in_quote;        /* the block ended before the latest record did */

    struct fps_dialect dialect;
    size_t separator_bytes;
    bool needs_slow_path[UINT8_MAX + 1]; /* by the first byte of a field */
    size_t capacity;
    const char *next_filled; /* the end of the latest run of blank lines, or NULL */
    GStringChunk *copies;    /* of the fields that are not slices of the block */
    GString *scratch;
} fps_tokenizer;

void fps_tokenizer_start(fps_tokenizer *tokenizer, const struct fps_dialect *dialect,
                         const struct fps_text_block *block);
void fps_tokenizer_clear(fps_tokenizer *tokenizer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_tokenizer, fps_tokenizer_clear)

/* Moves to the next record, past comments, blank lines and rows of empty fields. */
bool fps_tokenizer_next(fps_tokenizer *tokenizer);

/* A padded copy of `text`, which it modifies. The copy is valid as long as the tokenizer. */
struct fps_field fps_tokenizer_keep(fps_tokenizer *tokenizer, GString *text);

/* Where the last whole record of a block ends: a quoted field may hold newlines. */
const char *fps_dialect_last_record_end(const struct fps_dialect *dialect,
                                        const struct fps_text_block *block);

/* The first line of a record as it was written, for messages. */
static inline struct fps_excerpt fps_record_excerpt(const struct fps_record *record)
{
    return fps_field_excerpt((struct fps_field){record->start, strcspn(record->start, "\r\n")});
}

/* The field in a column, from 0; an empty one past the record's end. */
static inline struct fps_field fps_record_field(const struct fps_record *record, size_t column)
{
    return column < record->count ? record->fields[column] : (struct fps_field){record->start, 0};
}
