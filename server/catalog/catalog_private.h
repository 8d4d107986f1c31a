/* SQLite wrappers, shared by catalog.c and catalog_history.c. */
#pragma once

#include "server/catalog/catalog.h"

#include <sqlite3.h>

struct fps_catalog {
    sqlite3 *db;
    char *path;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static inline bool failed(const fps_catalog *catalog, GError **error)
{
    int cause =
        sqlite3_errcode(catalog->db) == SQLITE_IOERR ? sqlite3_system_errno(catalog->db) : 0;
    return fps_fail(error, FPS_FAILED, "%s: %s", catalog->path,
                    cause != 0 ? g_strerror(cause) : sqlite3_errmsg(catalog->db));
}

static inline bool execute(fps_catalog *catalog, const char *sql, GError **error)
{
    return sqlite3_exec(catalog->db, sql, NULL, NULL, NULL) == SQLITE_OK || failed(catalog, error);
}

/* Binds ?1 and ?2 where they are not NULL. After a failure, stepping fails too and tells why. */
static inline sqlite3_stmt *prepare(fps_catalog *catalog, const char *sql, const char *first,
                                    const char *second)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(catalog->db, sql, -1, &statement, NULL) != SQLITE_OK)
        return NULL;
    if (first != NULL)
        sqlite3_bind_text(statement, 1, first, -1, SQLITE_STATIC);
    if (second != NULL)
        sqlite3_bind_text(statement, 2, second, -1, SQLITE_STATIC);
    return statement;
}

static inline bool change(fps_catalog *catalog, sqlite3_stmt *statement, GError **error)
{
    return sqlite3_step(statement) == SQLITE_DONE || failed(catalog, error);
}

/* Events and progress may be lost in a power cut; a job's beginning and end may not. */
static inline bool change_durably(fps_catalog *catalog, sqlite3_stmt *statement, GError **error)
{
    bool ok =
        execute(catalog, "PRAGMA synchronous = FULL", error) && change(catalog, statement, error);
    execute(catalog, "PRAGMA synchronous = NORMAL", NULL);
    return ok;
}

static inline void bind_message(sqlite3_stmt *statement, int position,
                                const struct fps_wire_schema *schema, const void *message)
{
    gsize size = 0;
    void *data = g_bytes_unref_to_data(fps_wire_to_bytes(schema, message), &size);
    if (statement != NULL)
        sqlite3_bind_blob64(statement, position, data, size, g_free);
    else
        g_free(data);
}

static inline const char *text_at(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text != NULL ? text : "";
}

static inline bool message_at(sqlite3_stmt *statement, int column,
                              const struct fps_wire_schema *schema, void *message, GError **error)
{
    const void *data = sqlite3_column_blob(statement, column);
    g_autoptr(GBytes) bytes = g_bytes_new(data, (size_t)sqlite3_column_bytes(statement, column));
    return data == NULL || fps_wire_decode(schema, bytes, NULL, message, error);
}
