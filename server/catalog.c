#include "server/catalog.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    FORMAT = 1,
    BUSY_MS = 30000,
    PAGE_BYTES = 1 << 20,
};

/* `submission` and `result` are msgpack, as on the wire. A job without a result has not ended. */
static const char create_tables[] =
    "BEGIN;"
    "CREATE TABLE jobs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL,"
    "  resumable INTEGER NOT NULL, summary TEXT NOT NULL, submission BLOB NOT NULL, result BLOB);"
    "CREATE INDEX jobs_by_name ON jobs (name);"
    "CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT, json TEXT NOT NULL);"
    "CREATE INDEX events_by_job ON events (job);"
    "CREATE TABLE rounds (number INTEGER PRIMARY KEY, job TEXT NOT NULL, lines TEXT NOT NULL);"
    "CREATE INDEX rounds_by_job ON rounds (job);"
    "PRAGMA user_version = 1;"
    "COMMIT";

struct fps_catalog {
    sqlite3 *db;
    char *path;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static bool failed(const fps_catalog *catalog, GError **error)
{
    int cause =
        sqlite3_errcode(catalog->db) == SQLITE_IOERR ? sqlite3_system_errno(catalog->db) : 0;
    return fps_fail(error, FPS_FAILED, "%s: %s", catalog->path,
                    cause != 0 ? g_strerror(cause) : sqlite3_errmsg(catalog->db));
}

static bool execute(fps_catalog *catalog, const char *sql, GError **error)
{
    return sqlite3_exec(catalog->db, sql, NULL, NULL, NULL) == SQLITE_OK || failed(catalog, error);
}

/* Binds ?1 and ?2 where they are not NULL. After a failure, stepping fails too and tells why. */
static sqlite3_stmt *prepare(fps_catalog *catalog, const char *sql, const char *first,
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

static bool change(fps_catalog *catalog, sqlite3_stmt *statement, GError **error)
{
    return sqlite3_step(statement) == SQLITE_DONE || failed(catalog, error);
}

/* Events and progress may be lost in a power cut; a job's beginning and end may not. */
static bool change_durably(fps_catalog *catalog, sqlite3_stmt *statement, GError **error)
{
    bool ok =
        execute(catalog, "PRAGMA synchronous = FULL", error) && change(catalog, statement, error);
    execute(catalog, "PRAGMA synchronous = NORMAL", NULL);
    return ok;
}

static void bind_message(sqlite3_stmt *statement, int position, const struct fps_schema *schema,
                         const void *message)
{
    gsize size = 0;
    void *data = g_bytes_unref_to_data(fps_wire_to_bytes(schema, message), &size);
    if (statement != NULL)
        sqlite3_bind_blob64(statement, position, data, size, g_free);
    else
        g_free(data);
}

static const char *text_at(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text != NULL ? text : "";
}

static bool message_at(sqlite3_stmt *statement, int column, const struct fps_schema *schema,
                       void *message, GError **error)
{
    const void *data = sqlite3_column_blob(statement, column);
    g_autoptr(GBytes) bytes = g_bytes_new(data, (size_t)sqlite3_column_bytes(statement, column));
    return data == NULL || fps_wire_decode(schema, bytes, NULL, message, error);
}

static bool check_format(fps_catalog *catalog, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(catalog, "PRAGMA user_version", NULL, NULL);
    if (sqlite3_step(query) != SQLITE_ROW)
        return failed(catalog, error);
    int format = sqlite3_column_int(query, 0);
    sqlite3_reset(query);
    if (format > FORMAT)
        return fps_fail(error, FPS_UNSUPPORTED,
                        "%s has format %d, which this flexps cannot read; upgrade it",
                        catalog->path, format);
    return execute(catalog, "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL", error) &&
           (format == FORMAT || execute(catalog, create_tables, error)) &&
           execute(catalog, "CREATE TABLE IF NOT EXISTS drained (name TEXT PRIMARY KEY)", error);
}

fps_catalog *fps_catalog_open(const char *folder, GError **error)
{
    fps_catalog *catalog = g_new0(fps_catalog, 1);
    catalog->path = g_build_filename(folder, "catalog.db", NULL);
    /* SQLite does not wait for a rival that is switching to WAL, so openers take turns. */
    int turn = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (turn >= 0)
        flock(turn, LOCK_EX);
    bool ok = sqlite3_open(catalog->path, &catalog->db) == SQLITE_OK || failed(catalog, error);
    ok = ok && sqlite3_busy_timeout(catalog->db, BUSY_MS) == SQLITE_OK &&
         check_format(catalog, error);
    if (turn >= 0)
        close(turn);
    if (!ok)
        g_clear_pointer(&catalog, fps_catalog_close);
    return catalog;
}

void fps_catalog_close(fps_catalog *catalog)
{
    sqlite3_close(catalog->db);
    g_free(catalog->path);
    g_free(catalog);
}

bool fps_catalog_add_job(fps_catalog *catalog, const struct fps_submission *submission,
                         const char *summary, bool resumable, bool *added, GError **error)
{
    g_autoptr(sqlite3_stmt) insert =
        prepare(catalog,
                "INSERT OR IGNORE INTO jobs (id, name, summary, submission, resumable) "
                "VALUES (?1, json_extract(?2, '$.name'), ?2, ?3, ?4)",
                submission->id, summary);
    bind_message(insert, 3, &fps_submission_schema, submission);
    sqlite3_bind_int(insert, 4, resumable);
    bool ok = change_durably(catalog, insert, error);
    *added = ok && sqlite3_changes(catalog->db) > 0;
    return ok;
}

bool fps_catalog_update_job(fps_catalog *catalog, const char *id, const char *summary,
                            const struct fps_result *result, GError **error)
{
    g_autoptr(sqlite3_stmt) update =
        prepare(catalog, "UPDATE jobs SET summary = ?2, result = ?3 WHERE id = ?1", id, summary);
    if (result == NULL)
        return change(catalog, update, error);
    bind_message(update, 3, &fps_result_schema, result);
    return change_durably(catalog, update, error);
}

bool fps_catalog_find_job(fps_catalog *catalog, const char *reference, struct fps_record *record,
                          bool *ended, GError **error)
{
    /* Ids are hexadecimal, so those with a prefix sort before the prefix and a "g". */
    g_autoptr(sqlite3_stmt) query =
        prepare(catalog,
                "SELECT summary, submission, result, id = ?1 OR name = ?1 AS exact FROM jobs "
                "WHERE name = ?1 OR (?1 != '' AND id >= ?1 AND id < ?1 || 'g') "
                "ORDER BY id = ?1 DESC, exact DESC, number DESC LIMIT 2",
                reference, NULL);
    int step = sqlite3_step(query);
    if (step == SQLITE_DONE)
        return fps_fail(error, FPS_NOT_FOUND, "no job has the id or name \"%.200s\"", reference);
    if (step != SQLITE_ROW)
        return failed(catalog, error);
    record->summary = g_strdup(text_at(query, 0));
    *ended = sqlite3_column_type(query, 2) != SQLITE_NULL;
    if (!message_at(query, 1, &fps_submission_schema, &record->submission, error) ||
        !message_at(query, 2, &fps_result_schema, &record->result, error))
        return false;
    return sqlite3_column_int(query, 3) || sqlite3_step(query) != SQLITE_ROW ||
           fps_fail(error, FPS_INVALID,
                    "the ids of several jobs begin with \"%s\"; give more of it", reference);
}

static GStrv list_texts(fps_catalog *catalog, const char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(catalog, sql, NULL, NULL);
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    int step;
    while ((step = sqlite3_step(query)) == SQLITE_ROW)
        g_strv_builder_add(texts, text_at(query, 0));
    return step == SQLITE_DONE || failed(catalog, error) ? g_strv_builder_end(texts) : NULL;
}

GStrv fps_catalog_unfinished_jobs(fps_catalog *catalog, GError **error)
{
    return list_texts(
        catalog, "SELECT id FROM jobs WHERE resumable AND result IS NULL ORDER BY number", error);
}

GStrv fps_catalog_drained(fps_catalog *catalog, GError **error)
{
    return list_texts(catalog, "SELECT name FROM drained", error);
}

bool fps_catalog_set_drained(fps_catalog *catalog, const struct fps_drain *drain, GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        prepare(catalog,
                drain->undo ? "DELETE FROM drained WHERE name = ?1"
                            : "INSERT OR IGNORE INTO drained VALUES (?1)",
                drain->name, NULL);
    return change_durably(catalog, statement, error);
}

bool fps_catalog_fail_orphans(fps_catalog *catalog, GError **error)
{
    g_autoptr(sqlite3_stmt) update =
        prepare(catalog,
                "UPDATE jobs SET result = ?2, summary = json_set(summary, '$.state', 'failed', "
                "'$.waiting_for', NULL, '$.error', ?1) "
                "WHERE NOT resumable AND result IS NULL",
                "its local server was killed", NULL);
    bind_message(update, 2, &fps_result_schema, &(struct fps_result){0});
    return change(catalog, update, error);
}

bool fps_catalog_add_event(fps_catalog *catalog, const char *job, const char *json,
                           uint64_t *number, GError **error)
{
    g_autoptr(sqlite3_stmt) insert =
        prepare(catalog, "INSERT INTO events (job, json) VALUES (?1, ?2)", job, json);
    bool ok = change(catalog, insert, error);
    *number = (uint64_t)sqlite3_last_insert_rowid(catalog->db);
    return ok;
}

bool fps_catalog_add_rounds(fps_catalog *catalog, const char *job, const char *lines,
                            GError **error)
{
    g_autoptr(sqlite3_stmt) insert =
        prepare(catalog, "INSERT INTO rounds (job, lines) VALUES (?1, ?2)", job, lines);
    return change(catalog, insert, error);
}

bool fps_catalog_forget_rounds(fps_catalog *catalog, const char *job, uint64_t last, GError **error)
{
    g_autoptr(sqlite3_stmt) removal =
        prepare(catalog,
                "DELETE FROM rounds WHERE job = ?1 AND "
                "json_extract(substr(lines, 1, instr(lines, char(10))), '$.round') > ?2",
                job, NULL);
    sqlite3_bind_int64(removal, 2, (sqlite3_int64)last);
    return change(catalog, removal, error);
}

static const char *page_query(enum fps_listing listing, bool of_one_job)
{
#define EVENTS "SELECT number, json_set(json, '$.number', number) || char(10) FROM events "
    if (listing == FPS_LIST_JOBS)
        return "SELECT number, summary || char(10) FROM jobs WHERE number > ?2 AND ?1 IN ('', id) "
               "ORDER BY number";
    if (listing == FPS_LIST_ROUNDS)
        return "SELECT number, lines FROM rounds WHERE job = ?1 AND number > ?2 ORDER BY number";
    return of_one_job ? EVENTS "WHERE job = ?1 AND number > ?2 ORDER BY number"
                      : EVENTS "WHERE number > ?2 ORDER BY number";
}

bool fps_catalog_page(fps_catalog *catalog, enum fps_listing listing,
                      const struct fps_page_query *query, struct fps_page *page, GError **error)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(catalog, page_query(listing, *query->job != '\0'), query->job, NULL);
    sqlite3_bind_int64(rows, 2, (sqlite3_int64)MIN(query->after, INT64_MAX));
    GString *text = g_string_new(NULL);
    page->last = query->after;
    int step = SQLITE_ROW;
    while (text->len < PAGE_BYTES && (step = sqlite3_step(rows)) == SQLITE_ROW) {
        page->last = (uint64_t)sqlite3_column_int64(rows, 0);
        g_string_append(text, text_at(rows, 1));
    }
    page->text = g_string_free(text, FALSE);
    return step == SQLITE_ROW || step == SQLITE_DONE || failed(catalog, error);
}
