/* Where no name shows them, the ids come first and then the number. That guess stands only if the
 * values fit it, and if no spare column fits as well. */
#include "common/input/detect/roles.h"

enum {
    MAX_COMPARED_COLUMNS = 16,
    MAX_RATING_VALUES = 11, /* from 0 to 10, or half stars */
    MIN_DOUBTED_COUNTER = 20,
};

/* The ends of edges share at least this much of their values, unless the sample is too small a
 * part of the graph to show it. */
#define CLEAR_OVERLAP 0.3

typedef struct choice {
    size_t columns[FPS_MAX_COLUMN_ROLES];
} choice;

struct placement {
    const fps_head *head;
    choice given;
    size_t roles[FPS_MAX_COLUMN_ROLES], role_count; /* that are to be filled */
    size_t required;                                /* the first of them */
    FPS_LIST(size_t) free;
};

static const struct fps_column_role *role_at(const struct placement *p, size_t index)
{
    return &p->head->spec->roles[p->roles[index]];
}

static bool is_whole(const fps_head *head, size_t column)
{
    const struct fps_column_profile *profile = &head->profiles[column];
    return 2 * profile->numbers > fps_column_profile_filled(profile);
}

static bool is_time(const fps_head *head, size_t column)
{
    return fps_column_profile_type(&head->profiles[column]) == FPS_COLUMN_DATE ||
           (head->names != NULL &&
            fps_name_has(head->names[column],
                         FPS_WORDS("timestamp", "time", "date", "datetime", "ts")));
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

/* The free columns in order from the one at `first`. A required role may be past the last. */
static choice in_order(const struct placement *p, size_t first)
{
    choice c = p->given;
    for (size_t i = 0; i < p->role_count; i++)
        c.columns[p->roles[i]] = first + i < p->free.count ? p->free.at[first + i]
                                 : i < p->required ? p->head->width + first + i - p->free.count
                                                   : FPS_NO_COLUMN;
    return c;
}

static bool fits(const struct placement *p, const choice *c, size_t index, size_t column)
{
    const fps_head *head = p->head;
    size_t other_end = head->spec->shares_ids && p->roles[index] < 2
                           ? c->columns[1 - p->roles[index]]
                           : FPS_NO_COLUMN;
    return !fps_roles_take(head->spec, c->columns, column) &&
           fps_role_fits(head, role_at(p, index), column) &&
           (other_end == FPS_NO_COLUMN || is_whole(head, other_end) == is_whole(head, column));
}

/* Gives each role the first free column from the one at `first` that fits it. */
static bool by_fit(const struct placement *p, size_t first, choice *c)
{
    *c = p->given;
    for (size_t i = 0; i < p->role_count; i++) {
        size_t at = first;
        while (at < p->free.count && !fits(p, c, i, p->free.at[at]))
            at++;
        if (at == p->free.count)
            return false;
        c->columns[p->roles[i]] = p->free.at[at];
    }
    return true;
}

static bool are_same(const choice *a, const choice *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static double overlap_of(const struct placement *p, const choice *c)
{
    return fps_record_sample_overlap(&p->head->sample, c->columns[0], c->columns[1]);
}

static size_t distinct_in(const struct placement *p, size_t column)
{
    return fps_record_sample_distinct(&p->head->sample, 0, column);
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
    *c = in_order(p, 0);
    size_t last = p->role_count - 1, *number = &c->columns[p->roles[last]];
    if (role_at(p, last)->kind != FPS_ROLE_NUMBER || *number >= head->width)
        return true;
    if (fps_column_profile_is_timestamps(&head->profiles[*number])) {
        *number = FPS_NO_COLUMN;
        return last >= p->required || fail_role(p, last, error);
    }
    if (by_fit(p, 0, &fitting) && !are_same(&fitting, c) &&
        (head->spec->shares_ids
             ? overlap_of(p, &fitting) > overlap_of(p, c)
             : distinct_in(p, fitting.columns[p->roles[last]]) < distinct_in(p, *number)))
        return fail_role(p, 0, error);
    /* "0,27,116" may be a row number, a user and an item, or a user, an item and a count. */
    return last < p->required || head->sample.records.count < MIN_DOUBTED_COUNTER ||
           !is_row_id(head, p->free.at[0]) || !fps_role_fits(head, role_at(p, 0), *number) ||
           distinct_in(p, *number) <= MAX_RATING_VALUES || fail_role(p, 0, error);
}

/* The sources of a path or a ring count up too. Sets `first` past the first column if that numbers
 * the records. */
static bool skip_row_ids(const struct placement *p, size_t *first, GError **error)
{
    const fps_head *head = p->head;
    size_t column = p->free.at[0];
    bool is_id = is_row_id(head, column);
    choice without, with = in_order(p, 0);
    if ((!is_id && !fps_column_profile_is_timestamps(&head->profiles[column])) ||
        !by_fit(p, 1, &without))
        return true;
    double ours = head->spec->shares_ids ? overlap_of(p, &with) : 0;
    double theirs = head->spec->shares_ids ? overlap_of(p, &without) : 1;
    if (!is_id)
        return theirs <= ours || fail_role(p, 0, error);
    const struct fps_column_profile *target = &head->profiles[without.columns[1]];
    if (ours >= CLEAR_OVERLAP && distinct_in(p, without.columns[1]) == 1 &&
        (target->max == 1 || ours == 1))
        return true;
    *first = 1;
    return ours < CLEAR_OVERLAP || ours <= 2 * theirs || fail_role(p, 0, error);
}

/* Whether a column that `c` leaves out could take the place of one in it. */
static bool has_alternative(const struct placement *p, size_t first, const choice *c, size_t index)
{
    choice rest = *c;
    rest.columns[p->roles[index]] = FPS_NO_COLUMN;
    for (size_t at = first; at < p->free.count; at++)
        if (p->free.at[at] != c->columns[p->roles[index]] && fits(p, &rest, index, p->free.at[at]))
            return true;
    return false;
}

/* The ends of an edge are the two columns that share the most values. */
static bool has_clear_ends(const struct placement *p, size_t first, const choice *c)
{
    double ours = overlap_of(p, c);
    size_t end = MIN(p->free.count, first + MAX_COMPARED_COLUMNS);
    for (size_t a = first; a < end; a++) {
        for (size_t b = a + 1; b < end; b++) {
            choice other = {{p->free.at[a], FPS_NO_COLUMN, FPS_NO_COLUMN, FPS_NO_COLUMN}};
            if (!fps_role_fits(p->head, role_at(p, 0), p->free.at[a]) ||
                !fits(p, &other, 1, p->free.at[b]))
                continue;
            other.columns[1] = p->free.at[b];
            if (memcmp(&other, c, 2 * sizeof(size_t)) != 0 && overlap_of(p, &other) >= ours)
                return false;
        }
    }
    return true;
}

static bool place_among_spare(const struct placement *p, choice *c, GError **error)
{
    const fps_head *head = p->head;
    size_t first = 0;
    if (!skip_row_ids(p, &first, error))
        return false;
    choice ordered = in_order(p, first);
    bool has_fit = by_fit(p, first, c);
    if (head->names == NULL && (!has_fit || are_same(c, &ordered))) {
        struct placement leading = *p;
        leading.free.at += first;
        leading.free.count = p->role_count;
        *c = ordered;
        return has_fit || place_all(&leading, c, error);
    }
    if (head->names == NULL || !has_fit)
        return fail_role(p, 0, error);
    bool compares_ends = head->spec->shares_ids && p->role_count > 1 && p->roles[1] == 1;
    if (compares_ends && !has_clear_ends(p, first, c))
        return fail_role(p, 0, error);
    for (size_t i = compares_ends ? 2 : 0; i < p->role_count; i++)
        if (has_alternative(p, first, c, i))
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
    if (p->given.columns[0] == FPS_NO_COLUMN && p->given.columns[1] == FPS_NO_COLUMN &&
        fps_head_is_matrix(head, p->role_count))
        return fps_fail(error, FPS_INVALID,
                        "this looks like a matrix, with a row for each %s and a column for each "
                        "%s; write its entries one on a line, or if they are, set input.columns",
                        role_at(p, 0)->key, role_at(p, 1)->key);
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
