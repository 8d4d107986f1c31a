/* Whose a named table is, and which table a caller means.
 *
 * A table's *key* is the name of its folder: NAME@OWNER. A table that flexps 0.1.0 made has just
 * NAME. It belongs to FPS_DEFAULT_USER, and its name is also one of the administrator's. */
#pragma once

#include "proto/rpc/authenticator.h"

/* Owns its texts. */
typedef struct fps_object fps_table_name;

void fps_table_name_clear(fps_table_name *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_table_name, fps_table_name_clear)

/* From NAME or OWNER/NAME, as the caller has given it. */
bool fps_table_name_parse(const char *reference, const struct fps_principal *caller,
                          fps_table_name *name, GError **error);

/* False if the folder can be no table's. */
bool fps_table_name_of_key(const char *key, fps_table_name *name);
char *fps_table_key(fps_table_name name);

static inline bool fps_table_key_has_owner(const char *key)
{
    return strchr(key, '@') != NULL;
}

/* Whether a table without an owner in its key is among the owner's names. */
bool fps_owner_has_unowned_tables(const char *owner);

/* How `owner` refers to the table: NAME for one of its own, and otherwise OWNER/NAME. */
char *fps_table_reference(const char *key, const char *owner);
