/* Whether a record is a header. It is one if it has the names that are looked for, or if it is
 * unlike the records below it. */
#include "common/input/formats/csv/head.h"

/* pandas calls columns 0, 1, 2 and so on. */
enum {
    FEW_COUNTED_NAMES = 3,  /* make a header above cells that are unlike them */
    SOME_COUNTED_NAMES = 5, /* raise a doubt */
    MANY_COUNTED_NAMES = 8, /* make a header above anything */
};

enum {
    MIN_TO_CALL_LONELY = 20 /* words below */
};

bool fps_csv_is_label_name(struct fps_field name)
{
    return fps_field_among_any_case(
        name, (const char *[]){"label", "labels", "target", "class", "y", "outcome", NULL});
}

static bool is_asked(const struct fps_input *input, const char *name)
{
    const struct fps_columns *columns = &input->columns;
    const fps_column_list lists[] = {{(struct fps_column *)&columns->label, 1},
                                     {(struct fps_column *)&columns->id, 1},
                                     {(struct fps_column *)&columns->time, 1},
                                     {(struct fps_column *)&columns->text, 1},
                                     columns->features,
                                     columns->categorical,
                                     columns->ignore};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        FPS_EACH (column, lists[i])
            if (column->name != NULL && g_ascii_strcasecmp(column->name, name) == 0)
                return true;
    return false;
}

static bool has_numbers(const struct fps_record *record)
{
    for (size_t column = 0; column < record->count; column++)
        if (fps_field_is_number(record->fields[column]))
            return true;
    return false;
}

/* Files that were joined have their header more than once. */
static bool has_copy(const fps_csv_head *head, const struct fps_record *record)
{
    size_t size = strcspn(record->start, "\r\n") + 1;
    FPS_EACH (other, head->sample.records)
        if (other != record && strncmp(other->start, record->start, size) == 0)
            return true;
    return false;
}

/* "Target" is also a shop, so among numbers it must stand where a label would, and not below. */
static bool names_label(const fps_csv_head *head, const struct fps_record *record, size_t column)
{
    struct fps_field field = record->fields[column];
    if (field.size == 1 || !fps_csv_is_label_name(field))
        return false;
    size_t alike = 0;
    FPS_EACH (other, head->sample.records)
        alike += other != record && fps_field_equal(field, fps_record_field(other, column));
    return (alike == 0 || has_copy(head, record)) &&
           (column == 0 || column + 1 == record->count || !has_numbers(record));
}

bool fps_csv_has_names(const fps_csv_head *head, const struct fps_record *record)
{
    size_t known = 0;
    for (size_t column = 0; column < record->count; column++) {
        struct fps_field field = record->fields[column];
        if (!fps_csv_is_word(head, field))
            continue;
        g_autofree char *name = g_strndup(field.text, field.size);
        if (names_label(head, record, column) || is_asked(head->input, name))
            return true;
        known += head->known != NULL && fps_column_set_find(head->known, name) != FPS_NO_COLUMN;
    }
    return known > 0 && 2 * known >= MIN(record->count, g_hash_table_size(head->known->by_name));
}

enum verdict {
    RECORD,
    HEADER,
    DOUBT,
};

/* How many cells count up from 0 or 1. One more may stand before them, and one word after. */
static size_t count_up(const fps_csv_head *head, const struct fps_record *record)
{
    size_t first = record->fields[0].size == 0, end = record->count;
    uint64_t start = 0, number = 0;
    end -= fps_csv_is_word(head, record->fields[end - 1]);
    if (first >= end || !fps_field_count(record->fields[first], &start) || start > 1)
        return 0;
    for (size_t column = first; column < end; column++)
        if (!fps_field_count(record->fields[column], &number) || number != start + column - first)
            return 0;
    return start == 0 || end - first >= SOME_COUNTED_NAMES ? end : 0;
}

static enum verdict judge_counting(const fps_csv_head *head, size_t index)
{
    const struct fps_record *record = &head->sample.records.at[index];
    size_t count = count_up(head, record);
    if (head->known != NULL && !head->known->has_header)
        return RECORD;
    if (count > 1 && head->known != NULL && fps_column_set_find(head->known, "0") != FPS_NO_COLUMN)
        return HEADER;
    if (count < FEW_COUNTED_NAMES)
        return RECORD;
    if (count >= MANY_COUNTED_NAMES || record->fields[0].size == 0)
        return HEADER;
    for (size_t column = 0; column < count; column++) {
        struct fps_csv_column_stats below = fps_csv_column_stats_of(head, index + 1, column);
        if (below.integers == 0 && below.numbers + below.words > 1)
            return HEADER;
    }
    return count >= SOME_COUNTED_NAMES ? DOUBT : RECORD;
}

