/* The catalog's schema, the checksums of its rows, and its transactions. */
#include "common/os/file_lock.h"
#include "server/catalog/catalog_private.h"

#include <inttypes.h>
#include <stdlib.h>

/* The default has a checksum's size, so that setting one moves no data. */
#define ROW_HEAD(key) "number INTEGER " key ", checksum BLOB NOT NULL DEFAULT x'0000000000000000', "

/* `submission` and `result` are msgpack, as on the wire. A job without a result has not ended.
 * `fetched` is a time, and `records` an enum fps_job_records. */
static const char *const definitions[] = {
    "CREATE TABLE jobs (" ROW_HEAD(
        "PRIMARY KEY") "id TEXT NOT NULL, name TEXT NOT NULL, "
                       "resumable INTEGER NOT NULL, fetched TEXT, records INTEGER NOT NULL, "
                       "set_aside INTEGER NOT NULL, summary TEXT NOT NULL, submission BLOB NOT "
                       "NULL, result BLOB);",
    "CREATE UNIQUE INDEX jobs_by_id ON jobs (id);",
    "CREATE INDEX jobs_by_name ON jobs (name);",
    "CREATE INDEX jobs_with_temporary_records ON jobs (records) WHERE records = 1;",
    "CREATE TABLE events (" ROW_HEAD("PRIMARY KEY AUTOINCREMENT") "job TEXT, json TEXT NOT NULL);",
    "CREATE INDEX events_by_job ON events (job);",
    "CREATE TABLE rounds (" ROW_HEAD("PRIMARY KEY") "job TEXT NOT NULL, lines TEXT NOT NULL);",
    "CREATE INDEX rounds_by_job ON rounds (job);",
    "CREATE TABLE drained (" ROW_HEAD("PRIMARY KEY") "name TEXT NOT NULL UNIQUE);",
};

/* Format 1 does not say what was fetched. A job that is not resumable had a server of its own,
 * whose flexpsctl wrote the output. */
const struct fps_catalog_table fps_catalog_tables[] = {
    [FPS_JOBS] = {"jobs", JOB_COLUMNS,
                  "number, id, name, resumable, iif(resumable, NULL, ''), 0, 0, summary, "
                  "submission, result",
                  "name"},
    [FPS_EVENTS] = {"events", EVENT_COLUMNS, EVENT_COLUMNS, "job"},
    [FPS_ROUNDS] = {"rounds", ROUND_COLUMNS, ROUND_COLUMNS, "job"},
    [FPS_DRAINED] = {"drained", DRAINED_COLUMNS, "rowid, name", NULL},
};

/* SipHash of each value in turn, keyed by the hash so far and the value's type. */
static void checksum(sqlite3_context *context, int count, sqlite3_value **values)
{
    uint8_t hash[crypto_shorthash_BYTES] = {0};
    for (int i = 0; i < count; i++) {
        uint8_t key[crypto_shorthash_KEYBYTES] = {[sizeof hash] =
                                                      (uint8_t)sqlite3_value_type(values[i])};
        memcpy(key, hash, sizeof hash);
        const uint8_t *data = sqlite3_value_blob(values[i]);
        crypto_shorthash(hash, data != NULL ? data : key,
                         data != NULL ? (unsigned)sqlite3_value_bytes(values[i]) : 0U, key);
    }
    sqlite3_result_blob(context, hash, sizeof hash, SQLITE_TRANSIENT);
}

bool fps_catalog_connect(fps_catalog *catalog, GError **error)
{
    sqlite3_close(g_steal_pointer(&catalog->db));
    bool ok = sqlite3_open(catalog->path, &catalog->db) == SQLITE_OK &&
              sqlite3_busy_timeout(catalog->db, FPS_CATALOG_BUSY_MS) == SQLITE_OK &&
              sqlite3_create_function(catalog->db, "checksum", -1, SQLITE_UTF8, NULL, checksum,
                                      NULL, NULL) == SQLITE_OK;
    return (ok || failed(catalog, error)) && execute(catalog, "PRAGMA cell_size_check = ON", error);
}

bool fps_catalog_create_tables(fps_catalog *catalog, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(definitions); i++)
        if (!execute(catalog, definitions[i], error))
            return false;
    g_autofree char *sql = g_strdup_printf("PRAGMA user_version = %d", FPS_CATALOG_FORMAT);
    return execute(catalog, sql, error);
}

bool fps_catalog_check_tables(fps_catalog *catalog, GError **error)
{
    g_autoptr(sqlite3_stmt) query =
        prepare(catalog, "SELECT group_concat(sql || ';') FROM sqlite_schema", NULL, NULL);
    if (sqlite3_step(query) != SQLITE_ROW)
        return failed(catalog, error);
    for (size_t i = 0; i < G_N_ELEMENTS(definitions); i++)
        if (strstr(text_at(query, 0), definitions[i]) == NULL)
            return fps_catalog_fail_damaged(catalog, NULL, error);
    return true;
}

