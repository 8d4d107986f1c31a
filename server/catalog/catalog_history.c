/* Listing the catalog's history, measuring it, and deleting from it. */
#include "common/base/json.h"
#include "common/base/text.h"
#include "server/catalog/catalog_private.h"

#define DAMAGE_ADVICE "is damaged in the catalog; run flexpsctl verify"

/* With about what SQLite adds to a row, in its table and its index. */
#define ROW_BYTES(column) "(length(CAST(" column " AS BLOB)) + 64)"

enum {
    PAGE_BYTES = 1 << 20
};

/* A damaged job is listed under every filter, since its row cannot say whether it matches. */
static bool append_job(fps_catalog *catalog, int64_t number, const struct fps_page_query *query,
                       GString *text, GError **error)
{
    g_autoptr(sqlite3_stmt) row =
        prepare_for(catalog,
                    "SELECT iif(?2 IN ('', id) AND ?3 IN ('', name) "
                    "AND (?4 = '' OR ?4 = summary ->> 'app') "
                    "AND (?5 = '' OR ?5 = summary ->> 'state') "
                    "AND (?6 = '' OR ?6 <= summary ->> 'submitted') "
                    "AND (?7 = '' OR ?7 > summary ->> 'submitted'), summary || char(10), '') "
                    "FROM jobs WHERE number = ?1 AND " INTACT(JOB_COLUMNS),
                    number);
    const struct fps_job_filter *filter = &query->filter;
    const char *wanted[] = {query->job,    filter->name,  filter->app,
                            filter->state, filter->since, filter->before};
    for (int i = 0; i < (int)G_N_ELEMENTS(wanted); i++)
        sqlite3_bind_text(row, 2 + i, wanted[i], -1, SQLITE_STATIC);
    int step = sqlite3_step(row);
    if (step != SQLITE_ROW && step != SQLITE_DONE && !met_damage(catalog))
        return failed(catalog, error);
    if (step == SQLITE_ROW) {
        g_string_append(text, text_at(row, 0));
        return true;
    }
    g_autofree char *line =
        fps_catalog_stand_in(catalog, number, "damaged", "its record " DAMAGE_ADVICE);
    g_string_append_printf(text, "%s\n", line);
    return true;
}

/* The two indexes list the jobs in far fewer pages than the table does. */
static bool page_jobs(fps_catalog *catalog, const struct fps_page_query *query, GString *text,
                      uint64_t *last, GError **error)
{
    g_auto(fps_row_numbers) numbers = {0};
    bool ok = fps_row_numbers_add(&numbers, catalog, "SELECT number FROM jobs ORDER BY id", NULL,
                                  error) &&
              fps_row_numbers_add(&numbers, catalog, "SELECT number FROM jobs ORDER BY name", NULL,
                                  error);
    FPS_EACH (number, numbers.list) {
        if (ok && text->len<PAGE_BYTES && * number> 0 && (uint64_t)*number > *last) {
            ok = append_job(catalog, *number, query, text, error);
            *last = (uint64_t)*number;
        }
    }
    return ok;
}

/* Each gives a row's number, and its lines or else NULL if it is damaged. */
static const char *log_query(enum fps_listing listing, bool of_one_job)
{
#define EVENTS                                                                                     \
    "SELECT number, iif(" INTACT(                                                                  \
        EVENT_COLUMNS) " AND (?1 = '' OR ?1 = job), "                                              \
                       "json_set(json, '$.number', number) || char(10), NULL) FROM events "
    if (listing == FPS_LIST_ROUNDS)
        return "SELECT number, iif(" INTACT(
            ROUND_COLUMNS) " AND ?1 = job, lines, NULL) "
                           "FROM rounds WHERE job = ?1 AND number > ?2 ORDER BY number";
    return of_one_job ? EVENTS "WHERE job = ?1 AND number > ?2 ORDER BY number"
                      : EVENTS "WHERE number > ?2 ORDER BY number";
}

static void append_damage(GString *text, enum fps_listing listing, int64_t number)
{
    g_autofree char *now = fps_text_now();
    g_autofree char *line = fps_json_line(
        listing == FPS_LIST_ROUNDS
            ? json_pack("{ss}", "error", "a batch of rounds " DAMAGE_ADVICE)
            : json_pack("{sI ss ss sn ss}", "number", (json_int_t)number, "time", now, "type",
                        "catalog_damaged", "job", "message", "this event " DAMAGE_ADVICE));
    g_string_append_printf(text, "%s\n", line);
}

static bool page_log(fps_catalog *catalog, enum fps_listing listing,
                     const struct fps_page_query *query, GString *text, uint64_t *last,
                     GError **error)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(catalog, log_query(listing, *query->job != '\0'), query->job, NULL);
    sqlite3_bind_int64(rows, 2, (sqlite3_int64)MIN(query->after, INT64_MAX));
    int step = SQLITE_ROW;
    while (text->len < PAGE_BYTES && (step = sqlite3_step(rows)) == SQLITE_ROW) {
        int64_t number = sqlite3_column_int64(rows, 0);
        if (sqlite3_column_type(rows, 1) != SQLITE_NULL)
            g_string_append(text, text_at(rows, 1));
        else
            append_damage(text, listing, number);
        *last = MAX(*last, (uint64_t)MAX(number, 0));
    }
    if (*last == query->after)
        g_string_truncate(text, 0); /* or a damaged number would repeat the page for ever */
    return step == SQLITE_ROW || step == SQLITE_DONE || failed(catalog, error);
}

