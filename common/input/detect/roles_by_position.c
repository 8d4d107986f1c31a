/* Where no name shows them, the ids come first and then the number. That guess stands only if the
 * values fit it, and if no spare column fits as well. */
#include "common/input/detect/placement.h"

#include <math.h>

enum {
    MAX_RATING_VALUES = 11, /* from 0 to 10, or half stars */
    MIN_DOUBTED_COUNTER = 20,
};

/* The ends of edges share at least this much of their values, unless the sample is too small a
 * part of the graph to show it. */
#define CLEAR_OVERLAP 0.3
#define SOME_OVERLAP 0.05
#define LIST_OVERLAP 0.5 /* of all vertices with one column of their neighbours */

static bool is_time(const fps_head *head, size_t column)
{
    return fps_column_profile_type(&head->profiles[column]) == FPS_COLUMN_DATE ||
           (head->names != NULL && fps_name_is_time(head->names[column]));
}

/* A row counter, or ids of the records themselves. */
static bool is_row_id(const fps_head *head, size_t column)
{
    return fps_record_sample_is_counter(&head->sample, column) ||
           (head->names != NULL && column == 0 && fps_name_is_like_id(head->names[column]) &&
            fps_head_is_distinct(head, column));
}

/* Leaves out a spreadsheet's empty margin, a data frame's index, and spare columns of times. */
static void list_free(struct placement *p, bool by_name)
{
    const fps_head *head = p->head;
    size_t times = 0;
    for (size_t column = 0; column < head->width; column++) {
        bool is_margin = p->free.count == 0 && head->sample.records.count > 0 &&
                         (head->names == NULL || *head->names[column] == '\0') &&
                         fps_record_sample_distinct(&head->sample, 0, column) == 0;
        if (!is_margin && !fps_roles_take(head->spec, p->given.columns, column) &&
            (head->names == NULL || !fps_name_is_row_number(head->names[column], column))) {
            *fps_list_add(p->free) = column;
            times += is_time(head, column);
        }
    }
    size_t kept = 0;
    bool drops_times = by_name || p->free.count - times >= p->required;
    FPS_EACH (column, p->free)
        if (!drops_times || !is_time(head, *column))
            p->free.at[kept++] = *column;
    p->free.count = kept;
}

