/* Tells titles and a header from records. A line is a header if it has the names that are looked
 * for, or if it is unlike the records below it. An id can be any word, so there it takes more. A
 * line that could be either is an error. */
#include "common/input/detect/steps.h"

enum {
    MIN_RECORDS_BELOW_TITLES = 3 /* to show that a line of full width is no record */
};

struct detector {
    fps_head *head;
    const fps_record_sample *sample;
    bool has_ids;
    struct fps_usual_width usual;
    size_t body; /* the first record of full width that has a number or a date; or 0 */
};

static const struct fps_record *record_at(const struct detector *d, size_t index)
{
    return &d->sample->records.at[index];
}

static size_t below_of(const struct detector *d, size_t index)
{
    return MAX(index + 1, d->body);
}

static struct fps_header_votes votes_at(const struct detector *d, size_t index)
{
    return fps_header_votes_of(d->head, d->sample, index, below_of(d, index));
}

/* Whether a line has the width of a title. With spaces between fields, any sentence has several. */
static bool has_title_width(const struct detector *d, size_t index)
{
    const struct fps_record *record = record_at(d, index);
    size_t width = d->usual.written;
    if (d->head->spec->is_ragged || d->head->spec->is_verbatim ||
        index + 1 == d->sample->records.count)
        return false;
    bool is_alone = record->count == 1 && width > 1 && (width > 2 || record->written == 1);
    bool is_sparse = d->usual.filled > 3 && 2 * record->count <= d->usual.filled;
    bool is_sentence = *d->sample->tokenizer.dialect.separator == ' ' && record->count > width;
    return is_alone || is_sparse || is_sentence || record->written + 1 < width;
}

static size_t find_body(const struct detector *d)
{
    for (size_t i = 0; i < MIN(d->sample->records.count, FPS_MAX_TITLES + 2); i++) {
        struct fps_column_profile cells = {0};
        for (size_t column = 0; column < record_at(d, i)->count; column++)
            fps_column_profile_add(&cells, record_at(d, i)->fields[column], NULL);
        if (cells.numbers + cells.dates > 0 && !has_title_width(d, i))
            return i;
    }
    return 0;
}

/* "alice bob" above other words is an edge, unless its words are names or unlike all other ids. */
static enum fps_header_verdict judge_ids(const struct detector *d, const struct fps_record *record,
                                         struct fps_header_votes votes)
{
    if (votes.odd > votes.numbers + votes.familiar)
        return votes.numbers + votes.familiar == 0 && votes.mixed < votes.odd ? FPS_VERDICT_HEADER
                                                                              : FPS_VERDICT_UNSURE;
    bool is_named = fps_header_match_roles(d->head, record) >= FPS_HINTED;
    for (size_t role = 0; role < d->head->spec->role_count; role++)
        is_named |= fps_column_role_match_any(&d->head->spec->roles[role], record) == FPS_NAMED;
    return votes.numbers + votes.familiar == 0 && (is_named || votes.lonely >= 2)
               ? FPS_VERDICT_UNSURE
               : FPS_VERDICT_RECORD;
}

static enum fps_header_verdict judge_votes(const struct detector *d,
                                           const struct fps_record *record,
                                           struct fps_header_votes votes)
{
    size_t usual = votes.numbers + votes.familiar;
    if (d->has_ids)
        return judge_ids(d, record, votes);
    /* A document may be any words, and have a rare label. */
    if (fps_format_spec_has(d->head->spec, FPS_ROLE_TEXT))
        return usual == 0 && record->count > 1 &&
                       (votes.odd + votes.lonely > 0 ||
                        (votes.rare > 1 && d->sample->records.count > MIN_RECORDS_BELOW_TITLES) ||
                        fps_header_match_roles(d->head, record) >= FPS_HINTED)
                   ? FPS_VERDICT_HEADER
                   : FPS_VERDICT_RECORD;
    bool is_new = d->head->known == NULL;
    if (votes.odd > usual || (is_new && usual == 0 && votes.rare > 0))
        return FPS_VERDICT_HEADER;
    return votes.odd > 0 || (is_new && votes.lonely > 0 && votes.familiar == 0)
               ? FPS_VERDICT_UNSURE
               : FPS_VERDICT_RECORD;
}

