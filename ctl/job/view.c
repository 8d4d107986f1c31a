#include "ctl/job/view.h"

#include <string.h>

void fps_job_view_clear(fps_job_view *view)
{
    fps_wire_clear(&fps_job_record_schema, &view->record);
    g_clear_pointer(&view->summary, json_decref);
}

bool fps_job_view_is(const fps_job_view *view, const char *state)
{
    return strcmp(fps_json_text_at(view->summary, "state"), state) == 0;
}

bool fps_job_view_has_ended(const fps_job_view *view)
{
    return !fps_job_view_is(view, "queued") && !fps_job_view_is(view, "running");
}

bool fps_job_view_check(const fps_job_view *view, GError **error)
{
    const char *name = fps_json_text_at(view->summary, "name");
    if (fps_job_view_is(view, "failed"))
        return fps_fail(error, FPS_FAILED, "%s failed: %s", name,
                        fps_json_text_at(view->summary, "error"));
    if (fps_job_view_is(view, "cancelled"))
        return fps_fail(error, FPS_FAILED, "%s was cancelled", name);
    return fps_job_view_is(view, "succeeded") ||
           fps_fail(error, FPS_FAILED, "%s is still %s; flexpsctl wait returns when it has ended",
                    name, fps_json_text_at(view->summary, "state"));
}
