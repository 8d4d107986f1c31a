/* Whether a record is a header. It is one if it has the names that are looked for, or if it is
 * unlike the records below it. */
#include "common/input/table.h"

enum {
    LEAST_COUNTED_NAMES = 5 /* pandas calls columns 0, 1, 2 and so on */
};

static bool is_any_of(struct fps_field field, const char *const *names)
{
    for (; *names != NULL; names++)
        if (strlen(*names) == field.size &&
            g_ascii_strncasecmp(*names, field.text, field.size) == 0)
            return true;
    return false;
}

bool fps_table_is_label_name(struct fps_field name)
{
    return is_any_of(name,
                     (const char *[]){"label", "labels", "target", "class", "y", "outcome", NULL});
}

static bool is_word(const fps_table_head *head, struct fps_field field)
{
    static const char *const gaps[] = {"",  "na", "n/a", "#n/a", "nan", "null", "none",
                                       "?", "-",  ".",   "\\n",  "inf", "-inf", NULL};
    return !fps_field_is_number(field) && !is_any_of(field, gaps) &&
           !fps_field_among(field, head->input->missing);
}

struct fps_contents fps_table_contents(const fps_table_head *head, size_t first, size_t column)
{
    struct fps_contents contents = {0};
    for (size_t i = first; i < head->sample.records.count; i++) {
        struct fps_field field = fps_record_field(&head->sample.records.at[i], column);
        if (fps_field_is_number(field))
            contents.numbers++;
        else
            contents.words += is_word(head, field);
    }
    return contents;
}

static bool recurs(const fps_table_head *head, size_t index, size_t column)
{
    const struct fps_record *records = head->sample.records.at;
    struct fps_field field = fps_record_field(&records[index], column);
    for (size_t i = index + 1; i < head->sample.records.count; i++)
        if (fps_field_equal(field, fps_record_field(&records[i], column)))
            return true;
    return false;
}

bool fps_table_is_distinct(const fps_table_head *head, size_t first, size_t column)
{
    for (size_t i = first; i < head->sample.records.count; i++)
        if (recurs(head, i, column))
            return false;
    return true;
}

static bool is_asked(const struct fps_input *input, const char *name)
{
    const struct fps_columns *columns = &input->columns;
    const fps_column_list lists[] = {{(struct fps_column *)&columns->label, 1},
                                     {(struct fps_column *)&columns->id, 1},
                                     columns->features,
                                     columns->categorical,
                                     columns->ignore};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        FPS_EACH (column, lists[i])
            if (column->name != NULL && g_ascii_strcasecmp(column->name, name) == 0)
                return true;
    return false;
}

bool fps_table_has_names(const fps_table_head *head, const struct fps_record *record)
{
    size_t known = 0;
    for (size_t column = 0; column < record->count; column++) {
        struct fps_field field = record->fields[column];
        if (!is_word(head, field))
            continue;
        g_autofree char *name = g_strndup(field.text, field.size);
        if ((fps_table_is_label_name(field) && field.size > 1) || is_asked(head->input, name))
            return true;
        known += head->known != NULL && fps_sheet_find(head->known, name) != FPS_NO_COLUMN;
    }
    return known > 0 && 2 * known >= MIN(record->count, g_hash_table_size(head->known->by_name));
}

static bool counts_up(const struct fps_record *record)
{
    size_t first = record->fields[0].size == 0;
    uint64_t start = 0, number = 0;
    if (record->count < first + LEAST_COUNTED_NAMES ||
        !fps_field_count(record->fields[first], &start) || start > 1)
        return false;
    for (size_t column = first; column < record->count; column++)
        if (!fps_field_count(record->fields[column], &number) || number != start + column - first)
            return false;
    return true;
}

struct votes {
    size_t odd;   /* words above numbers */
    size_t rare;  /* words that a column with few different ones never has again */
    size_t usual; /* cells like those below them */
    size_t first_odd;
};

static struct votes count_votes(const fps_table_head *head, size_t index)
{
    const struct fps_record *record = &head->sample.records.at[index];
    struct votes votes = {0};
    for (size_t column = 0; column < record->count; column++) {
        struct fps_contents below = fps_table_contents(head, index + 1, column);
        struct fps_field field = record->fields[column];
        if (!is_word(head, field)) {
            votes.usual += fps_field_is_number(field);
        } else if (recurs(head, index, column) && below.words > below.numbers) {
            votes.usual++;
        } else if (below.numbers > below.words) {
            votes.first_odd = votes.odd++ == 0 ? column : votes.first_odd;
        } else {
            votes.rare += head->known == NULL &&
                          (below.words == 0 || !fps_table_is_distinct(head, index + 1, column));
        }
    }
    return votes;
}

bool fps_table_is_header(const fps_table_head *head, size_t index, bool *is_header, GError **error)
{
    const struct fps_record *record = &head->sample.records.at[index];
    enum fps_header told = head->input->header;
    *is_header = told == FPS_HEADER_PRESENT;
    if (told != FPS_HEADER_DETECT)
        return true;
    *is_header = fps_table_has_names(head, record) ||
                 (counts_up(record) && (head->known == NULL || head->known->has_header));
    if (*is_header)
        return true;
    struct votes votes = count_votes(head, index);
    *is_header = votes.odd > votes.usual || (votes.usual == 0 && votes.rare > 0);
    return *is_header || votes.odd == 0 ||
           fps_fail(error, FPS_INVALID,
                    "\"%s\" is not a number (column %zu), but the rest of the line looks like a "
                    "record; if it is a header, set input.header to true",
                    fps_field_show(record->fields[votes.first_odd]).text, votes.first_odd + 1);
}
