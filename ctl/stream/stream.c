/* flexpsctl stream. This thread only reads, forecasts and prints. */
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
    ALWAYS_REPORTED = 100, /* records that are left out; then only when their count has doubled */
};

struct stream {
    fps_edge *edge;
    fps_trainer_client *courier;
    struct fps_tail spout;
    struct fps_stream_parser intake;
    struct fps_stream_writer outlet;
    struct fps_prediction *pending; /* by the number of their origin, modulo the horizon */
    struct fps_resume replay;
};

/* Sets the forecasts from the row at `index`, and settles those for it. */
static struct fps_prediction forecast(struct stream *stream, size_t index, GBytes *speed,
                                      bool is_news)
{
    const fps_edge *edge = stream->edge;
    struct fps_samples past = fps_samples_between(edge->model.recent.rows, 0, index + 1);
    const struct fps_sample_row *row = fps_samples_at(past, index);
    struct fps_prediction *slot = &stream->pending[(uint64_t)row->number % edge->params->horizon];
    if (is_news)
        fps_stream_writer_add_outcome(&stream->outlet, *slot,
                                      fps_samples_at(past, index - edge->params->horizon), row);
    if (!fps_sample_row_is(row, FPS_SAMPLE_PREDICTED) &&
        !(is_news && fps_trainer_client_ask(stream->courier, past)))
        fps_forecast_both(past, g_bytes_get_data(edge->model.batch, NULL),
                          g_bytes_get_data(speed, NULL));
    return *slot = fps_forecast_blend(edge->params, past);
}

/* The first records are the outcomes of forecasts from before them. */
static void look_back(struct stream *stream)
{
    fps_edge *edge = stream->edge;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    size_t count = edge->model.recent.rows.count;
    for (size_t index = count - edge->params->horizon; index < count; index++)
        forecast(stream, index, edge->model.speed, false);
}

static void leave_out(struct stream *stream, const char *why)
{
    uint64_t count = ++stream->outlet.left_out;
    const char *name = fps_tail_name(&stream->spout);
    if (count <= ALWAYS_REPORTED)
        fps_log("%s:%" G_GUINT64_FORMAT ": %s; left out", name, stream->spout.line, why);
    else if ((count & (count - 1)) == 0)
        fps_log("%s:%" G_GUINT64_FORMAT ": %s; left out, as %" G_GUINT64_FORMAT " have been by now",
                name, stream->spout.line, why, count);
}

static void note_untimely(struct stream *stream, enum fps_arrival arrival)
{
    const fps_forecaster *model = &stream->edge->model;
    struct fps_samples rows = model->recent.rows;
    g_autofree char *why = g_strdup_printf(
        "it is %s, since the stream has reached %s", arrival == FPS_LATE ? "late" : "a repeat",
        fps_series_format_time(&model->format, fps_samples_at(rows, rows.count - 1)->time).text);
    if (!fps_resume_ignores_late(&stream->replay))
        leave_out(stream, why);
}

