/* Tells titles and a header from data. An id can be any word, so a line is a header only on
 * evidence: names that are known or asked for, or words above ids that are all numbers. A line
 * that has a lesser claim to be one is an error. */
#include "common/input/text/layout.h"

#include <inttypes.h>

#define NO_HEADER SIZE_MAX

enum {
    LIKELY_TITLES = 3
};

/* What the ids of a record are. */
enum ids {
    WORDS = 1,
    NUMBERS = 2,
    MIXED = WORDS | NUMBERS,
};

/* Where an id is when no header says: as asked, or else in the first columns in use. */
static size_t id_column(const struct fps_format_spec *shape, const struct fps_record_sample *sample,
                        size_t role)
{
    if (shape->roles[role].asked.number != 0)
        return shape->roles[role].asked.number - 1;
    const struct fps_record *last = &sample->records.at[sample->records.count - 1];
    size_t margin = 0;
    while (last->fields[margin].size == 0)
        margin++;
    return margin + role;
}

static enum ids ids_of(const struct fps_format_spec *shape, const struct fps_record_sample *sample,
                       size_t index)
{
    unsigned ids = 0;
    for (size_t role = 0; role < shape->role_count; role++) {
        struct fps_field id =
            fps_record_field(&sample->records.at[index], id_column(shape, sample, role));
        bool alone = id.size == 0 && (shape->ragged || sample->records.at[index].count == 1);
        if (!shape->roles[role].is_number && !alone)
            ids |= fps_field_is_number(id) ? NUMBERS : WORDS;
    }
    return ids != 0 ? (enum ids)ids : WORDS;
}

/* The count of leading lines of words, if nearly all ids below them are numbers; or else 0. */
static size_t words_above_numbers(const struct fps_format_spec *shape,
                                  const struct fps_record_sample *sample)
{
    size_t count = sample->records.count, first = 0, numeric = 0;
    while (first < count && ids_of(shape, sample, first) != NUMBERS)
        first++;
    for (size_t i = first; i < count; i++)
        numeric += ids_of(shape, sample, i) == NUMBERS;
    if (first == 0 || first > FPS_MAX_TITLES || numeric == 0 || 10 * numeric < 9 * (count - first))
        return 0;
    /* "alice 7" is a record, unless a header follows it. */
    bool is_record = ids_of(shape, sample, first - 1) == MIXED &&
                     sample->records.at[first - 1].count <= fps_record_sample_width(sample, first);
    return is_record ? 0 : first;
}

static bool splits_on_spaces(const struct fps_record_sample *sample)
{
    return sample->tokenizer.dialect.separator[0] == ' ';
}

static bool has_header_width(const struct fps_format_spec *shape,
                             const struct fps_record_sample *sample, size_t index)
{
    size_t count = sample->records.at[index].count;
    if (shape->ragged || index + 1 == sample->records.count)
        return true;
    /* With spaces between fields, any sentence has several. */
    return count >= 2 &&
           (!splits_on_spaces(sample) || count <= fps_record_sample_width(sample, index + 1));
}

/* The first record that is as wide as the data, and so is not plainly a title. */
static size_t first_full(const struct fps_format_spec *shape,
                         const struct fps_record_sample *sample)
{
    size_t width = fps_record_sample_width(sample, 0);
    for (size_t i = 0; !shape->ragged && i < MIN(sample->records.count, FPS_MAX_TITLES); i++) {
        size_t count = sample->records.at[i].count;
        if (splits_on_spaces(sample) ? count == width : count >= 2)
            return i;
    }
    return 0;
}

static bool has_earlier_names(const struct fps_sniff_input *sniff, const struct fps_record *record)
{
    for (size_t role = 0; role < fps_format_spec_id_count(sniff->spec); role++)
        if (fps_layout_find_role(sniff->earlier, role, record) == FPS_NO_COLUMN)
            return false;
    return true;
}

static size_t find_named(const struct fps_sniff_input *sniff,
                         const struct fps_record_sample *sample)
{
    const struct fps_format_spec *shape = sniff->spec;
    for (size_t i = 0; i < MIN(sample->records.count, FPS_MAX_TITLES + 1); i++) {
        const struct fps_record *record = &sample->records.at[i];
        if (has_earlier_names(sniff, record) ||
            (fps_format_spec_is_header(shape, record) && has_header_width(shape, sample, i)))
            return i;
        if (record->count > 1 && ids_of(shape, sample, i) == NUMBERS)
            break;
    }
    return NO_HEADER;
}

static struct fps_field stem_of(struct fps_field id)
{
    while (id.size > 1 && g_ascii_isdigit(id.text[id.size - 1]))
        id.size--;
    return id;
}

static bool are_alike(struct fps_field a, struct fps_field b)
{
    struct fps_field stem = stem_of(a);
    return stem.size < a.size ? fps_field_equal(stem, stem_of(b))
                              : a.size > 0 && fps_field_equal(a, b);
}

/* Whether a field of this record, or its like ("node1", "node7"), is used in a different one. */
static bool recurs(const struct fps_record_sample *sample, size_t index)
{
    const struct fps_record *record = &sample->records.at[index];
    for (size_t i = index + 1; i < sample->records.count; i++) {
        const struct fps_record *later = &sample->records.at[i];
        bool same = later->count == record->count, shares = false;
        for (size_t a = 0; a < MIN(record->count, FPS_MAX_COLUMN_ROLES); a++) {
            same = same && fps_field_equal(record->fields[a], later->fields[a]);
            for (size_t b = 0; b < MIN(later->count, FPS_MAX_COLUMN_ROLES); b++)
                shares |= are_alike(record->fields[a], later->fields[b]);
        }
        if (shares && !same)
            return true;
    }
    return false;
}

