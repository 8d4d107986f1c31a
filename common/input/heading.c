/* Tells titles and a header from data. An id can be any word, so a line is a header only on
 * evidence: names that are known or asked for, or words above ids that are all numbers. A line
 * that has a lesser claim to be one is an error. */
#include "common/input/layout.h"

#include <inttypes.h>

static bool is_numeric(struct fps_field field)
{
    double value = 0;
    return fps_field_real(field, '.', &value) || fps_field_real(field, ',', &value);
}

static bool fail_unsure(const struct fps_evidence *evidence, const struct fps_record *record,
                        GError **error)
{
    struct fps_field line = {record->start, strcspn(record->start, "\r\n")};
    return fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": \"%s\" could be a header or a record; "
                    "set input.header to true or false",
                    evidence->name, record->line, fps_field_show(line).text);
}

/* Where the ids are when no header says: as asked, or else in the first columns in use. */
static size_t id_column(const struct fps_shape *shape, const struct fps_sample *sample, size_t role)
{
    if (shape->roles[role].asked.number != 0)
        return shape->roles[role].asked.number - 1;
    const struct fps_record *last = &sample->records.at[sample->records.count - 1];
    size_t margin = 0;
    while (last->fields[margin].size == 0)
        margin++;
    return margin + role;
}

/* How many of the record's ids are whole numbers, or -1 if one is anything else. */
static int numeric_ids(const struct fps_shape *shape, const struct fps_sample *sample, size_t index,
                       bool *any)
{
    int count = 0;
    *any = false;
    for (size_t role = 0; role < shape->role_count; role++) {
        struct fps_field id =
            fps_record_field(&sample->records.at[index], id_column(shape, sample, role));
        if (shape->roles[role].is_number || id.size == 0)
            continue;
        *any |= is_numeric(id);
        count = count >= 0 && fps_field_is_integer(id) ? count + 1 : -1;
    }
    return count;
}

/* The count of leading lines of words, if nearly all ids below them are numbers; or else 0. */
static size_t words_above_numbers(const struct fps_shape *shape, const struct fps_sample *sample)
{
    size_t count = sample->records.count, first = 0, numeric = 0;
    bool any = false, mixed = false;
    for (; first < count && numeric_ids(shape, sample, first, &any) <= 0; first++)
        mixed = any;
    for (size_t i = first; i < count; i++)
        numeric += numeric_ids(shape, sample, i, &any) > 0;
    /* "alice 7" is a record. It can only be a title if a header follows it. */
    if (mixed && sample->records.at[first - 1].count <= fps_sample_width(sample, first))
        return 0;
    bool fits = first <= FPS_MOST_TITLES && numeric > 0 && 10 * numeric >= 9 * (count - first);
    return fits ? first : 0;
}

static bool has_header_width(const struct fps_evidence *evidence, const struct fps_sample *sample,
                             size_t index)
{
    size_t count = sample->records.at[index].count;
    if (evidence->shape->ragged || index + 1 == sample->records.count)
        return true;
    /* With spaces between fields, any sentence has several. */
    bool spaces = sample->cursor.dialect.separator[0] == ' ';
    return count >= 2 && (!spaces || count <= fps_sample_width(sample, index + 1));
}

static size_t find_named(const struct fps_evidence *evidence, const struct fps_sample *sample)
{
    const struct fps_shape *shape = evidence->shape;
    for (size_t i = 0; i < MIN(sample->records.count, FPS_MOST_TITLES + 1); i++) {
        const struct fps_record *record = &sample->records.at[i];
        if (evidence->earlier != NULL && fps_layout_is_header(evidence->earlier, record))
            return i;
        if (fps_shape_named(shape, record, FPS_NAMED) == fps_shape_id_count(shape) &&
            has_header_width(evidence, sample, i))
            return i;
        bool any = false;
        if (numeric_ids(shape, sample, i, &any) > 1)
            break;
    }
    return SIZE_MAX;
}

static struct fps_field stem_of(struct fps_field id)
{
    while (id.size > 1 && g_ascii_isdigit(id.text[id.size - 1]))
        id.size--;
    return id;
}