struct votes {
    size_t odd;      /* words above numbers */
    size_t rare;     /* words that a column with few different ones never has again */
    size_t lonely;   /* those of them that are the only such word of their column */
    size_t numbers;  /* these two are cells like those below them */
    size_t familiar; /* words */
    size_t suspect;  /* the column of the first odd word, or else of a lonely one */
};

static void vote_on_word(const fps_csv_head *head, size_t index, size_t column, struct votes *votes)
{
    struct fps_csv_column_stats below = fps_csv_column_stats_of(head, index + 1, column);
    if (below.numbers + below.amounts > below.words - below.amounts &&
        fps_csv_column_stats_of(head, index, column).amounts == below.amounts) {
        votes->suspect = votes->odd++ == 0 ? column : votes->suspect;
    } else if (below.amounts > 0 || fps_csv_recurs(head, index, column)) {
        votes->familiar++;
    } else if (head->known == NULL &&
               (below.words == 0 || !fps_csv_is_distinct(head, index + 1, column))) {
        votes->rare++;
        if (votes->odd == 0 && votes->lonely == 0 && below.words >= MIN_TO_CALL_LONELY &&
            fps_csv_is_repetitive(head, index + 1, column)) {
            votes->lonely++;
            votes->suspect = column;
        }
    }
}

static struct votes count_votes(const fps_csv_head *head, size_t index)
{
    const struct fps_record *record = &head->sample.records.at[index];
    struct votes votes = {0};
    for (size_t column = 0; column < record->count; column++) {
        if (fps_csv_is_word(head, record->fields[column]))
            vote_on_word(head, index, column, &votes);
        else
            votes.numbers += fps_field_is_number(record->fields[column]);
    }
    return votes;
}

static enum verdict judge_votes(struct votes votes)
{
    size_t usual = votes.numbers + votes.familiar;
    if (votes.odd > usual || (usual == 0 && votes.rare > 0))
        return HEADER;
    return votes.odd > 0 || (votes.lonely > 0 && votes.familiar == 0) ? DOUBT : RECORD;
}

/* The names of a site's columns go to the server, so they must not be a record. */
static bool check_shareable(const fps_csv_head *head, struct votes votes, GError **error)
{
    bool is_told = head->input->header == FPS_HEADER_PRESENT;
    if (votes.odd > 0 || (is_told && votes.numbers + votes.familiar == 0))
        return true;
    return fps_fail(error, FPS_CONFLICT,
                    "its first line could be a record, and so is not shared as a header; %s",
                    is_told ? "if it is a header, give input.columns.label as a name"
                            : "set input.header");
}

bool fps_csv_is_header(const fps_csv_head *head, size_t index, bool *is_header, GError **error)
{
    const struct fps_record *record = &head->sample.records.at[index];
    enum fps_header told = head->input->header;
    *is_header = told != FPS_HEADER_ABSENT;
    if (told == FPS_HEADER_ABSENT || fps_csv_has_names(head, record))
        return true;
    enum verdict counting = judge_counting(head, index);
    if (counting == HEADER || (counting == DOUBT && told == FPS_HEADER_PRESENT))
        return true;
    if (counting == DOUBT)
        return fps_fail(error, FPS_INVALID,
                        "\"%s\" could be a header or a record; set input.header",
                        fps_record_excerpt(record).text);
    struct votes votes = count_votes(head, index);
    bool is_sure = told == FPS_HEADER_PRESENT || (votes.odd > 0 && has_copy(head, record));
    enum verdict verdict = is_sure ? HEADER : judge_votes(votes);
    *is_header = verdict == HEADER;
    if (verdict == DOUBT)
        return fps_fail(error, FPS_INVALID,
                        "\"%s\" is %s (column %zu), but the rest of the line looks like a record; "
                        "if it is a header, set input.header to true%s",
                        fps_field_excerpt(record->fields[votes.suspect]).text,
                        votes.odd > 0 ? "not a number" : "unlike the words below it",
                        votes.suspect + 1, votes.odd > 0 ? "" : ", and otherwise to false");
    return !*is_header || !head->is_private || check_shareable(head, votes, error);
}
