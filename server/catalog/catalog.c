/* Writing to the catalog: jobs, their rounds, events and the drained workers. */
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "server/catalog/catalog_private.h"

static bool add_row(fps_catalog *catalog, enum fps_catalog_table_id table, sqlite3_stmt *insert,
                    enum fps_commit_kind kind, int64_t *number, GError **error)
{
    bool ok = fps_catalog_begin(catalog, kind, error) &&
              fps_catalog_insert(catalog, table, insert, number, error);
    return fps_catalog_commit(catalog, kind, ok, error);
}

static bool delete_rows(fps_catalog *catalog, sqlite3_stmt *removal, enum fps_commit_kind kind,
                        GError **error)
{
    bool ok = fps_catalog_begin(catalog, kind, error) && change(catalog, removal, error);
    return fps_catalog_commit(catalog, kind, ok, error);
}

bool fps_catalog_add_job(fps_catalog *catalog, const struct fps_submission *submission,
                         const char *summary, bool resumable, bool *added, GError **error)
{
    g_autoptr(json_t) job = json_loads(submission->job, 0, NULL);
    g_autoptr(sqlite3_stmt) insert = prepare(
        catalog,
        "INSERT OR IGNORE INTO jobs (id, name, summary, submission, resumable, records, set_aside) "
        "VALUES (?1, json_extract(?2, '$.name'), ?2, ?3, ?4, ?5, 0)",
        submission->id, summary);
    bind_message(insert, 3, &fps_submission_schema, submission);
    sqlite3_bind_int(insert, 4, resumable);
    sqlite3_bind_int(insert, 5,
                     json_is_false(fps_json_at(job, "keep_input")) ? FPS_RECORDS_TEMPORARY
                                                                   : FPS_RECORDS_KEPT);
    int64_t number = 0;
    bool ok = add_row(catalog, FPS_JOBS, insert, FPS_DURABLE, &number, error);
    *added = ok && number != 0;
    return ok;
}

/* Binds ?2 to `text`, and leaves ?1 for update_row. */
#define UPDATE_JOB(catalog, changes, condition, text)                                              \
    prepare(catalog,                                                                               \
            "UPDATE jobs SET " changes " WHERE number = ?1 AND NOT set_aside AND " condition       \
            " AND " INTACT(JOB_COLUMNS),                                                           \
            NULL, text)

/* A damaged row is never changed, since a new checksum would hide the damage. FPS_CONFLICT if the
 * job does not meet the statement's condition, or was set aside. */
static bool update_row(fps_catalog *catalog, const fps_catalog_job *job, sqlite3_stmt *update,
                       enum fps_commit_kind kind, GError **error)
{
    sqlite3_reset(update);
    sqlite3_bind_int64(update, 1, job->number);
    bool ok = fps_catalog_begin(catalog, kind, error) && change(catalog, update, error) &&
              (sqlite3_changes(catalog->db) > 0 ||
               fps_fail(error, FPS_CONFLICT, "the record of job %s %s", job->record.submission.id,
                        job->is_set_aside ? "was damaged, and is set aside" : "has changed")) &&
              fps_catalog_set_checksum(catalog, FPS_JOBS, job->number, error);
    return fps_catalog_commit(catalog, kind, ok, error);
}

static bool update_job(fps_catalog *catalog, const char *id, sqlite3_stmt *update,
                       enum fps_commit_kind kind, GError **error)
{
    g_auto(fps_catalog_job) job = {0};
    return (update != NULL || failed(catalog, error)) &&
           fps_catalog_get_job(catalog, id, &job, error) &&
           update_row(catalog, &job, update, kind, error);
}

bool fps_catalog_resubmit(fps_catalog *catalog, const struct fps_submission *submission,
                          GError **error)
{
    g_autoptr(sqlite3_stmt) update = UPDATE_JOB(catalog, "submission = ?2", "result IS NULL", NULL);
    bind_message(update, 2, &fps_submission_schema, submission);
    return update_job(catalog, submission->id, update, FPS_DURABLE, error);
}

bool fps_catalog_update_job(fps_catalog *catalog, const char *id, const char *summary,
                            const struct fps_result *result, GError **error)
{
    g_autoptr(sqlite3_stmt) update = UPDATE_JOB(catalog, "summary = ?2, result = ?3", "1", summary);
    if (result != NULL)
        bind_message(update, 3, &fps_result_schema, result);
    return update_job(catalog, id, update, result != NULL ? FPS_DURABLE : FPS_LAZY, error);
}

bool fps_catalog_set_fetched(fps_catalog *catalog, const char *id, GError **error)
{
    g_autofree char *now = fps_text_now();
    g_autoptr(sqlite3_stmt) update = UPDATE_JOB(catalog, "fetched = ?2", "1", now);
    return update_job(catalog, id, update, FPS_LAZY, error);
}

bool fps_catalog_set_records_removed(fps_catalog *catalog, const fps_catalog_job *job,
                                     GError **error)
{
    g_autoptr(sqlite3_stmt) update = UPDATE_JOB(catalog, "records = ?2", "result NOT NULL", NULL);
    sqlite3_bind_int(update, 2, FPS_RECORDS_REMOVED);
    return update_row(catalog, job, update, FPS_LAZY, error);
}

