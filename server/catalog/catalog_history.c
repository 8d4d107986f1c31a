/* Listing the catalog's history, and deleting from it. */
#include "server/catalog/catalog_private.h"

enum {
    PAGE_BYTES = 1 << 20
};

static const char *page_query(enum fps_listing listing, bool of_one_job)
{
#define EVENTS "SELECT number, json_set(json, '$.number', number) || char(10) FROM events "
    if (listing == FPS_LIST_JOBS)
        return "SELECT number, summary || char(10) FROM jobs WHERE number > ?2 AND ?1 IN ('', id) "
               "AND ?3 IN ('', name) AND (?4 = '' OR ?4 = summary ->> 'app') "
               "AND (?5 = '' OR ?5 = summary ->> 'state') "
               "AND (?6 = '' OR ?6 <= summary ->> 'submitted') "
               "AND (?7 = '' OR ?7 > summary ->> 'submitted') ORDER BY number";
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
    const struct fps_job_filter *filter = &query->filter;
    const char *wanted[] = {filter->name, filter->app, filter->state, filter->since,
                            filter->before};
    for (int i = 0; listing == FPS_LIST_JOBS && i < (int)G_N_ELEMENTS(wanted); i++)
        sqlite3_bind_text(rows, 3 + i, wanted[i], -1, SQLITE_STATIC);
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

bool fps_catalog_each_job(fps_catalog *catalog, fps_job_visitor *visit, void *self, GError **error)
{
    g_autoptr(sqlite3_stmt) query =
        prepare(catalog,
                "SELECT submission, result, "
                "coalesce(summary ->> 'ended', summary ->> 'submitted') FROM jobs "
                "ORDER BY result IS NULL DESC, number DESC",
                NULL, NULL);
    bool ok = true;
    int step = SQLITE_DONE;
    while (ok && (step = sqlite3_step(query)) == SQLITE_ROW) {
        struct fps_job_record record = {0};
        bool ended = sqlite3_column_type(query, 1) != SQLITE_NULL;
        ok = message_at(query, 0, &fps_submission_schema, &record.submission, error) &&
             message_at(query, 1, &fps_result_schema, &record.result, error) &&
             visit(self, &record, ended ? text_at(query, 2) : NULL, error);
        fps_wire_clear(&fps_job_record_schema, &record);
    }
    return ok && (step == SQLITE_DONE || failed(catalog, error));
}

static bool remove_rows(fps_catalog *catalog, const char *sql, const char *value, GError **error)
{
    g_autoptr(sqlite3_stmt) removal = prepare(catalog, sql, value, NULL);
    return change(catalog, removal, error);
}

/* The job's row is deleted last, so that an interrupted removal is repeated. */
bool fps_catalog_remove_job(fps_catalog *catalog, const char *id, GError **error)
{
    return remove_rows(catalog, "DELETE FROM rounds WHERE job = ?1", id, error) &&
           remove_rows(catalog, "DELETE FROM events WHERE job = ?1", id, error) &&
           remove_rows(catalog, "DELETE FROM jobs WHERE id = ?1", id, error);
}

bool fps_catalog_remove_cluster_events(fps_catalog *catalog, const char *before, GError **error)
{
    return remove_rows(catalog, "DELETE FROM events WHERE job IS NULL AND json ->> 'time' < ?1",
                       before, error);
}
