/* A sample of a file's first records, split with one dialect, from which its layout is detected. */
#pragma once

#include "common/base/list.h"
#include "common/input/text/tokenizer.h"

enum {
    FPS_SAMPLE_RECORDS = 200,
    FPS_MAX_TITLES = 20, /* records above a header */
};

struct fps_record_sample {
    fps_tokenizer tokenizer;
    FPS_LIST(struct fps_record) records;
    const char *top_comment; /* the text of the last comment above the first record, or NULL */
    uint64_t top_comment_count;
};

/* The sample is valid as long as `head` is. */
void fps_record_sample_take(struct fps_record_sample *sample, const struct fps_dialect *dialect,
                            const struct fps_text_block *head);
void fps_record_sample_clear(struct fps_record_sample *sample);

typedef struct fps_record_sample fps_record_sample;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_record_sample, fps_record_sample_clear)

/* The commonest field count from record `first` on, and the later one's in a tie. */
size_t fps_record_sample_width(const struct fps_record_sample *sample, size_t first);

/* How many records from `first` on have a field in `column` that passes `test`. */
size_t fps_record_sample_count(const struct fps_record_sample *sample, size_t first, size_t column,
                               bool (*test)(struct fps_field field));
