#include "ctl/stream/writer.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/job/result.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* EPIPE is not a failure: a reader that has gone ends the stream at the next record. */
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

bool fps_stream_writer_open(struct fps_stream_writer *writer, GError **error)
{
    signal(SIGPIPE, SIG_IGN);
    writer->began_us = g_get_monotonic_time();
    if (writer->path != NULL) {
        if ((writer->output_dir = fps_output_dir_begin(writer->path, error)) == NULL)
            return false;
        g_autofree char *path =
            g_build_filename(fps_output_dir_staging(writer->output_dir), FPS_FORECASTS_FILE, NULL);
        if ((writer->forecasts_file = fopen(path, "we")) == NULL)
            return fps_fail_errno(error, FPS_FAILED, "cannot write %s", writer->path);
        fputs(FPS_FORECASTS_HEADER "\n", writer->forecasts_file);
    }
    if (!writer->is_json)
        puts("time\tbatch\tspeed\tweight\thybrid\tage");
    return flush(error);
}

void fps_stream_writer_clear(struct fps_stream_writer *writer)
{
    g_clear_pointer(&writer->forecasts_file, fclose);
    g_clear_pointer(&writer->output_dir, fps_output_dir_free);
}

bool fps_stream_writer_print(struct fps_stream_writer *writer, const struct fps_sample_row *origin,
                             struct fps_prediction prediction, double age, GError **error)
{
    const fps_forecaster *model = &writer->edge->model;
    struct fps_date_text time =
        fps_series_format_time(&model->format, fps_scaling_ahead(&model->scaling, origin->time));
    const char *quote = writer->is_json && model->format.time_kind == FPS_TIME_DATE ? "\"" : "";
    printf(writer->is_json ? "{\"time\":%s%s%s,\"batch\":%.9g,\"speed\":%.9g,\"weight\":%.4f,"
                             "\"hybrid\":%.9g,\"age\":%.0f}\n"
                           : "%s%s%s\t%.9g\t%.9g\t%.4f\t%.9g\t%.0f\n",
           quote, time.text, quote, prediction.batch, prediction.speed, prediction.weight,
           prediction.hybrid, age);
    writer->forecasts++;
    return flush(error);
}

void fps_stream_writer_add_outcome(struct fps_stream_writer *writer,
                                   struct fps_prediction prediction,
                                   const struct fps_sample_row *origin,
                                   const struct fps_sample_row *outcome)
{
    fps_forecast_errors_add(&writer->errors, prediction, origin, outcome);
    if (writer->forecasts_file == NULL)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    fps_forecast_append_line(line, &writer->edge->model.format, outcome, prediction);
    fputs(line->str, writer->forecasts_file);
}

static json_t *summarize(const struct fps_stream_writer *writer)
{
    const fps_job *job = writer->edge->job;
    const fps_forecaster *model = &writer->edge->model;
    double values[FPS_MAX_METRICS];
    fps_forecast_errors_rmse(&writer->errors, values);
    json_t *metrics = json_object();
    for (size_t i = 0; writer->errors.count > 0 && i < FPS_MAX_METRICS; i++)
        json_object_set_new(metrics, job->app->metrics[i], fps_json_real(values[i]));
    struct fps_digest both[] = {fps_digest_of_bytes(model->batch),
                                fps_digest_of_bytes(model->speed)};
    struct fps_digest digest = fps_digest_of(both, sizeof both);
    return json_pack(
        "{si so ss ss sb ss s{so so} ss so s{so}}", "version", 1, "name", fps_json_text(job->name),
        "app", job->app->name, "state", "succeeded", "bit_identical", false, "bit_identical_reason",
        "it depends on when its records came", "records", "read", fps_json_count(writer->forecasts),
        "skipped", fps_json_count(writer->skipped), "model_digest", fps_digest_text(&digest).hex,
        "metrics", metrics, "seconds", "total",
        fps_json_seconds(fps_seconds(g_get_monotonic_time() - writer->began_us)));
}

static bool write_folder(struct fps_stream_writer *writer, json_t *summary, GError **error)
{
    const fps_edge *edge = writer->edge;
    g_autofree char *job = fps_job_resolved(edge->job);
    bool has_failed = ferror(writer->forecasts_file);
    if (fclose(g_steal_pointer(&writer->forecasts_file)) != 0 || has_failed)
        return fps_fail_errno(error, FPS_FAILED, "cannot write %s", writer->path);
    return fps_forecaster_save(&edge->model, edge->params,
                               fps_output_dir_staging(writer->output_dir), error) &&
           fps_output_dir_write(writer->output_dir, "job.json", job, error) &&
           fps_output_dir_write(writer->output_dir, "rounds.jsonl", "", error) &&
           fps_output_dir_write(writer->output_dir, "events.jsonl", "", error) &&
           fps_output_dir_finish(writer->output_dir, summary, error);
}

bool fps_stream_writer_finish(struct fps_stream_writer *writer, GError **error)
{
    g_autoptr(json_t) summary = summarize(writer);
    g_autofree char *metrics = fps_describe_metrics(summary);
    fps_log("%s: %" G_GUINT64_FORMAT " forecast%s, %" G_GUINT64_FORMAT " record%s left out%s%s",
            writer->edge->job->name, writer->forecasts, fps_plural(writer->forecasts),
            writer->skipped, fps_plural(writer->skipped), *metrics != '\0' ? "; " : "", metrics);
    return writer->output_dir == NULL || write_folder(writer, summary, error);
}
