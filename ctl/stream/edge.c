#include "ctl/stream/edge.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/parallel.h"
#include "common/store/atomic_file.h"
#include "ctl/connect.h"
#include "ctl/job/output_dir.h"
#include "ctl/job/runner.h"
#include "ctl/options.h"
#include "ctl/stream/checkpointer.h"
#include "ctl/stream/history.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 256,
    LOCK_TIMEOUT_MS = 15000,
    POLL_MS = 20,
};

/* The settings that are hashed into the folder's name. A change to this list would orphan every
 * existing stream's folder. */
static const char *const model_keys[] = {"input",          "iterations",    "seed",
                                         "units",          "params.lags",   "params.horizon",
                                         "params.window",  "params.hidden", "params.windows",
                                         "params.backlog", "params.dates",  "params.learning_rate"};

static char *folder_of(const fps_ctl *ctl, const fps_job *job)
{
    g_autofree char *text = fps_job_resolved(job);
    g_autoptr(json_t) all = json_loads(text, 0, NULL);
    json_t *values = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(model_keys); i++)
        json_array_append_new(values, json_pack("O?", fps_json_at(all, model_keys[i])));
    g_autofree char *model_settings = fps_json_line(values);
    struct fps_digest key = fps_digest_of(model_settings, strlen(model_settings));
    g_autofree char *state = fps_local_state_dir(ctl);
    return g_strdup_printf("%s/streams/%s-%.8s", state, job->name, fps_digest_text(&key).hex);
}