static bool are_same(const choice *a, const choice *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static bool fail_role(const struct placement *p, size_t index, GError **error)
{
    return fps_role_fail(p->head, p->roles[index], error);
}

/* Every free column has a role, so the values can only put them in another order. */
static bool place_all(const struct placement *p, choice *c, GError **error)
{
    const fps_head *head = p->head;
    choice fitting;
    *c = fps_placement_in_order(p, 0);
    size_t last = p->role_count - 1, *number = &c->columns[p->roles[last]];
    if (role_at(p, last)->kind != FPS_ROLE_NUMBER || *number >= head->width)
        return true;
    if (fps_column_profile_is_times(&head->profiles[*number])) {
        *number = FPS_NO_COLUMN;
        return last >= p->required || fail_role(p, last, error);
    }
    if (fps_placement_by_fit(p, 0, &fitting) && !are_same(&fitting, c) &&
        (head->spec->shares_ids
             ? overlap_of(p, &fitting) > overlap_of(p, c)
             : distinct_in(p, fitting.columns[p->roles[last]]) < distinct_in(p, *number)))
        return fail_role(p, 0, error);
    /* "0,27,116" may be a row number, a user and an item, or a user, an item and a count. */
    return last < p->required || head->sample.records.count < MIN_DOUBTED_COUNTER ||
           !is_row_id(head, p->free.at[0]) || !fps_role_fits(head, role_at(p, 0), *number) ||
           distinct_in(p, *number) <= MAX_RATING_VALUES || fail_role(p, 0, error);
}

/* Whether each target is below its source, as in a tree that is numbered in order, or most are the
 * next number, as in a path. */
static bool is_like_tree_or_path(const fps_head *head, const choice *c)
{
    size_t below = 0, next = 0, count = head->sample.records.count;
    FPS_EACH (record, head->sample.records) {
        double source = 0, target = 0;
        if (fps_field_real(fps_record_field(record, c->columns[0]), '.', &source) &&
            fps_field_real(fps_record_field(record, c->columns[1]), '.', &target)) {
            below += target < source;
            next += target == source + 1;
        }
    }
    return below == count || next + 1 >= count;
}

/* KONECT's files, which begin with a per cent sign, never number their lines. */
static bool is_konect(const fps_head *head)
{
    return head->names == NULL && head->spec->shares_ids && *head->preamble.start == '%' &&
           head->preamble.end > head->preamble.start;
}

/* The sources of a path or a ring count up too. Sets `first` past the first column if that numbers
 * the records. */
static bool skip_row_ids(const struct placement *p, size_t *first, GError **error)
{
    const fps_head *head = p->head;
    size_t column = p->free.at[0];
    bool is_id = is_row_id(head, column) && !is_konect(head);
    choice without, with = fps_placement_in_order(p, 0);
    if ((!is_id && !fps_column_profile_is_timestamps(&head->profiles[column])) ||
        !fps_placement_by_fit(p, 1, &without))
        return true;
    double ours = head->spec->shares_ids ? overlap_of(p, &with) : 0;
    double theirs = head->spec->shares_ids ? overlap_of(p, &without) : 1;
    if (!is_id)
        return theirs <= ours || fail_role(p, 0, error);
    const struct fps_column_profile *target = &head->profiles[without.columns[1]];
    bool is_constant = head->spec->shares_ids && distinct_in(p, without.columns[1]) == 1;
    if (head->spec->shares_ids && fps_column_profile_is_timestamps(target) &&
        !fps_column_profile_is_timestamps(&head->profiles[without.columns[0]]))
        return true;
    if (is_constant && ours >= CLEAR_OVERLAP && (target->max == 1 || ours == 1))
        return true;
    if (is_constant && target->max == 1 && head->names == NULL) /* weights, or a star */
        return fail_role(p, 0, error);
    *first = 1;
    return ours < CLEAR_OVERLAP || ours <= (is_like_tree_or_path(head, &with) ? 1 : 2) * theirs ||
           fail_role(p, 0, error);
}

/* In "ann knows bo" and "2001 ann bo", the first two columns share no word, and two others do. */
static void prefer_shared_words(struct placement *p, size_t first)
{
    choice ordered = fps_placement_in_order(p, first), other = ordered;
    if (overlap_of(p, &ordered) > 0 ||
        fps_placement_other_ends(p, first, &ordered, &other) < SOME_OVERLAP ||
        is_whole(p->head, other.columns[0]))
        return;
    size_t kept = first;
    for (size_t at = first; at < p->free.count; at++)
        if (p->free.at[at] >= other.columns[1] || p->free.at[at] == other.columns[0])
            p->free.at[kept++] = p->free.at[at];
    p->free.count = kept;
}

static bool never_falls(const fps_head *head, size_t column)
{
    double last = -INFINITY, value = 0;
    FPS_EACH (record, head->sample.records) {
        if (!fps_field_real(fps_record_field(record, column), '.', &value) || value < last)
            return false;
        last = value;
    }
    return true;
}

/* Without a header, whether the values speak against the ends of `c`. The head of a sorted file has
 * few values of one end, which weights may share by chance. So only a first column that rises, as
 * times do, is doubted. */
static bool are_ends_doubtful(const struct placement *p, size_t first, const choice *c)
{
    choice other = *c;
    double theirs = fps_placement_other_ends(p, first, c, &other), ours = overlap_of(p, c);
    if (!is_whole(p->head, c->columns[1]))
        return distinct_in(p, c->columns[1]) == 1 &&
               fps_placement_has_alternative(p, first, c, 1) && ours == 0;
    if (first == 0)
        return !is_konect(p->head) && ours == 0 && theirs >= CLEAR_OVERLAP &&
               other.columns[0] != c->columns[0] && never_falls(p->head, c->columns[0]);
    /* Each vertex of an adjacency list may have three neighbours. */
    for (size_t at = 1; at < p->free.count; at++)
        if (fps_record_sample_overlap(&p->head->sample, p->free.at[0], p->free.at[at]) <
            LIST_OVERLAP)
            return false;
    return p->free.count > 3 && p->head->sample.records.count >= MIN_DOUBTED_COUNTER;
}

static bool place_among_spare(struct placement *p, choice *c, GError **error)
{
    const fps_head *head = p->head;
    size_t first = 0;
    if (!skip_row_ids(p, &first, error))
        return false;
    bool compares_ends = head->spec->shares_ids && p->role_count > 1 && p->roles[1] == 1;
    if (compares_ends)
        prefer_shared_words(p, first);
    choice ordered = fps_placement_in_order(p, first), other;
    bool has_fit = fps_placement_by_fit(p, first, c);
    if (head->names == NULL && compares_ends && are_ends_doubtful(p, first, &ordered))
        return fail_role(p, 0, error);
    if (head->names == NULL && (!has_fit || are_same(c, &ordered))) {
        struct placement leading = *p;
        leading.free.at += first;
        leading.free.count = p->role_count;
        *c = ordered;
        return has_fit || place_all(&leading, c, error);
    }
    if (head->names == NULL || !has_fit)
        return fail_role(p, 0, error);
    if (compares_ends && fps_placement_other_ends(p, first, c, &other) >= overlap_of(p, c))
        return fail_role(p, 0, error);
    for (size_t i = compares_ends ? 2 : 0; i < p->role_count; i++)
        if (fps_placement_has_alternative(p, first, c, i))
            return fail_role(p, i, error);
    return true;
}

/* R writes row names without a name for them, which shifts every name by one. */
static bool check_alignment(const fps_head *head, GError **error)
{
    return head->names == NULL || *head->names[head->width - 1] != '\0' ||
           *head->names[0] == '\0' || fps_column_is_set(&head->spec->roles[0].asked) ||
           head->profiles[0].min != 1 || !fps_head_is_distinct(head, 0) ||
           head->profiles[0].max != (double)head->sample.records.count ||
           fps_fail(error, FPS_INVALID,
                    "the header is one name short, and column 1 could be row numbers or ids; "
                    "give input.columns as numbers");
}

static bool place(struct placement *p, bool by_name, choice *c, GError **error)
{
    const fps_head *head = p->head;
    size_t rows = p->given.columns[0];
    if ((rows == FPS_NO_COLUMN || (rows == 0 && by_name)) && p->given.columns[1] == FPS_NO_COLUMN &&
        fps_head_is_matrix(head, p->role_count + (rows == 0)))
        return fps_fail(error, FPS_INVALID,
                        "this looks like a matrix, with a row for each %s and a column for each "
                        "%s; write its entries one on a line, or if they are, set input.columns",
                        head->spec->roles[0].key, head->spec->roles[1].key);
    list_free(p, by_name);
    if (by_name && p->free.count < p->required)
        return fail_role(p, p->free.count, error);
    return p->free.count > p->role_count ? place_among_spare(p, c, error) : place_all(p, c, error);
}

bool fps_roles_assign_by_position(const fps_head *head, size_t *columns, bool by_name,
                                  GError **error)
{
    struct placement p = {.head = head};
    memcpy(p.given.columns, columns, sizeof p.given.columns);
    for (size_t role = 0; role < head->spec->role_count; role++) {
        const struct fps_column_role *spec = &head->spec->roles[role];
        if (columns[role] == FPS_NO_COLUMN && spec->kind != FPS_ROLE_EXTRA &&
            !(spec->is_optional && by_name)) {
            p.roles[p.role_count++] = role;
            p.required += !spec->is_optional;
        }
    }
    choice chosen = p.given;
    bool ok =
        check_alignment(head, error) && (p.role_count == 0 || place(&p, by_name, &chosen, error));
    memcpy(columns, chosen.columns, sizeof chosen.columns);
    fps_list_clear(p.free);
    return ok;
}
