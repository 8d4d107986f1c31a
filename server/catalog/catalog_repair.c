/* Verifying, repairing and migrating the catalog.
 *
 * SQLite cannot mend a damaged tree in place. So the intact rows are copied into a new database,
 * whose pages then replace the catalog's in one transaction. Other handles stay valid. */
#include "common/base/text.h"
#include "common/os/file_lock.h"
#include "server/catalog/catalog_private.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_LISTED_PROBLEMS = 20
};

/* One pass over the rows of a table. */
struct scan {
    fps_catalog *from;
    int64_t format;
    enum fps_catalog_table_id table;
    fps_catalog *to; /* gets the intact rows; may be NULL */
    fps_row_numbers damaged;
};

static sqlite3_stmt *prepare_select(const struct scan *scan)
{
    const struct fps_catalog_table *table = &fps_catalog_tables[scan->table];
    g_autofree char *sql =
        scan->format == 1
            ? g_strdup_printf("SELECT %s FROM %s WHERE rowid = ?1", table->format_1, table->name)
            : g_strdup_printf("SELECT %s FROM %s WHERE number = ?1 AND " INTACT("%s"),
                              table->columns, table->name, table->columns);
    return prepare(scan->from, sql, NULL, NULL);
}

static sqlite3_stmt *prepare_insert(const struct scan *scan, int columns)
{
    const struct fps_catalog_table *table = &fps_catalog_tables[scan->table];
    g_autoptr(GString) values = g_string_new("?1");
    for (int i = 2; i <= columns; i++)
        g_string_append_printf(values, ", ?%d", i);
    g_autofree char *sql =
        g_strdup_printf("INSERT OR IGNORE INTO %s (%s, checksum) VALUES (%s, checksum(%s))",
                        table->name, table->columns, values->str, values->str);
    return prepare(scan->to, sql, NULL, NULL);
}

static bool scan_row(struct scan *scan, sqlite3_stmt *select, sqlite3_stmt *insert, int64_t number,
                     GError **error)
{
    sqlite3_reset(select);
    sqlite3_bind_int64(select, 1, number);
    int step = sqlite3_step(select);
    if (step != SQLITE_ROW)
        *fps_list_add(scan->damaged.list) = number;
    if (step != SQLITE_ROW || scan->to == NULL)
        return step == SQLITE_ROW || step == SQLITE_DONE || met_damage(scan->from) ||
               failed(scan->from, error);
    sqlite3_reset(insert);
    for (int i = 0; i < sqlite3_column_count(select); i++)
        sqlite3_bind_value(insert, i + 1, sqlite3_column_value(select, i));
    return change(scan->to, insert, error);
}

static bool scan_table(struct scan *scan, GError **error)
{
    g_auto(fps_row_numbers) numbers = {0};
    bool ok = fps_row_numbers_add_table(&numbers, scan->from, scan->table, error);
    g_autoptr(sqlite3_stmt) select = prepare_select(scan);
    g_autoptr(sqlite3_stmt) insert =
        scan->to != NULL ? prepare_insert(scan, sqlite3_column_count(select)) : NULL;
    FPS_EACH (number, numbers.list)
        ok = ok && scan_row(scan, select, insert, *number, error);
    scan->damaged.met_damage = numbers.met_damage;
    return ok;
}

/* The row keeps the job's name from leading to an older job, and stops prune. */
static bool set_aside(const struct scan *scan, int64_t number, GError **error)
{
    g_autofree char *id = fps_catalog_guess(scan->from, "id", number);
    g_autofree char *summary = fps_catalog_stand_in(
        scan->from, number, "failed", "its record in the catalog was damaged, and is set aside");
    g_autoptr(sqlite3_stmt) insert =
        prepare(scan->to,
                "INSERT OR IGNORE INTO jobs (" JOB_COLUMNS ") "
                "VALUES (?3, ?1, ?2 ->> 'name', 0, NULL, 0, 1, ?2, ?4, ?5)",
                id, summary);
    sqlite3_bind_int64(insert, 3, number);
    bind_message(insert, 4, &fps_submission_schema, &(struct fps_submission){.id = id});
    bind_message(insert, 5, &fps_result_schema, &(struct fps_result){0});
    return fps_catalog_insert(scan->to, FPS_JOBS, insert, &(int64_t){0}, error);
}

