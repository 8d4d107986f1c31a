#include "common/input/detect/roles.h"

#include "common/base/text.h"

enum {
    MAX_SIDE_COLUMNS = 4 /* the first, among which users and items are looked for */
};

void fps_roles_clear(fps_roles *roles)
{
    g_clear_pointer(&roles->names, g_strfreev);
}

bool fps_role_fits(const fps_head *head, const struct fps_column_role *role, size_t column)
{
    const struct fps_column_profile *profile = &head->profiles[column];
    enum fps_column_type type = fps_column_profile_type(profile);
    bool has_attributes = head->sample.records.count > 0 && type != FPS_COLUMN_BLANK &&
                          *fps_record_sample_field(&head->sample, 0, column).text == '{';
    if (role->kind == FPS_ROLE_NUMBER)
        return has_attributes || (2 * profile->numbers >= fps_column_profile_filled(profile) &&
                                  !fps_column_profile_is_times(profile));
    return role->kind != FPS_ROLE_ID ||
           (type != FPS_COLUMN_DATE && !has_attributes &&
            (type != FPS_COLUMN_NUMBER || profile->fractions + profile->with_unit == 0));
}

bool fps_role_fail(const fps_head *head, size_t role, GError **error)
{
    const char *key = head->spec->roles[role].key;
    return fps_fail(error, FPS_INVALID,
                    "%s not show which column is the %s; set input.columns.%s%s to its %snumber",
                    head->names != NULL ? "the header does" : "the values do", key, key,
                    role == 0 && head->spec->roles[0].kind == FPS_ROLE_ID
                        ? ", and likewise each other role,"
                        : "",
                    head->names != NULL ? "name or " : "");
}

static bool assign_requested(const fps_head *head, size_t *columns, GError **error)
{
    for (size_t role = 0; role < head->spec->role_count; role++) {
        const struct fps_column_role *wanted = &head->spec->roles[role];
        g_autofree char *key = g_strconcat("columns.", wanted->key, NULL);
        size_t column = FPS_NO_COLUMN;
        if (!fps_head_find_column(head, &wanted->asked, key, &column, error))
            return false;
        if (column != FPS_NO_COLUMN && fps_roles_take(head->spec, columns, column))
            return fps_fail(error, FPS_INVALID, "column %zu has another role already (input.%s)",
                            column + 1, key);
        columns[role] = column;
    }
    return true;
}

/* A later part may order its columns differently, so match them by the earlier part's names. */
static void assign_as_earlier(const fps_head *head, const fps_roles *earlier, size_t *columns)
{
    for (size_t role = 0; earlier->names != NULL && role < head->spec->role_count; role++) {
        size_t column = earlier->columns[role] < earlier->width
                            ? fps_names_find(head->names, earlier->names[earlier->columns[role]])
                            : FPS_NO_COLUMN;
        if (columns[role] == FPS_NO_COLUMN && !fps_roles_take(head->spec, columns, column))
            columns[role] = column;
    }
}

/* Whether more columns are free than the required roles need. */
static bool has_spare(const fps_head *head, const size_t *columns)
{
    size_t used = 0;
    for (size_t role = 0; role < head->spec->role_count; role++)
        used += columns[role] != FPS_NO_COLUMN || !head->spec->roles[role].is_optional;
    return head->width > used;
}

/* A name such as "start" or "user_age" must fit the column's values too, and mention no other
 * role. */
static bool may_have_role(const fps_head *head, const size_t *columns, size_t role, size_t column,
                          enum fps_name_match wanted)
{
    const struct fps_format_spec *spec = head->spec;
    struct fps_field name = fps_text_field(head->names[column]);
    if (fps_roles_take(spec, columns, column) ||
        fps_column_role_match(&spec->roles[role], name) != wanted)
        return false;
    for (size_t other = 0; wanted == FPS_MENTIONED && other < spec->role_count; other++)
        if (other > role && fps_column_role_match(&spec->roles[other], name) != FPS_UNNAMED)
            return false;
    if (wanted == FPS_NAMED)
        return true;
    return has_spare(head, columns) ? fps_role_fits(head, &spec->roles[role], column)
                                    : wanted == FPS_HINTED || column < 2;
}

/* "source_id" comes before "source_name", and "source" before both. "start" and "end" come last,
 * since beside other names they are times. */
static size_t rank_of(const char *name)
{
    return fps_field_among_any_case(fps_text_field(name), FPS_WORDS("start", "end")) ? SIZE_MAX
                                                                                     : strlen(name);
}

/* A mention must be the only one. */
static size_t find_named(const fps_head *head, const size_t *columns, size_t role,
                         enum fps_name_match wanted)
{
    size_t best = FPS_NO_COLUMN;
    for (size_t column = 0; column < head->width; column++) {
        if (!may_have_role(head, columns, role, column, wanted))
            continue;
        if (wanted == FPS_MENTIONED && best != FPS_NO_COLUMN)
            return FPS_NO_COLUMN;
        if (best == FPS_NO_COLUMN || rank_of(head->names[column]) < rank_of(head->names[best]))
            best = column;
    }
    return best;
}

