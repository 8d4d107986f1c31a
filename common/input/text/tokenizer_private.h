/* What the tokenizer's fast path and its general rules share. */
#pragma once

#include "common/input/text/tokenizer.h"

#define FPS_NO_BREAK_SPACE "\xc2\xa0"

enum {
    FPS_INITIAL_FIELDS = 16
};

static inline bool fps_starts_with(const char *at, const char *mark)
{
    return *at == *mark && strncmp(at, mark, strlen(mark)) == 0;
}

static inline struct fps_field *fps_tokenizer_add_field(fps_tokenizer *tokenizer)
{
    struct fps_record *record = &tokenizer->record;
    if (record->count == tokenizer->capacity) {
        tokenizer->capacity = MAX(2 * tokenizer->capacity, FPS_INITIAL_FIELDS);
        record->fields = g_renew(struct fps_field, record->fields, tokenizer->capacity);
    }
    return &record->fields[record->count++];
}

/* Splits the line at tokenizer->at, and moves past it. Leaves no fields if it is not a record. */
void fps_tokenizer_split_line(fps_tokenizer *tokenizer);
