/* Statistics of the cells in a sample of a CSV file, for detecting its header and column types. */
#include "common/input/formats/csv/head.h"

bool fps_csv_is_word(const fps_csv_head *head, struct fps_field field)
{
    static const char *const vague[] = {"", "none", "-", ".", "inf", "-inf", NULL};
    return !fps_field_is_number(field) && !fps_field_is_missing_marker(field) &&
           !fps_field_among_any_case(field, vague) && !fps_field_among(field, head->input->missing);
}

/* A number as a spreadsheet shows it: with groups of thousands, a currency or a per cent sign. */
static bool is_amount(struct fps_field field)
{
    bool has_digit = false;
    for (const char *at = field.text; at < field.text + field.size; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (g_ascii_isdigit(*at))
            has_digit = true;
        else if (strchr(has_digit ? ",.'%)" : "+-(.", *at) == NULL && !g_unichar_isspace(c) &&
                 g_unichar_type(c) != G_UNICODE_CURRENCY_SYMBOL && c != 0x2019 && c != 0x2212)
            return false;
    }
    return has_digit;
}

struct fps_csv_column_stats fps_csv_column_stats_of(const fps_csv_head *head, size_t first,
                                                    size_t column)
{
    struct fps_csv_column_stats stats = {0};
    for (size_t i = first; i < head->sample.records.count; i++) {
        struct fps_field field = fps_record_field(&head->sample.records.at[i], column);
        if (fps_field_is_number(field)) {
            stats.numbers++;
            stats.integers += fps_field_is_integer(field);
        } else if (fps_csv_is_word(head, field)) {
            stats.words++;
            stats.amounts += is_amount(field);
        }
    }
    return stats;
}

static size_t count_alike(const fps_csv_head *head, size_t first, size_t index, size_t column)
{
    const struct fps_record *records = head->sample.records.at;
    struct fps_field field = fps_record_field(&records[index], column);
    size_t count = 0;
    for (size_t i = first; i < head->sample.records.count; i++)
        count += fps_field_equal(field, fps_record_field(&records[i], column));
    return count;
}

bool fps_csv_is_distinct(const fps_csv_head *head, size_t first, size_t column)
{
    for (size_t i = first; i < head->sample.records.count; i++)
        if (fps_csv_recurs(head, i, column))
            return false;
    return true;
}

bool fps_csv_is_repetitive(const fps_csv_head *head, size_t first, size_t column)
{
    for (size_t i = first; i < head->sample.records.count; i++)
        if (count_alike(head, first, i, column) == 1)
            return false;
    return true;
}

bool fps_csv_recurs(const fps_csv_head *head, size_t index, size_t column)
{
    return count_alike(head, index, index, column) > 1;
}
