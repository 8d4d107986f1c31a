/* The ways in which the roles that no name shows can be given to the free columns. */
#pragma once

#include "common/input/detect/roles.h"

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

static inline const struct fps_column_role *role_at(const struct placement *p, size_t index)
{
    return &p->head->spec->roles[p->roles[index]];
}

static inline bool is_whole(const fps_head *head, size_t column)
{
    const struct fps_column_profile *profile = &head->profiles[column];
    return 2 * profile->numbers > fps_column_profile_filled(profile);
}

static inline double overlap_of(const struct placement *p, const choice *c)
{
    return fps_record_sample_overlap(&p->head->sample, c->columns[0], c->columns[1]);
}

static inline size_t distinct_in(const struct placement *p, size_t column)
{
    return fps_record_sample_distinct(&p->head->sample, 0, column);
}

/* The free columns in order from the one at `first`. A required role may be past the last. */
choice fps_placement_in_order(const struct placement *p, size_t first);

/* Gives each role the first free column from the one at `first` that fits it. */
bool fps_placement_by_fit(const struct placement *p, size_t first, choice *c);

/* Whether a column that `c` leaves out could take the place of one in it. */
bool fps_placement_has_alternative(const struct placement *p, size_t first, const choice *c,
                                   size_t index);

/* The ends of an edge are the two columns that share the most values. Returns the overlap of the
 * best pair but that of `c`, or -1 if no other fits. */
double fps_placement_other_ends(const struct placement *p, size_t first, const choice *c,
                                choice *best);
