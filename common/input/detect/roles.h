/* Gives each role of a format its column: from input.columns, then by name, and then by position
 * and values. */
#pragma once

#include "common/input/detect/head.h"

/* The columns of a file's roles. Starts as zeros. */
typedef struct fps_roles {
    size_t columns[FPS_MAX_COLUMN_ROLES];
    char **names; /* of the file's columns, or NULL */
    size_t width; /* 0 until a file was seen */
} fps_roles;

/* Replaces `roles`, which are those of the part before, and sets the widths that the head's layout
 * accepts. */
bool fps_roles_assign(fps_roles *roles, fps_head *head, GError **error);

void fps_roles_clear(fps_roles *roles);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_roles, fps_roles_clear)

/* For the files that assign roles. */

static inline bool fps_roles_take(const struct fps_format_spec *spec, const size_t *columns,
                                  size_t column)
{
    for (size_t role = 0; role < spec->role_count; role++)
        if (columns[role] == column)
            return true;
    return false;
}

/* Whether the values of a column can be those of the role. An id is no fraction or date, and a
 * weight or rating is a number and no time. */
bool fps_role_fits(const fps_head *head, const struct fps_column_role *role, size_t column);

/* Fails, with the setting that names the role's column. */
bool fps_role_fail(const fps_head *head, size_t role, GError **error);

/* Fills the ids and numbers that `columns` lacks. `by_name` says that names found other roles. */
bool fps_roles_assign_by_position(const fps_head *head, size_t *columns, bool by_name,
                                  GError **error);

/* Whether the file is a matrix or a pivot table, and not a list of its entries. */
bool fps_head_is_matrix(const fps_head *head, size_t roles);
