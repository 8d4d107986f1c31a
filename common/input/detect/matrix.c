/* Tells a matrix or a pivot table from a list of edges or ratings. */
#include "common/input/detect/roles.h"

enum {
    MIN_SQUARE = 3,
    MIN_ROWS = 5,
    MAX_LIST_COLUMNS = 12, /* of numbers */
    MAX_ENTRY_VALUES = 11, /* of ratings from 0 to 10 */
};

static bool is_zero(struct fps_field field)
{
    double value = 0;
    return !fps_field_is_number(field) || (fps_field_real(field, '.', &value) && value == 0);
}

/* Whether all columns from `first` on hold numbers. Sets whether those are all 0 or 1. */
static bool has_only_numbers(const fps_head *head, size_t first, bool *is_binary)
{
    *is_binary = true;
    for (size_t column = first; column < head->width; column++) {
        const struct fps_column_profile *profile = &head->profiles[column];
        if (profile->words + profile->dates > 0)
            return false;
        *is_binary &= profile->min >= 0 && profile->max <= 1;
    }
    return true;
}

static bool is_square(const fps_head *head, size_t first)
{
    size_t size = head->sample.records.count;
    bool is_binary = false, has_no_loops = true;
    if (size < MIN_SQUARE || head->width != first + size ||
        !has_only_numbers(head, first, &is_binary))
        return false;
    for (size_t row = 0; row < size; row++)
        has_no_loops &= is_zero(fps_record_sample_field(&head->sample, row, first + row));
    return (is_binary && first + size > MIN_SQUARE) || has_no_loops;
}

/* Entries have few values or many zeros, and ids have neither. */
static bool holds_entries(const fps_head *head, size_t column)
{
    size_t zeros = 0, count = head->sample.records.count;
    for (size_t row = 0; row < count; row++)
        zeros += is_zero(fps_record_sample_field(&head->sample, row, column));
    return 3 * zeros >= count ||
           (fps_record_sample_distinct(&head->sample, 0, column) <= MAX_ENTRY_VALUES &&
            !fps_column_profile_is_timestamps(&head->profiles[column]) &&
            head->profiles[column].max <= 100);
}

/* In a list, the first two columns rarely come again as a pair. */
static bool do_pairs_repeat(const fps_record_sample *sample)
{
    size_t repeats = 0, count = MIN(sample->records.count, FPS_LAYOUT_RECORDS);
    for (size_t row = 0; row < count; row++) {
        size_t other = 0;
        while (!fps_field_equal(fps_record_sample_field(sample, row, 0),
                                fps_record_sample_field(sample, other, 0)) ||
               !fps_field_equal(fps_record_sample_field(sample, row, 1),
                                fps_record_sample_field(sample, other, 1)))
            other++;
        repeats += other < row;
    }
    return 5 * repeats >= count;
}

/* As in "user,Alien,Up": no user comes twice, and the items would be the same numbers as the
 * ratings. */
static bool is_narrow_pivot(const fps_head *head)
{
    bool is_binary = false;
    return head->names != NULL && head->width == 3 && !head->spec->shares_ids &&
           head->sample.records.count >= MIN_ROWS && fps_head_is_distinct(head, 0) &&
           has_only_numbers(head, 1, &is_binary) && holds_entries(head, 1) &&
           holds_entries(head, 2) && fps_record_sample_overlap(&head->sample, 1, 2) >= 0.5 &&
           fps_column_role_match(&head->spec->roles[2], fps_text_field(head->names[2])) ==
               FPS_UNNAMED;
}

bool fps_head_is_matrix(const fps_head *head, size_t roles)
{
    bool has_row_names = fps_head_is_distinct(head, 0), is_binary = false;
    if (is_square(head, 0) || (has_row_names && is_square(head, 1)))
        return true;
    if (is_narrow_pivot(head))
        return true;
    if (head->width <= roles || head->sample.records.count < MIN_ROWS ||
        !has_only_numbers(head, 1, &is_binary))
        return false;
    if (head->width > MAX_LIST_COLUMNS)
        return true;
    for (size_t column = !has_row_names ? 0 : 1; column < head->width; column++)
        if (!holds_entries(head, column))
            return false;
    return head->width > roles + 1 && (has_row_names || do_pairs_repeat(&head->sample));
}
