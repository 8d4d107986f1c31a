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
    bool has_streamed = edge->ready > edge->history;
    bool has_times = model->form.time_kind != FPS_TIME_NONE && model->scaling.keeps_time;
    if (path != NULL && has_streamed && fps_file_position_matches(edge->bookmark, path))
        return (struct fps_resume){.lines = (uint64_t)edge->bookmark.lines};
    /* Where times do not tell records apart, each record is one row. */
    if (path != NULL && !has_streamed && !has_times && is_the_input(edge->job, path))
        return (struct fps_resume){.readings = (uint64_t)edge->history};
    return (struct fps_resume){.goes_by_time = path != NULL};
}

bool fps_resume_skips(struct fps_resume *replay, const struct fps_tail *spout, bool is_reading)
{
    if (spout->has_waited)
        fps_resume_end(replay, spout);
    bool is_old = spout->line <= replay->lines || replay->readings > 0;
    replay->readings -= is_reading && replay->readings > 0;
    return is_old;
}

bool fps_resume_ignores_late(struct fps_resume *replay)
{
    replay->excused += replay->goes_by_time;
    return replay->goes_by_time;
}

void fps_resume_end(struct fps_resume *replay, const struct fps_tail *spout)
{
    if (replay->excused > 0)
        fps_log("%s: passed over %" G_GUINT64_FORMAT
                " record%s whose time had been reached already",
                fps_tail_name(spout), replay->excused, fps_plural(replay->excused));
    *replay = (struct fps_resume){0};
}
