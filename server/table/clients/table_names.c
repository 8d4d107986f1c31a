#include "server/table/clients/table_names.h"

void fps_table_name_clear(fps_table_name *name)
{
    g_clear_pointer(&name->owner, g_free);
    g_clear_pointer(&name->name, g_free);
}

bool fps_table_name_parse(const char *reference, const struct fps_principal *caller,
                          fps_table_name *name, GError **error)
{
    if (!fps_check_table_reference(reference, error))
        return false;
    const char *slash = strchr(reference, '/');
    g_autofree char *given =
        slash != NULL ? g_strndup(reference, (size_t)(slash - reference)) : NULL;
    *name = (fps_table_name){false,
                             g_strdup(given != NULL ? fps_users_as_owner(caller->users, given)
                                                    : fps_user_as_owner(caller->user)),
                             g_strdup(slash != NULL ? slash + 1 : reference)};
    return true;
}

bool fps_table_name_of_key(const char *key, fps_table_name *name)
{
    const char *at = strchr(key, '@');
    *name = (fps_table_name){false, g_strdup(at != NULL ? at + 1 : FPS_DEFAULT_USER),
                             g_strndup(key, strcspn(key, "@"))};
    return fps_check_table_name(name->name, NULL) && fps_check_user_name(name->owner, NULL);
}

char *fps_table_key(fps_table_name name)
{
    return g_strconcat(name.name, "@", name.owner, NULL);
}

bool fps_owner_has_unowned_tables(const char *owner)
{
    return strcmp(owner, FPS_DEFAULT_USER) == 0 || strcmp(owner, FPS_ADMIN) == 0;
}

char *fps_table_reference(const char *key, const char *owner)
{
    g_auto(fps_table_name) name = {0};
    fps_table_name_of_key(key, &name);
    return (fps_table_key_has_owner(key) ? strcmp(name.owner, owner) == 0
                                         : fps_owner_has_unowned_tables(owner))
               ? g_strdup(name.name)
               : g_strconcat(name.owner, "/", name.name, NULL);
}
