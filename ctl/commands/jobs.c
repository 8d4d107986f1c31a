/* flexpsctl jobs, show, wait, cancel, resume and fetch */
#include "common/base/text.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/job/listing.h"
#include "ctl/job/output.h"
#include "ctl/job/output_dir.h"
#include "ctl/job/result.h"
#include "ctl/job/watch.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

#include <math.h>

/* The reason for a job's state, or "". */
static char *state_detail(const json_t *summary)
{
    const char *waiting_for = fps_json_text_at(summary, "waiting_for");
    const char *failure = fps_json_text_at(summary, "checkpoint_error");
    if (*failure != '\0' && fps_json_number_at(summary, "failed_tries") == 0)
        return g_strconcat("checkpoints are failing: ", failure, NULL);
    if (*waiting_for != '\0')
        return g_strconcat("waiting for ", waiting_for, NULL);
    if (fps_has_not_converged(summary))
        return fps_describe_not_converged(summary);
    return g_strdup(fps_has_converged(summary) ? "converged" : fps_json_text_at(summary, "error"));
}

static void print_jobs(const json_t *summaries)
{
    fps_grid *grid = fps_grid_new("ID NAME APP OWNER STATE >ITERATIONS >TIME NOTE");
    for (size_t i = 0; i < json_array_size(summaries); i++) {
        const json_t *summary = json_array_get(summaries, i);
        g_autofree char *detail = state_detail(summary);
        for (const char *const *key =
                 (const char *const[]){"id", "name", "app", "owner", "state", NULL};
             *key != NULL; key++)
            fps_grid_add(grid, "%s", fps_json_text_at(summary, *key));
        fps_add_progress_cells(grid, summary);
        fps_grid_add(grid, "%s", fps_is_private(summary) ? "private" : detail);
    }
    fps_grid_print(grid);
}

bool fps_command_jobs(fps_ctl *ctl, GError **error)
{
    return fps_list_jobs(ctl, (struct fps_page_query){0}, print_jobs, error);
}

static void print_workers(const json_t *workers)
{
    fps_grid *grid = fps_grid_new("WORKER >UNITS >BUSY");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        g_autofree char *busy = fps_text_duration(fps_json_number_at(worker, "busy_seconds"));
        fps_grid_add(grid, "%s", fps_json_text_at(worker, "name"));
        fps_grid_add(grid, "%.0f", fps_json_number_at(worker, "units"));
        fps_grid_add(grid, "%s", busy);
    }
    fps_print_line("%s", "");
    fps_grid_print(grid);
}

static void print_sites(const json_t *sites)
{
    fps_grid *grid = fps_grid_new("SITE >COUNTED >MISSED NOTE");
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const json_t *site = json_array_get(sites, i);
        fps_grid_add(grid, "%s", fps_json_text_at(site, "name"));
        fps_grid_add(grid, "%.0f", fps_json_number_at(site, "counted"));
        fps_grid_add(grid, "%.0f", fps_json_number_at(site, "missed"));
        fps_grid_add(grid, "%s", fps_json_text_at(site, "faults.last"));
    }
    fps_print_line("%s", "");
    fps_grid_print(grid);
}

static void print_traffic(const json_t *summary)
{
    g_autofree char *pulled = g_format_size((guint64)fps_json_number_at(summary, "bytes.pulled"));
    g_autofree char *pushed = g_format_size((guint64)fps_json_number_at(summary, "bytes.pushed"));
    g_autofree char *moved = g_format_size((guint64)fps_json_number_at(summary, "moves.bytes"));
    fps_print_field("traffic", "%s pulled, %s pushed", pulled, pushed);
    fps_print_field("moves", "%.0f units with %s; %.0f refused, %.0f lent",
                    fps_json_number_at(summary, "moves.units"), moved,
                    fps_json_number_at(summary, "moves.refused"),
                    fps_json_number_at(summary, "moves.lent"));
}