static void assign_named(const fps_head *head, size_t *columns, enum fps_name_match wanted,
                         bool extras)
{
    for (size_t role = 0; role < head->spec->role_count; role++) {
        const struct fps_column_role *spec = &head->spec->roles[role];
        if (columns[role] == FPS_NO_COLUMN && (spec->kind == FPS_ROLE_EXTRA) == extras &&
            (!extras || has_spare(head, columns)) &&
            (spec->kind != FPS_ROLE_LABEL || wanted == FPS_NAMED))
            columns[role] = find_named(head, columns, role, wanted);
    }
}

/* Mentions count only if they find all the ids. */
static void assign_mentioned(const fps_head *head, size_t *columns)
{
    size_t found[FPS_MAX_COLUMN_ROLES];
    memcpy(found, columns, sizeof found);
    assign_named(head, found, FPS_MENTIONED, false);
    for (size_t role = 0; role < head->spec->role_count; role++)
        if (head->spec->roles[role].kind == FPS_ROLE_ID && found[role] == FPS_NO_COLUMN)
            return;
    for (size_t role = 0; role < head->spec->role_count; role++)
        if (!head->spec->roles[role].is_optional)
            columns[role] = found[role];
}

/* In a tree such as "id,name,parent_id", the ids are one end of each edge. */
static void assign_tree(const fps_head *head, size_t *columns)
{
    size_t id = fps_names_find(head->names, "id"), parent = FPS_NO_COLUMN;
    for (size_t column = head->width; column-- > 0;) {
        const char *name = head->names[column];
        if (fps_name_has(name, FPS_WORDS("child", "children", "employee")))
            return;
        if (fps_name_is_parent(name))
            parent = column;
    }
    if (id != FPS_NO_COLUMN && parent != FPS_NO_COLUMN && columns[0] == FPS_NO_COLUMN &&
        columns[1] == FPS_NO_COLUMN) {
        columns[0] = MIN(id, parent);
        columns[1] = MAX(id, parent);
    }
}

/* The ends of a bipartite graph's edges, as in "user,movie,rating". */
static void assign_sides(const fps_head *head, size_t *columns)
{
    for (size_t a = 0; a < MIN(head->width, MAX_SIDE_COLUMNS); a++) {
        for (size_t b = a + 1; b < MIN(head->width, MAX_SIDE_COLUMNS); b++) {
            if (columns[0] == FPS_NO_COLUMN && columns[1] == FPS_NO_COLUMN &&
                fps_names_are_sides(fps_text_field(head->names[a]),
                                    fps_text_field(head->names[b]))) {
                columns[0] = a;
                columns[1] = b;
            }
        }
    }
}

/* In "sender,receiver,source" and "node1,node2,target", the usual name of one end has another
 * meaning. The ends are then the pair of hints, if their values overlap more. */
static void prefer_hinted_ends(const fps_head *head, size_t *columns)
{
    size_t named[2], hinted[FPS_MAX_COLUMN_ROLES];
    memcpy(hinted, columns, sizeof hinted);
    for (size_t end = 0; end < 2; end++) {
        named[end] = find_named(head, columns, end, FPS_NAMED);
        hinted[end] = find_named(head, hinted, end, FPS_HINTED);
        if (columns[end] != FPS_NO_COLUMN || hinted[end] == FPS_NO_COLUMN)
            return;
    }
    if ((named[0] == FPS_NO_COLUMN) != (named[1] == FPS_NO_COLUMN) &&
        fps_record_sample_overlap(&head->sample, hinted[0], hinted[1]) >
            fps_record_sample_overlap(&head->sample, MIN(named[0], named[1]),
                                      hinted[named[0] != FPS_NO_COLUMN]))
        memcpy(columns, hinted, sizeof hinted);
}

/* Returns whether names found an id. */
static bool assign_by_names(const fps_head *head, const fps_roles *earlier, size_t *columns)
{
    size_t before[] = {columns[0], columns[1]};
    assign_as_earlier(head, earlier, columns);
    if (head->spec->shares_ids)
        prefer_hinted_ends(head, columns);
    assign_named(head, columns, FPS_NAMED, false);
    assign_named(head, columns, FPS_HINTED, false);
    assign_mentioned(head, columns);
    if (head->spec->shares_ids) {
        assign_tree(head, columns);
        assign_sides(head, columns);
    }
    assign_named(head, columns, FPS_NAMED, true);
    assign_named(head, columns, FPS_HINTED, true);
    return columns[0] != before[0] || columns[1] != before[1];
}

/* The only column, or the only one of sentences. */
static size_t find_text(const fps_head *head, const size_t *columns)
{
    size_t text = FPS_NO_COLUMN, count = 0;
    for (size_t column = 0; column < head->width; column++) {
        if (!fps_roles_take(head->spec, columns, column) &&
            (head->width == 1 ||
             fps_column_profile_type(&head->profiles[column]) == FPS_COLUMN_TEXT)) {
            text = column;
            count++;
        }
    }
    return count == 1 ? text : FPS_NO_COLUMN;
}

