#include "ctl/stream/resume.h"

#include "common/base/log.h"
#include "common/base/text.h"

#include <sys/stat.h>

static bool is_the_input(const fps_job *job, const char *path)
{
    struct stat input, followed;
    return job->input.path[1] == NULL && stat(job->input.path[0], &input) == 0 &&
           stat(path, &followed) == 0 && input.st_dev == followed.st_dev &&
           input.st_ino == followed.st_ino;
}

struct fps_resume fps_resume_start(const fps_edge *edge, const char *path)
{
    const fps_forecaster *model = &edge->model;
    bool has_streamed = edge->last_ready_row > edge->last_history_row;
    bool has_times = model->format.time_kind != FPS_TIME_NONE && model->scaling.keeps_time;
    if (path != NULL && has_streamed && fps_file_position_matches(edge->position, path))
        return (struct fps_resume){.lines = (uint64_t)edge->position.lines};
    /* Where times do not tell records apart, each record is one row. */
    if (path != NULL && !has_streamed && !has_times && is_the_input(edge->job, path))
        return (struct fps_resume){.readings = (uint64_t)edge->last_history_row};
    return (struct fps_resume){.skips_by_time = path != NULL};
}

bool fps_resume_skips(struct fps_resume *resume, const struct fps_tail *tail, bool is_reading)
{
    if (tail->has_reached_eof)
        fps_resume_end(resume, tail);
    bool is_old = tail->line <= resume->lines || resume->readings > 0;
    resume->readings -= is_reading && resume->readings > 0;
    return is_old;
}

bool fps_resume_ignores_late(struct fps_resume *resume)
{
    resume->ignored += resume->skips_by_time;
    return resume->skips_by_time;
}

void fps_resume_end(struct fps_resume *resume, const struct fps_tail *tail)
{
    if (resume->ignored > 0)
        fps_log("%s: skipped %" G_GUINT64_FORMAT " record%s whose time had been reached already",
                fps_tail_name(tail), resume->ignored, fps_plural(resume->ignored));
    *resume = (struct fps_resume){0};
}
