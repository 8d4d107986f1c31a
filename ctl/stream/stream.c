/* flexpsctl stream: online forecasting. The main thread only reads, forecasts and prints. */
#include "common/base/log.h"
#include "ctl/commands/commands.h"
#include "ctl/options.h"
#include "ctl/stream/edge.h"
#include "ctl/stream/parser.h"
#include "ctl/stream/resume.h"
#include "ctl/stream/trainer_client.h"
#include "ctl/stream/writer.h"
#include "ctl/ui/interrupt.h"

#include <math.h>

enum {
    CHECK_US = 200000,
    MAX_LOGGED_SKIPS = 100, /* after these, log only when the count has doubled */
};

struct stream {
    fps_edge *edge;
    fps_trainer_client *trainer;
    struct fps_tail tail;
    struct fps_stream_parser parser;
    struct fps_stream_writer writer;
    struct fps_prediction *pending; /* by their origin row's number, modulo the horizon */
    struct fps_resume resume;
};

/* Makes the forecasts whose origin is the row at `index`. If the row is new, it also scores the
 * earlier forecast of that row. */
static struct fps_prediction forecast(struct stream *stream, size_t index, GBytes *speed,
                                      bool is_new)
{
    const fps_edge *edge = stream->edge;
    struct fps_samples past = fps_samples_between(edge->model.recent.rows, 0, index + 1);
    const struct fps_sample_row *row = fps_samples_at(past, index);
    struct fps_prediction *slot = &stream->pending[(uint64_t)row->number % edge->params->horizon];
    if (is_new)
        fps_stream_writer_add_outcome(&stream->writer, *slot,
                                      fps_samples_at(past, index - edge->params->horizon), row);
    if (!fps_sample_row_is(row, FPS_SAMPLE_PREDICTED) &&
        !(is_new && fps_trainer_client_predict(stream->trainer, past)))
        fps_forecast_both(past, g_bytes_get_data(edge->model.batch, NULL),
                          g_bytes_get_data(speed, NULL));
    return *slot = fps_forecast_blend(edge->params, past);
}

/* Forecasts from the last rows before the stream, whose outcomes the first records will be. */
static void forecast_from_history(struct stream *stream)
{
    fps_edge *edge = stream->edge;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    size_t count = edge->model.recent.rows.count;
    for (size_t index = count - edge->params->horizon; index < count; index++)
        forecast(stream, index, edge->model.speed, false);
}

static void skip_record(struct stream *stream, const char *why)
{
    uint64_t count = ++stream->writer.skipped;
    const char *name = fps_tail_name(&stream->tail);
    if (count <= MAX_LOGGED_SKIPS)
        fps_log("%s:%" G_GUINT64_FORMAT ": %s; left out", name, stream->tail.line, why);
    else if ((count & (count - 1)) == 0)
        fps_log("%s:%" G_GUINT64_FORMAT ": %s; left out (%" G_GUINT64_FORMAT " so far)", name,
                stream->tail.line, why, count);
}

static void skip_late_record(struct stream *stream, enum fps_arrival arrival)
{
    const fps_forecaster *model = &stream->edge->model;
    struct fps_samples rows = model->recent.rows;
    g_autofree char *why = g_strdup_printf(
        "it is %s, since the stream has reached %s", arrival == FPS_LATE ? "late" : "a repeat",
        fps_series_format_time(&model->format, fps_samples_at(rows, rows.count - 1)->time).text);
    if (!fps_resume_ignores_late(&stream->resume))
        skip_record(stream, why);
}