static bool check_reopenable(const fps_catalog_job *job, GError **error)
{
    const char *id = job->record.submission.id;
    if (!fps_catalog_job_has_failed(job))
        return fps_fail(error, FPS_CONFLICT, "job %s has not failed; its state is %s", id,
                        job->state);
    return job->records != FPS_RECORDS_REMOVED ||
           fps_fail(error, FPS_CONFLICT,
                    "job %s failed without a checkpoint and did not keep its input; run it again",
                    id);
}

bool fps_catalog_reopen_job(fps_catalog *catalog, const char *id, GError **error)
{
    g_auto(fps_catalog_job) job = {0};
    if (!fps_catalog_get_job(catalog, id, &job, error) || !check_reopenable(&job, error))
        return false;
    g_autoptr(sqlite3_stmt) update =
        UPDATE_JOB(catalog,
                   "result = NULL, resumable = 1, fetched = NULL, summary = json_set(summary, "
                   "'$.state', iif(summary ->> 'rounds' > 0, 'running', 'queued'), "
                   "'$.waiting_for', 'its turn', '$.ended', NULL, '$.error', NULL)",
                   "result NOT NULL AND records != ?2", NULL);
    sqlite3_bind_int(update, 2, FPS_RECORDS_REMOVED);
    return update_row(catalog, &job, update, FPS_DURABLE, error);
}

static bool fail_job(fps_catalog *catalog, const fps_catalog_job *job, GError **error)
{
    g_autoptr(sqlite3_stmt) update =
        UPDATE_JOB(catalog,
                   "result = ?3, summary = json_set(summary, '$.state', 'failed', "
                   "'$.waiting_for', NULL, '$.error', ?2)",
                   "result IS NULL", "its local server was killed");
    bind_message(update, 3, &fps_result_schema, &(struct fps_result){0});
    return update_row(catalog, job, update, FPS_LAZY, error);
}

bool fps_catalog_fail_abandoned(fps_catalog *catalog, GError **error)
{
    g_auto(fps_catalog_jobs) jobs = {0};
    bool ok = fps_catalog_list_jobs(catalog, FPS_UNFINISHED_JOBS, &jobs, error);
    FPS_EACH (job, jobs.list)
        if (ok && !job->is_damaged && !job->is_resumable && job->ended_at == NULL)
            ok = fail_job(catalog, job, error);
    return ok;
}

GStrv fps_catalog_drained(fps_catalog *catalog, GError **error)
{
    g_autoptr(sqlite3_stmt) query = prepare(
        catalog, "SELECT name, " INTACT(DRAINED_COLUMNS) " FROM drained NOT INDEXED", NULL, NULL);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    bool intact = true;
    int step;
    while ((step = sqlite3_step(query)) == SQLITE_ROW) {
        if (sqlite3_column_int(query, 1))
            g_strv_builder_add(names, text_at(query, 0));
        else
            intact = false;
    }
    if (step != SQLITE_DONE && !met_damage(catalog)) {
        failed(catalog, error);
        return NULL;
    }
    if (!intact || step != SQLITE_DONE)
        fps_log("the list of drained workers in %s is damaged; run flexpsctl verify, and drain "
                "them again",
                catalog->path);
    return g_strv_builder_end(names);
}

bool fps_catalog_set_drained(fps_catalog *catalog, const struct fps_drain *drain, GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        prepare(catalog,
                drain->undo ? "DELETE FROM drained WHERE name = ?1"
                            : "INSERT OR REPLACE INTO drained (name) VALUES (?1)",
                drain->name, NULL);
    return drain->undo
               ? delete_rows(catalog, statement, FPS_DURABLE, error)
               : add_row(catalog, FPS_DRAINED, statement, FPS_DURABLE, &(int64_t){0}, error);
}

bool fps_catalog_add_event(fps_catalog *catalog, const char *job, const char *json,
                           uint64_t *number, GError **error)
{
    g_autoptr(sqlite3_stmt) insert =
        prepare(catalog, "INSERT INTO events (job, json) VALUES (?1, ?2)", job, json);
    int64_t added = 0;
    bool ok = add_row(catalog, FPS_EVENTS, insert, FPS_LAZY, &added, error);
    *number = (uint64_t)added;
    return ok;
}

bool fps_catalog_add_rounds(fps_catalog *catalog, const char *job, const char *lines,
                            GError **error)
{
    g_autoptr(sqlite3_stmt) insert =
        prepare(catalog, "INSERT INTO rounds (job, lines) VALUES (?1, ?2)", job, lines);
    return add_row(catalog, FPS_ROUNDS, insert, FPS_LAZY, &(int64_t){0}, error);
}

bool fps_catalog_keep_rounds(fps_catalog *catalog, const char *job, uint64_t first, uint64_t last,
                             GError **error)
{
    g_autoptr(sqlite3_stmt) removal = prepare(
        catalog,
        "DELETE FROM rounds WHERE job = ?1 AND iif(" INTACT(
            ROUND_COLUMNS) ", "
                           "json_extract(substr(lines, 1, instr(lines, char(10))), '$.round') "
                           "NOT BETWEEN ?2 AND ?3, 0)",
        job, NULL);
    sqlite3_bind_int64(removal, 2, (sqlite3_int64)first);
    sqlite3_bind_int64(removal, 3, (sqlite3_int64)last);
    return delete_rows(catalog, removal, FPS_LAZY, error);
}