/* Whether a field of this record, or its like ("node1", "node7"), is used in a later one. */
static bool recurs(const struct fps_sample *sample, size_t index)
{
    const struct fps_record *record = &sample->records.at[index];
    for (size_t i = index + 1; i < sample->records.count; i++) {
        const struct fps_record *later = &sample->records.at[i];
        if (later->count == record->count && fps_field_equal(later->fields[0], record->fields[0]) &&
            fps_field_equal(later->fields[later->count - 1], record->fields[record->count - 1]))
            continue;
        for (size_t a = 0; a < MIN(record->count, FPS_MOST_ROLES); a++)
            for (size_t b = 0; b < MIN(later->count, FPS_MOST_ROLES); b++)
                if (record->fields[a].size > 0 &&
                    fps_field_equal(stem_of(record->fields[a]), stem_of(later->fields[b])))
                    return true;
    }
    return false;
}

/* Whether the record has no numbers, though some column below it has nothing else. */
static bool tops_numeric_column(const struct fps_sample *sample, size_t index)
{
    const struct fps_record *record = &sample->records.at[index];
    size_t below = sample->records.count - index - 1;
    bool tops = false;
    for (size_t column = 0; column < record->count && below > 0; column++) {
        if (is_numeric(record->fields[column]))
            return false;
        tops |= record->fields[column].size > 0 &&
                fps_sample_count(sample, index + 1, column, is_numeric) == below;
    }
    return tops;
}

static bool asks_by_name(const struct fps_shape *shape)
{
    for (size_t role = 0; role < shape->role_count; role++)
        if (shape->roles[role].asked.name != NULL)
            return true;
    return false;
}

/* The first record that is as wide as the data, and so no title. */
static size_t first_full(const struct fps_evidence *evidence, const struct fps_sample *sample)
{
    size_t width = fps_sample_width(sample, 0);
    bool spaces = sample->cursor.dialect.separator[0] == ' ';
    for (size_t i = 0; !evidence->shape->ragged && i < MIN(sample->records.count, FPS_MOST_TITLES);
         i++)
        if (spaces ? sample->records.at[i].count == width : sample->records.at[i].count >= 2)
            return i;
    return 0;
}

/* For a sample whose ids are words, and in which no line has known names for them all. */
static bool judge_words(const struct fps_evidence *evidence, const struct fps_sample *sample,
                        size_t *header, GError **error)
{
    const struct fps_shape *shape = evidence->shape;
    size_t index = first_full(evidence, sample);
    const struct fps_record *record = &sample->records.at[index];
    if (recurs(sample, index))
        return true;
    bool typed = tops_numeric_column(sample, index);
    bool hinted = fps_shape_named(shape, record, FPS_HINTED) == fps_shape_id_count(shape);
    bool named = fps_shape_named(shape, record, FPS_NAMED) > 0;
    for (size_t role = 0; role < shape->role_count; role++) {
        enum fps_naming naming = FPS_UNNAMED;
        fps_role_find(&shape->roles[role], record, &naming);
        named |= naming == FPS_NAMED;
    }
    if (typed && (named || hinted))
        *header = index;
    else if (typed || named || hinted)
        return fail_unsure(evidence, record, error);
    return true;
}

/* Known names among word ids could still be a record, such as "from to" in a graph of words. */
static bool is_in_doubt(const struct fps_evidence *evidence, const struct fps_sample *sample,
                        size_t named)
{
    return first_full(evidence, sample) < named || recurs(sample, named);
}

bool fps_heading_detect(const struct fps_evidence *evidence, const struct fps_sample *sample,
                        struct fps_heading *heading, GError **error)
{
    *heading = (struct fps_heading){0};
    const struct fps_shape *shape = evidence->shape;
    if (evidence->input->header == FPS_HEADER_ABSENT)
        return true;
    bool promised = evidence->input->header == FPS_HEADER_PRESENT;
    bool continues = evidence->earlier != NULL;
    size_t words = words_above_numbers(shape, sample);
    size_t header = find_named(evidence, sample);
    if (header != SIZE_MAX) {
        if (!promised && !asks_by_name(shape) && words != header + 1 &&
            is_in_doubt(evidence, sample, header))
            return fail_unsure(evidence, &sample->records.at[header], error);
    } else if (words > 0) {
        heading->first = words;
        if (has_header_width(evidence, sample, words - 1))
            header = words - 1;
    } else if (promised || (asks_by_name(shape) && !continues)) {
        header = first_full(evidence, sample);
    } else if (!judge_words(evidence, sample, &header, error)) {
        return false;
    }
    if (header != SIZE_MAX)
        *heading = (struct fps_heading){&sample->records.at[header], header + 1};
    return true;
}