static bool handle_reading(struct stream *stream, double *reading, GError **error)
{
    fps_edge *edge = stream->edge;
    g_mutex_lock(&edge->lock);
    enum fps_arrival arrival = fps_forecaster_add(&edge->model, reading);
    g_autoptr(GBytes) speed = g_bytes_ref(edge->model.speed);
    double learned = edge->last_learned_row;
    g_mutex_unlock(&edge->lock);
    if (arrival != FPS_ON_TIME) {
        skip_late_record(stream, arrival);
        return true;
    }
    fps_resume_end(&stream->resume, &stream->tail);
    struct fps_samples rows = edge->model.recent.rows;
    const struct fps_sample_row *row = fps_samples_at(rows, rows.count - 1);
    for (size_t index = rows.count - (size_t)(row->number - edge->last_ready_row);
         index + 1 < rows.count; index++)
        forecast(stream, index, speed, false);
    struct fps_prediction prediction = forecast(stream, rows.count - 1, speed, true);
    bool ok =
        fps_stream_writer_print(&stream->writer, row, prediction, row->number - learned, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    double due = edge->last_learned_row + (double)edge->params->window;
    if (edge->last_ready_row < due && row->number >= due)
        g_cond_broadcast(&edge->changed);
    edge->last_ready_row = row->number;
    edge->position = fps_tail_position(&stream->tail);
    return ok;
}

static bool handle_line(struct stream *stream, GString *line, GError **error)
{
    double reading[1 + FPS_MAX_SERIES_COLUMNS];
    g_autoptr(GError) parse_error = NULL;
    struct fps_samples rows = stream->edge->model.recent.rows;
    stream->parser.last_time = fps_samples_at(rows, rows.count - 1)->time;
    enum fps_line_kind kind = fps_stream_parser_parse(&stream->parser, line, reading, &parse_error);
    if (kind == FPS_LINE_FATAL)
        return fps_fail(error, FPS_INVALID, "%s:%" G_GUINT64_FORMAT ": %s",
                        fps_tail_name(&stream->tail), stream->tail.line, parse_error->message);
    if (fps_resume_skips(&stream->resume, &stream->tail, kind == FPS_LINE_READING))
        return true;
    if (kind == FPS_LINE_BAD)
        skip_record(stream, parse_error->message);
    return kind != FPS_LINE_READING || handle_reading(stream, reading, error);
}

/* Fails if a daemon has exited, since nothing could be saved then; a supervisor can restart us. */
static bool read_loop(struct stream *stream, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int64_t check_us = 0;
    forecast_from_history(stream);
    while (fps_stream_writer_await(stream->tail.stop_fd) &&
           fps_tail_next(&stream->tail, line, error)) {
        if (!handle_line(stream, line, error))
            return false;
        if (g_get_monotonic_time() < check_us)
            continue;
        check_us = g_get_monotonic_time() + CHECK_US;
        if (!fps_subprocesses_check(stream->edge->local_ctl.daemons, error))
            return false;
    }
    fps_resume_end(&stream->resume, &stream->tail);
    return *error == NULL;
}

static bool run_stream(const fps_ctl *ctl, const fps_job *job, struct stream *stream,
                       double seconds, GError **error)
{
    g_autoptr(fps_edge) edge = stream->edge = fps_edge_open(ctl, job, error);
    if (edge == NULL || (stream->trainer = fps_trainer_client_start(edge, error)) == NULL)
        return false;
    g_autofree struct fps_prediction *pending = stream->pending =
        g_new0(struct fps_prediction, edge->params->horizon);
    stream->writer.edge = edge;
    stream->parser = (struct fps_stream_parser){&edge->model.format, .input = &job->input};
    fps_stream_parser_start(&stream->parser);
    stream->resume = fps_resume_start(edge, stream->tail.path);
    stream->tail.stop_fd = fps_interrupt_divert();
    stream->tail.until_us = g_get_monotonic_time() + (int64_t)(fmin(seconds, 1e12) * 1e6);
    bool ok = fps_stream_writer_open(&stream->writer, error) && read_loop(stream, error);
    fps_trainer_client_finish(stream->trainer);
    /* What has been forecast is kept, whatever has ended the stream. */
    if (ok || stream->writer.forecasts > 0)
        ok &= fps_stream_writer_finish(&stream->writer, ok ? error : NULL);
    fps_stream_writer_clear(&stream->writer);
    return ok;
}

/* Drops the job's test.path, since the stream takes its place. */
static fps_job *load_job(const fps_ctl *ctl, GError **error)
{
    g_autoptr(fps_job) job =
        fps_job_load(ctl->arguments[0], (const char *const *)ctl->options.set, error);
    if (job == NULL)
        return NULL;
    if (job->app != &fps_forecast_app)
        fps_set_error(error, FPS_INVALID, "stream takes a job of the app forecast, not of %s",
                      job->app->name);
    else if (ctl->options.follow_path == NULL &&
             g_strv_contains((const char *const *)job->input.path, "-"))
        fps_set_error(error, FPS_INVALID, "input.path: stdin is taken by the stream");
    g_clear_pointer(&job->test.path, g_strfreev);
    return *error == NULL ? g_steal_pointer(&job) : NULL;
}

bool fps_command_stream(fps_ctl *ctl, GError **error)
{
    const struct fps_options *options = &ctl->options;
    g_autoptr(fps_job) job = load_job(ctl, error);
    double seconds = INFINITY;
    if (job == NULL || !fps_option_timeout(ctl, &seconds, error) ||
        (options->output != NULL && !fps_output_dir_check(options->output, error)))
        return false;
    const char *path = g_strcmp0(options->follow_path, "-") != 0 ? options->follow_path : NULL;
    struct stream stream = {.tail.path = path,
                            .writer = {.path = options->output, .is_json = options->json}};
    bool ok = fps_tail_open(&stream.tail, error) && run_stream(ctl, job, &stream, seconds, error);
    fps_tail_clear(&stream.tail);
    return ok;
}