static void print_summary(const json_t *summary)
{
    g_autofree char *detail = state_detail(summary);
    g_autofree char *metrics = fps_describe_metrics(summary);
    g_autofree char *prepare = fps_text_duration(fps_json_number_at(summary, "seconds.prepare"));
    g_autofree char *train = fps_text_duration(fps_json_number_at(summary, "seconds.train"));
    g_autofree char *total = fps_text_duration(fps_json_number_at(summary, "seconds.total"));
    fps_print_field("job", "%s (%s), %s%s", fps_json_text_at(summary, "name"),
                    fps_json_text_at(summary, "id"), fps_json_text_at(summary, "app"),
                    fps_has_not_converged(summary) ? ", not converged" : "");
    fps_print_field("submitted", "%s by %s", fps_json_text_at(summary, "submitted"),
                    fps_json_text_at(summary, "owner"));
    fps_print_field("state", "%s%s%s", fps_json_text_at(summary, "state"),
                    *detail != '\0' ? ": " : "", detail);
    fps_print_field("records", "%.0f read, %.0f skipped",
                    fps_json_number_at(summary, "records.read"),
                    fps_json_number_at(summary, "records.skipped"));
    fps_print_decisions(summary);
    fps_print_field("iterations", "%.0f of at most %.0f", fps_json_number_at(summary, "iterations"),
                    fps_json_number_at(summary, "max_iterations"));
    if (fps_json_number_at(summary, "checkpoint_round") > 0 &&
        *fps_json_text_at(summary, "waiting_for") != '\0')
        fps_print_field("checkpoint", "after round %.0f of %.0f so far",
                        fps_json_number_at(summary, "checkpoint_round"),
                        fps_json_number_at(summary, "rounds"));
    if (*metrics != '\0')
        fps_print_field("metrics", "%s", metrics);
    fps_print_field("time", "%s to prepare, %s to train, %s in all", prepare, train, total);
    bool has_tree = fps_json_at(summary, "federation") != NULL;
    if (!has_tree)
        print_traffic(summary);
    if (*fps_json_text_at(summary, "model_digest") != '\0')
        fps_print_field("model", "%s", fps_json_text_at(summary, "model_digest"));
    if (*fps_json_text_at(summary, "bit_identical_reason") != '\0')
        fps_print_field("repeatable", "not bit for bit, because %s",
                        fps_json_text_at(summary, "bit_identical_reason"));
    if (json_array_size(fps_json_at(summary, "workers")) > 0)
        (has_tree ? print_sites : print_workers)(fps_json_at(summary, "workers"));
}

bool fps_command_show(fps_ctl *ctl, GError **error)
{
    g_auto(fps_job_view) view = {0};
    if (!fps_ctl_connect_to_history(ctl, error) ||
        !fps_job_view_load(ctl, ctl->arguments[0], &view, error))
        return false;
    fps_ctl_disconnect(ctl);
    if (ctl->options.json)
        fps_print_json(json_incref(view.summary));
    else
        print_summary(view.summary);
    return true;
}

bool fps_command_wait(fps_ctl *ctl, GError **error)
{
    g_auto(fps_job_view) view = {0};
    double timeout_seconds = INFINITY;
    if (!fps_option_timeout(ctl, &timeout_seconds, error) || !fps_ctl_connect(ctl, error) ||
        !fps_job_view_load(ctl, ctl->arguments[0], &view, error) ||
        !fps_job_watch(ctl, &view, timeout_seconds, INFINITY, error))
        return false;
    ctl->has_printed_result = true;
    if (ctl->options.json)
        fps_print_json(json_incref(view.summary));
    else if (fps_job_view_is(&view, "succeeded"))
        fps_print_result(view.summary);
    return fps_job_view_check(&view, error);
}

bool fps_command_cancel(fps_ctl *ctl, GError **error)
{
    g_auto(fps_job_view) view = {0};
    if (!fps_ctl_connect(ctl, error) || !fps_job_view_load(ctl, ctl->arguments[0], &view, error) ||
        !fps_cancel_and_wait(ctl, &view, error))
        return false;
    if (ctl->options.json)
        fps_print_json(json_incref(view.summary));
    else
        fps_print_line("%s (%s) %s %s", fps_json_text_at(view.summary, "name"),
                       view.record.submission.id,
                       fps_job_view_is(&view, "cancelled") ? "is" : "had already",
                       fps_json_text_at(view.summary, "state"));
    return true;
}

bool fps_command_resume(fps_ctl *ctl, GError **error)
{
    g_auto(fps_job_view) view = {0};
    if (!fps_ctl_connect(ctl, error) || !fps_job_view_load(ctl, ctl->arguments[0], &view, error))
        return false;
    g_autofree char *id = g_strdup(view.record.submission.id);
    if (!fps_call(&ctl->caller, FPS_JOB_RESUME, &(struct fps_job_query){.id = id}, NULL,
                  FPS_BULK_MS, error) ||
        !fps_job_view_load(ctl, id, &view, error))
        return false;
    if (ctl->options.json)
        fps_print_json(json_incref(view.summary));
    else
        fps_print_line("%s (%s) goes on; flexpsctl wait %s follows it",
                       fps_json_text_at(view.summary, "name"), id, id);
    return true;
}

bool fps_command_fetch(fps_ctl *ctl, GError **error)
{
    g_auto(fps_job_view) view = {0};
    if (!fps_ctl_connect_to_history(ctl, error) ||
        !fps_job_view_load(ctl, ctl->arguments[0], &view, error) ||
        !fps_job_view_check(&view, error))
        return false;
    /* The job's own `output` is a path on the submitter's machine, so it is not used. */
    g_autofree char *name = g_path_get_basename(fps_json_text_at(view.summary, "name"));
    g_autofree char *path = fps_output_path(ctl, NULL, name);
    return fps_output_dir_check(path, error) && fps_output_finish(ctl, &view, path, error);
}
