/* The catalog's tables, checksums and transactions, shared by the files catalog*.c. */
#pragma once

#include "server/catalog/catalog.h"

#include <sqlite3.h>

enum {
    FPS_CATALOG_FORMAT = 2,
    FPS_CATALOG_BUSY_MS = 30000,
};

/* Slots of catalog.lock. */
enum {
    FPS_OPENING_LOCK, /* exclusive: SQLite does not wait for a process that changes journal mode */
    FPS_WRITING_LOCK, /* shared by transactions, and exclusive during a repair */
};

struct fps_catalog {
    sqlite3 *db;
    char *folder;
    char *path;
    int lock_fd;
};

/* What each table's checksum covers: all its other columns. */
#define JOB_COLUMNS                                                                                \
    "number, id, name, resumable, fetched, records, set_aside, summary, submission, result"
#define EVENT_COLUMNS "number, job, json"
#define ROUND_COLUMNS "number, job, lines"
#define DRAINED_COLUMNS "number, name"
#define INTACT(columns) "(checksum IS checksum(" columns "))"

enum fps_catalog_table_id {
    FPS_JOBS,
    FPS_EVENTS,
    FPS_ROUNDS,
    FPS_DRAINED,
    FPS_CATALOG_TABLES,
};

struct fps_catalog_table {
    const char *name;
    const char *columns;
    const char *format_1;  /* the values of those columns in a catalog of format 1 */
    const char *listed_by; /* an indexed column, which gives a second list of the rows, or NULL */
};

extern const struct fps_catalog_table fps_catalog_tables[FPS_CATALOG_TABLES];

/* catalog_rows.c */

/* Opens `catalog->path` as it is. */
bool fps_catalog_connect(fps_catalog *catalog, GError **error);
bool fps_catalog_create_tables(fps_catalog *catalog, GError **error);
bool fps_catalog_check_tables(fps_catalog *catalog, GError **error);

/* A query that gives one integer. */
bool fps_catalog_integer(fps_catalog *catalog, const char *sql, int64_t *value, GError **error);

enum fps_commit_kind {
    FPS_LAZY,    /* events and progress, which a power cut may lose */
    FPS_DURABLE, /* a job's beginning and end */
};

/* A write transaction. Call the second whatever the first returns: it commits if `ok`. */
bool fps_catalog_begin(fps_catalog *catalog, enum fps_commit_kind kind, GError **error);
bool fps_catalog_commit(fps_catalog *catalog, enum fps_commit_kind kind, bool ok, GError **error);

/* Sets the checksum of a row that has just been written. */
bool fps_catalog_set_checksum(fps_catalog *catalog, enum fps_catalog_table_id table, int64_t number,
                              GError **error);

/* Runs an INSERT within a transaction. `number` is 0 if the row was ignored. */
bool fps_catalog_insert(fps_catalog *catalog, enum fps_catalog_table_id table, sqlite3_stmt *insert,
                        int64_t *number, GError **error);

struct fps_row_numbers {
    FPS_LIST(int64_t) list; /* ascending, without repeats */
    bool met_damage;        /* a query ended early */
};

void fps_row_numbers_clear(struct fps_row_numbers *numbers);
typedef struct fps_row_numbers fps_row_numbers;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_row_numbers, fps_row_numbers_clear)

/* Adds the numbers that a query gives before it ends or meets damage. Asking both a table and its
 * index finds rows that either has lost. */
bool fps_row_numbers_add(fps_row_numbers *numbers, fps_catalog *catalog, const char *sql,
                         const char *parameter, GError **error);

/* Adds all rows of a table, in that way. */
bool fps_row_numbers_add_table(fps_row_numbers *numbers, fps_catalog *catalog,
                               enum fps_catalog_table_id table, GError **error);

/* catalog_jobs.c */

/* Fills the zeroed `job`. A row that is missing counts as damaged. */
bool fps_catalog_read_job(fps_catalog *catalog, int64_t number, fps_catalog_job *job,
                          GError **error);

/* The "id" or "name" of a damaged job, as far as it can be told. */
char *fps_catalog_guess(fps_catalog *catalog, const char *column, int64_t number);

/* The summary that stands for a damaged job. */
char *fps_catalog_stand_in(fps_catalog *catalog, int64_t number, const char *state,
                           const char *error);

/* Fails with the message for a damaged job, or for the catalog as a whole if `id` is NULL. */
bool fps_catalog_fail_damaged(const fps_catalog *catalog, const char *id, GError **error);

/* catalog_loss.c */

/* Whether a catalog has been made in the folder, going by the other files there. */
bool fps_catalog_folder_is_used(const char *folder);

/* The file catalog.stamp counts the durable commits that the catalog has at least. 0 if unknown. */
int64_t fps_catalog_read_stamp(const char *folder);
void fps_catalog_write_stamp(const char *folder, int64_t commits);

/* Refuses a catalog that lacks pages, or commits that `stamp` has counted. */
bool fps_catalog_check_complete(fps_catalog *catalog, int64_t stamp, GError **error);

/* catalog_repair.c */

/* Rewrites a catalog of `format` in the current one, from the rows that are intact. If any is not,
 * or if `is_damaged`, it first copies the catalog to the path that it returns in `evidence`. */
bool fps_catalog_rebuild(fps_catalog *catalog, int64_t format, bool is_damaged, char **evidence,
                         GError **error);

/* SQLite wrappers */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Whether the last call failed because of what the file holds. */
static inline bool met_damage(const fps_catalog *catalog)
{
    int code = sqlite3_errcode(catalog->db);
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_TOOBIG;
}

static inline bool failed(const fps_catalog *catalog, GError **error)
{
    int code = sqlite3_errcode(catalog->db);
    int cause =
        code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(catalog->db) : 0;
    if (met_damage(catalog))
        return fps_catalog_fail_damaged(catalog, NULL, error);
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

/* The same, with a row's number as ?1. */
static inline sqlite3_stmt *prepare_for(fps_catalog *catalog, const char *sql, int64_t number)
{
    sqlite3_stmt *statement = prepare(catalog, sql, NULL, NULL);
    sqlite3_bind_int64(statement, 1, number);
    return statement;
}

static inline bool change(fps_catalog *catalog, sqlite3_stmt *statement, GError **error)
{
    return sqlite3_step(statement) == SQLITE_DONE || failed(catalog, error);
}

/* Between these two, all queries see the same rows. The second returns `ok`. */
static inline bool begin_reading(fps_catalog *catalog, GError **error)
{
    return execute(catalog, "BEGIN", error);
}

static inline bool end_reading(fps_catalog *catalog, bool ok)
{
    execute(catalog, "ROLLBACK", NULL);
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