/* Whether the record has no numbers, though some column below it has nothing else. */
static bool tops_numeric_column(const struct fps_record_sample *sample, size_t index)
{
    const struct fps_record *record = &sample->records.at[index];
    size_t below = sample->records.count - index - 1;
    bool tops = false;
    for (size_t column = 0; column < record->count && below > 0; column++) {
        if (fps_field_is_number(record->fields[column]))
            return false;
        tops |= record->fields[column].size > 0 &&
                fps_record_sample_count(sample, index + 1, column, fps_field_is_number) == below;
    }
    return tops;
}

static bool fail_unsure(const struct fps_sniff_input *sniff, const struct fps_record *record,
                        GError **error)
{
    return fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": \"%s\" could be a header or a record; "
                    "set input.header to true or false",
                    sniff->name, record->line, fps_record_excerpt(record).text);
}

/* Known names among word ids could still be a record, such as "from to" in a graph of words. */
static bool is_in_doubt(const struct fps_sniff_input *sniff, const struct fps_record_sample *sample,
                        size_t named)
{
    size_t full = first_full(sniff->spec, sample);
    if (full + LIKELY_TITLES < named)
        return true;
    if (tops_numeric_column(sample, named) || has_earlier_names(sniff, &sample->records.at[named]))
        return false;
    for (size_t i = MIN(full, named); i <= named; i++)
        if (recurs(sample, i))
            return true;
    return false;
}

/* For ids that are words, when no line has known names for them all. */
static bool judge_words(const struct fps_sniff_input *sniff, const struct fps_record_sample *sample,
                        size_t *header, GError **error)
{
    const struct fps_format_spec *shape = sniff->spec;
    size_t index = first_full(shape, sample);
    const struct fps_record *record = &sample->records.at[index];
    if (recurs(sample, index))
        return true;
    bool typed = tops_numeric_column(sample, index);
    bool named =
        fps_format_spec_named(shape, record, FPS_HINTED) == fps_format_spec_id_count(shape);
    for (size_t role = 0; role < shape->role_count; role++) {
        enum fps_name_match naming = FPS_UNNAMED;
        fps_column_role_find(&shape->roles[role], record, &naming);
        named |= naming == FPS_NAMED;
    }
    if (typed && named)
        *header = index;
    return typed == named || fail_unsure(sniff, record, error);
}

/* The settings say that there is a header, and no line looks like one. */
static bool take_on_trust(const struct fps_sniff_input *sniff,
                          const struct fps_record_sample *sample, size_t *header, GError **error)
{
    size_t index = first_full(sniff->spec, sample);
    if (sniff->earlier == NULL || sniff->earlier->names == NULL) {
        *header = index;
        return true;
    }
    /* A later file, which may go on where the one with the header stopped. */
    const struct fps_record *record = &sample->records.at[index];
    if (sniff->input->header != FPS_HEADER_PRESENT || recurs(sample, index) ||
        ids_of(sniff->spec, sample, index) == NUMBERS)
        return true;
    return fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": \"%s\" could be a record or another header; give each part "
                    "the same header, or name input.columns in place of input.header",
                    sniff->name, record->line, fps_record_excerpt(record).text);
}

static bool is_promised(const struct fps_sniff_input *sniff)
{
    for (size_t role = 0; role < sniff->spec->role_count; role++)
        if (sniff->spec->roles[role].asked.name != NULL)
            return true;
    return sniff->input->header == FPS_HEADER_PRESENT;
}

/* Words above numbers are no titles if they go on to be used as ids. */
static bool check_titles(const struct fps_sniff_input *sniff,
                         const struct fps_record_sample *sample, size_t count, GError **error)
{
    size_t width = fps_record_sample_width(sample, count);
    for (size_t i = 0; i < count && !is_promised(sniff); i++)
        if (sample->records.at[i].count == width && ids_of(sniff->spec, sample, i) == WORDS &&
            recurs(sample, i))
            return fail_unsure(sniff, &sample->records.at[i], error);
    return true;
}

bool fps_header_detect(const struct fps_sniff_input *sniff, const struct fps_record_sample *sample,
                       struct fps_header_position *heading, GError **error)
{
    *heading = (struct fps_header_position){0};
    if (sniff->input->header == FPS_HEADER_ABSENT)
        return true;
    size_t words = words_above_numbers(sniff->spec, sample);
    size_t header = find_named(sniff, sample);
    if (header != NO_HEADER) {
        if (!is_promised(sniff) && words != header + 1 && is_in_doubt(sniff, sample, header))
            return fail_unsure(sniff, &sample->records.at[header], error);
    } else if (words > 0) {
        if (!check_titles(sniff, sample, words, error))
            return false;
        heading->first = words;
        if (has_header_width(sniff->spec, sample, words - 1))
            header = words - 1;
    } else if (!(is_promised(sniff) ? take_on_trust(sniff, sample, &header, error)
                                    : judge_words(sniff, sample, &header, error))) {
        return false;
    }
    if (header != NO_HEADER)
        *heading = (struct fps_header_position){&sample->records.at[header], header + 1};
    return true;
}