/* A job whose number is damaged is listed under two. It keeps the higher, so that it stays the
 * newest of its name. */
static bool set_aside_all(const struct scan *scan, GError **error)
{
    for (size_t i = scan->damaged.list.count; i-- > 0 && scan->damaged.list.at[i] > 0;)
        if (!set_aside(scan, scan->damaged.list.at[i], error))
            return false;
    return true;
}

static bool copy_rows(fps_catalog *from, int64_t format, fps_catalog *to, bool *is_damaged,
                      GError **error)
{
    bool ok = true;
    for (enum fps_catalog_table_id table = 0; ok && table < FPS_CATALOG_TABLES; table++) {
        struct scan scan = {from, format, table, .to = to};
        ok = scan_table(&scan, error);
        *is_damaged |= scan.damaged.list.count > 0 || scan.damaged.met_damage;
        ok = ok && (table != FPS_JOBS || set_aside_all(&scan, error));
        fps_row_numbers_clear(&scan.damaged);
    }
    return ok;
}

/* The count of commits goes on, and no event's number is used twice. */
static bool copy_counters(fps_catalog *from, fps_catalog *to, GError **error)
{
    int64_t commits = 0, last_event = 0;
    fps_catalog_integer(from, "SELECT max(seq) FROM sqlite_sequence", &last_event, NULL);
    if (!fps_catalog_integer(from, "PRAGMA application_id", &commits, error))
        return false;
    g_autofree char *sql =
        g_strdup_printf("PRAGMA application_id = %" PRId64 "; DELETE FROM sqlite_sequence;"
                        "INSERT INTO sqlite_sequence VALUES ('events', %" PRId64 ")",
                        commits, last_event);
    return execute(to, sql, error);
}

/* A catalog with a WAL cannot change the size of its pages. */
static bool begin_copy(fps_catalog *from, fps_catalog *to, GError **error)
{
    int64_t page_bytes = 0;
    if (!fps_catalog_integer(from, "PRAGMA page_size", &page_bytes, error))
        return false;
    g_autofree char *sql =
        g_strdup_printf("PRAGMA page_size = %" PRId64 "; PRAGMA auto_vacuum = FULL;"
                        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN",
                        page_bytes);
    return fps_catalog_connect(to, error) && execute(to, sql, error) &&
           fps_catalog_create_tables(to, error);
}

static bool copy_pages(fps_catalog *from, fps_catalog *to, GError **error)
{
    if (!execute(to, "PRAGMA synchronous = FULL", error))
        return false;
    sqlite3_backup *backup = sqlite3_backup_init(to->db, "main", from->db, "main");
    if (backup == NULL)
        return failed(to, error);
    int step = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    execute(to, "PRAGMA synchronous = NORMAL", NULL);
    return step == SQLITE_DONE ||
           fps_fail(error, FPS_FAILED, "cannot write %s: %s", to->path, sqlite3_errstr(step));
}

static bool save_evidence(fps_catalog *catalog, char **path, GError **error)
{
    g_autofree char *folder = g_build_filename(catalog->folder, "damaged", NULL);
    g_autofree char *now = fps_text_now();
    *path = g_strdup_printf("%s/catalog-%s.db", folder, now);
    fps_catalog copy = {.path = *path};
    bool ok = (g_mkdir_with_parents(folder, 0700) == 0 ||
               fps_fail_errno(error, FPS_FAILED, "cannot create %s", folder)) &&
              fps_catalog_connect(&copy, error) && copy_pages(catalog, &copy, error);
    sqlite3_close(copy.db);
    if (!ok)
        unlink(*path);
    return ok;
}

