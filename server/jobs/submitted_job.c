#include "server/jobs/submitted_job.h"

#include "apps/app.h"
#include "common/base/text.h"

#include <math.h>
#include <string.h>

enum {
    MIN_ID_LENGTH = 8,
    MAX_ID_LENGTH = 32,
    MAX_OWNER_LENGTH = 256,
    MAX_INPUTS = 16,
    MAX_KEY_LENGTH = 64,
    MAX_JOB_BYTES = 8 << 20,
};

static bool is_well_formed(const struct fps_submission *submission)
{
    FPS_EACH (input, submission->inputs)
        if (strlen(input->key) > MAX_KEY_LENGTH)
            return false;
    return submission->inputs.count <= MAX_INPUTS &&
           strlen(submission->owner) <= MAX_OWNER_LENGTH &&
           strlen(submission->reproduces) <= MAX_ID_LENGTH && isfinite(submission->prepare_seconds);
}

static bool check_submission(const struct fps_submission *submission, GError **error)
{
    size_t length = strspn(submission->id, "0123456789abcdef");
    if (submission->id[length] != '\0' || length < MIN_ID_LENGTH || length > MAX_ID_LENGTH)
        return fps_fail(error, FPS_INVALID, "a job's id is %d to %d lower-case hexadecimal digits",
                        MIN_ID_LENGTH, MAX_ID_LENGTH);
    if (strlen(submission->job) > MAX_JOB_BYTES)
        return fps_fail(error, FPS_INVALID, "a job's settings may take at most %d MiB",
                        MAX_JOB_BYTES >> 20);
    return is_well_formed(submission) ||
           fps_fail(error, FPS_INVALID, "the submission is malformed");
}

static bool read_plan(fps_submitted_job *submitted, const fps_store *store, GError **error)
{
    g_autoptr(GBytes) blob = fps_store_get(store, &submitted->submission.plan, error);
    return blob != NULL && fps_plan_decode(blob, &submitted->plan, error) &&
           submitted->job->app->check_plan(submitted->job, &submitted->plan, error);
}

static bool read_replay_log(fps_submitted_job *submitted, GError **error)
{
    if (*submitted->submission.replay_log == '\0')
        return true;
    g_autoptr(json_t) list = json_loads(submitted->submission.replay_log, 0, NULL);
    bool ok = json_is_array(list);
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        json_int_t round = 0;
        const char *site = NULL;
        double work_fraction = 0;
        ok = json_unpack(json_array_get(list, i), "[IsF]", &round, &site, &work_fraction) == 0 &&
             round > 0 && work_fraction >= 0 && work_fraction <= 1;
        *fps_list_add(submitted->replay_log.entries) =
            (struct fps_replay_entry){(uint64_t)round - 1, g_strdup(site), work_fraction};
    }
    return ok || fps_fail(error, FPS_INVALID, "the submission's replay log is malformed");
}

static void resume(fps_submitted_job *submitted, const json_t *summary)
{
    submitted->resumed = true;
    submitted->started = strcmp(fps_json_text_at(summary, "state"), "running") == 0 ||
                         fps_json_number_at(summary, "rounds") > 0;
    submitted->crashes = fps_crashes_resume(json_object_get(summary, "crashes"));
    submitted->submitted_at = g_strdup(fps_json_text_at(summary, "submitted"));
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(submitted->submitted_at, NULL);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    if (then != NULL)
        submitted->received_us -= MAX(g_date_time_difference(now, then), 0);
}

fps_submitted_job *fps_submitted_job_new(const fps_store *store, struct fps_submission *submission,
                                         const json_t *summary, GError **error)
{
    g_autoptr(fps_submitted_job) submitted = g_atomic_rc_box_new0(fps_submitted_job);
    submitted->submission = *submission;
    *submission = (struct fps_submission){0};
    submitted->received_us = g_get_monotonic_time();
    if (summary != NULL)
        resume(submitted, summary);
    else
        submitted->submitted_at = fps_text_now();
    if (!check_submission(&submitted->submission, error) ||
        (submitted->job = fps_job_parse(submitted->submission.job, error)) == NULL ||
        !read_plan(submitted, store, error) || !read_replay_log(submitted, error))
        return NULL;
    return g_steal_pointer(&submitted);
}

fps_submitted_job *fps_submitted_job_with_plan(const fps_submitted_job *submitted,
                                               const fps_store *store,
                                               const struct fps_digest *plan, GError **error)
{
    struct fps_submission submission = {0};
    g_autoptr(GBytes) copy = fps_wire_to_bytes(&fps_submission_schema, &submitted->submission);
    fps_wire_decode(&fps_submission_schema, copy, &(size_t){0}, &submission, NULL);
    submission.plan = *plan;
    fps_submitted_job *next = fps_submitted_job_new(store, &submission, NULL, error);
    if (next != NULL) {
        g_free(next->submitted_at);
        next->submitted_at = g_strdup(submitted->submitted_at);
        next->received_us = submitted->received_us;
    }
    return next;
}

fps_submitted_job *fps_submitted_job_ref(fps_submitted_job *submitted)
{
    return g_atomic_rc_box_acquire(submitted);
}

static void clear_submitted_job(void *data)
{
    fps_submitted_job *submitted = data;
    fps_wire_clear(&fps_submission_schema, &submitted->submission);
    g_clear_pointer(&submitted->job, fps_job_free);
    fps_plan_clear(&submitted->plan);
    FPS_EACH (entry, submitted->replay_log.entries)
        g_free(entry->site);
    fps_list_clear(submitted->replay_log.entries);
    g_free(submitted->submitted_at);
    fps_store_unlock(submitted->store_lock);
}

void fps_submitted_job_unref(fps_submitted_job *submitted)
{
    g_atomic_rc_box_release_full(submitted, clear_submitted_job);
}
