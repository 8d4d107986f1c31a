/* Assigns a column to each role: first from input.columns, then by well-known names, then by
 * position. */
#include "common/base/text.h"
#include "common/input/text/layout.h"

#include <inttypes.h>

struct assignment {
    const struct fps_sniff_input *sniff;
    const struct fps_record_sample *sample;
    const struct fps_header_position *position;
    size_t *columns;
    uint64_t line; /* for messages */
};

static bool is_taken(const struct assignment *assignment, size_t column)
{
    for (size_t role = 0; role < assignment->sniff->spec->role_count; role++)
        if (assignment->columns[role] == column)
            return true;
    return false;
}

static bool fail_unknown_name(const struct assignment *assignment,
                              const struct fps_column_role *role, GError **error)
{
    const struct fps_record *header = assignment->position->header;
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (size_t i = 0; header != NULL && i < MIN(header->count, 50); i++)
        g_ptr_array_add(names, g_strdup(fps_field_excerpt(header->fields[i]).text));
    g_autofree char *suggestion =
        header != NULL ? fps_text_suggest(role->asked.name, (const char **)names->pdata)
                       : g_strdup("there is no header, so give its number");
    return fps_fail(
        error, FPS_INVALID, "%s:%" PRIu64 ": no column is named \"%s\" (input.columns.%s); %s",
        assignment->sniff->name, assignment->line, role->asked.name, role->key, suggestion);
}

static bool assign_requested(const struct assignment *assignment, size_t index, GError **error)
{
    const struct fps_column_role *role = &assignment->sniff->spec->roles[index];
    size_t column = FPS_NO_COLUMN;
    enum fps_name_match match = FPS_UNNAMED;
    if (role->asked.number != 0)
        column = role->asked.number - 1;
    else if (role->asked.name == NULL)
        return true;
    else if (assignment->position->header != NULL)
        column = fps_column_role_find(role, assignment->position->header, &match);
    if (column == FPS_NO_COLUMN)
        return fail_unknown_name(assignment, role, error);
    if (is_taken(assignment, column))
        return fps_fail(error, FPS_INVALID, "input.columns.%s: column %zu has another role too",
                        role->key, column + 1);
    assignment->columns[index] = column;
    return true;
}

/* Returns how many id roles it filled. */
static size_t assign_named(const struct assignment *assignment, enum fps_name_match wanted)
{
    const struct fps_format_spec *spec = assignment->sniff->spec;
    size_t filled = 0;
    for (size_t role = 0; assignment->position->header != NULL && role < spec->role_count; role++) {
        enum fps_name_match match = FPS_UNNAMED;
        size_t column =
            fps_column_role_find(&spec->roles[role], assignment->position->header, &match);
        if (match == wanted && assignment->columns[role] == FPS_NO_COLUMN &&
            !is_taken(assignment, column)) {
            assignment->columns[role] = column;
            filled += !spec->roles[role].is_number;
        }
    }
    return filled;
}

/* A later file may order its columns differently, so match them by the earlier file's names. */
static void assign_as_earlier(const struct assignment *assignment)
{
    const struct fps_sniff_input *sniff = assignment->sniff;
    const struct fps_record *header = assignment->position->header;
    for (size_t role = 0; header != NULL && role < sniff->spec->role_count; role++) {
        size_t column = fps_layout_find_role(sniff->earlier, role, header);
        if (assignment->columns[role] == FPS_NO_COLUMN && !is_taken(assignment, column))
            assignment->columns[role] = column;
    }
}

/* The next free column. A spreadsheet's empty margin and a data frame's unnamed index are
 * skipped. */
static size_t next_free(const struct assignment *assignment, size_t column)
{
    const struct fps_record *header = assignment->position->header;
    const struct fps_record_sample *sample = assignment->sample;
    size_t first = assignment->position->first;
    size_t margin = 0;
    while (header != NULL
               ? margin < header->count && header->fields[margin].size == 0
               : margin < fps_record_sample_width(sample, first) &&
                     fps_record_sample_count(sample, first, margin, fps_field_is_filled) == 0)
        margin++;
    for (column = MAX(column, margin); is_taken(assignment, column);)
        column++;
    return column;
}

/* An optional role goes by position only where there are no names to go by. */
static bool is_left_out(const struct assignment *assignment, size_t role, size_t column,
                        bool by_name)
{
    return assignment->sniff->spec->roles[role].is_optional &&
           (by_name ||
            next_free(assignment, column) >=
                fps_record_sample_width(assignment->sample, assignment->position->first));
}

/* Assigns the remaining roles by position. If other roles were found by name, exactly one column
 * must be left to choose. */
static bool assign_rest(const struct assignment *assignment, bool by_name, GError **error)
{
    const struct fps_format_spec *spec = assignment->sniff->spec;
    size_t last = FPS_NO_COLUMN, column = 0;
    for (size_t role = 0; role < spec->role_count; role++) {
        if (assignment->columns[role] == FPS_NO_COLUMN &&
            !is_left_out(assignment, role, column, by_name)) {
            column = assignment->columns[role] = next_free(assignment, column);
            last = role;
        }
    }
    if (last == FPS_NO_COLUMN || !by_name)
        return true;
    /* The one column that is left fills the role, unless its name says that it holds times. */
    const struct fps_record *header = assignment->position->header;
    static const char *const times[] = {"timestamp", "time", "date", "datetime", "ts", NULL};
    enum fps_name_match match = FPS_UNNAMED;
    if (next_free(assignment, column) >= header->count &&
        fps_column_role_find(&(struct fps_column_role){.names = times, .hints = times}, header,
                             &match) != column)
        return true;
    return fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": the header does not show which column is the %s; "
                    "set input.columns.%s",
                    assignment->sniff->name, assignment->line, spec->roles[last].key,
                    spec->roles[last].key);
}

/* R writes row names without a name for them, which shifts every name by one. */
static bool check_alignment(const struct assignment *assignment, GError **error)
{
    const struct fps_record_sample *sample = assignment->sample;
    const struct fps_header_position *position = assignment->position;
    if (position->header == NULL || fps_column_is_set(&assignment->sniff->spec->roles[0].asked) ||
        fps_record_sample_width(sample, position->first) != position->header->count + 1)
        return true;
    for (size_t i = position->first; i < sample->records.count; i++) {
        uint64_t number = 0;
        if (!fps_field_count(sample->records.at[i].fields[0], &number) ||
            number != i - position->first + 1)
            return true;
    }
    return fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": the header is one name short, and column 1 could be row "
                    "numbers or ids; give input.columns as numbers",
                    assignment->sniff->name, assignment->line);
}

bool fps_columns_assign(const struct fps_sniff_input *sniff, const struct fps_record_sample *sample,
                        const struct fps_header_position *position,
                        size_t columns[FPS_MAX_COLUMN_ROLES], GError **error)
{
    const struct fps_record *top = position->header != NULL ? position->header : sample->records.at;
    struct assignment assignment = {sniff, sample, position, columns, top->line};
    for (size_t role = 0; role < FPS_MAX_COLUMN_ROLES; role++)
        columns[role] = FPS_NO_COLUMN;
    for (size_t role = 0; role < sniff->spec->role_count; role++)
        if (!assign_requested(&assignment, role, error))
            return false;
    assign_as_earlier(&assignment);
    size_t by_name = assign_named(&assignment, FPS_NAMED);
    by_name += assign_named(&assignment, FPS_HINTED);
    return check_alignment(&assignment, error) && assign_rest(&assignment, by_name > 0, error);
}