bool fps_catalog_rebuild(fps_catalog *catalog, int64_t format, bool is_damaged, char **evidence,
                         GError **error)
{
    if (!fps_file_lock(catalog->lock_fd, FPS_WRITING_LOCK, FPS_EXCLUSIVE))
        return fps_fail_errno(error, FPS_FAILED, "cannot lock %s", catalog->path);
    g_autofree char *path = g_build_filename(catalog->folder, "catalog.new", NULL);
    fps_catalog fresh = {.path = path};
    unlink(path);
    bool ok = begin_copy(catalog, &fresh, error) && begin_reading(catalog, error) &&
              copy_rows(catalog, format, &fresh, &is_damaged, error);
    ok = end_reading(catalog, ok) && copy_counters(catalog, &fresh, error) &&
         execute(&fresh, "COMMIT", error) &&
         (!is_damaged || save_evidence(catalog, evidence, error)) &&
         copy_pages(&fresh, catalog, error);
    sqlite3_close(fresh.db);
    unlink(path);
    fps_file_lock(catalog->lock_fd, FPS_WRITING_LOCK, FPS_UNLOCKED);
    return ok;
}

/* SQLite gives several problems in one row, under a heading. */
static void add_lines(const fps_catalog *catalog, const char *text, GPtrArray *problems)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL && problems->len < MAX_LISTED_PROBLEMS; line++) {
        g_autofree char *printable = fps_text_printable(*line);
        if (strcmp(*line, "ok") != 0 && !g_str_has_prefix(*line, "***"))
            g_ptr_array_add(problems,
                            g_strdup_printf("%s is damaged: %s", catalog->path, printable));
    }
}

static bool check_structure(fps_catalog *catalog, GPtrArray *problems, GError **error)
{
    g_autoptr(sqlite3_stmt) rows = prepare(catalog, "PRAGMA integrity_check", NULL, NULL);
    int step;
    while ((step = sqlite3_step(rows)) == SQLITE_ROW)
        add_lines(catalog, text_at(rows, 0), problems);
    if (step != SQLITE_DONE && !met_damage(catalog))
        return failed(catalog, error);
    if (step != SQLITE_DONE)
        add_lines(catalog, sqlite3_errmsg(catalog->db), problems);
    return true;
}

static void describe_damage(const struct scan *scan, GPtrArray *problems)
{
    const char *path = scan->from->path, *name = fps_catalog_tables[scan->table].name;
    size_t count = scan->damaged.list.count;
    for (size_t i = 0; scan->table == FPS_JOBS && i < count; i++) {
        g_autofree char *id = fps_catalog_guess(scan->from, "id", scan->damaged.list.at[i]);
        g_ptr_array_add(problems,
                        g_strdup_printf("the record of job %s in %s is damaged", id, path));
    }
    if (scan->table != FPS_JOBS && count > 0)
        g_ptr_array_add(problems, g_strdup_printf("the table %s of %s has %zu damaged row%s", name,
                                                  path, count, fps_plural(count)));
    if (scan->damaged.met_damage)
        g_ptr_array_add(problems,
                        g_strdup_printf("the table %s of %s has a damaged page", name, path));
}

static bool find_problems(fps_catalog *catalog, GPtrArray *problems, GError **error)
{
    bool ok = begin_reading(catalog, error) && check_structure(catalog, problems, error);
    for (enum fps_catalog_table_id table = 0; ok && table < FPS_CATALOG_TABLES; table++) {
        struct scan scan = {catalog, FPS_CATALOG_FORMAT, .table = table};
        ok = scan_table(&scan, error);
        describe_damage(&scan, problems);
        fps_row_numbers_clear(&scan.damaged);
    }
    return end_reading(catalog, ok);
}

bool fps_catalog_verify(fps_catalog *catalog, bool repair,
                        void (*report)(void *self, const char *what, bool repaired), void *self,
                        GError **error)
{
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *evidence = NULL;
    sqlite3_db_release_memory(catalog->db); /* so that every page is read from the file */
    if (!find_problems(catalog, problems, error))
        return false;
    bool repaired = repair && problems->len > 0 &&
                    fps_catalog_rebuild(catalog, FPS_CATALOG_FORMAT, true, &evidence, error);
    for (guint i = 0; i < problems->len; i++) {
        g_autofree char *what =
            g_strconcat(problems->pdata[i], repaired ? "; the former catalog is kept as " : NULL,
                        evidence, NULL);
        report(self, what, repaired);
    }
    return repaired || !repair || problems->len == 0;
}
