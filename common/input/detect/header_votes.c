/* Compares each cell of a record with those below it, as evidence for or against a header. */
#include "common/input/detect/steps.h"

enum {
    MIN_TO_CALL_LONELY = 20, /* words below, in a table */
    MIN_IDS_TO_CALL_LONELY = 3,
};

struct comparison {
    const fps_head *head;
    const fps_record_sample *sample;
    size_t index, below;
    bool has_ids;
};

static struct fps_field stem_of(struct fps_field id)
{
    while (id.size > 1 && g_ascii_isdigit(id.text[id.size - 1]))
        id.size--;
    return id;
}

/* Ids such as node1 and node7 are alike. */
static bool are_alike(struct fps_field a, struct fps_field b, bool are_ids)
{
    return fps_field_equal(a, b) ||
           (are_ids && stem_of(a).size < a.size && fps_field_equal(stem_of(a), stem_of(b)));
}

static bool is_copy(const struct fps_record *a, const struct fps_record *b)
{
    for (size_t column = 0; column < MAX(a->count, b->count); column++)
        if (!fps_field_equal(fps_record_field(a, column), fps_record_field(b, column)))
            return false;
    return true;
}

/* Whether another record from `first` on has a cell like that of `row`. An id may be in any of
 * the first columns. A header that comes again does not count. */
static bool recurs(const struct comparison *c, size_t row, size_t column, size_t first)
{
    const struct fps_record *records = c->sample->records.at;
    struct fps_field field = fps_record_field(&records[row], column);
    for (size_t other = first; other < c->sample->records.count; other++) {
        bool is_found = fps_field_equal(field, fps_record_field(&records[other], column));
        for (size_t i = 0; c->has_ids && i < MIN(records[other].count, FPS_MAX_COLUMN_ROLES); i++)
            is_found |= are_alike(field, records[other].fields[i], row == c->index);
        if (is_found && other != row &&
            (row != c->index || records[row].count == 1 ||
             !is_copy(&records[row], &records[other])))
            return true;
    }
    return false;
}

/* How many words below occur only once. */
static size_t count_single(const struct comparison *c, size_t column)
{
    size_t count = 0;
    for (size_t row = c->below; row < c->sample->records.count; row++)
        count += !recurs(c, row, column, c->below);
    return count;
}

/* A word that does not come again, above other words. */
static void vote_on_new_word(const struct comparison *c, size_t column,
                             const struct fps_column_profile *own,
                             const struct fps_column_profile *below, struct fps_header_votes *votes)
{
    uint64_t filled = fps_column_profile_filled(below);
    size_t single = count_single(c, column);
    bool is_unlike = filled >= MIN_IDS_TO_CALL_LONELY &&
                     ((own->with_digits == 0 && below->with_digits == filled) ||
                      (own->sentences == 0 && below->sentences == filled));
    if (filled > 0 && single == c->sample->records.count - c->below && !is_unlike)
        return;
    votes->rare++;
    bool is_lonely = c->has_ids
                         ? filled >= MIN_IDS_TO_CALL_LONELY && (is_unlike || 4 * single <= filled)
                         : filled >= MIN_TO_CALL_LONELY && single == 0;
    if (is_lonely && votes->lonely++ == 0 && votes->odd == 0)
        votes->suspect = column;
}

static void vote(const struct comparison *c, size_t column, struct fps_header_votes *votes)
{
    char *const *missing = c->head->input->missing;
    struct fps_column_profile own = {0};
    fps_column_profile_add(&own, fps_record_sample_field(c->sample, c->index, column), missing);
    if (own.words + own.dates + own.with_unit == 0) {
        votes->numbers += own.numbers;
        return;
    }
    struct fps_column_profile below = fps_column_profile_of(c->sample, c->below, column, missing);
    uint64_t alike = own.words > 0 ? below.words : own.dates > 0 ? below.dates : below.with_unit;
    uint64_t typed = below.numbers + below.dates - (own.words > 0 ? 0 : alike);
    bool is_odd = typed > 0 && typed >= (c->has_ids ? 9 : 1) * below.words;
    if ((own.words == 0 && alike > 0) || (own.sentences > 0 && below.sentences > 0) ||
        ((c->has_ids || !is_odd) && recurs(c, c->index, column, c->index + 1))) {
        votes->familiar++;
    } else if (is_odd) {
        votes->suspect = votes->odd++ == 0 ? column : votes->suspect;
        votes->mixed += below.words > 0;
    } else {
        vote_on_new_word(c, column, &own, &below, votes);
    }
}

struct fps_header_votes fps_header_votes_of(const fps_head *head, const fps_record_sample *sample,
                                            size_t index, size_t below)
{
    struct comparison c = {head, sample, index, below,
                           fps_format_spec_has(head->spec, FPS_ROLE_ID)};
    struct fps_header_votes votes = {0};
    for (size_t column = 0; column < sample->records.at[index].count; column++)
        vote(&c, column, &votes);
    return votes;
}
