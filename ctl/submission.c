/* From an errand's files to what the server is asked to run. */
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "ctl/errand.h"
#include "ctl/keep.h"
#include "ctl/prepare.h"
#include "ctl/print.h"

static bool store_all(fps_ctl *ctl, fps_errand *errand, fps_draft *draft,
                      struct fps_submission *submission, GError **error)
{
    const fps_job *job = errand->reading;
    /* Nobody would be there to prepare a detached job again, and an allocation is too dear. */
    struct fps_digest *trusted =
        ctl->options.detach || ctl->options.slurm ? NULL : &errand->trusted;
    if (!fps_prepare(ctl, job, &errand->data, draft, trusted, error) ||
        !job->app->start(job, &errand->data, draft, error) ||
        !fps_store_plan(ctl, &draft->plan, &submission->plan, error))
        return false;
    fps_print_progress("%s: recording the input", job->name);
    return fps_keep_data(ctl, &errand->data, job->keep_input, submission, error);
}

bool fps_errand_prepare(fps_ctl *ctl, fps_errand *errand, struct fps_submission *submission,
                        GError **error)
{
    struct fps_digest nonce = fps_auth_nonce();
    struct fps_digest_text id = fps_digest_text(&nonce);
    g_strlcpy(errand->id, id.hex, sizeof errand->id);
    *submission = (struct fps_submission){g_strdup(errand->id), g_strdup(g_get_user_name()),
                                          .job = fps_job_resolved(errand->job)};
    if (errand->original != NULL)
        submission->reproduces = g_strdup(fps_json_text_at(errand->original->summary, "id"));
    if (errand->original != NULL && ctl->options.set == NULL)
        submission->script =
            json_dumps(fps_json_at(errand->original->summary, "choices"), JSON_COMPACT);
    double began = fps_wall_seconds();
    g_autoptr(fps_draft) draft = fps_remote_draft(ctl);
    if (!store_all(ctl, errand, draft, submission, error))
        return false;

    fps_print_progress_end();
    uint64_t skipped = draft->plan.records_skipped;
    if (skipped > 0)
        fps_log("skipped %" G_GUINT64_FORMAT " bad record%s; flexpsctl check tells more", skipped,
                fps_plural(skipped));
    submission->prepare_seconds = fps_wall_seconds() - began;
    return true;
}

/* A hold ends with its connection, so a prune may have come between. Now that the record guards
 * the copy, keeping the input again replaces whatever is missing. */
bool fps_errand_secure(fps_ctl *ctl, fps_errand *errand, GError **error)
{
    struct fps_submission again = {0};
    bool ok = fps_ctl_hold_store(ctl, false, error) &&
              fps_keep_data(ctl, &errand->data, errand->job->keep_input, &again, error) &&
              fps_ctl_hold_store(ctl, true, error);
    fps_wire_clear(&fps_submission_schema, &again);
    if (!fps_digest_is_set(&errand->trusted))
        fps_data_clear(&errand->data);
    return ok;
}