static bool fail_unsure(const struct detector *d, const struct fps_record *record,
                        const struct fps_header_votes *votes, GError **error)
{
    if (votes == NULL || d->has_ids)
        return fps_fail(error, FPS_INVALID,
                        "\"%s\" could be a header or a record; set input.header to true or false",
                        fps_record_excerpt(record).text);
    return fps_fail(error, FPS_INVALID,
                    "\"%s\" is %s (column %zu), but the rest of the line looks like a record; "
                    "if it is a header, set input.header to true%s",
                    fps_field_excerpt(record->fields[votes->suspect]).text,
                    votes->odd > 0 ? "not a number" : "unlike the words below it",
                    votes->suspect + 1, votes->odd > 0 ? "" : ", and otherwise to false");
}

/* The names of a site's columns go to the server, so they must not be a record. */
static bool check_shareable(const fps_head *head, struct fps_header_votes votes, GError **error)
{
    bool is_told = head->input->header == FPS_HEADER_PRESENT;
    if (!head->is_private || votes.odd > 0 || (is_told && votes.numbers + votes.familiar == 0))
        return true;
    return fps_fail(error, FPS_CONFLICT,
                    "its first line could be a record, and so is not shared as a header; %s",
                    is_told ? "if it is a header, give input.columns.label as a name"
                            : "set input.header");
}

/* The settings promise a header, but a later part may go on where the one with the header ended. */
static bool judge_promised(const struct detector *d, const struct fps_record *record,
                           struct fps_header_votes votes, bool *is_header, GError **error)
{
    const fps_known_columns *known = d->head->known;
    *is_header = known == NULL || known->names == NULL || votes.odd > 0;
    if (*is_header || votes.numbers + votes.familiar > 0)
        return true;
    return fps_fail(error, FPS_INVALID,
                    "\"%s\" could be a record or another header; give each part the same header, "
                    "or name input.columns in place of input.header",
                    fps_record_excerpt(record).text);
}

/* For a line that has none of the names that are looked for. */
static bool judge(const struct detector *d, size_t index, bool *is_header, GError **error)
{
    const struct fps_record *record = record_at(d, index);
    bool is_told = d->head->input->header == FPS_HEADER_PRESENT;
    enum fps_header_verdict counting = fps_header_judge_sequence(d->head, d->sample, index);
    *is_header = counting == FPS_VERDICT_HEADER || (counting == FPS_VERDICT_UNSURE && is_told);
    if (counting != FPS_VERDICT_RECORD)
        return *is_header || fail_unsure(d, record, NULL, error);
    struct fps_header_votes votes = votes_at(d, index);
    enum fps_header_verdict verdict = judge_votes(d, record, votes);
    *is_header = verdict == FPS_VERDICT_HEADER;
    if (is_told ? !judge_promised(d, record, votes, is_header, error)
                : verdict == FPS_VERDICT_UNSURE && !fail_unsure(d, record, &votes, error))
        return false;
    return !*is_header || check_shareable(d->head, votes, error);
}

/* Whether a line has only words where the records have numbers, as titles and lines of units do. */
static bool is_all_odd(const struct detector *d, size_t index)
{
    if (below_of(d, index) + MIN_RECORDS_BELOW_TITLES > d->sample->records.count)
        return false;
    struct fps_header_votes votes = votes_at(d, index);
    return votes.odd > (votes.rare > 0 ? 1U : 0U) && votes.mixed == 0 &&
           votes.numbers + votes.familiar == 0;
}

/* The first line with known names and nothing but titles above it, or SIZE_MAX. */
static size_t find_named(const struct detector *d)
{
    for (size_t i = 0; i < MIN(d->sample->records.count, FPS_MAX_TITLES + 1); i++) {
        const struct fps_record *record = record_at(d, i);
        bool is_title = has_title_width(d, i);
        if ((!is_title || (d->has_ids && record->count > 1 && record->count < d->usual.written)) &&
            (record->count > 1 || !d->head->spec->is_verbatim) &&
            fps_header_has_names(d->head, d->sample, record))
            return i;
        if (is_title)
            continue;
        struct fps_header_votes votes = votes_at(d, i);
        bool may_be_title =
            votes.numbers + votes.familiar > 0
                ? record->count < d->usual.filled && i == 0
                : votes.odd > 0 || record->count < d->usual.filled || (d->has_ids && i < 2);
        if (!may_be_title)
            break;
    }
    return SIZE_MAX;
}