static size_t find_last(const fps_head *head, const size_t *columns)
{
    for (size_t column = head->width; column-- > 0;)
        if (!fps_roles_take(head->spec, columns, column) &&
            (head->names == NULL || !fps_name_is_row_number(head->names[column], column)))
            return column;
    return FPS_NO_COLUMN;
}

static bool assign_text_and_label(const fps_head *head, size_t *columns, GError **error)
{
    for (size_t role = 0; role < head->spec->role_count; role++) {
        const struct fps_column_role *spec = &head->spec->roles[role];
        if (columns[role] != FPS_NO_COLUMN || spec->is_optional)
            continue;
        columns[role] = (spec->kind == FPS_ROLE_TEXT ? find_text : find_last)(head, columns);
        if (columns[role] == FPS_NO_COLUMN)
            return fps_role_fail(head, role, error);
    }
    return true;
}

/* One member of a JSON array would stand for all. An array may hold both ids, though. */
static bool check_no_arrays(const fps_head *head, const size_t *columns, GError **error)
{
    for (size_t role = 0; role < 2; role++) {
        const struct fps_column_role *spec = &head->spec->roles[role];
        const char *array = fps_json_keys_array(head->keys, columns[role]);
        if (array != NULL && !fps_column_is_set(&spec->asked) &&
            g_strcmp0(array, fps_json_keys_array(head->keys, columns[1 - role])) != 0)
            return fps_fail(error, FPS_INVALID,
                            "\"%s\" is a list; write a line for each of its members, or if \"%s\" "
                            "is one id, name it in input.columns.%s",
                            fps_text_excerpt(array).text,
                            fps_text_excerpt(head->names[columns[role]]).text, spec->key);
    }
    return true;
}

static bool assign_all(const fps_head *head, const fps_roles *earlier, size_t *columns,
                       GError **error)
{
    for (size_t role = 0; role < FPS_MAX_COLUMN_ROLES; role++)
        columns[role] = FPS_NO_COLUMN;
    if (!assign_requested(head, columns, error))
        return false;
    bool by_name = head->names != NULL && assign_by_names(head, earlier, columns);
    return fps_format_spec_has(head->spec, FPS_ROLE_ID)
               ? fps_roles_assign_by_position(head, columns, by_name, error) &&
                     check_no_arrays(head, columns, error)
               : assign_text_and_label(head, columns, error);
}

static bool has_whole_ids(const fps_head *head, const size_t *columns)
{
    for (size_t role = 0; role < 2; role++)
        if (columns[role] < head->width &&
            2 * head->profiles[columns[role]].integers <
                fps_column_profile_filled(&head->profiles[columns[role]]))
            return false;
    return true;
}

/* An unquoted separator inside an id or a number would shift the later fields unnoticed, and lines
 * with more ids than others are no list of pairs. So a record may be wider than the narrowest only
 * by what cannot be an id. Columns that are given as numbers turn this off. */
static void limit_fields(const fps_roles *roles, fps_head *head)
{
    struct fps_layout *layout = &head->layout;
    size_t needed = 0, narrowest = SIZE_MAX;
    bool is_told = false;
    for (size_t role = 0; role < head->spec->role_count; role++) {
        is_told |= head->spec->roles[role].asked.number != 0;
        needed = MAX(needed, roles->columns[role] + 1);
    }
    layout->min_fields = 0;
    layout->max_fields = MAX(head->width, roles->width);
    layout->width_advice = head->spec->width_advice;
    if (!fps_format_spec_has(head->spec, FPS_ROLE_ID))
        return;
    if (!is_told && roles->names == NULL && !fps_roles_take(head->spec, roles->columns, 0) &&
        fps_record_sample_is_counter(&head->sample, 0))
        layout->last_counted_line = head->sample.records.at[head->sample.records.count - 1].line;
    FPS_EACH (record, head->sample.records)
        narrowest = record->written >= needed ? MIN(narrowest, record->written) : narrowest;
    size_t named = roles->names != NULL ? g_strv_length(roles->names) : 0;
    while (named > 0 && *roles->names[named - 1] == '\0')
        named--;
    layout->max_fields = MAX(MAX(narrowest != SIZE_MAX ? narrowest : 0, named), needed);
    layout->allows_remarks = has_whole_ids(head, roles->columns);
    struct fps_column_role number = {.kind = FPS_ROLE_NUMBER};
    if (is_told || (!layout->allows_remarks && layout->max_fields < head->width &&
                    fps_role_fits(head, &number, layout->max_fields)))
        layout->max_fields = SIZE_MAX;
}

bool fps_roles_assign(fps_roles *roles, fps_head *head, GError **error)
{
    /* When a file was split into several, only the first has the header. */
    bool continues =
        head->names == NULL && roles->width > 0 &&
        (roles->names != NULL ? head->width <= roles->width : head->width == roles->width);
    if (!continues) {
        fps_roles own = {.width = head->width};
        if (!assign_all(head, roles, own.columns, error))
            return false;
        fps_roles_clear(roles);
        *roles = own;
        roles->names = g_strdupv(head->names);
    }
    limit_fields(roles, head);
    return true;
}