bool fps_catalog_page(fps_catalog *catalog, enum fps_listing listing,
                      const struct fps_page_query *query, struct fps_page *page, GError **error)
{
    GString *text = g_string_new(NULL);
    page->last = query->after;
    bool ok =
        begin_reading(catalog, error) &&
        (listing == FPS_LIST_JOBS ? page_jobs(catalog, query, text, &page->last, error)
                                  : page_log(catalog, listing, query, text, &page->last, error));
    page->text = g_string_free(text, FALSE);
    return end_reading(catalog, ok);
}

bool fps_catalog_job_bytes(fps_catalog *catalog, const char *id, uint64_t *size_bytes,
                           GError **error)
{
    g_autoptr(sqlite3_stmt) query =
        prepare(catalog,
                "SELECT (SELECT total(" ROW_BYTES(
                    "summary") " + length(submission)) FROM jobs WHERE id = ?1)"
                               " + (SELECT total(" ROW_BYTES(
                                   "json") ") FROM events WHERE job = ?1)"
                                           " + (SELECT total(" ROW_BYTES(
                                               "lines") ") FROM rounds WHERE job = ?1)",
                id, NULL);
    if (sqlite3_step(query) != SQLITE_ROW)
        return failed(catalog, error);
    *size_bytes = (uint64_t)sqlite3_column_int64(query, 0);
    return true;
}

bool fps_catalog_split_cluster_events(fps_catalog *catalog, const char *before, uint64_t max_bytes,
                                      struct fps_event_split *split, GError **error)
{
    g_autoptr(sqlite3_stmt) rows =
        prepare(catalog,
                "SELECT number, " ROW_BYTES(
                    "json") ", "
                            "iif(" INTACT(
                                EVENT_COLUMNS) ", json ->> 'time' < ?1, 0) "
                                               "FROM events WHERE job IS NULL ORDER BY number DESC",
                before, NULL);
    *split = (struct fps_event_split){0};
    int step = SQLITE_ROW;
    while (split->last_old == 0 && (step = sqlite3_step(rows)) == SQLITE_ROW) {
        uint64_t with_row = split->kept_bytes + (uint64_t)sqlite3_column_int64(rows, 1);
        if (with_row > max_bytes || sqlite3_column_int(rows, 2))
            split->last_old = sqlite3_column_int64(rows, 0);
        else
            split->kept_bytes = with_row;
    }
    return step == SQLITE_ROW || step == SQLITE_DONE || failed(catalog, error);
}

static bool remove_rows(fps_catalog *catalog, const char *sql, const char *id, GError **error)
{
    g_autoptr(sqlite3_stmt) removal = prepare(catalog, sql, id, NULL);
    return change(catalog, removal, error);
}

bool fps_catalog_remove_job(fps_catalog *catalog, const fps_catalog_job *job, GError **error)
{
    const char *id = job->record.submission.id;
    g_autoptr(sqlite3_stmt) removal =
        prepare_for(catalog, "DELETE FROM jobs WHERE number = ?1", job->number);
    bool ok = fps_catalog_begin(catalog, FPS_LAZY, error) && change(catalog, removal, error) &&
              remove_rows(catalog, "DELETE FROM rounds WHERE job = ?1", id, error) &&
              remove_rows(catalog, "DELETE FROM events WHERE job = ?1", id, error);
    return fps_catalog_commit(catalog, FPS_LAZY, ok, error);
}

bool fps_catalog_remove_cluster_events(fps_catalog *catalog, int64_t last, GError **error)
{
    g_autoptr(sqlite3_stmt) removal =
        prepare_for(catalog, "DELETE FROM events WHERE job IS NULL AND number <= ?1", last);
    bool ok = fps_catalog_begin(catalog, FPS_LAZY, error) && change(catalog, removal, error);
    return fps_catalog_commit(catalog, FPS_LAZY, ok, error);
}

/* Truncating the WAL holds writers up while it waits for readers, so it does not wait. */
void fps_catalog_shrink(fps_catalog *catalog)
{
    sqlite3_busy_timeout(catalog->db, 0);
    execute(catalog, "PRAGMA wal_checkpoint(TRUNCATE)", NULL);
    sqlite3_busy_timeout(catalog->db, FPS_CATALOG_BUSY_MS);
}

uint64_t fps_catalog_size(fps_catalog *catalog)
{
    int64_t size_bytes = 0;
    fps_catalog_integer(catalog,
                        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                        &size_bytes, NULL);
    return (uint64_t)size_bytes;
}