/* "from to" can also be an edge in a graph of words. */
static bool check_named(const struct detector *d, size_t index, GError **error)
{
    const struct fps_record *record = record_at(d, index);
    if (!d->has_ids || d->head->input->header == FPS_HEADER_PRESENT ||
        fps_header_has_expected_names(d->head, record))
        return true;
    struct fps_header_votes votes = votes_at(d, index);
    return votes.odd > 0 || votes.familiar == 0 || fail_unsure(d, record, NULL, error);
}

static size_t count_names(const struct fps_record *record)
{
    size_t count = record->fields[0].size > 0;
    for (size_t column = 1; column < record->count; column++)
        count += record->fields[column].size > 0 &&
                 !fps_field_equal(record->fields[column], record->fields[column - 1]);
    return count;
}

/* Passes further lines of names or units. Unless the header is named, it is the line with the most
 * names, since titles of groups of columns have fewer. */
static struct fps_header_position extend_header(const struct detector *d, size_t index,
                                                bool is_named)
{
    struct fps_header_position position = {record_at(d, index), index + 1};
    for (; position.first < d->body && is_all_odd(d, position.first); position.first++)
        if (!is_named && count_names(record_at(d, position.first)) >= count_names(position.header))
            position.header = record_at(d, position.first);
    return position;
}

/* SNAP and NumPy put the names in the last comment. */
static bool is_commented_header(const struct detector *d, const struct fps_record *comment)
{
    if (comment == NULL || comment->error != NULL || comment->written != d->usual.written)
        return false;
    for (size_t column = 0; column < comment->count; column++)
        if (fps_field_is_number(comment->fields[column]))
            return false;
    if (fps_header_has_names(d->head, d->sample, comment))
        return true;
    struct fps_header_votes first = votes_at(d, 0);
    bool is_prose = *d->sample->tokenizer.dialect.separator == ' ' || comment->written < 3;
    return first.odd == 0 && first.numbers > 0 &&
           (!is_prose || d->head->input->header == FPS_HEADER_PRESENT) &&
           (!d->head->is_private || first.numbers == comment->count);
}

bool fps_header_detect(fps_head *head, const fps_record_sample *sample,
                       const struct fps_record *comment, struct fps_header_position *position,
                       GError **error)
{
    struct detector d = {head, sample, fps_format_spec_has(head->spec, FPS_ROLE_ID),
                         .usual = fps_record_sample_width(sample, sample->records.count > 1)};
    d.body = find_body(&d);
    *position = (struct fps_header_position){0};
    head->line = sample->records.at->line;
    if (head->input->header == FPS_HEADER_ABSENT)
        return true;
    size_t named = find_named(&d), index = 0;
    if (named != SIZE_MAX) {
        head->line = record_at(&d, named)->line;
        *position = extend_header(&d, named, true);
        return check_named(&d, named, error);
    }
    if (is_commented_header(&d, comment)) {
        position->header = comment;
        return true;
    }
    while (index < FPS_MAX_TITLES &&
           (has_title_width(&d, index) || (record_at(&d, index)->count < d.usual.filled &&
                                           index + 1 >= d.body && is_all_odd(&d, index + 1))))
        index++;
    bool is_header = false;
    head->line = record_at(&d, index)->line;
    if (!judge(&d, index, &is_header, error))
        return false;
    if (is_header)
        *position = extend_header(&d, index, false);
    /* Without a header, a short line is a title only if it starts with a word above numbers. */
    while (!is_header && position->first < index && votes_at(&d, position->first).odd > 0 &&
           votes_at(&d, position->first).suspect == 0)
        position->first++;
    return true;
}
