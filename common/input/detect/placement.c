#include "common/input/detect/placement.h"

enum {
    MAX_COMPARED_COLUMNS = 16
};

choice fps_placement_in_order(const struct placement *p, size_t first)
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

bool fps_placement_by_fit(const struct placement *p, size_t first, choice *c)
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

bool fps_placement_has_alternative(const struct placement *p, size_t first, const choice *c,
                                   size_t index)
{
    choice rest = *c;
    rest.columns[p->roles[index]] = FPS_NO_COLUMN;
    for (size_t at = first; at < p->free.count; at++)
        if (p->free.at[at] != c->columns[p->roles[index]] && fits(p, &rest, index, p->free.at[at]))
            return true;
    return false;
}

double fps_placement_other_ends(const struct placement *p, size_t first, const choice *c,
                                choice *best)
{
    double most = -1;
    size_t end = MIN(p->free.count, first + MAX_COMPARED_COLUMNS);
    for (size_t a = first; a < end; a++) {
        for (size_t b = a + 1; b < end; b++) {
            choice other = {{p->free.at[a], FPS_NO_COLUMN, FPS_NO_COLUMN, FPS_NO_COLUMN}};
            if (!fps_role_fits(p->head, role_at(p, 0), p->free.at[a]) ||
                !fits(p, &other, 1, p->free.at[b]))
                continue;
            other.columns[1] = p->free.at[b];
            double overlap = overlap_of(p, &other);
            if (memcmp(&other, c, 2 * sizeof(size_t)) != 0 && overlap > most) {
                most = overlap;
                *best = other;
            }
        }
    }
    return most;
}
