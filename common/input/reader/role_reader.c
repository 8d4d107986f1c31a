#include "common/input/reader/role_reader.h"

#include "common/base/text.h"

static struct fps_column_request request_for(const fps_head *head,
                                             const struct fps_column_role *role, size_t column)
{
    struct fps_column_request request = {column, role->key, FPS_COLUMN_WORD,
                                         .is_required = column != FPS_NO_COLUMN};
    if (role->kind == FPS_ROLE_ID && column < head->width) {
        request.has_markers = head->profiles[column].numbers > head->profiles[column].words;
    } else if (role->kind == FPS_ROLE_NUMBER) {
        request.type = FPS_COLUMN_NUMBER;
        request.notation = fps_head_notation(head, column);
    } else if (role->kind == FPS_ROLE_TEXT || role->kind == FPS_ROLE_EXTRA) {
        request.type = FPS_COLUMN_TEXT;
        request.is_required = false;
    }
    return request;
}

static void add_decisions(fps_reader *reader, const fps_head *head, const fps_roles *roles,
                          const struct fps_column_request *requests)
{
    g_autoptr(GString) text = g_string_new(roles->names != NULL ? "a header:" : "no header:");
    size_t used = 0;
    for (size_t role = 0; role < head->spec->role_count; role++) {
        size_t column = requests[role].position;
        if (column == FPS_NO_COLUMN && head->spec->roles[role].kind == FPS_ROLE_NUMBER)
            g_string_append_printf(text, ", no %s", requests[role].role);
        if (column == FPS_NO_COLUMN)
            continue;
        g_string_append_printf(text, "%s %s in column %zu", used++ > 0 ? "," : "",
                               requests[role].role, column + 1);
        if (roles->names != NULL && column < roles->width)
            g_string_append_printf(text, " (\"%s\")", fps_text_excerpt(roles->names[column]).text);
    }
    if (head->width > used)
        g_string_append_printf(text, "; %zu other column%s ignored", head->width - used,
                               fps_plural(head->width - used));
    fps_reader_decide(reader, "%s", text->str);
}

static bool read_file(fps_reader *reader, fps_head *head, fps_roles *roles,
                      const struct fps_role_handler *handler, GError **error)
{
    const struct fps_format_spec *spec = head->spec;
    struct fps_column_request requests[FPS_MAX_COLUMN_ROLES] = {0};
    if (!fps_roles_assign(roles, head, error))
        return fps_head_fail_at(head, error);
    for (size_t role = 0; role < spec->role_count; role++)
        requests[role] = request_for(head, &spec->roles[role], roles->columns[role]);
    if (handler->begin_file != NULL &&
        !handler->begin_file(handler->context, head, requests, error))
        return fps_head_fail_at(head, error);
    add_decisions(reader, head, roles, requests);
    return fps_reader_read_batches(reader, &head->layout, requests, spec->role_count,
                                   &handler->batches, error);
}

bool fps_roles_read(fps_reader *reader, const struct fps_format_spec *spec,
                    const struct fps_role_handler *handler, GError **error)
{
    g_auto(fps_roles) roles = {0};
    for (size_t file = 0; file < fps_reader_file_count(reader); file++) {
        g_auto(fps_head) head = {.spec = spec};
        if (!fps_reader_open_head(reader, file, &head, error) ||
            (head.layout.start != NULL && !read_file(reader, &head, &roles, handler, error)))
            return false;
    }
    return true;
}