static bool take_reading(struct stream *stream, const double *reading, GError **error)
{
    fps_edge *edge = stream->edge;
    g_mutex_lock(&edge->lock);
    enum fps_arrival arrival = fps_sample_buffer_add(&edge->model.recent, reading);
    g_autoptr(GBytes) speed = g_bytes_ref(edge->model.speed);
    double learned = edge->learned;
    g_mutex_unlock(&edge->lock);
    if (arrival != FPS_ON_TIME) {
        note_untimely(stream, arrival);
        return true;
    }
    fps_resume_end(&stream->replay, &stream->spout);
    struct fps_samples rows = edge->model.recent.rows;
    const struct fps_sample_row *row = fps_samples_at(rows, rows.count - 1);
    for (size_t index = rows.count - (size_t)(row->number - edge->ready); index + 1 < rows.count;
         index++)
        forecast(stream, index, speed, false);
    struct fps_prediction prediction = forecast(stream, rows.count - 1, speed, true);
    bool ok =
        fps_stream_writer_print(&stream->outlet, row, prediction, row->number - learned, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    double due = edge->learned + (double)edge->params->window;
    if (edge->ready < due && row->number >= due)
        g_cond_broadcast(&edge->changed);
    edge->ready = row->number;
    edge->position = fps_tail_position(&stream->spout);
    return ok;
}

static bool take_line(struct stream *stream, GString *line, GError **error)
{
    double reading[1 + FPS_MAX_SERIES_COLUMNS];
    g_autoptr(GError) flaw = NULL;
    enum fps_line_kind kind = fps_stream_parser_parse(&stream->intake, line, reading, &flaw);
    if (kind == FPS_LINE_FATAL)
        return fps_fail(error, FPS_INVALID, "%s:%" G_GUINT64_FORMAT ": %s",
                        fps_tail_name(&stream->spout), stream->spout.line, flaw->message);
    if (fps_resume_skips(&stream->replay, &stream->spout, kind == FPS_LINE_READING))
        return true;
    if (kind == FPS_LINE_BAD)
        leave_out(stream, flaw->message);
    return kind != FPS_LINE_READING || take_reading(stream, reading, error);
}

/* Without its daemons it could save nothing, so it ends, for a supervisor to start it again. */
static bool pump(struct stream *stream, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    int64_t check_us = 0;
    look_back(stream);
    while (fps_stream_writer_await(stream->spout.stop_fd) &&
           fps_tail_next(&stream->spout, line, error)) {
        if (!take_line(stream, line, error))
            return false;
        if (g_get_monotonic_time() < check_us)
            continue;
        check_us = g_get_monotonic_time() + CHECK_US;
        if (!fps_subprocesses_check(stream->edge->home.daemons, error))
            return false;
    }
    fps_resume_end(&stream->replay, &stream->spout);
    return *error == NULL;
}

static bool flow(const fps_ctl *ctl, const fps_job *job, struct stream *stream, double seconds,
                 GError **error)
{
    g_autoptr(fps_edge) edge = stream->edge = fps_edge_open(ctl, job, error);
    if (edge == NULL || (stream->courier = fps_trainer_client_start(edge, error)) == NULL)
        return false;
    g_autofree struct fps_prediction *pending = stream->pending =
        g_new0(struct fps_prediction, edge->params->horizon);
    stream->outlet.edge = edge;
    stream->intake = (struct fps_stream_parser){&edge->model.format, .input = &job->input};
    fps_stream_parser_start(&stream->intake);
    stream->replay = fps_resume_start(edge, stream->spout.path);
    stream->spout.stop_fd = fps_interrupt_divert();
    stream->spout.until_us = g_get_monotonic_time() + (int64_t)(fmin(seconds, 1e12) * 1e6);
    bool ok = fps_stream_writer_open(&stream->outlet, error) && pump(stream, error);
    fps_trainer_client_finish(stream->courier);
    /* What has been forecast is kept, whatever has ended the stream. */
    if (ok || stream->outlet.forecasts > 0)
        ok &= fps_stream_writer_finish(&stream->outlet, ok ? error : NULL);
    fps_stream_writer_clear(&stream->outlet);
    return ok;
}

/* The stream takes the place of the job's test. */
static fps_job *load_job(const fps_ctl *ctl, GError **error)
{
    g_autoptr(fps_job) job =
        fps_job_load(ctl->arguments[0], (const char *const *)ctl->options.set, error);
    if (job == NULL)
        return NULL;
    if (job->app != &fps_forecast_app)
        fps_set_error(error, FPS_INVALID, "stream takes a job of the app forecast, not of %s",
                      job->app->name);
    else if (ctl->options.followed == NULL &&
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
    const char *path = g_strcmp0(options->followed, "-") != 0 ? options->followed : NULL;
    struct stream stream = {.spout.path = path,
                            .outlet = {.path = options->output, .is_json = options->json}};
    bool ok = fps_tail_open(&stream.spout, error) && flow(ctl, job, &stream, seconds, error);
    fps_tail_clear(&stream.spout);
    return ok;
}
