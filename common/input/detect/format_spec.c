#include "common/input/detect/format_spec.h"

enum {
    MAX_NAME_BYTES = 32
};

static const char *const label_names[] = {"label", "labels",  "target", "class",
                                          "y",     "outcome", NULL};

const struct fps_format_spec fps_any_columns = {.role_count = 0};

bool fps_format_spec_has(const struct fps_format_spec *spec, enum fps_role_kind kind)
{
    for (size_t role = 0; role < spec->role_count; role++)
        if (spec->roles[role].kind == kind)
            return true;
    return false;
}

struct fps_column_role fps_user_role(const struct fps_input *input)
{
    static const char *const names[] = {"user",     "users",  "uid", "customer",
                                        "reviewer", "member", NULL};
    static const char *const hints[] = {"u",       "visitor", "client", "account", "reader",
                                        "profile", "person",  "viewer", "player",  NULL};
    return (struct fps_column_role){"user", FPS_ROLE_ID, input->columns.user, names,
                                    .hints = hints};
}

struct fps_column_role fps_item_role(const struct fps_input *input)
{
    static const char *const names[] = {"item", "items", "iid", "movie", "product", NULL};
    static const char *const hints[] = {"i",     "book",   "isbn",     "asin",  "sku",  "song",
                                        "track", "artist", "article",  "film",  "game", "anime",
                                        "joke",  "video",  "business", "title", NULL};
    return (struct fps_column_role){"item", FPS_ROLE_ID, input->columns.item, names,
                                    .hints = hints};
}

struct fps_column_role fps_text_role(const struct fps_input *input)
{
    static const char *const names[] = {"text", "body", "content", "contents", NULL};
    static const char *const hints[] = {"abstract", "article",  "comment", "description",
                                        "message",  "document", "review",  "sentence",
                                        "summary",  "tweet",    NULL};
    return (struct fps_column_role){"text", FPS_ROLE_TEXT, input->columns.text, names,
                                    .hints = hints};
}

struct fps_column_role fps_label_role(const struct fps_input *input)
{
    static const char *const hints[] = {"category", "sentiment", "topic", NULL};
    return (struct fps_column_role){"label", FPS_ROLE_LABEL, input->columns.label, label_names,
                                    .hints = hints};
}

/* "From Node ID", "from_node" and "FROM" all come down to "from". */
static bool is_listed(struct fps_field field, const char *const *names)
{
    static const char *const suffixes[] = {"ids", "id", "name", "node", "vertex", NULL};
    char name[MAX_NAME_BYTES + 1] = {0};
    size_t size = 0;
    if (names == NULL)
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

enum fps_name_match fps_column_role_match(const struct fps_column_role *role, struct fps_field name)
{
    if (name.size == 0 || name.size > MAX_NAME_BYTES)
        return FPS_UNNAMED;
    char text[MAX_NAME_BYTES + 1] = {0};
    memcpy(text, name.text, name.size);
    /* rating_id is no rating, and start_time no vertex. */
    if (fps_name_is_time(text) || (role->kind == FPS_ROLE_NUMBER &&
                                   (fps_name_is_like_id(text) || g_str_has_suffix(text, "id"))))
        return FPS_UNNAMED;
    if (is_listed(name, role->names))
        return FPS_NAMED;
    if (is_listed(name, role->hints))
        return FPS_HINTED;
    return (role->names != NULL && fps_name_has(text, role->names)) ||
                   (role->hints != NULL && fps_name_has(text, role->hints))
               ? FPS_MENTIONED
               : FPS_UNNAMED;
}

enum fps_name_match fps_column_role_match_any(const struct fps_column_role *role,
                                              const struct fps_record *record)
{
    enum fps_name_match best = FPS_UNNAMED;
    for (size_t column = 0; column < record->count; column++) {
        enum fps_name_match match = fps_column_role_match(role, record->fields[column]);
        best = MAX(best, match);
    }
    return best;
}

size_t fps_names_find(char *const *names, const char *name)
{
    g_autofree char *wanted = g_utf8_casefold(name, -1);
    for (size_t column = 0; names != NULL && names[column] != NULL; column++) {
        g_autofree char *folded = g_utf8_casefold(names[column], -1);
        if (*folded != '\0' && strcmp(folded, wanted) == 0)
            return column;
    }
    return FPS_NO_COLUMN;
}

bool fps_name_has(const char *name, const char *const *words)
{
    for (const char *at = name; at != NULL && *at != '\0';) {
        size_t size = 0;
        while (g_ascii_isalpha(at[size]) &&
               (size == 0 || !g_ascii_islower(at[size - 1]) || g_ascii_islower(at[size])))
            size++;
        if (size > 0 && fps_field_among_any_case((struct fps_field){at, size}, words))
            return true;
        at += MAX(size, 1);
    }
    return false;
}

bool fps_name_is_label(struct fps_field name)
{
    return fps_field_among_any_case(name, label_names);
}

/* An ending alone would not tell customerid from paid. */
bool fps_name_is_like_id(const char *name)
{
    static const char *const nouns[] = {"account", "case",        "client", "customer", "employee",
                                        "item",    "loan",        "member", "order",    "passenger",
                                        "patient", "product",     "record", "sample",   "student",
                                        "subject", "transaction", "u",      "user",     NULL};
    struct fps_field field = fps_text_field(name);
    if (field.size > 2 && g_ascii_strcasecmp(name + field.size - 2, "id") == 0 &&
        fps_field_among_any_case((struct fps_field){name, field.size - 2}, nouns))
        return true;
    return fps_name_has(name, FPS_WORDS("id", "uuid", "guid")) ||
           (field.size <= MAX_NAME_BYTES &&
            is_listed(field, FPS_WORDS("index", "idx", "row", "rownumber", "rownum", "rowno",
                                       "serialno", "sno")));
}

bool fps_name_is_time(const char *name)
{
    return fps_name_has(name, FPS_WORDS("timestamp", "time", "date", "datetime", "ts", "year",
                                        "month", "day", "hour"));
}

bool fps_names_are_sides(struct fps_field one, struct fps_field other)
{
    static const char *const people[] = {"user",   "uid",    "customer", "reviewer",
                                         "member", "author", "student",  "actor",
                                         "person", "player", NULL};
    static const char *const things[] = {"item",   "iid",   "movie",   "product", "paper",
                                         "course", "book",  "article", "song",    "film",
                                         "game",   "group", "tag",     NULL};
    return MAX(one.size, other.size) <= MAX_NAME_BYTES &&
           ((is_listed(one, people) && is_listed(other, things)) ||
            (is_listed(one, things) && is_listed(other, people)));
}

bool fps_name_is_parent(const char *name)
{
    return fps_name_has(name, FPS_WORDS("parent", "manager", "supervisor", "boss", "reports"));
}

bool fps_name_is_row_number(const char *name, size_t column)
{
    return (column == 0 && *name == '\0') || strcmp(name, "...1") == 0 ||
           g_ascii_strncasecmp(name, "unnamed: 0", strlen("unnamed: 0")) == 0;
}
