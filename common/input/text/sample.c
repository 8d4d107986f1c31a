#include "common/input/text/sample.h"

void fps_record_sample_take(struct fps_record_sample *sample, const struct fps_dialect *dialect,
                            const struct fps_text_block *head)
{
    *sample = (struct fps_record_sample){0};
    fps_tokenizer *tokenizer = &sample->tokenizer;
    fps_tokenizer_start(tokenizer, dialect, head);
    while (sample->records.count < FPS_SAMPLE_RECORDS && fps_tokenizer_next(tokenizer)) {
        if (sample->records.count == 0) {
            sample->top_comment = tokenizer->last_comment;
            sample->top_comment_count = tokenizer->comment_count;
        }
        struct fps_record *copy = fps_list_add(sample->records);
        *copy = tokenizer->record;
        copy->fields = g_memdup2(copy->fields, copy->count * sizeof *copy->fields);
    }
}

void fps_record_sample_clear(struct fps_record_sample *sample)
{
    FPS_EACH (record, sample->records)
        g_free(record->fields);
    fps_list_clear(sample->records);
    fps_tokenizer_clear(&sample->tokenizer);
}

size_t fps_record_sample_width(const struct fps_record_sample *sample, size_t first)
{
    const struct fps_record *records = sample->records.at;
    size_t width = 0, max = 0;
    for (size_t i = first; i < sample->records.count; i++) {
        size_t alike = 0;
        for (size_t j = first; j <= i; j++)
            alike += records[j].count == records[i].count;
        if (alike >= max) {
            max = alike;
            width = records[i].count;
        }
    }
    return width;
}

size_t fps_record_sample_count(const struct fps_record_sample *sample, size_t first, size_t column,
                               bool (*test)(struct fps_field field))
{
    size_t count = 0;
    for (size_t i = first; i < sample->records.count; i++)
        count += test(fps_record_field(&sample->records.at[i], column));
    return count;
}
