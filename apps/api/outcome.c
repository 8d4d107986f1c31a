#include "apps/api/outcome.h"

#include <string.h>

json_t *fps_converged_json(const fps_job *job, const char *stop_reason)
{
    if (stop_reason == NULL)
        return json_null();
    if (strcmp(stop_reason, "converged") == 0)
        return json_true();
    bool was_meant_to = job->app->tests_convergence != NULL && job->app->tests_convergence(job);
    return was_meant_to ? json_false() : json_null();
}

json_t *fps_decisions_json(const struct fps_plan *plan)
{
    json_t *decisions = json_array();
    FPS_EACH (note, plan->notes)
        if (note->is_decision)
            json_array_append_new(decisions, fps_json_text(note->text));
    return decisions;
}