bool fps_catalog_integer(fps_catalog *catalog, const char *sql, int64_t *value, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(catalog, sql, NULL, NULL);
    if (sqlite3_step(query) != SQLITE_ROW)
        return failed(catalog, error);
    *value = sqlite3_column_int64(query, 0);
    return true;
}

bool fps_catalog_begin(fps_catalog *catalog, enum fps_commit_kind kind, GError **error)
{
    if (!fps_file_lock(catalog->lock_fd, FPS_WRITING_LOCK, FPS_SHARED))
        return fps_fail_errno(error, FPS_FAILED, "cannot lock %s", catalog->path);
    return (kind == FPS_LAZY || execute(catalog, "PRAGMA synchronous = FULL", error)) &&
           execute(catalog, "BEGIN IMMEDIATE", error);
}

/* The count is in the header's field application_id, so it depends on no other page. */
static bool count_commit(fps_catalog *catalog, int64_t *commits, GError **error)
{
    if (!fps_catalog_integer(catalog, "PRAGMA application_id", commits, error))
        return false;
    *commits = CLAMP(*commits + 1, 1, INT32_MAX);
    g_autofree char *sql = g_strdup_printf("PRAGMA application_id = %" PRId64, *commits);
    return execute(catalog, sql, error);
}

bool fps_catalog_commit(fps_catalog *catalog, enum fps_commit_kind kind, bool ok, GError **error)
{
    int64_t commits = 0;
    ok = ok && (kind == FPS_LAZY || count_commit(catalog, &commits, error)) &&
         execute(catalog, "COMMIT", error);
    if (!ok)
        execute(catalog, "ROLLBACK", NULL);
    if (kind == FPS_DURABLE)
        execute(catalog, "PRAGMA synchronous = NORMAL", NULL);
    if (kind == FPS_DURABLE && ok)
        fps_catalog_write_stamp(catalog->folder, commits);
    fps_file_lock(catalog->lock_fd, FPS_WRITING_LOCK, FPS_UNLOCKED);
    return ok;
}

bool fps_catalog_set_checksum(fps_catalog *catalog, enum fps_catalog_table_id table, int64_t number,
                              GError **error)
{
    g_autofree char *sql =
        g_strdup_printf("UPDATE %s SET checksum = checksum(%s) WHERE number = ?1",
                        fps_catalog_tables[table].name, fps_catalog_tables[table].columns);
    g_autoptr(sqlite3_stmt) update = prepare_for(catalog, sql, number);
    return change(catalog, update, error);
}

bool fps_catalog_insert(fps_catalog *catalog, enum fps_catalog_table_id table, sqlite3_stmt *insert,
                        int64_t *number, GError **error)
{
    if (!change(catalog, insert, error))
        return false;
    *number = sqlite3_changes(catalog->db) > 0 ? sqlite3_last_insert_rowid(catalog->db) : 0;
    return *number == 0 || fps_catalog_set_checksum(catalog, table, *number, error);
}

void fps_row_numbers_clear(fps_row_numbers *numbers)
{
    fps_list_clear(numbers->list);
}

static int ascending(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static void sort_unique(fps_row_numbers *numbers)
{
    if (numbers->list.count > 1)
        qsort(numbers->list.at, numbers->list.count, sizeof(int64_t), ascending);
    size_t kept = 0;
    FPS_EACH (number, numbers->list)
        if (kept == 0 || numbers->list.at[kept - 1] != *number)
            numbers->list.at[kept++] = *number;
    numbers->list.count = kept;
}

bool fps_row_numbers_add(fps_row_numbers *numbers, fps_catalog *catalog, const char *sql,
                         const char *parameter, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(catalog, sql, parameter, NULL);
    int step;
    while ((step = sqlite3_step(query)) == SQLITE_ROW)
        *fps_list_add(numbers->list) = sqlite3_column_int64(query, 0);
    sort_unique(numbers);
    numbers->met_damage |= step != SQLITE_DONE;
    return step == SQLITE_DONE || met_damage(catalog) || failed(catalog, error);
}

bool fps_row_numbers_add_table(fps_row_numbers *numbers, fps_catalog *catalog,
                               enum fps_catalog_table_id id, GError **error)
{
    const struct fps_catalog_table *table = &fps_catalog_tables[id];
    g_autofree char *by_table = g_strdup_printf("SELECT rowid FROM %s NOT INDEXED", table->name);
    if (!fps_row_numbers_add(numbers, catalog, by_table, NULL, error))
        return false;
    if (table->listed_by == NULL)
        return true;
    g_autofree char *by_index =
        g_strdup_printf("SELECT rowid FROM %s INDEXED BY %s_by_%s ORDER BY %s", table->name,
                        table->name, table->listed_by, table->listed_by);
    return fps_row_numbers_add(numbers, catalog, by_index, NULL, error);
}
