/* Recognizes a header whose names look like cells: counted columns, years, or the names of a
 * matrix's rows. */
#include "common/input/detect/steps.h"

/* pandas calls columns 0, 1, 2 and so on. */
enum {
    FEW_COUNTED_NAMES = 3,  /* make a header if one column is unlike them; two need all to be */
    SOME_COUNTED_NAMES = 5, /* raise a doubt */
    MANY_COUNTED_NAMES = 8, /* make a header above anything */
};

enum {
    MIN_YEAR = 1800,
    MAX_YEAR = 2200,
    MIN_YEARS = 3,
};

/* How many cells count up from 0 or 1. One more may stand before them, and one word after. */
static size_t count_up(const struct fps_record *record)
{
    size_t first = record->fields[0].size == 0, end = record->count;
    uint64_t start = 0, number = 0;
    end -= !fps_field_is_number(record->fields[end - 1]);
    if (first >= end || !fps_field_count(record->fields[first], &start) || start > 1)
        return 0;
    for (size_t column = first; column < end; column++)
        if (!fps_field_count(record->fields[column], &number) || number != start + column - first)
            return 0;
    return start == 0 || end - first >= SOME_COUNTED_NAMES ? end : 0;
}

static enum fps_header_verdict judge_counting(const fps_head *head, const fps_record_sample *sample,
                                              size_t index)
{
    const struct fps_record *record = &sample->records.at[index];
    bool has_ids = fps_format_spec_has(head->spec, FPS_ROLE_ID);
    size_t count = count_up(record), unlike = 0, outside = 0;
    if (count < 2 || head->spec->is_ragged || (head->known != NULL && head->known->names == NULL))
        return FPS_VERDICT_RECORD;
    if (count >= MANY_COUNTED_NAMES || (count >= FEW_COUNTED_NAMES && record->fields[0].size == 0))
        return FPS_VERDICT_HEADER;
    for (size_t column = 0; column < (has_ids ? 2 : count); column++) {
        struct fps_column_profile below =
            fps_column_profile_of(sample, index + 1, column, head->input->missing);
        unlike += below.integers == 0 && fps_column_profile_filled(&below) > 1;
        outside += below.integers > FEW_COUNTED_NAMES && below.min > 1 + (double)column;
    }
    if (unlike > (count < FEW_COUNTED_NAMES ? 1U : 0U))
        return FPS_VERDICT_HEADER;
    bool is_csv = *sample->tokenizer.dialect.separator != ' ';
    return count >= SOME_COUNTED_NAMES || (is_csv && outside == (has_ids ? 2 : count))
               ? FPS_VERDICT_UNSURE
               : FPS_VERDICT_RECORD;
}

static bool has_years(const struct fps_record *record)
{
    uint64_t last = 0, run = 0;
    for (size_t column = 0; column < record->count && run < MIN_YEARS; column++) {
        uint64_t year = 0;
        bool is_year =
            fps_field_count(record->fields[column], &year) && year >= MIN_YEAR && year <= MAX_YEAR;
        run = !is_year ? 0 : year == last + 1 || year + 1 == last ? run + 1 : 1;
        last = year;
    }
    return run >= MIN_YEARS;
}

/* Whether the line at `index` has consecutive years above columns that hold no years. */
static bool names_years(const fps_head *head, const fps_record_sample *sample, size_t index)
{
    const struct fps_record *record = &sample->records.at[index];
    if (!has_years(record))
        return false;
    for (size_t column = 0; column < record->count; column++) {
        struct fps_column_profile below =
            fps_column_profile_of(sample, index + 1, column, head->input->missing);
        uint64_t year = 0;
        if (fps_field_count(record->fields[column], &year) && year >= MIN_YEAR &&
            year <= MAX_YEAR && below.fractions == 0 && below.min >= MIN_YEAR &&
            below.max <= MAX_YEAR)
            return false;
    }
    return true;
}

static bool names_rows(const fps_record_sample *sample, size_t index)
{
    const struct fps_record *record = &sample->records.at[index];
    if (record->count < 3 || index + record->count > sample->records.count)
        return false;
    for (size_t column = 1; column < record->count; column++)
        if (fps_field_is_number(record->fields[column]) ||
            !fps_field_is_number(fps_record_sample_field(sample, index + 1, column)) ||
            !fps_field_equal(record->fields[column],
                             fps_record_sample_field(sample, index + column, 0)))
            return false;
    return true;
}

enum fps_header_verdict fps_header_judge_sequence(const fps_head *head,
                                                  const fps_record_sample *sample, size_t index)
{
    bool is_header = fps_format_spec_has(head->spec, FPS_ROLE_ID)
                         ? !head->spec->is_ragged && names_rows(sample, index)
                         : head->known == NULL && index + 1 < sample->records.count &&
                               names_years(head, sample, index);
    return is_header ? FPS_VERDICT_HEADER : judge_counting(head, sample, index);
}
