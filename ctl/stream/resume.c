#include "ctl/stream/resume.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/stream/history.h"

struct fps_resume fps_resume_start(const fps_edge *edge, const char *path)
{
    const fps_forecaster *model = &edge->model;
    bool has_streamed = edge->last_ready_row > edge->last_history_row;
    bool has_times = model->format.time_kind != FPS_TIME_NONE && model->scaling.keeps_time &&
                     fps_notation_cycle(model->format.notation) == 0;
    if (path != NULL && has_streamed && fps_file_position_matches(edge->position, path))
        return (struct fps_resume){.lines = (uint64_t)edge->position.lines};
    if (!has_streamed && !has_times && fps_history_is_at(edge, path))
        return (struct fps_resume){.readings = fps_history_records(edge)};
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
