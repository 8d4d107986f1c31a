#include <config.h>

#include "ctl/job/submission.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/input/source/source_file.h"
#include "ctl/archive/input_archive.h"
#include "ctl/connect.h"
#include "ctl/job/prepare.h"
#include "ctl/ui/print.h"

enum {
    SMALL_INPUT_BYTES = 16 << 20
};

struct store_context {
    fps_ctl *ctl;
    fps_job_runner *runner;
    fps_plan_builder *builder;
    struct fps_submission *submission;
};

static bool store_plan(const struct store_context *s, GError **error)
{
    const fps_job *job = s->runner->resolved_paths;
    /* A stored preparation is verified first for a detached job, which nobody could prepare again,
     * and under Slurm, where a retry would cost another allocation. */
    struct fps_digest *trusted =
        s->ctl->options.detach || s->ctl->options.slurm ? NULL : &s->runner->unverified;
    bool ok = fps_prepare(s->ctl, job, &s->runner->data, s->builder, trusted, error) &&
              job->app->start(job, &s->runner->data, s->builder, error);
    fps_data_blame_damage(&s->runner->data, error);
    g_autoptr(fps_job) chosen = ok ? fps_job_with(job, s->builder->choices, error) : NULL;
    return chosen != NULL &&
           fps_job_check_memory(chosen, &s->builder->plan, &s->builder->mem_budget, error) &&
           fps_store_plan(s->ctl, &s->builder->plan, &s->submission->plan, error);
}

static bool store_plan_or_input(void *context, size_t part, unsigned thread, GError **error)
{
    const struct store_context *s = context;
    if (part == 0)
        return store_plan(s, error);
    if (thread == 0)
        fps_print_progress("%s: recording the input", s->runner->resolved_paths->name);
    return fps_input_archive_store(s->ctl, &s->runner->data, s->runner->resolved_paths->keep_input,
                                   s->submission, error);
}

/* Storing a small input mostly waits for the server's disk, so it is archived while it is prepared.
 * A large one is archived only after its preparation has succeeded. */
static bool store_all(struct store_context context, GError **error)
{
    uint64_t size_bytes = 0;
    struct fps_digest content;
    fps_print_progress("%s: reading the input", context.runner->resolved_paths->name);
    for (size_t m = 0; m < FPS_INPUT_KINDS; m++) {
        fps_source *source = context.runner->data.sources[m];
        for (size_t i = 0; source != NULL && i < fps_source_file_count(source); i++)
            size_bytes += fps_source_file_at(source, i)->size_bytes;
        if (source != NULL && !fps_source_content(source, &content, error))
            return false;
    }
    return fps_parallel_for(2, size_bytes <= SMALL_INPUT_BYTES ? 2 : 1, store_plan_or_input,
                            &context, error);
}

/* For a detached job, which has only its id on stdout. */
static void log_decisions(const struct fps_plan *plan)
{
    FPS_EACH (note, plan->notes)
        if (note->is_decision)
            fps_log("%s", note->text);
}

bool fps_job_runner_prepare(fps_ctl *ctl, fps_job_runner *runner, struct fps_submission *submission,
                            GError **error)
{
    struct fps_digest nonce = fps_auth_nonce();
    struct fps_digest_text id = fps_digest_text(&nonce);
    g_strlcpy(runner->id, id.hex, sizeof runner->id);
    *submission =
        (struct fps_submission){g_strdup(runner->id), .owner = g_strdup(g_get_user_name()),
                                .version = g_strdup(PACKAGE_VERSION)};
    if (runner->original != NULL)
        submission->reproduces = g_strdup(fps_json_text_at(runner->original->summary, "id"));
    if (runner->original != NULL && ctl->options.set == NULL)
        submission->replay_log =
            json_dumps(fps_json_at(runner->original->summary, "choices"), JSON_COMPACT);
    double began = fps_wall_seconds();
    g_autoptr(fps_plan_builder) builder = fps_remote_plan_builder(ctl);
    if (!store_all((struct store_context){ctl, runner, builder, submission}, error))
        return false;

    g_autoptr(fps_job) chosen = fps_job_with(runner->job, builder->choices, error);
    if (chosen == NULL)
        return false;
    submission->job = fps_job_resolved(chosen);
    fps_print_progress_end();
    if (ctl->options.detach && !ctl->options.json)
        log_decisions(&builder->plan);
    uint64_t skipped = builder->plan.records_skipped;
    if (skipped > 0)
        fps_log("skipped %" G_GUINT64_FORMAT " bad record%s; run flexpsctl check for details",
                skipped, fps_plural(skipped));
    submission->prepare_seconds = fps_wall_seconds() - began;
    return true;
}

/* A pin ends with its connection, so a prune may have run meanwhile. Now that the job's record
 * protects the input archive, storing it again replaces whatever is missing. */
bool fps_job_runner_release_inputs(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    struct fps_submission again = {0};
    bool ok = fps_ctl_pin_store(ctl, false, error) &&
              fps_input_archive_store(ctl, &runner->data, runner->job->keep_input, &again, error) &&
              fps_ctl_pin_store(ctl, true, error);
    fps_wire_clear(&fps_submission_schema, &again);
    if (!fps_digest_is_set(&runner->unverified))
        fps_data_clear(&runner->data);
    return ok;
}