/* After a stream has been killed, its server takes a moment to stop. */
static void await_previous_server(const char *state_dir)
{
    g_autofree char *path = g_build_filename(state_dir, "lock", NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (int waited = 0; fd >= 0 && waited < LOCK_TIMEOUT_MS && flock(fd, LOCK_EX | LOCK_NB) != 0;
         waited += POLL_MS)
        g_usleep(POLL_MS * FPS_US_PER_MS);
    if (fd >= 0)
        close(fd);
}

static bool lock_folder(fps_edge *edge, GError **error)
{
    if (g_mkdir_with_parents(edge->folder, 0700) != 0 ||
        (edge->lock_fd = open(edge->folder, O_RDONLY | O_CLOEXEC)) < 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot use %s", edge->folder);
    return flock(edge->lock_fd, LOCK_EX | LOCK_NB) == 0 ||
           fps_fail(error, FPS_INVALID,
                    "another stream of %s is using %s; give this one another name or --state-dir",
                    edge->job->name, edge->folder);
}

/* A new batch model waits in "next" until the edge's server has stopped. Without a batch model, the
 * server's tables and any unfinished job are of no use. */
static bool tidy_folder(const fps_edge *edge, GError **error)
{
    g_autofree char *batch = g_build_filename(edge->folder, "batch", NULL);
    g_autofree char *next = g_build_filename(edge->folder, "next", NULL);
    bool has_next = g_file_test(next, G_FILE_TEST_EXISTS);
    if (has_next)
        fps_remove_tree(batch);
    if (!g_file_test(batch, G_FILE_TEST_EXISTS))
        fps_remove_tree(edge->local_ctl.options.state_dir);
    return !has_next || rename(next, batch) == 0 ||
           fps_fail_errno(error, FPS_FAILED, "cannot replace %s", batch);
}

static bool start_daemons(const fps_ctl *ctl, fps_edge *edge, GError **error)
{
    const struct fps_options *options = &ctl->options;
    bool trains_here = options->local || edge->params->placement == FPS_PLACE_EDGE;
    struct fps_cluster_size size = {trains_here ? edge->job->min_workers : 1, 1, .is_edge = true};
    if (trains_here && options->server != NULL)
        return fps_fail(error, FPS_INVALID, "--server: does not apply, because %s",
                        options->local ? "--local trains here" : "params.placement is edge");
    if (!trains_here && (options->workers != NULL || options->threads != NULL))
        return fps_fail(error, FPS_INVALID,
                        "--workers and --threads are for training here; add --local, or set "
                        "params.placement to edge");
    if (!fps_option_count("workers", options->workers, size.workers, MAX_WORKERS, &size.workers,
                          error))
        return false;
    size.threads = trains_here ? MAX(fps_core_count() / size.workers, 1) : 1;
    if (!fps_option_count("threads", options->threads, 1, FPS_MAX_WORKER_THREADS, &size.threads,
                          error) ||
        !lock_folder(edge, error))
        return false;
    edge->local_ctl.options.state_dir = g_build_filename(edge->folder, "server", NULL);
    await_previous_server(edge->local_ctl.options.state_dir);
    if (!tidy_folder(edge, error) || !fps_local_start(&edge->local_ctl, size, error))
        return false;
    edge->trainer_options = (struct fps_options){
        trains_here ? (char *)fps_client_url(edge->local_ctl.caller.client) : options->server,
        options->token_file, options->tls_dir, .memory = options->memory};
    return true;
}

static bool train_batch(const fps_edge *edge, const char *path, GError **error)
{
    fps_ctl trainer = {.options = edge->trainer_options};
    g_auto(fps_job_runner) runner = {(fps_job *)edge->job, edge->job, path, .is_quiet = true};
    bool ok = fps_job_runner_open(&trainer, &runner, error);
    if (ok)
        fps_log("%s: training the batch model", edge->job->name);
    ok = ok && fps_job_runner_run(&trainer, &runner, error);
    fps_ctl_disconnect(&trainer);
    return ok;
}

static bool load_batch(fps_edge *edge, bool *resumes, GError **error)
{
    g_autofree char *path = g_build_filename(edge->folder, "batch", NULL);
    *resumes = g_file_test(path, G_FILE_TEST_EXISTS);
    /* Filling in the missing rows before a record may add as many rows again as a forecast
     * reads. */
    edge->model.recent.max = fps_backlog_rows(edge->params) + edge->params->window +
                             2 * (edge->params->lags + edge->params->horizon);
    if ((!*resumes && !train_batch(edge, path, error)) ||
        !fps_forecaster_load(&edge->model, edge->job, path, error))
        return false;
    fps_history_find_units(edge);
    struct fps_samples rows = edge->model.recent.rows;
    edge->last_history_row = edge->last_ready_row = edge->last_learned_row =
        fps_samples_at(rows, rows.count - 1)->number;
    return true;
}

static fps_edge *open_folder(const fps_ctl *ctl, const fps_job *job, bool *resumes, GError **error)
{
    g_autoptr(fps_edge) edge = g_new0(fps_edge, 1);
    edge->job = job;
    edge->params = job->params;
    edge->folder = folder_of(ctl, job);
    edge->lock_fd = -1;
    return start_daemons(ctl, edge, error) && load_batch(edge, resumes, error) &&
                   (edge->checkpointer = fps_checkpointer_start(edge, error)) != NULL
               ? g_steal_pointer(&edge)
               : NULL;
}

/* An input that is also the followed file may have been rotated, and the stream has then read its
 * new content. */
static bool is_outdated(const fps_edge *edge, const char *followed)
{
    bool has_read_it = fps_history_is_at(edge, followed) && edge->position.lines > 0 &&
                       fps_file_position_matches(edge->position, followed);
    return !has_read_it && fps_history_is_replaced(edge);
}

/* The old models stay if this fails. */
static bool train_next(const fps_edge *edge, GError **error)
{
    g_autofree char *path = g_build_filename(edge->folder, "next", NULL);
    fps_log("%s: the input is no longer what the batch model was trained on", edge->job->name);
    return train_batch(edge, path, error);
}

fps_edge *fps_edge_open(const fps_ctl *ctl, const fps_job *job, GError **error)
{
    bool resumes = false;
    g_autoptr(fps_edge) edge = open_folder(ctl, job, &resumes, error);
    if (edge != NULL && resumes && is_outdated(edge, ctl->options.follow_path)) {
        if (!train_next(edge, error))
            return NULL;
        fps_edge_close(edge);
        edge = open_folder(ctl, job, &resumes, error);
    } else if (edge != NULL && resumes) {
        fps_log("%s: resuming from %s; remove that folder to train anew", job->name, edge->folder);
    }
    if (edge == NULL)
        return NULL;
    g_autofree char *label = fps_series_column_name(edge->model.format.values.at);
    fps_log("%s: forecasting %s", job->name, label);
    return g_steal_pointer(&edge);
}

void fps_edge_close(fps_edge *edge)
{
    g_mutex_lock(&edge->lock);
    edge->is_stopping = true;
    g_cond_broadcast(&edge->changed);
    g_mutex_unlock(&edge->lock);
    g_clear_pointer(&edge->checkpointer, fps_checkpointer_finish);
    fps_ctl_disconnect(&edge->local_ctl);
    fps_forecaster_clear(&edge->model);
    if (edge->lock_fd >= 0)
        close(edge->lock_fd);
    g_free(edge->local_ctl.options.state_dir);
    g_free(edge->folder);
    g_free(edge);
}
