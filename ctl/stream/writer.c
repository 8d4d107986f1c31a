#include "ctl/stream/writer.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/job/watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* A reader that has gone ends the stream at the next record, and is no failure. */
static bool flush(GError **error)
{
    bool ok = (fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE ||
              fps_fail_errno(error, FPS_FAILED, "cannot write to stdout");
    clearerr(stdout);
    return ok;
}

bool fps_stream_writer_await(int stop_fd)
{
    struct pollfd watched[] = {{STDOUT_FILENO, POLLOUT, 0}, {stop_fd, POLLIN, 0}};
    while (poll(watched, G_N_ELEMENTS(watched), -1) < 0 && errno == EINTR)
        ;
    return watched[0].revents == POLLOUT;
}

bool fps_stream_writer_open(struct fps_stream_writer *outlet, GError **error)
{
    signal(SIGPIPE, SIG_IGN);
    outlet->began_us = g_get_monotonic_time();
    if (outlet->path != NULL) {
        if ((outlet->folder = fps_output_dir_begin(outlet->path, error)) == NULL)
            return false;
        g_autofree char *path =
            g_build_filename(fps_output_dir_staging(outlet->folder), FPS_FORECASTS_FILE, NULL);
        if ((outlet->settled = fopen(path, "we")) == NULL)
            return fps_fail_errno(error, FPS_FAILED, "cannot write %s", outlet->path);
        fputs(FPS_FORECASTS_HEADER "\n", outlet->settled);
    }
    if (!outlet->is_json)
        puts("time\tbatch\tspeed\tweight\thybrid\tage");
    return flush(error);
}

void fps_stream_writer_clear(struct fps_stream_writer *outlet)
{
    g_clear_pointer(&outlet->settled, fclose);
    g_clear_pointer(&outlet->folder, fps_output_dir_free);
}

bool fps_stream_writer_print(struct fps_stream_writer *outlet, const struct fps_sample_row *origin,
                             struct fps_prediction guess, double age, GError **error)
{
    const fps_forecaster *model = &outlet->edge->model;
    struct fps_time_text time =
        fps_series_format_time(&model->form, fps_scaling_ahead(&model->scaling, origin->time));
    const char *quote = outlet->is_json && model->form.time_kind == FPS_TIME_DATE ? "\"" : "";
    printf(outlet->is_json ? "{\"time\":%s%s%s,\"batch\":%.9g,\"speed\":%.9g,\"weight\":%.4f,"
                             "\"hybrid\":%.9g,\"age\":%.0f}\n"
                           : "%s%s%s\t%.9g\t%.9g\t%.4f\t%.9g\t%.0f\n",
           quote, time.text, quote, guess.batch, guess.speed, guess.weight, guess.hybrid, age);
    outlet->forecasts++;
    return flush(error);
}

void fps_stream_writer_add_outcome(struct fps_stream_writer *outlet, struct fps_prediction guess,
                                   const struct fps_sample_row *origin,
                                   const struct fps_sample_row *outcome)
{
    fps_forecast_errors_add(&outlet->misses, guess, origin, outcome);
    if (outlet->settled == NULL)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    fps_forecast_append_line(line, &outlet->edge->model.form, outcome, guess);
    fputs(line->str, outlet->settled);
}

static json_t *summarize(const struct fps_stream_writer *outlet)
{
    const fps_job *job = outlet->edge->job;
    const fps_forecaster *model = &outlet->edge->model;
    double values[FPS_MAX_METRICS];
    fps_forecast_errors_rmse(&outlet->misses, values);
    json_t *metrics = json_object();
    for (size_t i = 0; outlet->misses.count > 0 && i < FPS_MAX_METRICS; i++)
        json_object_set_new(metrics, job->app->metrics[i], fps_json_real(values[i]));
    struct fps_digest both[] = {fps_digest_of_bytes(model->batch),
                                fps_digest_of_bytes(model->speed)};
    struct fps_digest digest = fps_digest_of(both, sizeof both);
    return json_pack("{si so ss ss sb s{so so} ss so s{so}}", "version", 1, "name",
                     fps_json_text(job->name), "app", job->app->name, "state", "succeeded",
                     "bit_identical", false, "records", "read", fps_json_count(outlet->forecasts),
                     "skipped", fps_json_count(outlet->left_out), "model_digest",
                     fps_digest_text(&digest).hex, "metrics", metrics, "seconds", "total",
                     fps_json_seconds(fps_seconds(g_get_monotonic_time() - outlet->began_us)));
}

static bool write_folder(struct fps_stream_writer *outlet, json_t *summary, GError **error)
{
    const fps_edge *edge = outlet->edge;
    g_autofree char *job = fps_job_resolved(edge->job);
    bool has_failed = ferror(outlet->settled);
    if (fclose(g_steal_pointer(&outlet->settled)) != 0 || has_failed)
        return fps_fail_errno(error, FPS_FAILED, "cannot write %s", outlet->path);
    return fps_forecaster_save(&edge->model, edge->params, fps_output_dir_staging(outlet->folder),
                               error) &&
           fps_output_dir_write(outlet->folder, "job.json", job, error) &&
           fps_output_dir_write(outlet->folder, "rounds.jsonl", "", error) &&
           fps_output_dir_write(outlet->folder, "events.jsonl", "", error) &&
           fps_output_dir_finish(outlet->folder, summary, error);
}

bool fps_stream_writer_finish(struct fps_stream_writer *outlet, GError **error)
{
    g_autoptr(json_t) summary = summarize(outlet);
    g_autofree char *metrics = fps_describe_metrics(summary);
    fps_log("%s: %" G_GUINT64_FORMAT " forecast%s, %" G_GUINT64_FORMAT " record%s left out%s%s",
            outlet->edge->job->name, outlet->forecasts, fps_plural(outlet->forecasts),
            outlet->left_out, fps_plural(outlet->left_out), *metrics != '\0' ? "; " : "", metrics);
    return outlet->folder == NULL || write_folder(outlet, summary, error);
}
