/* A sample of a file's first records, split with one dialect, from which its layout is detected. */
#pragma once

#include "common/base/list.h"
#include "common/input/text/tokenizer.h"

enum {
    FPS_LAYOUT_RECORDS = 200, /* show the separator and the header */
    FPS_TYPE_RECORDS = 1000,  /* show the types and roles of columns */
    FPS_MAX_TITLES = 20,      /* records above a header */
};

typedef struct fps_record_sample {
    fps_tokenizer tokenizer;
    FPS_LIST(struct fps_record) records;
    uint64_t top_comment_count; /* above the first record */
} fps_record_sample;

/* Takes up to `max` records. The sample is valid as long as `text` is. */
void fps_record_sample_take(fps_record_sample *sample, const struct fps_dialect *dialect,
                            const struct fps_text_block *text, size_t max);
void fps_record_sample_clear(fps_record_sample *sample);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_record_sample, fps_record_sample_clear)

/* The commonest width among some records, and the greater in a tie. */
struct fps_usual_width {
    size_t written; /* with the empty fields at the end */
    size_t filled;  /* without those that no record of this width fills */
    size_t records; /* that have it */
};

struct fps_usual_width fps_record_sample_width(const fps_record_sample *sample, size_t first);

static inline struct fps_field fps_record_sample_field(const fps_record_sample *sample, size_t row,
                                                       size_t column)
{
    return fps_record_field(&sample->records.at[row], column);
}

/* The distinct cells of a column from record `first` on, without empty ones. Keys are struct
 * fps_field of the sample, and values are their counts. */
GHashTable *fps_record_sample_values(const fps_record_sample *sample, size_t first, size_t column);

/* The size of that table. */
size_t fps_record_sample_distinct(const fps_record_sample *sample, size_t first, size_t column);

/* Whether a column numbers three or more records: from 0 or 1, rising by 1. */
bool fps_record_sample_is_counter(const fps_record_sample *sample, size_t column);

/* The share of the values of two columns that both have. */
double fps_record_sample_overlap(const fps_record_sample *sample, size_t one, size_t other);
