#include "server/catalog/catalog_private.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    FORMAT = 1,
    BUSY_MS = 30000,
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
    /* SQLite does not wait for another process that is switching to WAL, so opening is locked. */
    int lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock_fd >= 0)
        flock(lock_fd, LOCK_EX);
    bool ok = sqlite3_open(catalog->path, &catalog->db) == SQLITE_OK || failed(catalog, error);
    ok = ok && sqlite3_busy_timeout(catalog->db, BUSY_MS) == SQLITE_OK &&
         check_format(catalog, error);
    if (lock_fd >= 0)
        close(lock_fd);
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

bool fps_catalog_resubmit(fps_catalog *catalog, const struct fps_submission *submission,
                          GError **error)
{
    g_autoptr(sqlite3_stmt) update =
        prepare(catalog, "UPDATE jobs SET submission = ?2 WHERE id = ?1 AND result IS NULL",
                submission->id, NULL);
    bind_message(update, 2, &fps_submission_schema, submission);
    return change_durably(catalog, update, error);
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

bool fps_catalog_find_job(fps_catalog *catalog, const char *reference,
                          struct fps_job_record *record, bool *ended, GError **error)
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

bool fps_catalog_fail_abandoned(fps_catalog *catalog, GError **error)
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

bool fps_catalog_keep_rounds(fps_catalog *catalog, const char *job, uint64_t first, uint64_t last,
                             GError **error)
{
    g_autoptr(sqlite3_stmt) removal =
        prepare(catalog,
                "DELETE FROM rounds WHERE job = ?1 AND "
                "json_extract(substr(lines, 1, instr(lines, char(10))), '$.round') "
                "NOT BETWEEN ?2 AND ?3",
                job, NULL);
    sqlite3_bind_int64(removal, 2, (sqlite3_int64)first);
    sqlite3_bind_int64(removal, 3, (sqlite3_int64)last);
    return change(catalog, removal, error);
}
