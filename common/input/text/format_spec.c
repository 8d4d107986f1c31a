#include "common/input/text/format_spec.h"

enum {
    MAX_NAME_BYTES = 32
};

static bool is_spelled(struct fps_field field, const char *name)
{
    g_autofree char *a = g_utf8_casefold(field.text, (gssize)field.size);
    g_autofree char *b = g_utf8_casefold(name, -1);
    return strcmp(a, b) == 0;
}

/* "From Node ID", "from_node" and "FROM" all come down to "from". */
static bool is_listed(struct fps_field field, const char *const *names)
{
    static const char *const suffixes[] = {"ids", "id", "name", "node", "vertex", NULL};
    char name[MAX_NAME_BYTES + 1] = {0};
    size_t size = 0;
    if (names == NULL || field.size > MAX_NAME_BYTES)
        return false;
    for (size_t i = 0; i < field.size; i++)
        if (strchr(" _-.:#%", field.text[i]) == NULL)
            name[size++] = g_ascii_tolower(field.text[i]);
    for (const char *const *suffix = suffixes; !g_strv_contains(names, name); suffix++) {
        if (*suffix == NULL)
            return false;
        if (g_str_has_suffix(name, *suffix))
            name[strlen(name) - strlen(*suffix)] = '\0';
    }
    return true;
}

static enum fps_name_match match_of(const struct fps_column_role *role, struct fps_field field)
{
    if (role->asked.name != NULL)
        return is_spelled(field, role->asked.name) ? FPS_NAMED : FPS_UNNAMED;
    if (is_listed(field, role->names))
        return FPS_NAMED;
    return is_listed(field, role->hints) ? FPS_HINTED : FPS_UNNAMED;
}

size_t fps_column_role_find(const struct fps_column_role *role, const struct fps_record *record,
                            enum fps_name_match *match)
{
    size_t best = FPS_NO_COLUMN;
    *match = FPS_UNNAMED;
    for (size_t column = 0; column < record->count; column++) {
        enum fps_name_match fit = match_of(role, record->fields[column]);
        /* "source_id" comes before "source_name", and "source" before both. */
        bool plainer = fit == *match && best != FPS_NO_COLUMN &&
                       record->fields[column].size < record->fields[best].size;
        if (fit > *match || plainer) {
            *match = fit;
            best = column;
        }
    }
    return best;
}

size_t fps_format_spec_named(const struct fps_format_spec *spec, const struct fps_record *record,
                             enum fps_name_match match)
{
    size_t count = 0;
    for (const struct fps_column_role *role = spec->roles; role < spec->roles + spec->role_count;
         role++) {
        enum fps_name_match found = FPS_UNNAMED;
        fps_column_role_find(role, record, &found);
        count += !role->is_number && found >= match;
    }
    return count;
}

size_t fps_format_spec_id_count(const struct fps_format_spec *spec)
{
    size_t count = 0;
    for (size_t i = 0; i < spec->role_count; i++)
        count += !spec->roles[i].is_number;
    return count;
}

bool fps_format_spec_is_header(const struct fps_format_spec *spec, const struct fps_record *record)
{
    enum fps_name_match match = FPS_UNNAMED;
    for (size_t i = 0; i < spec->role_count; i++)
        if (spec->roles[i].asked.name != NULL &&
            fps_column_role_find(&spec->roles[i], record, &match) != FPS_NO_COLUMN)
            return true;
    return fps_format_spec_named(spec, record, FPS_NAMED) == fps_format_spec_id_count(spec);
}
