/* Finding and reading jobs in the catalog. A row is checked each time that it is read, and is read
 * by its number, so that damage to one row or to an index affects no other job. */
#include "common/base/json.h"
#include "common/base/text.h"
#include "server/catalog/catalog_private.h"

enum {
    MAX_GUESS_BYTES = 200
};

bool fps_catalog_fail_damaged(const fps_catalog *catalog, const char *id, GError **error)
{
    if (id == NULL)
        return fps_fail(error, FPS_FAILED, "%s is damaged", catalog->path);
    return fps_fail(error, FPS_FAILED,
                    "the record of job %s in %s is damaged; run flexpsctl verify", id,
                    catalog->path);
}

char *fps_catalog_guess(fps_catalog *catalog, const char *column, int64_t number)
{
    g_autofree char *by_index = g_strdup_printf(
        "SELECT %s FROM jobs INDEXED BY jobs_by_%s WHERE +number = ?1 ORDER BY 1", column, column);
    g_autofree char *by_table = g_strdup_printf("SELECT %s FROM jobs WHERE number = ?1", column);
    for (const char *const *sql = (const char *const[]){by_index, by_table, NULL}; *sql != NULL;
         sql++) {
        g_autoptr(sqlite3_stmt) query = prepare_for(catalog, *sql, number);
        if (sqlite3_step(query) == SQLITE_ROW) {
            g_autofree char *found = g_strndup(text_at(query, 0), MAX_GUESS_BYTES);
            return fps_text_printable(found);
        }
    }
    return g_strdup_printf("#%" G_GINT64_FORMAT, number);
}

char *fps_catalog_stand_in(fps_catalog *catalog, int64_t number, const char *state,
                           const char *error)
{
    g_autofree char *id = fps_catalog_guess(catalog, "id", number);
    g_autofree char *name = fps_catalog_guess(catalog, "name", number);
    return fps_json_line(json_pack("{si ss ss ss so}", "version", 1, "id", id, "name", name,
                                   "state", state, "error", fps_json_text(error)));
}

void fps_catalog_job_clear(fps_catalog_job *job)
{
    fps_wire_clear(&fps_job_record_schema, &job->record);
    g_free(job->state);
    g_free(job->ended_at);
    *job = (fps_catalog_job){0};
}

static bool decode_at(sqlite3_stmt *row, int column, const struct fps_wire_schema *schema,
                      void *message)
{
    const void *data = sqlite3_column_blob(row, column);
    g_autoptr(GBytes) bytes = g_bytes_new(data, (size_t)sqlite3_column_bytes(row, column));
    return data == NULL || fps_wire_decode(schema, bytes, NULL, message, NULL);
}

static bool decode_job(sqlite3_stmt *row, fps_catalog_job *job)
{
    job->record.summary = g_strdup(text_at(row, 0));
    job->state = g_strdup(text_at(row, 3));
    if (sqlite3_column_type(row, 2) != SQLITE_NULL)
        job->ended_at = g_strdup(text_at(row, 4));
    job->is_resumable = sqlite3_column_int(row, 5);
    job->is_fetched = sqlite3_column_int(row, 6);
    job->records = (enum fps_job_records)sqlite3_column_int(row, 7);
    job->is_set_aside = sqlite3_column_int(row, 8);
    return decode_at(row, 1, &fps_submission_schema, &job->record.submission) &&
           decode_at(row, 2, &fps_result_schema, &job->record.result);
}

bool fps_catalog_read_job(fps_catalog *catalog, int64_t number, fps_catalog_job *job,
                          GError **error)
{
    g_autoptr(sqlite3_stmt) row = prepare_for(
        catalog,
        "SELECT summary, submission, result, summary ->> 'state', "
        "coalesce(summary ->> 'ended', summary ->> 'submitted'), resumable, fetched NOT NULL, "
        "records, set_aside FROM jobs WHERE number = ?1 AND " INTACT(JOB_COLUMNS),
        number);
    int step = sqlite3_step(row);
    if (step != SQLITE_ROW && step != SQLITE_DONE && !met_damage(catalog))
        return failed(catalog, error);
    if (step != SQLITE_ROW || !decode_job(row, job)) {
        fps_catalog_job_clear(job);
        job->is_damaged = true;
        job->record.submission.id = fps_catalog_guess(catalog, "id", number);
    }
    job->number = number;
    return true;
}

/* One way to refer to a job. */
struct lookup {
    const char *column, *condition;
    bool is_prefix;
    bool is_unique; /* so the table need not be read once its index has given a row */
};

/* Ids are hexadecimal, so those with a prefix sort before the prefix and a "g". */
static const struct lookup lookups[] = {
    [FPS_JOB_ID] = {"id", "id = ?1", .is_unique = true},
    [FPS_JOB_NAME] = {"name", .condition = "name = ?1"},
    [FPS_JOB_ID_PREFIX] = {"id", "?1 != '' AND id >= ?1 AND id < ?1 || 'g' LIMIT 2",
                           .is_prefix = true},
};

/* A damaged index may lead to another job's row. */
static bool matches(fps_catalog *catalog, const struct lookup *lookup, int64_t number,
                    const char *reference)
{
    g_autofree char *sql = g_strdup_printf("SELECT %s FROM jobs WHERE number = ?1", lookup->column);
    g_autoptr(sqlite3_stmt) row = prepare_for(catalog, sql, number);
    return sqlite3_step(row) == SQLITE_ROW &&
           (lookup->is_prefix ? g_str_has_prefix(text_at(row, 0), reference)
                              : strcmp(text_at(row, 0), reference) == 0);
}

static bool read_match(fps_catalog *catalog, const struct lookup *lookup, const char *reference,
                       int64_t number, fps_catalog_job *job, GError **error)
{
    if (!fps_catalog_read_job(catalog, number, job, error))
        return false;
    if (job->is_damaged)
        return fps_catalog_fail_damaged(catalog, job->record.submission.id, error);
    return matches(catalog, lookup, number, reference) ||
           fps_catalog_fail_damaged(catalog, reference, error);
}

/* The table is read too, for a row that its index has lost. */
static bool list_rows(fps_catalog *catalog, const struct lookup *lookup, const char *reference,
                      fps_row_numbers *found, GError **error)
{
    g_autofree char *by_index =
        g_strconcat("SELECT number FROM jobs WHERE ", lookup->condition, NULL);
    g_autofree char *by_table =
        g_strconcat("SELECT number FROM jobs NOT INDEXED WHERE ", lookup->condition, NULL);
    return fps_row_numbers_add(found, catalog, by_index, reference, error) &&
           ((lookup->is_unique && found->list.count > 0) ||
            fps_row_numbers_add(found, catalog, by_table, reference, error)) &&
           (!lookup->is_prefix || found->list.count <= 1 ||
            fps_fail(error, FPS_INVALID,
                     "the ids of several jobs begin with \"%s\"; give more of it", reference));
}

bool fps_catalog_find_job(fps_catalog *catalog, enum fps_job_key key, const char *text,
                          fps_job_test_fn *test, void *self, fps_catalog_job *job, GError **error)
{
    g_auto(fps_row_numbers) found = {0};
    bool ok =
        begin_reading(catalog, error) && list_rows(catalog, &lookups[key], text, &found, error);
    for (size_t i = found.list.count; ok && i-- > 0;) {
        ok = read_match(catalog, &lookups[key], text, found.list.at[i], job, error);
        if (ok && (test == NULL || test(self, job)))
            return end_reading(catalog, true);
        fps_catalog_job_clear(job);
    }
    if (ok && found.met_damage)
        fps_catalog_fail_damaged(catalog, NULL, error);
    else if (ok)
        fps_set_error(error, FPS_NOT_FOUND, "no job has the %s \"%.200s\"", lookups[key].column,
                      text);
    return end_reading(catalog, false);
}

bool fps_catalog_get_job(fps_catalog *catalog, const char *id, fps_catalog_job *job, GError **error)
{
    return fps_catalog_find_job(catalog, FPS_JOB_ID, id, NULL, NULL, job, error);
}

void fps_catalog_jobs_clear(fps_catalog_jobs *jobs)
{
    FPS_EACH (job, jobs->list)
        fps_catalog_job_clear(job);
    fps_list_clear(jobs->list);
}

static bool read_jobs(fps_catalog *catalog, enum fps_job_selection selection,
                      fps_catalog_jobs *jobs, GError **error)
{
    static const char *const queries[] = {
        [FPS_UNFINISHED_JOBS] = "SELECT number FROM jobs WHERE result IS NULL",
        [FPS_JOBS_WITH_TEMPORARY_RECORDS] = "SELECT number FROM jobs WHERE records = 1"};
    g_auto(fps_row_numbers) numbers = {0};
    bool ok = selection == FPS_ALL_JOBS ||
              fps_row_numbers_add(&numbers, catalog, queries[selection], NULL, error);
    if (ok && (selection == FPS_ALL_JOBS || numbers.met_damage))
        ok = fps_row_numbers_add_table(&numbers, catalog, FPS_JOBS, error);
    for (size_t i = 0; ok && i < numbers.list.count; i++) {
        fps_catalog_job *job = fps_list_add(jobs->list);
        ok = fps_catalog_read_job(catalog, numbers.list.at[i], job, error);
        g_clear_pointer(&job->record.summary, g_free);
        g_clear_pointer(&job->record.submission.job, g_free);
        g_clear_pointer(&job->record.submission.replay_log, g_free);
    }
    jobs->may_lack_some = numbers.met_damage;
    return ok;
}

bool fps_catalog_list_jobs(fps_catalog *catalog, enum fps_job_selection selection,
                           fps_catalog_jobs *jobs, GError **error)
{
    return end_reading(catalog,
                       begin_reading(catalog, error) && read_jobs(catalog, selection, jobs, error));
}

bool fps_catalog_check_jobs(const fps_catalog *catalog, const fps_catalog_jobs *jobs,
                            GError **error)
{
    FPS_EACH (job, jobs->list)
        if (job->is_damaged)
            return fps_catalog_fail_damaged(catalog, job->record.submission.id, error);
    return !jobs->may_lack_some || fps_catalog_fail_damaged(catalog, NULL, error);
}

GStrv fps_catalog_unfinished_jobs(fps_catalog *catalog, GError **error)
{
    g_auto(fps_catalog_jobs) jobs = {0};
    if (!fps_catalog_list_jobs(catalog, FPS_UNFINISHED_JOBS, &jobs, error))
        return NULL;
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();
    FPS_EACH (job, jobs.list)
        if (job->is_resumable && job->ended_at == NULL)
            g_strv_builder_add(ids, job->record.submission.id);
    return g_strv_builder_end(ids);
}
